#include "engines/sglang/arg_groups/hooks.h"

#include "base/scan.h"
#include "engines/sglang/configs/hf_config.h"

#include <fmt/core.h>

namespace kvatlas::sglang {
namespace {

void refuseCacheDtype(const Resolution& resolution, std::string message) {
    resolution.sheet.refuse("kv_cache_dtype_unsupported", std::move(message), "Use another --kv-cache-dtype.");
}

void checkNvfp4Speculation(const Resolution& resolution) {
    const ServerArgs& cfg = resolution.cfg;
    const bool drafts = !scan::isAmong(cfg.speculativeAlgorithm, {"", "NGRAM"});
    if (cfg.speculativeAlgorithm == "STANDALONE" ||
        (cfg.speculativeAlgorithm == "NGRAM" && cfg.speculativeNgramMaxBfsBreadth != 1) ||
        (drafts && !scan::isAmong(cfg.speculativeDraftAttentionBackend, {"", "trtllm_mha"})))
        refuseCacheDtype(resolution, "On SM100, an nvfp4 cache supports speculative decoding only with topk 1 on "
                                     "trtllm_mha, and not STANDALONE.");
}

/// With two backends that differ, SGLang only warns, unless fa4 prefills.
void checkFp4Backends(const Resolution& resolution) {
    const PhaseBackends& attention = resolution.cfg.attention;
    const bool prefillsOnFa4 = attention.forPrefill() == "fa4";
    if (!prefillsOnFa4 && attention.forPrefill() != attention.forDecode())
        return;
    const std::string& name = prefillsOnFa4 ? attention.forDecode() : attention.both;
    const bool reads = resolution.model.mla ? scan::isAmong(name, {"flashinfer", "trtllm_mla"})
                                            : scan::isAmong(name, {"triton", "torch_native", "flex_attention"}) ||
                                                  (name == "trtllm_mha" && !prefillsOnFa4);
    if (!reads) {
        resolution.sheet.refuse(
            "backend_unsupported", fmt::format("The {} backend cannot read a 4-bit cache.", name),
            fmt::format("Use --attention-backend {}.", resolution.model.mla ? "flashinfer" : "triton"));
    }
}

/// handle_kv4_compatibility
void checkFp4(const Resolution& resolution) {
    const ServerArgs& cfg = resolution.cfg;
    if (cfg.kvCacheDtype == "nvfp4" && !resolution.isBlackwell())
        refuseCacheDtype(resolution, "An nvfp4 cache needs a Blackwell card.");
    if (cfg.enableUnifiedMemory)
        refuseCacheDtype(resolution, "--enable-unified-memory does not support a 4-bit --kv-cache-dtype.");
    if (cfg.kvCacheDtype == "nvfp4" && resolution.sm == Sm::Sm100) {
        checkNvfp4Speculation(resolution);
        if (cfg.disaggregationMode != DisaggregationMode::None)
            refuseCacheDtype(resolution, "On SM100, an nvfp4 cache cannot be transferred between servers.");
    }
    checkFp4Backends(resolution);
}

/// kv_cache_quant_algo of the configs in layers/quantization/: fp8.py, modelopt_quant.py and compressed_tensors/.
bool checkpointAsksForFp8(const ModelShape& model) {
    ModelFacts& config = model.hfConfig->outer();
    const bool isFloat8 = config.holds("$cache_scheme['type'] == 'float' && $cache_scheme['num_bits'] == 8");
    if (config.holds("$quantization == 'compressed-tensors'")) {
        return isFloat8 && config.holds("$cache_scheme['strategy'] == 'tensor' && "
                                        "($cache_scheme['symmetric'] ?? true) && !$cache_scheme['dynamic']");
    }
    const bool isNamed = config.holds("$cache_scheme == 'FP8' || $cache_scheme == 'fp8'");
    return config.holds("$is_modelopt") ? isNamed || isFloat8 : isNamed && config.holds("$quantization == 'fp8'");
}

} // namespace

// handle_nvfp4_prefill_kv_dequant_dtype
void handleNvfp4Backends(Resolution& resolution) {
    ServerArgs& cfg = resolution.cfg;
    PhaseBackends& attention = cfg.attention;
    const std::string& dequant = cfg.prefillKvCacheDequantDtype;
    if (cfg.kvCacheDtype != "nvfp4") {
        if (dequant != "auto") {
            resolution.refuseConflict("--prefill-kv-cache-dequant-dtype is for an nvfp4 cache alone.", "Remove it.");
        }
        return;
    }
    if (cfg.enableDeterministicInference)
        refuseCacheDtype(resolution, "--enable-deterministic-inference does not support an nvfp4 cache.");
    std::string prefill = attention.forPrefill();
    if (dequant != "auto" || prefill.empty())
        prefill = (dequant == "auto" ? resolution.sm == Sm::Sm100 : dequant == "nvfp4") ? "trtllm_mha" : "flashinfer";
    const bool prefills = prefill == "flashinfer" || (prefill == "trtllm_mha" && resolution.sm == Sm::Sm100);
    if (!prefills || !scan::isAmong(attention.prefill, {"", prefill}) ||
        !scan::isAmong(attention.decode, {"", "trtllm_mha"})) {
        resolution.sheet.refuse("backend_unsupported",
                                "An nvfp4 cache needs trtllm_mha to decode, and flashinfer to prefill, or on SM100 "
                                "trtllm_mha.",
                                "Use those backends, or another --kv-cache-dtype.");
    }
    attention.prefill = prefill;
    attention.decode = "trtllm_mha";
    resolution.why.backend = "an nvfp4 cache needs it";
}

void handleKvCacheDtypeCompatibility(Resolution& resolution) {
    const ServerArgs& cfg = resolution.cfg;
    const std::string& name = cfg.kvCacheDtype;
    if (name == "fp4_e4m3_block16" || cfg.speculativeDraftKvCacheDtype == "fp4_e4m3_block16")
        refuseCacheDtype(resolution, "Only Qwen's compressed sparse attention reads an fp4_e4m3_block16 cache.");
    else if (name == "nvfp4" || name == "fp4_mx_block16")
        checkFp4(resolution);
    else if (name == "mxfp8" && !resolution.isBlackwell())
        refuseCacheDtype(resolution, "For this model, an mxfp8 cache needs a Blackwell card.");
    else if (name == "int8")
        refuseCacheDtype(resolution, "An int8 cache needs an Ascend card.");
}

void handleCacheCompatibility(Resolution& resolution) {
    ServerArgs& cfg = resolution.cfg;
    if (cfg.swaFullTokensRatio && (*cfg.swaFullTokensRatio <= 0 || *cfg.swaFullTokensRatio > 1)) {
        resolution.sheet.refuse("flag_rejected", "--swa-full-tokens-ratio must be more than 0 and at most 1.",
                                "Give a ratio in that range; the pools are shown without the flag.");
        cfg.swaFullTokensRatio.reset();
    }
}

// configure_kv_cache_dtype in mem_cache/kv_cache_dtype.py. A type that has been refused counts as auto.
ChosenKvDtype configureKvCacheDtype(std::string_view name, const ModelShape& model) {
    if (const std::optional<KvDtype> given = fromName<KvDtype>(name == "bf16" ? "bfloat16" : name))
        return {*given};
    if (checkpointAsksForFp8(model))
        return {KvDtype::Fp8E4M3, "the checkpoint quantises its cache"};
    return {fromName<KvDtype>(nameOf(model.dtype)).value(), "the model's dtype"};
}

} // namespace kvatlas::sglang
