#include "engines/vllm/scheduler/held_blocks.h"

#include "engines/vllm/config/vllm_config.h"
#include "engines/vllm/version.h"

#include <fmt/core.h>

// The managers are those of v1/core/single_type_kv_cache_manager.py.
namespace kvatlas::vllm {
namespace {

/// What the scheduler goes by, whether it comes from a plan or from a capture of a run.
struct SchedulerSetup {
    const EngineArgs& args;
    const Version& engine;
    Count maxModelLen = 0;
    Count batchedTokens = 0;
    Count batchesInFlight = 1;
    Count maxSequences = 0;

    [[nodiscard]] Count drafts() const { return args.speculative ? args.speculative->tokens : 0; }
    /// Blocks are let go only once a step's output is back, and asynchronous scheduling runs ahead of that.
    [[nodiscard]] Count stepsAhead() const { return batchesInFlight - std::min(batchesInFlight, args.parallel.ppSize); }
    /// Tokens beyond the last settled one that have slots: those of the steps in flight, and the next drafts.
    [[nodiscard]] Count unsettledTokens() const { return (1 + stepsAhead()) * (1 + drafts()) + drafts() - 1; }
};

SchedulerSetup schedulerSetupOf(const VllmConfig& config) {
    return {config.args,
            config.version,
            config.maxModelLen,
            config.scheduler.maxNumBatchedTokens,
            config.scheduler.maxConcurrentBatches,
            config.scheduler.maxNumSeqs};
}

/// SlidingWindowManager.get_num_skipped_tokens: blocks that lie wholly before the window are freed.
void holdWindow(BlockDemand& demand, Count earlierTokens, const SchedulerSetup& setup) {
    demand.passingBlocks = 1;
    demand.reachTokens = earlierTokens;
    demand.decodingBlocks = ceilDiv(checkedAdd(earlierTokens, setup.unsettledTokens()), demand.tokensPerBlock) + 1;
}

/// ChunkedLocalAttentionManager.get_num_skipped_tokens: blocks before the present chunk are freed.
void holdChunk(BlockDemand& demand, Count chunk, const SchedulerSetup& setup) {
    const Count straddled = chunk % demand.tokensPerBlock == 0 ? 0 : 1;
    demand.reachTokens = chunk;
    demand.decodingBlocks = ceilDiv(checkedAdd(chunk, setup.unsettledTokens()), demand.tokensPerBlock) + straddled;
}

/// MambaManager in align mode.
void holdAlignedStates(BlockDemand& demand, bool savesCheckpoint, const SchedulerSetup& setup) {
    // The state that a step starts from, one for each batch in flight, and the checkpoint of a prompt's last block.
    demand.passingBlocks = 1 + setup.batchesInFlight + (savesCheckpoint ? 1 : 0);
    demand.extraBlocks = *demand.passingBlocks + setup.args.draftStates();
    // The state that a later turn would resume from stays while a step is in flight.
    const bool keepsThird = setup.engine.has(Change::ResumeState) && setup.stepsAhead() > 0;
    demand.decodingBlocks = (keepsThird ? 3 : 2) + setup.args.draftStates();
}

/// MambaManager.get_num_skipped_tokens: a state for every block is cached, but only the last is held.
void holdAllStates(BlockDemand& demand, const SchedulerSetup& setup) {
    if (!setup.engine.has(Change::LastStateHeld))
        return;
    demand.reachTokens = 1;
    demand.decodingBlocks = checkedAdd(demand.extraBlocks, 2);
}

/// What must fit before a request starts: allocate_slots in v1/core/kv_cache_manager.py, with full_sequence_must_fit.
Admission admissionOf(const SchedulerSetup& setup) {
    if (!setup.engine.has(Change::PromptReserved) || !setup.args.scheduler.reservesFullInput)
        return Admission::FirstChunk;
    return setup.engine.has(Change::ReserveFollowsWindow) ? Admission::PrefillPeak : Admission::WholePrompt;
}

Scheduling schedulingOf(const SchedulerSetup& setup) {
    const EngineArgs& args = setup.args;
    const SchedulerArgs& given = args.scheduler;
    // A drafter with a cache takes slots for the next drafts too.
    const bool draftsWithCache = args.speculative && keepsKvCache(args.speculative->method);
    Scheduling scheduling{.maxModelLen = setup.maxModelLen,
                          .batchedTokens = std::min(setup.batchedTokens, given.maxScheduledTokens.value_or(UINT64_MAX)),
                          .batchesHeld = std::max(setup.batchesInFlight, args.parallel.ppSize),
                          .pipelineStages = args.parallel.ppSize,
                          .tokensAhead = (1 + setup.stepsAhead() + (draftsWithCache ? 1 : 0)) * setup.drafts(),
                          .tokensBehind = setup.stepsAhead(),
                          .admission = admissionOf(setup),
                          .watermark = given.watermark,
                          .keepsResumeState =
                              setup.engine.has(Change::ResumeState) && given.retentionInterval.has_value(),
                          .maxRunning = setup.maxSequences,
                          .maxRunningFlag = "--max-num-seqs"};
    if (given.longPrefillThreshold > 0)
        scheduling.promptChunk = given.longPrefillThreshold;
    const auto limitTo = [&](Count most, const char* flag) {
        if (most < scheduling.maxRunning) {
            scheduling.maxRunning = most;
            scheduling.maxRunningFlag = flag;
        }
    };
    if (given.maxActiveSequences)
        limitTo(*given.maxActiveSequences, "--max-num-active-seqs");
    if (given.maxQueuedRequests)
        limitTo(ceilDiv(*given.maxQueuedRequests, args.parallel.dpSize), "--max-num-queued-reqs");
    return scheduling;
}

} // namespace

BlockDemand heldDemandOf(const KvCacheSpec& spec, const VllmConfig& config) {
    const SchedulerSetup setup = schedulerSetupOf(config);
    BlockDemand demand = demandOf(spec, config);
    if (spec.kind == GroupKind::SlidingWindow && !spec.isRing) {
        holdWindow(demand, spec.reachTokens - 1, setup);
        if (config.model.traits.draftsInTurn && setup.drafts() > 0)
            demand.reachTokens = spec.reachTokens - 1 + setup.drafts() - 1;
    } else if (spec.kind == GroupKind::ChunkedLocal) {
        holdChunk(demand, spec.reachTokens, setup);
    } else if (spec.kind == GroupKind::Mamba && config.mambaCacheMode == MambaCacheMode::Align) {
        holdAlignedStates(demand, config.blocks.savesCheckpoints, setup);
    } else if (spec.kind == GroupKind::Mamba) {
        demand.extraBlocks += countsDraftStates(config) ? 0 : setup.drafts();
        if (config.mambaCacheMode == MambaCacheMode::All)
            holdAllStates(demand, setup);
    }
    return demand;
}

Scheduling schedulingOf(const VllmConfig& config) {
    return schedulingOf(schedulerSetupOf(config));
}

void inferScheduling(Pool& pool, const EngineArgs& args, const Version& engine, Count maxModelLen,
                     bool isKnownRelease) {
    if (!args.scheduler.maxNumBatchedTokens || !args.scheduler.maxNumSeqs)
        return;
    const Count inFlight =
        engine.has(Change::BatchesInFlight)
            ? args.parallel.ppSize +
                  (args.scheduler.asyncScheduling.value_or(false) ? args.scheduler.asyncSchedulingDepth - 1 : 0)
            : 1;
    const SchedulerSetup setup{
        args, engine, maxModelLen, *args.scheduler.maxNumBatchedTokens, inFlight, *args.scheduler.maxNumSeqs};
    // The start-up check's cap is the window plus the tokens in flight, so the window is found by subtracting those.
    // If their number is in doubt, one batch is assumed, which gives the longest window.
    const bool isSure = isKnownRelease && args.parallel.ppSize == 1;
    const Count counted = checkedProduct(setup.batchedTokens, isSure ? inFlight : 1);
    for (Group& group : pool.groups) {
        BlockDemand& demand = group.demand;
        const bool hasReach = demand.tokenCap > counted;
        if (group.kind == GroupKind::SlidingWindow && hasReach && demand.extraBlocks > 0)
            holdWindow(demand, *demand.tokenCap - counted, setup);
        else if (group.kind == GroupKind::ChunkedLocal && hasReach && isSure)
            holdChunk(demand, *demand.tokenCap - counted, setup);
        else if (group.kind == GroupKind::Mamba && !demand.fixedTokens)
            holdAllStates(demand, setup);
        else if (group.kind == GroupKind::Mamba && demand.extraBlocks > 1 + args.draftStates())
            holdAlignedStates(demand, demand.extraBlocks > 2 + args.draftStates(), setup);
    }
    pool.scheduling = schedulingOf(setup);
}

void checkSchedulerOptions(const VllmConfig& config, Worksheet& sheet) {
    const SchedulerArgs& given = config.args.scheduler;
    if (given.maxActiveSequences > config.scheduler.maxNumSeqs) {
        sheet.refuse("flags_conflict",
                     fmt::format("--max-num-active-seqs {} is above --max-num-seqs, which is {}.",
                                 *given.maxActiveSequences, config.scheduler.maxNumSeqs),
                     "Lower --max-num-active-seqs, or raise --max-num-seqs.");
    }
    if (config.has(Change::PrefillThresholdChecked) && given.longPrefillThreshold > config.maxModelLen) {
        sheet.refuse("flags_conflict",
                     fmt::format("--long-prefill-token-threshold {} is above --max-model-len, which is {}.",
                                 given.longPrefillThreshold, config.maxModelLen),
                     "Lower --long-prefill-token-threshold, or remove it.");
    }
}

} // namespace kvatlas::vllm
