#include "engine/held_blocks.h"

#include "engine/deployment.h"
#include "engine/profile.h"

namespace kvatlas {

BlockDemand heldDemandOf(const CacheSpec& spec, const Deployment& deployment) {
    BlockDemand demand = demandOf(spec, deployment);
    const Count drafts = deployment.draftTokens();
    // Blocks are let go only once a step's output is back, and asynchronous scheduling runs ahead of that.
    const Count stepsAhead =
        deployment.batchesInFlight - std::min(deployment.batchesInFlight, deployment.options.pipelineParallel);
    const Count unsettledTokens = (1 + stepsAhead) * (1 + drafts) + drafts - 1;

    if (spec.kind == GroupKind::SlidingWindow && !spec.isRing) {
        demand.passingBlocks = 1;
        demand.decodingBlocks = ceilDiv(spec.reachTokens - 1 + unsettledTokens, spec.blockSize) + 1;
    } else if (spec.kind == GroupKind::ChunkedLocal) {
        const Count straddled = spec.reachTokens % spec.blockSize == 0 ? 0 : 1;
        demand.decodingBlocks = ceilDiv(spec.reachTokens + unsettledTokens, spec.blockSize) + straddled;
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
    return demand;
}

} // namespace kvatlas
