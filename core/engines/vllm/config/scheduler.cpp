#include "engines/vllm/config/scheduler.h"

#include "base/text.h"
#include "engines/vllm/config/async_scheduling.h"
#include "engines/vllm/config/multimodal.h"
#include "engines/vllm/connectors/connectors.h"

#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

/// ParallelConfig.use_batched_dp_moe in config/parallel.py: these backends pad every expert to a whole batch.
bool usesBatchedDpMoe(const EngineArgs& args) {
    return args.parallel.enableExpertParallel && args.parallel.dpSize > 1 &&
           args.parallel.dispatch == Dispatch::Batched;
}

/// The longest request whose prompt fits in one step: SchedulerConfig.max_unchunked_prompt_len in config/scheduler.py.
/// A draft model takes one slot of the batch, and a generated token takes none.
Count longestUnchunked(const VllmConfig& config, Count batch) {
    const EngineArgs& args = config.args;
    const bool takesSlot = args.speculative && args.speculative->method == SpeculativeArgs::Method::DraftModel;
    return std::min(args.scheduler.maxScheduledTokens.value_or(batch), batch - (takesSlot ? 1 : 0)) +
           (config.isPooling() ? 0 : 1);
}

struct BatchDefaults {
    Count maxNumBatchedTokens = 0;
    Count maxNumSeqs = 0;
};

/// EngineArgs.get_batch_defaults in engine/arg_utils.py, for a server.
BatchDefaults batchDefaults(const Launch& launch) {
    const Accelerator& card = launch.card;
    const Count requests = isLargeGpu(card) ? 1024 : 256;
    if (launch.isOnGpu() && card.memory >= GiB * 160 && launch.has(Change::LargeCardBatch))
        return {16384, requests};
    return {launch.version.hardware.usualBatch.value_or(isLargeGpu(card) ? 8192 : card.batchedTokens), requests};
}

struct DefaultBatch {
    Count tokens = 0;
    std::string origin;
};

DefaultBatch defaultBatch(const VllmConfig& config, BatchDefaults defaults, Count boost) {
    DefaultBatch batch{defaults.maxNumBatchedTokens * boost, "the default on the " + config.card.title};
    if (config.has(Change::BatchedExpertsBatch) && usesBatchedDpMoe(config.args))
        batch = {256 * boost, "the default with this --all2all-backend"};
    const bool followsLength = config.has(Change::BatchFollowsLength);
    if (!chunksPrefill(config))
        batch = {std::max(config.maxModelLen, followsLength ? batch.tokens : 0),
                 "one request, as prefill is not chunked"};
    if (const Count item = batchForWholeItem(config); item > batch.tokens)
        batch = {item, "raised to hold the largest multimodal item"};
    if (followsLength) {
        const Count requests = config.args.scheduler.maxNumSeqs.value_or(defaults.maxNumSeqs * boost);
        batch.tokens = std::min(batch.tokens, checkedProduct(requests, config.maxModelLen));
    }
    return batch;
}

HybridManager hybridManagerOf(const VllmConfig& config, std::optional<bool> asked) {
    const EngineArgs& args = config.args;
    if (asked == false)
        return HybridManager::OffByFlag;
    const bool isInsistedOn = asked == true && config.has(Change::HybridManagerOnRequest);
    if (args.kvTransfer.isGiven && !isInsistedOn &&
        !(config.has(Change::ConnectorsKeepManager) && connectorsHandleGroups(config)))
        return HybridManager::OffByConnector;
    if (args.kvTransfer.hasKvEvents && !config.has(Change::EventsKeepManager))
        return HybridManager::OffByKvEvents;
    const bool drafts = config.draftReadsHiddenStates();
    if (config.model.attentionChunk && ((drafts && !config.has(Change::ChunkedDraftsKeepManager)) ||
                                        !args.scheduler.allowChunkedHybrid.value_or(config.has(Change::ChunkedHybrid))))
        return HybridManager::OffByChunkedAttention;
    return HybridManager::On;
}

} // namespace

bool chunksPrefill(const VllmConfig& config) {
    if (!config.isPooling() && !config.has(Change::BatchFollowsLength))
        return true;
    const ModelTraits& traits = config.model.traits;
    return config.args.scheduler.enableChunkedPrefill.value_or(
        traits.chunksPrefill && (!config.isPooling() || (traits.causal && !config.args.model.poolsWholePrompt)));
}

