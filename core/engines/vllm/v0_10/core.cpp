#include "engines/vllm/v0_10/core.h"

#include "engines/vllm/config/block_size.h"
#include "engines/vllm/config/cache.h"
#include "engines/vllm/config/checks/allocator.h"
#include "engines/vllm/config/checks/flag_conflicts.h"
#include "engines/vllm/config/checks/parallel.h"
#include "engines/vllm/config/checks/speculative.h"
#include "engines/vllm/config/extensible_cache.h"
#include "engines/vllm/config/model.h"
#include "engines/vllm/config/multimodal.h"
#include "engines/vllm/config/scheduler.h"
#include "engines/vllm/scheduler/held_blocks.h"

#include <fmt/core.h>

namespace kvatlas::vllm::v0_10 {
namespace {

/// HybridAttentionMambaModelConfig in model_executor/models/config.py: every group's page must be equal, so attention
/// takes as many tokens in a block as it needs to cover one state.
BlockSizes raisedForState(BlockSizes blocks, const VllmConfig& config, Count step) {
    if (!config.model.traits.hybrid)
        return blocks;
    const Bytes state = plannedStateSize(config);
    const Bytes perToken = specOf(*config.model.attention, config).bytesPerToken();
    blocks.fitToState(roundUp(ceilDiv(state.count(), perToken.count()), step), step, state, perToken);
    return blocks;
}

AttentionLayers resolveBackend(const VllmConfig& config, const Core& core, Worksheet& sheet) {
    if (config.model.traits.causal && std::ranges::all_of(config.model.layers, keepsState, &CacheLayer::kind))
        return {};
    const Backend backend = core.attentionBackend(config, sheet);
    sheet.report().backend = backend.title;
    sheet.derive(Topic::Settings, "Attention backend", std::string(backend.title),
                 config.attention.backend.empty() ? "chosen for this card, dtype and head size"
                                                  : "chosen with VLLM_ATTENTION_BACKEND=" + config.attention.backend);
    return {.backend = backend};
}

/// get_kv_cache_layout in v1/attention/backends/utils.py
KvCacheLayout resolveHeadOrder(const VllmConfig& config, Worksheet& sheet) {
    if (!config.layers.backend)
        return KvCacheLayout::LBNHC;
    const Backend& backend = *config.layers.backend;
    const std::optional<KvCacheLayout> asked = config.args.cache.layout;
    if (!backend.supportsHnd) {
        if (asked == KvCacheLayout::LBHNC)
            sheet.remark(fmt::format("VLLM_KV_CACHE_LAYOUT has no effect: {} has one layout.", backend.title));
        return KvCacheLayout::LBNHC;
    }
    const bool hasNixl = std::ranges::count(config.args.kvTransfer.connectors, "NixlConnector") > 0;
    const bool headsFirst = backend.requiresHnd || (asked ? asked == KvCacheLayout::LBHNC : hasNixl);
    std::string origin = hasNixl ? "asked for by NixlConnector" : "the default";
    if (backend.requiresHnd || asked)
        origin = backend.requiresHnd ? "forced by the backend on this card" : "VLLM_KV_CACHE_LAYOUT";
    sheet.report().layout = headsFirst ? "HND" : "NHD";
    sheet.derive(Topic::Settings, "Layout", sheet.report().layout, origin);
    return headsFirst ? KvCacheLayout::LBHNC : KvCacheLayout::LBNHC;
}

} // namespace

VllmConfig Core::resolve(Launch launch, Worksheet& sheet) const {
    VllmConfig config{std::move(launch)};
    config.isTextOnly = isTextOnly(config);
    config.dtype = resolveDtype(config, sheet);
    config.cacheDtype = resolveCacheDtype(config, sheet);
    config.maxModelLen = resolveMaxModelLen(config, sheet);
    config.gpuMemoryUtilization = resolveGpuMemoryUtilization(config);
    config.attention = {config.args.attention.backend, config.args.attention.flashAttnVersion};
    checkV1Supported(config, reasonForV0(config), sheet);
    checkContextRanks(config, sheet);
    checkSpeculation(config, sheet);

    config.scheduler = resolveScheduler(config, std::nullopt, sheet);
    checkSchedulerOptions(config, sheet);
    checkFlagConflicts(config, sheet);
    if (!checkHybridModel(config, sheet) || !checkRanksSuitModel(config, sheet))
        return config;

    config.blocks = blockSizes(raisedForState(givenBlockSize(config), config, hybridBlockStep()), config);
    explainBlockSize(config, sheet);
    explainStatePadding(config, sheet);
    config.hybridManager = hybridManager(config);
    checkAllocator(config, sheet);
    checkMediaItems(config, sheet);
    checkQuantization(config, sheet);
    if (!checkLayersSplit(config, sheet))
        return config;

    config.layers = resolveBackend(config, *this, sheet);
    config.layout = resolveHeadOrder(config, sheet);
    checkDraftAttaches(config, sheet);
    checkStateSpeculates(config, sheet);
    config.isComplete = true;
    return config;
}

std::string Core::reasonForV0(const VllmConfig& /*config*/) const {
    return {};
}

Count Core::hybridBlockStep() const {
    return 16;
}

HybridManager Core::hybridManager(const VllmConfig& config) const {
    return hybridManagerOf(config, config.args.kvTransfer.isGiven);
}

KvCacheSpec Core::layerSpec(const VllmConfig& config, const CacheLayer& layer) const {
    return specOf(layer.kind, config);
}

AvailableMemory Core::availableMemory(const VllmConfig& config, Bytes budget) const {
    return AvailableMemory::of(budget, config);
}

HybridManager hybridManagerOf(const VllmConfig& config, bool hasConnector) {
    const EngineArgs& args = config.args;
    if (args.scheduler.enableHybridManager == false)
        return HybridManager::OffByFlag;
    if (hasConnector)
        return HybridManager::OffByConnector;
    if (args.kvTransfer.hasKvEvents)
        return HybridManager::OffByKvEvents;
    const bool drafts = config.draftReadsHiddenStates();
    if (config.model.attentionChunk && (drafts || !args.scheduler.allowChunkedHybrid.value_or(false)))
        return HybridManager::OffByChunkedAttention;
    return HybridManager::On;
}

} // namespace kvatlas::vllm::v0_10
