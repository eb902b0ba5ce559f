#include "engines/sglang/arg_groups/hooks.h"

#include "base/scan.h"
#include "engines/sglang/configs/hf_config.h"

#include <algorithm>
#include <fmt/core.h>

// arg_groups/attention_hook.py, with the passes that it runs from overrides.py and model_override_base.py.
namespace kvatlas::sglang {
namespace {

/// Older releases do not ask whether a kernel has the head sizes.
bool servesHeads(const Resolution& resolution, bool (*serves)(Count key, Count value)) {
    const ModelShape& model = resolution.model;
    if (!resolution.has(Change::BackendByHeadSize))
        return true;
    // A model with state alone is asked too: Mamba-2 gives the size of its state's heads, and Mamba-1 none.
    if (model.queryHeads == 0) {
        const Count size = model.hfConfig->text().count("head_dim ?? 0", 0);
        return serves(size, size);
    }
    return serves(model.heads.headDim, model.heads.vHeadDim) && serves(model.swaHeads.headDim, model.swaHeads.vHeadDim);
}

bool trtllmServes(Count key, Count value) {
    return key == value && (key == 64 || key == 128 || key == 256 || key == 512);
}

bool fa4Serves(Count key, Count value) {
    return key == value && ((key >= 8 && key <= 128 && key % 8 == 0) || key == 256);
}

bool flashInferServes(Count key, Count value) {
    return key % 64 == 0 && value % 64 == 0 && (value <= 256 || value % 256 == 0);
}

/// _sm100_mha_backend
std::string_view sm100MhaBackend(const Resolution& resolution) {
    if (resolution.model.hasAsymmetricKv())
        return "fa4";
    if (servesHeads(resolution, trtllmServes))
        return "trtllm_mha";
    return servesHeads(resolution, fa4Serves) ? "fa4" : "triton";
}

/// _mla_backend_page_constraints and _fa4_page_constraint
void constrainPageSize(Resolution& resolution) {
    const ServerArgs& cfg = resolution.cfg;
    const PhaseBackends& attention = cfg.attention;
    const auto allowOnly = [&](std::string_view backend, std::initializer_list<Count> sizes, Count usual) {
        if (std::ranges::count(sizes, cfg.pageSize.value_or(0)) == 0)
            resolution.setPageSize(usual, fmt::format("the {} backend sets it", backend));
    };
    const auto mayDecode = [&](std::string_view name) { return attention.both == name || attention.decode == name; };
    if (mayDecode("flashmla"))
        allowOnly("flashmla", {64}, 64);
    if (mayDecode("trtllm_mla"))
        allowOnly("trtllm_mla", {32, 64}, 64);
    if (attention.names("cutedsl_mla"))
        allowOnly("cutedsl_mla", {32, 64}, 64);
    if (attention.names("trtllm_mha") || cfg.speculativeDraftAttentionBackend == "trtllm_mha")
        allowOnly("trtllm_mha", {16, 32, 64, 128}, 64);
    if (attention.names("hpc_ops"))
        allowOnly("hpc_ops", {64}, 64);
    if (attention.names("fa4") && !resolution.model.mla && resolution.sm == Sm::Sm100 &&
        cfg.speculativeEagleTopk.value_or(1) == 1)
        allowOnly("fa4", {128}, 128);
}

void requireCacheDtype(const Resolution& resolution, std::string_view backend,
                       std::initializer_list<std::string_view> names) {
    if (!scan::isAmong(resolution.cfg.kvCacheDtype, names)) {
        resolution.sheet.refuse(
            "kv_cache_dtype_unsupported",
            fmt::format("The {} backend does not take --kv-cache-dtype {}.", backend, resolution.cfg.kvCacheDtype),
            "Use fp8_e4m3, bf16 or auto.");
    }
}

/// _mla_kv_cache_dtype_checks and _cutedsl_prefill_backend_fill
void checkMlaBackends(Resolution& resolution) {
    PhaseBackends& attention = resolution.cfg.attention;
    if (attention.both == "trtllm_mla" || attention.decode == "trtllm_mla") {
        if (!resolution.isBlackwell())
            resolution.refuseBackend("The trtllm_mla backend needs a Blackwell card.");
        requireCacheDtype(resolution, "trtllm_mla", {"auto", "bf16", "fp8_e4m3"});
    }
    if (!attention.names("cutedsl_mla"))
        return;
    if (attention.prefill == "cutedsl_mla" || resolution.sm != Sm::Sm100)
        resolution.refuseBackend("The cutedsl_mla backend only decodes, and only on SM100.");
    requireCacheDtype(resolution, "cutedsl_mla", {"auto", "bf16", "bfloat16", "fp8_e4m3"});
    if (attention.prefill.empty())
        attention.prefill = "trtllm_mla";
}

void checkTrtllmMha(const Resolution& resolution) {
    const ServerArgs& cfg = resolution.cfg;
    if (cfg.attention.runs("trtllm_mha") && resolution.sm < Sm::Sm90)
        resolution.refuseBackend("The trtllm_mha backend needs a Hopper or Blackwell card.");
    if (cfg.attention.forPrefill() == "trtllm_mha" && resolution.sm == Sm::Sm120 && cfg.kvCacheDtype == "fp8_e4m3")
        resolution.refuseBackend("On SM120, trtllm_mha cannot prefill with an fp8_e4m3 cache.");
}

} // namespace

// get_default_attn_backend. It runs before speculation has its defaults, so only a topk that is given counts.
std::string_view defaultAttentionBackend(const Resolution& resolution) {
    const ServerArgs& cfg = resolution.cfg;
    if (resolution.model.architecture == "WhisperForConditionalGeneration")
        return "flashinfer";
    if (resolution.model.mla)
        return resolution.sm == Sm::Sm90 ? "fa3" : resolution.sm == Sm::Sm100 ? "flashinfer" : "triton";
    const std::optional<Count> topk = cfg.speculativeEagleTopk;
    const bool draftsNoTree = !topk || (topk == 1 && cfg.pageSize.value_or(1) == 1);
    if (resolution.sm == Sm::Sm90 && draftsNoTree)
        return "fa3";
    if (resolution.sm == Sm::Sm100 && draftsNoTree && (cfg.speculativeAlgorithm.empty() || topk))
        return sm100MhaBackend(resolution);
    const bool hasFlashInfer = cfg.envs.isTrue("SGLANG_IS_FLASHINFER_AVAILABLE").value_or(true);
    return hasFlashInfer && !resolution.model.hasAttentionSinks && servesHeads(resolution, flashInferServes)
               ? "flashinfer"
               : "triton";
}

void handleDeterministicInference(Resolution& resolution) {
    const PhaseBackends& attention = resolution.cfg.attention;
    if (!resolution.cfg.enableDeterministicInference)
        return;
    const bool isDeepseek = scan::isAmong(resolution.model.architecture,
                                          {"DeepseekV2ForCausalLM", "DeepseekV3ForCausalLM", "DeepseekV32ForCausalLM",
                                           "Glm4MoeLiteForCausalLM", "GlmMoeDsaForCausalLM", "MistralLarge3ForCausalLM",
                                           "MistralLarge4ForCausalLM", "PixtralForConditionalGeneration"});
    if (attention.both.empty()) {
        const bool takesFlashInfer = !isDeepseek && (resolution.model.mla || servesHeads(resolution, flashInferServes));
        const std::string_view onBlackwell = takesFlashInfer ? "flashinfer" : "triton";
        resolution.setBackend(resolution.isBlackwell() ? onBlackwell : "fa3",
                              "the default for deterministic inference on this card");
    }
    for (const std::string& name : {attention.both, attention.prefill, attention.decode}) {
        if (!scan::isAmong(name, {"", "fa3", "fa4", "flashinfer", "triton"}))
            resolution.refuseBackend(
                fmt::format("--enable-deterministic-inference does not support the {} backend.", name));
    }
    if (isDeepseek && (attention.both == "flashinfer" || (attention.both == "fa4" && resolution.sm != Sm::Sm100)))
        resolution.refuseBackend(
            fmt::format("--enable-deterministic-inference does not support the {} backend with MLA.", attention.both));
    if (attention.both == "flashinfer")
        resolution.disableRadixCache("deterministic inference on flashinfer does not support the radix cache");
}

void handleAttentionBackendCompatibility(Resolution& resolution) {
    const ServerArgs& cfg = resolution.cfg;
    const PhaseBackends& attention = cfg.attention;
    if (!attention.prefill.empty() && attention.prefill == attention.decode)
        resolution.setBackend(attention.prefill, resolution.why.backend);
    else if (attention.both.empty())
        resolution.setBackend(defaultAttentionBackend(resolution), "the default for this card and these heads");

    if (attention.both == "flex_attention" && !cfg.speculativeAlgorithm.empty())
        resolution.refuseBackend("The flex_attention backend does not support speculative decoding.");
    constrainPageSize(resolution);
    checkMlaBackends(resolution);
    checkTrtllmMha(resolution);
    if (attention.both == "fa3" && cfg.kvCacheDtype == "fp8_e5m2")
        resolution.setBackend("triton", "fa3 cannot read an fp8_e5m2 cache");
    if (resolution.model.isLayerTypesHybridSwa && attention.runs("flex_attention"))
        resolution.disableWindowPool("the flex_attention backend cannot read a separate SWA pool");
}

void handleMultiItemScoring(Resolution& resolution) {
    ServerArgs& cfg = resolution.cfg;
    if (!cfg.enableMis)
        return;
    resolution.disableRadixCache("--enable-mis");
    cfg.chunkedPrefillSize = 0;
    resolution.why.chunk = "--enable-mis";
    if (cfg.attention.forPrefill() != "flashinfer" || cfg.attention.forDecode() != "flashinfer")
        resolution.refuseBackend("--enable-mis needs the flashinfer backend.");
}

} // namespace kvatlas::sglang