bool isLargeGpu(const Accelerator& card) {
    // The GB10 is never large: at first NVML gave no size for it, and later releases leave it out by its capability.
    return isGpu(card.platform) && card.memory >= GiB * 70 && !card.name.starts_with("a100") &&
           !card.sharesHostMemory();
}

SchedulerConfig resolveScheduler(const VllmConfig& config, std::optional<Count> mostBatches, Worksheet& sheet) {
    const SchedulerArgs& given = config.args.scheduler;
    const bool chunks = chunksPrefill(config);
    if (chunks && given.enableChunkedPrefill == false)
        sheet.remark(
            "--no-enable-chunked-prefill has no effect: this release always chunks a generative model's prefill.");

    const BatchDefaults defaults = batchDefaults(config);
    const Count boost = given.favoursThroughput ? 2 : 1;
    const DefaultBatch usual = defaultBatch(config, defaults, boost);
    const Count batch = given.maxNumBatchedTokens.value_or(usual.tokens);
    // The model's own hook runs after the defaults and their checks: verify_and_update_config in
    // model_executor/models/config.py.
    const ModelTraits& traits = config.model.traits;
    const Count raised = std::max(batch, traits.raisesBatch ? config.maxModelLen : 0);
    const SchedulerConfig scheduler{
        .maxNumBatchedTokens = raised,
        .maxNumSeqs = given.maxNumSeqs.value_or(std::min(defaults.maxNumSeqs * boost, batch)),
        .maxConcurrentBatches = std::min(maxConcurrentBatches(config), mostBatches.value_or(UINT64_MAX))};

    const std::string origin = given.maxNumBatchedTokens ? "--max-num-batched-tokens" : usual.origin;
    sheet.derive(Topic::Settings, "Batched tokens", grouped(raised),
                 raised > batch ? "raised to one request, which this model prefills in one step" : origin);
    if (scheduler.maxConcurrentBatches > 1) {
        sheet.derive(Topic::Settings, "Batches in flight", grouped(scheduler.maxConcurrentBatches),
                     "one for each pipeline stage, and those that asynchronous scheduling prepares");
    }
    if (const Count least = std::max(scheduler.maxNumSeqs, chunks ? 0 : config.maxModelLen); batch < least) {
        sheet.refuse("flags_conflict",
                     fmt::format("--max-num-batched-tokens allows {}, too few for {}.", counted(batch, "token"),
                                 least == scheduler.maxNumSeqs ? "one token of each of --max-num-seqs requests"
                                                               : "a whole request, and prefill is not chunked"),
                     fmt::format("Use --max-num-batched-tokens {} or more.", least));
    }
    // VllmConfig.resolve_unchunked_prefill in config/vllm.py
    const Count longest = longestUnchunked(config, raised);
    if ((!chunks || traits.neverChunks) && config.has(Change::UnchunkedPromptFitsStep) &&
        longest < config.maxModelLen) {
        sheet.refuse("flags_conflict",
                     "Without chunked prefill a prompt of --max-model-len must fit in one step, and it does not.",
                     fmt::format("Raise {}, or use --max-model-len {} or less.",
                                 given.maxScheduledTokens ? "--max-num-scheduled-tokens" : "--max-num-batched-tokens",
                                 longest));
    }
    return scheduler;
}

Count lengthWithoutCache(const VllmConfig& config, Worksheet& sheet) {
    const Count longest = longestUnchunked(config, config.scheduler.maxNumBatchedTokens);
    if (!config.has(Change::UnchunkedPromptFitsStep) || longest >= config.maxModelLen)
        return config.maxModelLen;
    sheet.remark(
        fmt::format("Without a cache a prompt must fit in one step, so vLLM lowers --max-model-len from {} to {}.",
                    grouped(config.maxModelLen), grouped(longest)));
    return longest;
}

HybridManager resolveHybridManager(const VllmConfig& config, std::optional<bool> asked, Worksheet& sheet) {
    const HybridManager manager = hybridManagerOf(config, asked);
    if (asked != true || !config.isOnGpu() || !config.has(Change::HybridManagerOnRequest))
        return manager;
    const std::string obstacle =
        manager == HybridManager::On ? connectorForOneGroup(config) : std::string(nameOf(manager));
    if (!obstacle.empty()) {
        sheet.refuse("flags_conflict",
                     fmt::format("--no-disable-hybrid-kv-cache-manager cannot be used with {}.", obstacle),
                     "Remove --no-disable-hybrid-kv-cache-manager.");
    }
    return manager;
}

} // namespace kvatlas::vllm
