#include "engines/vllm/advice/levers.h"

#include "base/text.h"
#include "engines/vllm/args/argparse/serve_line.h"
#include "engines/vllm/backends/cache_format.h"
#include "engines/vllm/config/checks/parallel.h"
#include "engines/vllm/config/config_format.h"
#include "engines/vllm/models/registry.h"
#include "engines/vllm/planner.h"
#include "engines/vllm/vllm_family.h"
#include "model/model_memo.h"
#include "plan/common_moves.h"

#include <algorithm>
#include <fmt/format.h>
#include <iterator>
#include <set>

namespace kvatlas::vllm {
namespace {

Move setUtilization(double share, std::string price) {
    return {fmt::format("let the engine use {:.0f}% of each card", 100 * share),
            std::move(price),
            2,
            {{"--gpu-memory-utilization", fmt::format("{:.2f}", share)}}};
}

Lever smallerBatches(const ModelSpec& model, Count present) {
    // Where the tokens of an image attend to each other, the engine needs a whole image in one batch.
    return moves::smallerBatches("--max-num-batched-tokens", present, model.traits.prefixLm ? 4096 : 2048);
}

Lever strideOrders() {
    Lever lever;
    for (const std::string order : {"HND", "NHD", "BLHNC"}) {
        lever.push_back({"use the KV cache layout " + order,
                         "The kernels' speed can change, and both ends of a transfer must use the same layout.",
                         2,
                         {{"VLLM_KV_CACHE_LAYOUT", order}}});
    }
    return lever;
}

/// The verified releases of the same engine, the nearest first.
Lever otherReleases(const Scenario& scenario, bool takesOlder) {
    const std::string& present = scenario.engine;
    const auto lineOf = [](const std::string& name) { return name.substr(0, name.find('-')); };
    const Version version = findVersion(present);
    Lever newer;
    Lever older;
    for (const Choice& choice : family().choices()) {
        if (lineOf(choice.name) != lineOf(present) || choice.verifiedCases == 0U)
            continue;
        const Version other = findVersion(choice.name);
        Move move = moves::useRelease(choice.name, isNewer(other, version));
        for (std::string& flag : flagsRejectedBy(scenario.flags, choice.name)) {
            move.price += fmt::format(" It has no {}.", flag);
            move.settings.push_back({std::move(flag), std::nullopt});
        }
        if (isNewer(other, version))
            newer.insert(newer.begin(), std::move(move));
        else if (isNewer(version, other) && takesOlder)
            older.push_back(std::move(move));
    }
    newer.insert(newer.end(), older.begin(), older.end());
    return newer;
}

/// For an allocation that takes more than its plan.
Lever smallerPlans(const EngineArgs& args, const Planned& from) {
    const std::string price = "The engine plans fewer blocks, to leave room for what it allocates beyond its plan.";
    if (args.cache.kvCacheMemoryBytes)
        return moves::smallerBudgets(*args.cache.kvCacheMemoryBytes, price);
    Lever lever;
    for (Count tenths = 9; tenths > 0; --tenths) {
        if (const double share = static_cast<double>(tenths) / 10; share < from.plan.device.utilization)
            lever.push_back(setUtilization(share, price));
    }
    return lever;
}

/// Those that shrink the weights. A fixed budget gains nothing by that, unless the card is too full.
std::vector<Lever> weightLevers(const Scenario& scenario, const EngineArgs& args, const ModelSpec& model,
                                const Accelerator& card) {
    const WeightSpec& weights = model.weights;
    std::vector<Lever> levers;
    if (weights.hasTowers && !args.multimodal.languageModelOnly) {
        // Releases without the flag skip the towers when every limit is zero.
        levers.push_back({moves::serveTextOnly({"--language-model-only", ""}),
                          moves::serveTextOnly({"--limit-mm-per-prompt", R"({"image":0,"video":0,"audio":0})"})});
    }
    // Older NVIDIA cards have no kernels for it, and the plugins want a checkpoint of their own.
    const bool takesFp8 = card.capability >= 80 || (card.platform == Platform::Rocm && card.name.starts_with("mi3"));
    if (takesFp8 && weights.quantization.method.empty() && args.model.quantization.empty() && !scenario.weightsGib)
        levers.push_back({moves::weightsInFp8({"--quantization", "fp8"})});
    return levers;
}

Move captureNoGraphs() {
    return moves::captureNoGraphs({{"--enforce-eager", ""}});
}

} // namespace

bool hasKind(const Planned& planned, GroupKind kind) {
    return std::ranges::count(planned.pool.groups, kind, &Group::kind) > 0;
}

Lever smallerStates(const EngineArgs& args) {
    Lever lever;
    if (args.cache.mambaSsmCacheDtype == DType::Float32 || args.cache.mambaCacheDtype == DType::Float32) {
        lever.push_back(
            moves::roundState("keep Mamba state in the model's dtype",
                              {{"--mamba-ssm-cache-dtype", std::nullopt}, {"--mamba-cache-dtype", std::nullopt}}));
    }
    for (const std::string type : {"float16", "bfloat16"})
        lever.push_back(moves::roundState("keep recurrent state in " + type, {{"--mamba-ssm-cache-dtype", type}}));
    return lever;
}

Lever otherBlockSizes(Count present) {
    Lever lever;
    for (const Count tokens : {128U, 64U, 32U, 16U}) {
        if (tokens == present)
            continue;
        lever.push_back({fmt::format("ask for a block size of {}", tokens),
                         "The block size can change the attention backend and its speed, how finely prefixes are "
                         "reused, and how many pieces a transfer has.",
                         2,
                         {{"--block-size", std::to_string(tokens)}}});
    }
    return lever;
}

Lever hybridManager(const EngineArgs& args, const ModelSpec& model, const Planned& from) {
    const std::string price = "Prefixes are reused less often, as blocks outside the sliding window are freed.";
    if (args.scheduler.enableHybridManager == false)
        return {{"turn the hybrid cache manager on", price, 1, {{"--disable-hybrid-kv-cache-manager", std::nullopt}}}};
    if (model.attentionChunk && !hasKind(from, GroupKind::ChunkedLocal)) {
        return {{"let the hybrid cache manager free chunked attention",
                 "vLLM has seen higher latency with it.",
                 2,
                 {{"VLLM_ALLOW_CHUNKED_LOCAL_ATTN_WITH_HYBRID_KV_CACHE", "1"}}}};
    }
    if (from.pool.groups.size() < 2 || hasKind(from, GroupKind::Mamba))
        return {};
    return {{"turn the hybrid cache manager off",
             "Sliding-window layers keep every token, so requests longer than these cost more.",
             2,
             {{"--disable-hybrid-kv-cache-manager", ""}}}};
}

VllmLevers::VllmLevers(Scenario scenario, Version version)
    : m_scenario(std::move(scenario)),
      m_version(std::move(version)),
      m_args(parseArgs(m_scenario.flags, m_scenario.environment, m_version)) {
    if (!m_scenario.memo)
        m_scenario.memo = std::make_shared<ModelMemo>();
    m_model = &m_scenario.memo->read(servedConfig(m_scenario, m_args.model, m_version).config, ModelRegistry(m_version),
                                     {.overrides = m_args.model.hfOverrides});
}

// Some releases refuse to align states to a block that no batch can fill.
bool VllmLevers::isRisky(const Planned& planned) const {
    const auto alignsState = [](const Group& group) {
        return group.kind == GroupKind::Mamba && group.demand.passingBlocks;
    };
    return planned.plan.blockSize > planned.plan.batchedTokens && std::ranges::any_of(planned.pool.groups, alignsState);
}

Move VllmLevers::unfixBudget() const {
    return {"let the engine size the cache",
            "The cache takes all that the card has left, and the engine measures that at every start.",
            2,
            {{std::string(moves::budgetFlag), std::nullopt}, {"--num-gpu-blocks-override", std::nullopt}}};
}

Move VllmLevers::limitContext(Count length, Count present) const {
    return moves::limitContext("--max-model-len", length, present);
}

std::optional<Move> VllmLevers::quantizeCache() const {
    if (findCacheFormat(m_args.cache.cacheDtype, m_version).isQuantized())
        return std::nullopt;
    return moves::cacheInFp8({"--kv-cache-dtype", "fp8"});
}

Move VllmLevers::limitSequences(Count requests) const {
    return {fmt::format("schedule up to {} at a time", counted(requests, "request")),
            fmt::format("No more than {} run on each engine, however short they are.", grouped(requests)),
            2,
            {{"--max-num-seqs", std::to_string(requests)}}};
}

Lever VllmLevers::moreOfTheCard(const PlanReport& from) const {
    if (isFixed())
        return {unfixBudget()};
    if (from.device.utilization >= 0.95)
        return {};
    return {setUtilization(0.95, "Less is left for other processes, and for peaks that start-up missed.")};
}

Lever VllmLevers::fewerSequences(const PlanReport& from) const {
    Lever lever;
    for (const Count requests : {256U, 64U, 16U}) {
        if (requests < from.maxSequences)
            lever.push_back(limitSequences(requests));
    }
    return lever;
}

std::optional<ParallelSplit> VllmLevers::spread(ParallelSplit split, Count parts) const {
    split.context *= parts;
    return split;
}

std::vector<Setting> VllmLevers::settingsFor(ParallelSplit split) const {
    const ParallelArgs& present = m_args.parallel;
    std::vector<Setting> settings;
    const auto set = [&](const char* name, Count size, Count presentSize) {
        if (size != presentSize)
            settings.push_back({name, std::to_string(size)});
    };
    set("--tensor-parallel-size", split.tensor, present.tpSize);
    set("--pipeline-parallel-size", split.pipeline, present.ppSize);
    set("--data-parallel-size", split.data, present.dpSize);
    set("--decode-context-parallel-size", split.context, present.dcpSize);
    if (split.data != present.dpSize) {
        settings.push_back({"--data-parallel-size-local", std::nullopt});
        if (split.data > 1 && model().weights.hasExperts() && !present.enableExpertParallel)
            settings.push_back({"--enable-expert-parallel", ""});
    }
    if (split.pipeline != present.ppSize && !present.ppLayerPartition.empty() && split.pipeline <= model().depth) {
        std::vector<Count> counts;
        for (const LayerRange& range : partitionLayers(model().depth, {.parallel = {.ppSize = split.pipeline}}))
            counts.push_back(range.end - range.first);
        settings.push_back({"VLLM_PP_LAYER_PARTITION", fmt::to_string(fmt::join(counts, ","))});
    }
    return settings;
}

Move VllmLevers::admit(Count requests, Count length, ParallelSplit /*split*/, const Planned& present) const {
    Move move;
    // The engine must have room for its longest request, so that follows the load unless a flag asks for more.
    if (m_args.model.autoFitsMaxModelLen || (m_args.model.maxModelLen < length && present.plan.maxModelLen != length))
        move = limitContext(length, length);
    if (requests > present.plan.maxSequences) {
        move.settings.push_back({"--max-num-seqs", std::to_string(requests)});
        if (requests > present.plan.batchedTokens)
            move.settings.push_back({"--max-num-batched-tokens", std::to_string(requests)});
    }
    return move;
}

std::vector<Lever> VllmLevers::forMemory(const Planned& from) const {
    const PlanReport& plan = from.plan;
    const bool hasState = hasKind(from, GroupKind::Mamba);
    std::vector<Lever> levers = {smallerBatches(model(), plan.batchedTokens.value_or(0)),
                                 hybridManager(m_args, model(), from), otherBlockSizes(plan.blockSize.value_or(0)),
                                 strideOrders(), otherReleases(m_scenario, false)};
    levers.push_back(moreOfTheCard(plan));
    std::ranges::move(weightLevers(m_scenario, m_args, model(), cardOf(m_scenario, m_version)),
                      std::back_inserter(levers));
    if (const std::optional<Move> move = quantizeCache())
        levers.push_back({*move});
    if (hasState) {
        levers.push_back(smallerStates(m_args));
        levers.push_back({moves::forgoPrefixes(
            "turn prefix caching off", {{"--no-enable-prefix-caching", ""}, {"--mamba-cache-mode", std::nullopt}})});
    }
    if (hasState || hasKind(from, GroupKind::SlidingWindow) || hasKind(from, GroupKind::ChunkedLocal)) {
        levers.push_back({{"turn async scheduling off",
                           "The card waits for the scheduler between steps, so decoding is slower.",
                           3.5,
                           {{"--no-async-scheduling", ""}}}});
    }
    return levers;
}

std::vector<Lever> VllmLevers::lastResorts(const Planned& from, std::optional<Bytes> sureBudget) const {
    const std::optional<Guess>& free = from.plan.device.free;
    const Lever fewer = fewerSequences(from.plan);
    if (free && free->least < 0 && !from.pool.refusal && from.allocates)
        return {smallerPlans(m_args, from), fewer, {captureNoGraphs()}};
    const std::optional<Bytes>& fixed = m_args.cache.kvCacheMemoryBytes;
    if (isFixed())
        return {fixed ? moves::largerBudgets(*fixed, from.plan, sureBudget) : Lever(),
                hasKind(from, GroupKind::Mamba) ? fewer : Lever()};
    return {fewer, {captureNoGraphs()}};
}

std::vector<Lever> VllmLevers::forHeadroom(const PlanReport& present) const {
    const std::string price = "The cache is smaller.";
    const std::optional<Bytes>& fixed = m_args.cache.kvCacheMemoryBytes;
    std::vector<Lever> levers = {{fixed ? moves::fixBudget((*fixed / 10 * 9).roundedUpTo(MiB), price)
                                        : setUtilization(present.device.utilization - 0.05, price)},
                                 fewerSequences(present)};
    if (m_args.compilation.hasFullCudagraphs)
        levers.push_back({captureNoGraphs()});
    return levers;
}

std::vector<Move> VllmLevers::omissions() const {
    std::set<std::string> names;
    for (const ServeFlag& flag : parseServeLine(m_scenario.flags).flags) {
        if (!flag.name.ends_with("-parallel-size") && flag.name != moves::budgetFlag)
            names.insert(flag.name);
    }
    for (const auto& [name, value] : m_scenario.environment)
        names.insert(name);
    for (const std::string& name : m_args.skippedFlags)
        names.erase(name);

    std::vector<Move> omitted;
    for (const std::string& name : names)
        omitted.push_back(moves::leaveOut(name, name.ends_with("-config") || name == "--hf-overrides"));
    return omitted;
}

std::vector<Lever> VllmLevers::forRepair() const {
    std::vector<Lever> levers = {strideOrders(), otherReleases(m_scenario, true)};
    if (isFixed())
        levers.push_back({unfixBudget()});
    for (Move& move : omissions())
        levers.push_back({std::move(move)});
    return levers;
}

} // namespace kvatlas::vllm
