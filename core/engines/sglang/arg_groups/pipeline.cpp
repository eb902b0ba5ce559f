#include "base/errors.h"
#include "engines/sglang/arg_groups/derivations.h"
#include "engines/sglang/arg_groups/hooks.h"
#include "engines/sglang/arg_groups/model_overrides.h"
#include "engines/sglang/configs/hf_config.h"
#include "engines/sglang/memory/cuda_graphs.h"
#include "engines/sglang/memory/mem_fraction.h"
#include "engines/sglang/unified/unified_hook.h"

#include <fmt/core.h>

namespace kvatlas::sglang {
namespace {

/// handle_gpu_memory_settings in arg_groups/memory_hook.py
void handleGpuMemorySettings(Resolution& resolution) {
    if (resolution.cfg.chunkedPrefillSize)
        return;
    resolution.cfg.chunkedPrefillSize = requestedChunkOf(resolution.launch);
    resolution.why.chunk = "the default for a card of this size";
}

/// What replaces --dtype: a class's override, or maybe_downgrade_dtype_for_legacy_gpu in
/// model_executor/model_runner_components/load_model_utils.py.
void overrideDtype(Launch& launch) {
    const bool isForced = launch.model.hfConfig->outer().holds(overridesOf(launch.model.architecture).forcesBFloat16If);
    if (launch.card.hasBFloat16() && !isForced)
        return;
    launch.model.dtype = launch.card.hasBFloat16() ? DType::BFloat16 : DType::Float16;
    if (launch.draft)
        launch.draft->dtype = launch.model.dtype;
}

std::optional<Count> chunkOf(const ServerArgs& cfg) {
    return cfg.chunkedPrefillSize > 0 ? cfg.chunkedPrefillSize : std::nullopt;
}

/// All that has been declared so far.
void publish(Resolution& resolution, RuntimeContext& context) {
    const ServerArgs& cfg = resolution.cfg;
    context.prefillBackend = cfg.attention.forPrefill();
    context.decodeBackend = cfg.attention.forDecode();
    if (context.model.mla && context.model.mla->dsa) {
        context.dsaPrefillBackend = cfg.dsa.prefill;
        context.dsaDecodeBackend = cfg.dsa.decode;
    }
    context.pageSize = cfg.pageSize.value_or(context.pageSize);
    const ChosenKvDtype cache = configureKvCacheDtype(cfg.kvCacheDtype, context.model);
    context.kvDtype = cache.dtype;
    if (!cache.reason.empty())
        resolution.why.kvCacheDtype = cache.reason;

    context.chunkedPrefillSize = chunkOf(cfg);
    context.maxRunningRequests = cfg.maxRunningRequests;
    context.hasRadixCache = !cfg.disableRadixCache;
    context.overlapsSchedule = !cfg.disableOverlapSchedule;
    context.usesTorchCompile = cfg.enableTorchCompile;

    context.isHybridSwa = context.model.isHybridSwa && !cfg.disableHybridSwaMemory;
    context.swaFullTokensRatio = cfg.swaFullTokensRatio.value_or(context.swaFullTokensRatio);
    context.mambaFullMemoryRatio = cfg.mambaFullMemoryRatio.value_or(context.mambaFullMemoryRatio);
    if (cfg.mambaRadixCacheStrategy && context.hasRadixCache)
        context.mambaStrategy = *cfg.mambaRadixCacheStrategy;

    context.skipsDecodeLock = cfg.envs.isOn("SGLANG_OPT_MAMBA_SKIP_DECODE_LOCK");
    context.swaEvictionInterval = cfg.envs.count("SGLANG_SWA_EVICTION_INTERVAL").value_or(context.swaEvictionInterval);
    context.decodeExtraSlots = cfg.disaggregationDecodeExtraSlots.value_or(0);
}

/// run_resolution_pipeline in arg_groups/pipeline.py
void runHooks(Resolution& resolution, RuntimeContext& context) {
    handlePdDisaggregation(resolution);
    checkContextLength(resolution, context.model, "model's");
    handleGpuMemorySettings(resolution);
    handleModelSpecificAdjustments(resolution);
    handleDeterministicInference(resolution);
    handleNvfp4Backends(resolution);
    handleAttentionBackendCompatibility(resolution);
    handleLinearAttnBackend(resolution);
    handleKvCacheDtypeCompatibility(resolution);
    if (!resolution.cfg.pageSize)
        resolution.setPageSize(1, "the default");
    handleMultiItemScoring(resolution);
    handleDataParallelism(resolution);
    if (resolution.cfg.parallel.ppSize > 1)
        resolution.disableOverlap("pipeline stages");
    context.speculation = handleSpeculativeDecoding(resolution);
    context.multimodalReserve = handleMultimodalFeatureTransport(resolution);
    handleCacheCompatibility(resolution);
    publish(resolution, context);
    context.hasUnifiedMemory = handleUnifiedMemoryPool(resolution, context);

    context.memFractionStatic = memFractionOf(context, resolution.sheet);
    handleModelCapabilityAdjustments(resolution);
    context.chunkedPrefillSize = chunkOf(resolution.cfg);
}

/// Whether the ranks have layers of a known shape.
bool canSizePools(const Launch& launch) {
    const ParallelArgs& parallel = launch.args.parallel;
    const bool draftIsBuilt = !launch.draft || (!launch.draft->notLoaded && !launch.draft->notSharded);
    return !launch.model.notSharded && draftIsBuilt && parallel.tpSize % parallel.attnDpSize == 0;
}

} // namespace

RuntimeContext resolveArgs(Launch launch, Worksheet& sheet) {
    if (launch.card.platform != Platform::Cuda) {
        throw InputError(fmt::format("--accelerator {}: kvatlas models SGLang on CUDA cards alone; name one of those",
                                     launch.card.name));
    }
    RuntimeContext context{std::move(launch)};
    // The hooks need the class, so this comes first even where SGLang would stop at one of them.
    if (context.model.notLoaded) {
        sheet.refuse("architecture_unsupported", *context.model.notLoaded, "Use another engine or release.");
        context.isComplete = false;
        return context;
    }

    overrideDtype(context);
    Resolution resolution{context, context.model, sheet, context.sm(), context.args};
    runHooks(resolution, context);
    checkServerArgs(resolution);
    checkModelRunners(resolution);
    if (!sheet.pool().refusal)
        warnOfBackends(resolution);
    context.isComplete = canSizePools(context);
    deriveSettings(context, resolution.why, sheet);
    return context;
}

} // namespace kvatlas::sglang
