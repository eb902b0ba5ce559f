#include "engine/held_blocks.h"

#include "engine/deployment.h"
#include "engine/profile.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

/// Blocks are let go only once a step's output is back, and asynchronous scheduling runs ahead of that.
Count stepsAheadOf(const Deployment& deployment) {
    return deployment.batchesInFlight - std::min(deployment.batchesInFlight, deployment.options.pipelineParallel);
}

/// KVCacheManager.allocate_slots with full_sequence_must_fit, which at first knew nothing of windows.
Admission admissionOf(const Deployment& deployment) {
    const Release release = deployment.engine.vllm;
    if (release < Release{0, 19, 0} || !deployment.options.scheduler.reservesFullInput)
        return Admission::FirstChunk;
    return release < Release{0, 20, 1} ? Admission::WholePrompt : Admission::PrefillPeak;
}

} // namespace

BlockDemand heldDemandOf(const CacheSpec& spec, const Deployment& deployment) {
    BlockDemand demand = demandOf(spec, deployment);
    const Count drafts = deployment.draftTokens();
    const Count stepsAhead = stepsAheadOf(deployment);
    const Count unsettledTokens = (1 + stepsAhead) * (1 + drafts) + drafts - 1;

    if (spec.kind == GroupKind::SlidingWindow && !spec.isRing) {
        demand.passingBlocks = 1;
        demand.reachTokens =
            spec.reachTokens - 1 + (deployment.model.traits.draftsInTurn && drafts > 0 ? drafts - 1 : 0);
        demand.decodingBlocks = ceilDiv(spec.reachTokens - 1 + unsettledTokens, spec.blockSize) + 1;
    } else if (spec.kind == GroupKind::ChunkedLocal) {
        const Count straddled = spec.reachTokens % spec.blockSize == 0 ? 0 : 1;
        demand.decodingBlocks = ceilDiv(spec.reachTokens + unsettledTokens, spec.blockSize) + straddled;
        demand.reachTokens = spec.reachTokens;
    } else if (spec.kind == GroupKind::Mamba && deployment.stateMode == StateMode::Align) {
        // The state that a step starts from, one for each batch in flight, and the checkpoint of a prompt's last block.
        demand.passingBlocks = 1 + deployment.batchesInFlight + (deployment.savesCheckpoints ? 1 : 0);
        demand.extraBlocks = *demand.passingBlocks + drafts;
        // From 0.35 the state that a later turn would resume from stays while a step is in flight.
        const bool keepsThird = deployment.engine.vllm >= Release{0, 35, 0} && stepsAhead > 0;
        demand.decodingBlocks = (keepsThird ? 3 : 2) + drafts;
    } else if (spec.kind == GroupKind::Mamba && !countsDraftStates(deployment)) {
        demand.extraBlocks += drafts;
    }
    // MambaManager.get_num_skipped_tokens: a state for every block is cached, but only the last is held.
    if (spec.kind == GroupKind::Mamba && deployment.stateMode == StateMode::All &&
        deployment.engine.vllm >= Release{0, 14, 0}) {
        demand.reachTokens = 1;
        demand.decodingBlocks = 2 + demand.extraBlocks;
    }
    return demand;
}

Scheduling schedulingOf(const Deployment& deployment) {
    const ServeOptions& options = deployment.options;
    const SchedulerOptions& given = options.scheduler;
    const Count drafts = deployment.draftTokens();
    const Count stepsAhead = stepsAheadOf(deployment);
    // A drafter with a cache takes slots for the next drafts too.
    const bool draftsWithCache = options.speculation && options.speculation->method > Speculation::Method::Medusa;
    Scheduling scheduling{.maxModelLen = deployment.maxModelLen,
                          .batchedTokens = deployment.batchedTokens,
                          .batchesHeld = std::max(deployment.batchesInFlight, options.pipelineParallel),
                          .pipelineStages = options.pipelineParallel,
                          .tokensAhead = (1 + stepsAhead + (draftsWithCache ? 1 : 0)) * drafts,
                          .tokensBehind = stepsAhead,
                          .admission = admissionOf(deployment),
                          .watermark = given.watermark,
                          .keepsResumeState = deployment.engine.vllm >= Release{0, 35, 0} && given.retainsSparsely,
                          .maxRunning = deployment.maxSequences,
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
        limitTo(ceilDiv(*given.maxQueuedRequests, options.dataParallel), "--max-num-queued-reqs");
    return scheduling;
}

void checkSchedulerOptions(const Deployment& deployment, Worksheet& sheet) {
    const SchedulerOptions& given = deployment.options.scheduler;
    if (given.maxActiveSequences > deployment.maxSequences) {
        sheet.refuse("flags_conflict",
                     fmt::format("--max-num-active-seqs {} is above --max-num-seqs, which is {}.",
                                 *given.maxActiveSequences, deployment.maxSequences),
                     "Lower the first, or raise the second.");
    }
    if (deployment.engine.vllm >= Release{0, 27, 0} && given.longPrefillThreshold > deployment.maxModelLen) {
        sheet.refuse("flags_conflict",
                     fmt::format("--long-prefill-token-threshold {} is above --max-model-len, which is {}.",
                                 given.longPrefillThreshold, deployment.maxModelLen),
                     "Lower the threshold, or drop it.");
    }
}

} // namespace kvatlas
