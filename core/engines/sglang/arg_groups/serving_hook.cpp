#include "engines/sglang/arg_groups/model_overrides.h"

namespace kvatlas::sglang {
namespace {

/// An older variable stands in for the flag, and SGLang 1.0 rejects it.
void readTransportVariable(Resolution& resolution) {
    const std::optional<bool> usesIpc = resolution.cfg.envs.isTrue("SGLANG_USE_CUDA_IPC_TRANSPORT");
    if (usesIpc && resolution.has(Change::IpcVariableRemoved)) {
        resolution.sheet.refuse("flag_rejected", "This release rejects SGLANG_USE_CUDA_IPC_TRANSPORT.",
                                "Use --mm-feature-transport.");
    } else if (usesIpc && resolution.cfg.mmFeatureTransport.empty()) {
        resolution.cfg.mmFeatureTransport = *usesIpc ? "cuda_ipc" : "cpu";
    }
}

void checkTransport(const Resolution& resolution) {
    const ServerArgs& cfg = resolution.cfg;
    const std::string& transport = cfg.mmFeatureTransport;
    if (transport == "cuda_ipc" && cfg.parallel.nnodes > 1)
        resolution.refuseConflict("The cuda_ipc transport cannot cross nodes.", "Use cpu.");
    if (transport == "cuda_vmm" && cfg.parallel.ppSize > 1)
        resolution.refuseConflict("The cuda_vmm transport cannot cross pipeline stages.", "Use cpu.");
    if (transport.empty() && resolution.model.isMultimodal && cfg.parallel.nnodes > 1 && resolution.sm == Sm::Sm100) {
        resolution.sheet.unmodelled("On an NVLink fabric SGLang may choose --mm-feature-transport cuda_vmm, which "
                                    "takes 1 GiB of the budget. Give the flag to settle it.");
    }
}

} // namespace

// handle_pd_disaggregation in arg_groups/pd_disaggregation_hook.py
void handlePdDisaggregation(Resolution& resolution) {
    constexpr Count fewRequests = 32;
    ServerArgs& cfg = resolution.cfg;
    if (cfg.disaggregationMode != DisaggregationMode::Decode) {
        cfg.disaggregationDecodeExtraSlots.reset();
        return;
    }
    resolution.disableRadixCache("a decode server keeps no radix cache");
    if (!cfg.disaggregationDecodeExtraSlots && cfg.maxRunningRequests) {
        const Count each =
            std::max<Count>(*cfg.maxRunningRequests / (cfg.parallel.dpSize * cfg.parallel.attnDpSize), 1);
        cfg.disaggregationDecodeExtraSlots = each <= fewRequests ? 2 * each : 0;
    }
}

// With mm_runtime_reservation_gb in mem_cache/kv_cache_configurator.py, and model_overrides/qwen3_vl.py.
Bytes handleMultimodalFeatureTransport(Resolution& resolution) {
    constexpr Count manyRequests = 400;
    ServerArgs& cfg = resolution.cfg;
    const bool isTuned =
        resolution.model.architecture.starts_with("Qwen3VL") && isQwen3VlOnLargeHopper(resolution.launch);
    const Count embeddingsMib = cfg.envs.count("SGLANG_VLM_CACHE_SIZE_MB").value_or(isTuned ? 0 : 100);
    const bool streamsFeatures = isTuned && embeddingsMib == 0 && !cfg.cachesPreprocessedMedia;
    if (streamsFeatures && cfg.mmFeatureTransport.empty() && cfg.parallel.nnodes == 1)
        cfg.mmFeatureTransport = "cuda_ipc";
    const bool isBusy =
        streamsFeatures && cfg.mmFeatureTransport == "cuda_ipc" && cfg.maxRunningRequests >= manyRequests;
    readTransportVariable(resolution);
    checkTransport(resolution);

    const Count featuresMib = cfg.envs.count("SGLANG_MM_FEATURE_CACHE_MB").value_or(isBusy ? 3072 : 1024);
    const bool isOnDevice = cfg.mmFeatureTransport.starts_with("cuda_");
    return resolution.model.isMultimodal ? MiB * (embeddingsMib + (isOnDevice ? featuresMib : 0)) : Bytes();
}

} // namespace kvatlas::sglang
