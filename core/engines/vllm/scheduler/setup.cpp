#include "engines/vllm/scheduler/setup.h"

#include "base/text.h"
#include "engines/vllm/config/async_scheduling.h"
#include "engines/vllm/config/block_size.h"
#include "engines/vllm/config/model_runner.h"
#include "engines/vllm/config/scheduler.h"
#include "engines/vllm/connectors/host_cache.h"
#include "engines/vllm/engine_core.h"
#include "engines/vllm/models/model_class.h"
#include "engines/vllm/scheduler/block_sizes.h"
#include "engines/vllm/scheduler/miss_causes.h"
#include "engines/vllm/scheduler/offloading/host_rules.h"
#include "engines/vllm/scheduler/scheduler.h"
#include "engines/vllm/version.h"

#include <fmt/core.h>
#include <functional>

namespace kvatlas::vllm {
namespace {

using DraftMethod = SpeculativeArgs::Method;

Tokens asTokens(Count count) {
    return static_cast<Tokens>(count);
}

class VllmSchedulerModel final : public SchedulerModel {
public:
    VllmSchedulerModel(SchedulerRules rules, SchedulerFacts facts)
        : m_rules(std::move(rules)), m_facts(std::move(facts)) {}

    [[nodiscard]] const SchedulerFacts& facts() const override { return m_facts; }
    [[nodiscard]] std::unique_ptr<SchedulerRun> start(const RunSetup& setup) const override {
        return std::make_unique<Scheduler>(m_rules, setup);
    }

private:
    SchedulerRules m_rules;
    SchedulerFacts m_facts;
};

/// The speculator's config in v1/worker/gpu/spec_decode, and earlier Scheduler.__init__.
DraftRules draftRulesOf(const VllmConfig& config) {
    const std::optional<SpeculativeArgs>& given = config.args.speculative;
    if (!given)
        return {};
    const Tokens tokens = asTokens(given->tokens);
    DraftRules draft{.specTokens = given->skipsVerification || given->keepsContextOnly ? 0 : tokens,
                     .lookahead = keepsKvCache(given->method) ? tokens : 0,
                     .inputSlots = given->method == DraftMethod::DraftModel ? 1 : 0};
    if (!config.has(Change::HashLookahead)) {
        draft.lookahead += given->method == DraftMethod::DFlash ? 1 : 0;
        draft.inputSlots += given->draftsInBlocks() ? tokens - 1 : 0;
        draft.usesEagle = given->readsHiddenStates();
        return draft;
    }
    if (given->readsHiddenStates())
        draft.prefillLookahead = config.model.traits.draftsInTurn ? tokens : 1;
    if (given->draftsInBlocks())
        draft.lookahead =
            given->keepsContextOnly ? 0 : tokens + (config.draft && config.draft->samplesFromAnchor ? 0 : 1);
    else
        draft.hashLookahead = draft.prefillLookahead;
    return draft;
}

ManagerKind managerKindOf(const KvCacheSpec& spec) {
    if (spec.isRing)
        return ManagerKind::CircularBuffer;
    switch (spec.kind) {
    case GroupKind::SlidingWindow:
        return ManagerKind::SlidingWindow;
    case GroupKind::ChunkedLocal:
        return ManagerKind::ChunkedLocal;
    case GroupKind::Mamba:
        return ManagerKind::Mamba;
    case GroupKind::Full:
    case GroupKind::Cross:
        break;
    }
    return ManagerKind::FullAttention;
}

ManagerRules managerRulesOf(const KvCacheSpec& spec, const VllmConfig& config, const SchedulerRules& rules) {
    const BlockDemand demand = demandOf(spec, config);
    ManagerRules manager{.kind = managerKindOf(spec),
                         .blockSize = asTokens(demand.tokensPerBlock),
                         .isCacheable = !spec.isRing,
                         .takesSameStepHits = spec.takesSameStepHits,
                         .usesEagle = rules.draft.usesEagle};
    if (manager.kind == ManagerKind::FullAttention && rules.patches.managesCompressed)
        manager.compressRatio = asTokens(spec.tokensPerEntry);
    if (manager.kind != ManagerKind::SlidingWindow && manager.kind != ManagerKind::ChunkedLocal)
        return manager;
    manager.window = asTokens(spec.reachTokens);
    manager.retainedTokens = manager.window - 1 + std::max<Tokens>(rules.draft.prefillLookahead - 1, 0);
    manager.admissionBlocks = asTokens(demand.blocksRequiredFor(rules.maxModelLen));
    if (spec.keepsTailOnly)
        manager.tailTokens = manager.window + asTokens(config.draftTokens()) * rules.stepsInFlight;
    else if (modelClassOf(config.model).replaysWindows(config))
        manager.isCacheable = false;
    return manager;
}

/// _annotate_eagle_groups_deepseek_v4 in v1/core/kv_cache_utils.py: there, only the last cache's group is the draft's.
void keepEagleToDraftGroup(SchedulerRules& rules, const KvCacheConfig& last) {
    // A plugin may list other caches after the draft's, where the engine's own order has none.
    const auto found = std::find_if(last.caches.rbegin(), last.caches.rend(), std::mem_fn(&LayerSpec::isDraft));
    const LayerSpec& draft = found != last.caches.rend() ? *found : last.caches.back();
    const auto isDraft = [&](const LayerSpec& member) {
        return member.layer == draft.layer && member.spec.role == draft.spec.role;
    };
    for (std::size_t group = 0; group < last.groups.size(); ++group)
        rules.managers[group].usesEagle = std::ranges::any_of(last.groups[group].members, isDraft);
}

/// verify_and_split_kv_cache_groups in v1/core/kv_cache_coordinator.py
void groupLookups(SchedulerRules& rules, const std::vector<KvCacheGroup>& groups) {
    for (std::size_t group = 0; group < groups.size(); ++group) {
        const auto isAlike = [&](const LookupGroup& lookup) {
            return rules.has(Change::HashLookahead) ? rules.managerOf(lookup) == rules.managers[group]
                                                    : groups[lookup.front()].spec == groups[group].spec;
        };
        if (!rules.managers[group].isCacheable)
            continue;
        if (const auto found = std::ranges::find_if(rules.lookups, isAlike); found != rules.lookups.end())
            found->push_back(group);
        else
            rules.lookups.push_back({group});
    }
    for (const LookupGroup& lookup : rules.lookups) {
        const bool usesEagle = std::ranges::any_of(lookup, [&](auto group) { return rules.managers[group].usesEagle; });
        for (const std::size_t group : lookup)
            rules.managers[group].usesEagle = usesEagle;
    }
    std::ranges::stable_partition(rules.lookups, [&](const LookupGroup& lookup) {
        return rules.managerOf(lookup).kind == ManagerKind::FullAttention;
    });
}

void setBatchRules(SchedulerRules& rules, const VllmConfig& config) {
    const SchedulerArgs& given = config.args.scheduler;
    const Tokens sequences = asTokens(config.scheduler.maxNumSeqs);
    rules.batchedTokens = asTokens(config.scheduler.maxNumBatchedTokens);
    const Tokens setAside = config.has(Change::DraftSlotsByRequest) ? 0 : rules.draft.inputSlots * sequences;
    rules.scheduledTokens =
        given.maxScheduledTokens ? asTokens(*given.maxScheduledTokens) : rules.batchedTokens - setAside;
    rules.maxRunning = asTokens(given.maxActiveSequences.value_or(config.scheduler.maxNumSeqs));
    // VllmConfig._set_max_num_scheduled_tokens: a draft that works in blocks needs one for each request.
    if (config.has(Change::HashLookahead) && rules.draft.lookahead > 0 && config.args.speculative->draftsInBlocks())
        rules.maxRunning = std::min(rules.maxRunning, rules.batchedTokens / rules.draft.lookahead);
    rules.chunksPrefill = chunksPrefill(config) && !config.model.traits.neverChunks;
    rules.longPrefillThreshold = asTokens(given.longPrefillThreshold);
    rules.adaptsThreshold = given.adaptsLongPrefillThreshold;
    rules.reservesFullInput = given.reservesFullInput;
    rules.watermark = given.watermark;
    rules.cacheAwareWindow = rules.cachesPrefixes ? asTokens(given.cacheAwareWindow) : 0;
    rules.cacheAwareThreshold = given.cacheAwareThreshold;

    rules.isAsync = schedulesAsynchronously(config);
    rules.stepsInFlight = asTokens(config.scheduler.maxConcurrentBatches);
    rules.pipelineStages = asTokens(config.args.parallel.ppSize);
    rules.decodeStagger = config.isOnGpu() && usesModelRunnerV2(config) ? rules.pipelineStages : 0;
    if (config.has(Change::PipelineMicrobatches) && rules.pipelineStages > 1 && rules.chunksPrefill &&
        !config.args.multimodal.needsWholeItems && !rules.state.isAligned)
        rules.microbatchTokens = asTokens(given.microbatchTokens);
}

SchedulerRules rulesOf(const VllmConfig& config, const std::vector<KvCacheConfig>& stages, Worksheet& sheet) {
    const std::vector<KvCacheGroup>& groups = stages.front().groups;
    const EngineArgs& args = config.args;
    SchedulerRules rules{.changes = config.version.changes,
                         .draft = draftRulesOf(config),
                         .patches = config.version.core->schedulerPatches(),
                         .cachesPrefixes = config.cachesPrefixes(),
                         .hasMamba = std::ranges::any_of(stages, &KvCacheConfig::holdsState),
                         .maxModelLen = asTokens(stages.front().maxModelLen)};
    if (args.scheduler.retentionInterval)
        rules.retentionInterval = asTokens(*args.scheduler.retentionInterval);
    rules.state = {.isAligned = rules.hasMamba && config.mambaCacheMode == MambaCacheMode::Align,
                   .speculativeBlocks = asTokens(args.draftStates()),
                   .checkpointAlignment = config.blocks.savesCheckpoints ? asTokens(checkpointSpacing(config)) : 0};
    setBatchRules(rules, config);
    for (const KvCacheGroup& group : groups) {
        const ManagerRules& manager = rules.managers.emplace_back(managerRulesOf(group.spec, config, rules));
        if (manager.kind == ManagerKind::SlidingWindow && !manager.isCacheable)
            rules.replayTokens = manager.window;
    }
    if (rules.draft.usesEagle && config.model.traits.compressed && stages.size() == 1)
        keepEagleToDraftGroup(rules, stages.back());
    groupLookups(rules, groups);
    resolveBlockSizes(rules, config, groups, sheet);
    rules.state.checkpointsSharedPrefix = args.cache.checkpointsSharedPrefix && rules.hasPartialHits;
    return rules;
}

/// What this launch has that changes the scheduler's work in ways not modelled; empty if nothing does.
std::string unmodelledScheduling(const VllmConfig& config, const SchedulerRules& rules) {
    const EngineArgs& args = config.args;
    const std::optional<SpeculativeArgs>& draft = args.speculative;
    const auto hasUnevenBlocks = [&](const ManagerRules& manager) {
        return manager.isCacheable && manager.blockSize % rules.hashBlockSize != 0;
    };
    const auto hasManager = [&](ManagerKind kind) {
        return std::ranges::count(rules.managers, kind, &ManagerRules::kind) > 0;
    };
    const std::string_view connector = unmodelledConnector(config, rules);
    const std::initializer_list<std::pair<bool, std::string_view>> features = {
        {config.isPooling(), "a pooling model, which generates nothing"},
        {config.model.hasReach(Reach::Encoder), "cross-attention, as a workload has no input for the encoder"},
        {config.model.traits.hasOwnScheduling || config.model.traits.raisesBatch, "this model's own scheduling"},
        {!connector.empty(), connector},
        {args.parallel.pcpSize > 1, "--prefill-context-parallel-size"},
        {!args.scheduler.otherScheduling.empty(), args.scheduler.otherScheduling},
        {args.scheduler.maxQueuedRequests.has_value(), "--max-num-queued-reqs, which turns requests away"},
        {args.scheduler.enablePrefillHold, "--enable-prefill-hold"},
        {draft && (draft->method == DraftMethod::Other || draft->variesTokens), "this --speculative-config"},
        {draft && draft->draftsInParallel && !draft->draftsInBlocks(), "parallel_drafting"},
        {args.attention.isBatchInvariant && rules.hasMamba, "VLLM_BATCH_INVARIANT with Mamba state"},
        {rules.cachesPrefixes && std::ranges::any_of(rules.managers, hasUnevenBlocks),
         "a Mamba block size that differs from attention's"},
        {rules.cachesPrefixes && hasManager(ManagerKind::ChunkedLocal) &&
             (rules.draft.usesEagle || rules.hitAlignment != rules.hashBlockSize),
         "chunked attention beside a draft, or beside blocks of another size"},
        {rules.hasPartialHits && hasManager(ManagerKind::SlidingWindow) &&
             !config.has(Change::PartialHitsNeedEveryGroup),
         "--prefix-match-unit beside a sliding window in this release"},
        {rules.scheduledTokens <= 0, "a --max-num-batched-tokens that the draft tokens fill completely"},
    };
    const auto* found = std::ranges::find(features, true, [](const auto& feature) { return feature.first; });
    return found != features.end() ? std::string(found->second) : config.version.core->otherScheduler(config);
}

SchedulerFacts factsOf(const SchedulerRules& rules, const std::vector<KvCacheConfig>& stages, const Pool& pool) {
    const KvCacheConfig& limiting = *std::ranges::min_element(stages, {}, &KvCacheConfig::affordableBlocks);
    SchedulerFacts facts{.numBlocks = pool.numBlocks,
                         .blockBytes = limiting.tensors.blockBytes,
                         .maxModelLen = limiting.maxModelLen,
                         .cachesPrefixes = rules.cachesPrefixes,
                         .hitStep = static_cast<Count>(rules.hitAlignment),
                         .dropsForDraft = rules.draft.usesEagle || rules.draft.hashLookahead > 0};
    for (const KvCacheGroup& group : limiting.groups)
        facts.groups.push_back({group.spec.kind, static_cast<Count>(rules.managers[facts.groups.size()].blockSize)});
    for (const KvCacheConfig& stage : stages) {
        const Count block = std::max<Count>(stage.tensors.blockBytes.count(), 1);
        facts.leastBlocks =
            std::max(facts.leastBlocks, ceilDiv(stage.check.neededFor(stage.maxModelLen).count(), block) + 1);
    }
    facts.leastBlocks = std::min(facts.leastBlocks, facts.numBlocks);
    const auto misses = [&](Count shared) {
        return longestHitWithin(rules, asTokens(shared), asTokens(shared) + 1) <= rules.replayTokens;
    };
    // A prompt leaves room for one token of output, and its own last token never hits.
    const Count longest = facts.maxModelLen - std::min<Count>(facts.maxModelLen, 2);
    facts.shortestHit = rules.cachesPrefixes && !misses(longest) ? largestThatFits(longest, misses) + 1 : 0;
    return facts;
}

} // namespace

void setUpScheduler(const VllmConfig& config, const std::vector<KvCacheConfig>& stages, Worksheet& sheet,
                    CachePlan& plan) {
    if (!config.version.hasCheckedScheduler) {
        std::vector<std::string> checked;
        for (const Version& version : listedVersions()) {
            if (version.hasCheckedScheduler)
                checked.push_back(version.name);
        }
        plan.whyNoScheduler = fmt::format("The scheduler of {} has not been checked. Use --engine with one of {}.",
                                          config.version.name, joined(checked, ", "));
        return;
    }
    if (stages.front().groups.empty() || sheet.pool().numBlocks < 2) {
        plan.whyNoScheduler = "This plan has no blocks to hand out.";
        return;
    }
    SchedulerRules rules = rulesOf(config, stages, sheet);
    if (const std::string feature = unmodelledScheduling(config, rules); !feature.empty()) {
        plan.whyNoScheduler = fmt::format("A replay does not model {}.", feature);
        return;
    }
    SchedulerFacts facts = factsOf(rules, stages, sheet.pool());
    if (config.args.kvTransfer.isGiven) {
        rules.host = hostRulesOf(config, rules, hostChunks(config, stages, sheet.pool()));
        facts.hostTokens = sheet.report().host.value_or(HostCache()).tokens.value_or(0) / config.args.parallel.dpSize;
    }
    plan.scheduler = std::make_shared<VllmSchedulerModel>(std::move(rules), std::move(facts));
    plan.whyNoScheduler.clear();
}

} // namespace kvatlas::vllm
