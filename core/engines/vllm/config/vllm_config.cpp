#include "engines/vllm/config/vllm_config.h"

#include "base/text.h"
#include "engines/vllm/backends/batch_invariance.h"
#include "engines/vllm/backends/layout.h"
#include "engines/vllm/config/async_scheduling.h"
#include "engines/vllm/config/attention.h"
#include "engines/vllm/config/block_size.h"
#include "engines/vllm/config/cache.h"
#include "engines/vllm/config/checks/allocator.h"
#include "engines/vllm/config/checks/flag_conflicts.h"
#include "engines/vllm/config/checks/parallel.h"
#include "engines/vllm/config/checks/prefill_context.h"
#include "engines/vllm/config/checks/speculative.h"
#include "engines/vllm/config/extensible_cache.h"
#include "engines/vllm/config/model.h"
#include "engines/vllm/config/multimodal.h"
#include "engines/vllm/config/scheduler.h"
#include "engines/vllm/connectors/connectors.h"
#include "engines/vllm/mamba/mamba_config.h"
#include "engines/vllm/mamba/replay_ssm.h"
#include "engines/vllm/platforms/interface.h"
#include "engines/vllm/scheduler/held_blocks.h"
#include "engines/vllm/scheduler/retention.h"

#include <fmt/core.h>

namespace kvatlas::vllm {

void BlockSizes::fitToState(Count needed, Count step, Bytes state, Bytes perToken) {
    if (blockSize < needed) {
        setBlockSize(needed, fmt::format("{} of state / {} of attention for each token, rounded up to a multiple of {}",
                                         toExactText(state), toExactText(perToken), step));
    }
    mambaPageSizePadded = perToken * blockSize;
}

VllmConfig resolveConfig(Launch launch, const PlatformPlugin& platform, Worksheet& sheet) {
    VllmConfig config{std::move(launch)};
    config.isTextOnly = isTextOnly(config);
    config.dtype = resolveDtype(config, sheet);
    config.cacheDtype = resolveCacheDtype(config, sheet);
    config.maxModelLen = resolveMaxModelLen(config, sheet);
    config.isExtensible = resolveExtensibleKvCache(config, sheet);
    config.gpuMemoryUtilization = resolveGpuMemoryUtilization(config);
    checkV1Supported(config, "", sheet);
    checkContextRanks(config, sheet);
    checkAsyncScheduling(config, sheet);
    checkSpeculation(config, sheet);

    config.scheduler = resolveScheduler(config, platform.mostBatchesInFlight(config), sheet);
    checkSchedulerOptions(config, sheet);
    checkRetentionSuitsModel(config, sheet);
    checkMambaKernels(config, sheet);
    checkFlagConflicts(config, sheet);
    checkInvariantBackend(config, sheet);
    if (!checkHybridModel(config, sheet) || !checkRanksSuitModel(config, sheet))
        return config;
    platform.checkConfig(config, sheet);

    config.hybridManager = resolveHybridManager(config, platform.enablesHybridManager(config), sheet);
    checkAllocator(config, sheet);
    checkMediaItems(config, sheet);

    // From here on, the worker builds the model.
    if (!checkLayersSplit(config, sheet))
        return config;
    noteConnectors(config, sheet);
    config.attention = resolveAttention(config, sheet);
    if (config.model.state) {
        config.mambaCacheMode = platform.mambaCacheMode(config, sheet);
        explainMambaCacheMode(config, sheet);
    }
    checkQuantizedState(config, sheet);
    checkReplaySsm(config, sheet);
    config.layers = resolveLayers(config, platform, sheet);
    checkKvSharingStages(config, sheet);
    checkQuantization(config, sheet);
    checkDraftAttaches(config, sheet);

    config.blocks = platform.blockSizes(config);
    explainBlockSize(config, sheet);
    platform.explainStatePadding(config, sheet);
    config.layout = resolveLayout(config, platform, sheet);
    checkPrefillContext(config, sheet);
    checkInvariantLayers(config, sheet);
    checkBlockSuitsScheduler(config, sheet);
    checkStateSpeculates(config, sheet);
    config.isComplete = true;
    return config;
}

} // namespace kvatlas::vllm
