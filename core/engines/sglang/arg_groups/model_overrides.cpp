#include "engines/sglang/arg_groups/model_overrides.h"

#include "base/errors.h"
#include "base/scan.h"
#include "engines/sglang/configs/hf_config.h"
#include "engines/sglang/deepseek_v4/deepseek_v4_hook.h"

#include <algorithm>
#include <array>
#include <fmt/core.h>

// Each function follows the file of its name in arg_groups/model_overrides/.
namespace kvatlas::sglang {
namespace {

constexpr const char* noWindowPoolForClass = "SGLang disables the SWA pool for this model";

void refuseClassOn(const Resolution& resolution, std::string_view backend) {
    resolution.refuseBackend(fmt::format("{} cannot run on the {} backend.", resolution.model.architecture, backend));
}

void deepseekV2(Resolution& resolution) {
    if (resolution.model.mla && resolution.model.mla->dsa)
        handleSparseAttention(resolution);
    else if (resolution.sm == Sm::Sm100 && resolution.cfg.attention.isUnset())
        resolution.setClassBackend("trtllm_mla");
}

/// OLMo 3 and EXAONE 4 choose alike.
void chooseWindowBackend(Resolution& resolution) {
    const std::string_view onSm120 = resolution.has(Change::TritonForWindowsOnSm120) ? "triton" : "fa3";
    const BackendByCard backend{"triton", "fa3", "fa3", "trtllm_mha", onSm120};
    if (resolution.cfg.attention.both.empty())
        resolution.setClassBackend(backend.on(resolution.sm));
}

void exaone(Resolution& resolution) {
    if (!resolution.model.hfConfig->outer().holds("sliding_window_pattern != null"))
        return;
    if (resolution.model.architecture != "Exaone4ForCausalLM" || !resolution.has(Change::MoreWindowPools))
        resolution.disableWindowPool(noWindowPoolForClass);
    chooseWindowBackend(resolution);
    if (!scan::isAmong(resolution.cfg.attention.both, {"fa3", "triton", "trtllm_mha"}))
        refuseClassOn(resolution, resolution.cfg.attention.both);
}

void olmo2(Resolution& resolution) {
    if (!resolution.has(Change::MoreWindowPools))
        resolution.disableWindowPool(noWindowPoolForClass);
    chooseWindowBackend(resolution);
    if (resolution.cfg.attention.both == "flashinfer")
        refuseClassOn(resolution, "flashinfer");
}

void gemma2Gemma3(Resolution& resolution) {
    const std::string& architecture = resolution.model.architecture;
    if (resolution.model.hfConfig->outer().holds("use_bidirectional_attention"))
        throw InputError("kvatlas does not model EmbeddingGemma in SGLang, which usually keeps no KV cache for it");
    PhaseBackends backends = resolution.cfg.attention;
    if (backends.both.empty())
        backends.both = defaultAttentionBackend(resolution);
    if (architecture.starts_with("Gemma3n") || !resolution.has(Change::MoreWindowPools))
        resolution.disableWindowPool(noWindowPoolForClass);
    else if (architecture != "Gemma2ForCausalLM" && backends.runs("fa3"))
        resolution.disableWindowPool("SGLang disables the SWA pool for Gemma 3 on fa3");
}

void gemma4(Resolution& resolution) {
    if (resolution.cfg.attention.runs("fa3") && !resolution.has(Change::Gemma4OnFa3))
        refuseClassOn(resolution, "fa3");
}

void graniteMoeHybrid(Resolution& resolution) {
    if (resolution.model.mamba && resolution.sm == Sm::Sm100 && resolution.cfg.attention.both.empty())
        resolution.setClassBackend("flashinfer");
}

void lfm2(Resolution& resolution) {
    if (resolution.cfg.attention.both == "triton")
        refuseClassOn(resolution, "triton");
}

void miniCpm(Resolution& resolution) {
    if (resolution.model.hfConfig->outer().holds("sparse_config"))
        throw InputError("kvatlas does not model MiniCPM's sparse attention in SGLang");
}

void museSpark(Resolution& resolution) {
    if (resolution.cfg.kvCacheDtype == "auto")
        resolution.setKvCacheDtype("fp8_e4m3", "the model class's default");
}

void nemotronH(Resolution& resolution) {
    ServerArgs& cfg = resolution.cfg;
    const bool speculates = !cfg.speculativeAlgorithm.empty();
    if (!resolution.isBlackwell() || !cfg.attention.isUnset())
        return;
    if (resolution.sm != Sm::Sm100 || (speculates && cfg.speculativeEagleTopk.value_or(1) > 1)) {
        if (speculates)
            resolution.setBackend("triton", "the model class's default with this speculation");
        return;
    }
    resolution.setClassBackend("trtllm_mha");
    if (speculates && !cfg.pageSize)
        resolution.setPageSize(64, "the model class's default with speculation");
    if (speculates && !cfg.mambaRadixCacheStrategy) {
        cfg.mambaRadixCacheStrategy = MambaRadixStrategy::ExtraBuffer;
        resolution.why.mambaStrategy = "the model class's default with speculation";
    }
}

/// It runs before "auto" has become a strategy, so only a strategy that is given counts.
void qwen35(Resolution& resolution) {
    const ServerArgs& cfg = resolution.cfg;
    if (resolution.sm != Sm::Sm100 || !cfg.attention.both.empty())
        return;
    const bool takesPages =
        resolution.hasMambaExtraBuffer() || cfg.disableRadixCache || !cfg.speculativeAlgorithm.empty();
    const bool isTrtllm = takesPages && defaultAttentionBackend(resolution) == "trtllm_mha";
    resolution.setClassBackend(isTrtllm ? "trtllm_mha" : "triton");
    resolution.setPageSize(isTrtllm ? 64 : 1, "the model class sets it with its backend on this card");
}

void qwen3Vl(Resolution& resolution) {
    PhaseBackends& attention = resolution.cfg.attention;
    if (isQwen3VlOnLargeHopper(resolution.launch) && attention.both.empty() && attention.decode.empty())
        attention.decode = "flashinfer";
}

void whisper(Resolution& resolution) {
    resolution.disableRadixCache("Whisper takes none");
}

void zaya(Resolution& resolution) {
    if (resolution.sm != Sm::Sm100 || resolution.cfg.disableRadixCache)
        return;
    if (resolution.cfg.attention.names("fa4"))
        refuseClassOn(resolution, "fa4");
    if (resolution.cfg.attention.both.empty())
        resolution.setClassBackend("triton");
}

std::vector<ModelOverrides> attentionModels() {
    return {
        {.architectures = {"DeepseekV4ForCausalLM"}, .adjust = applyDeepseekV4Defaults},
        {.architectures = {"DeepseekV3ForCausalLM", "DeepseekV32ForCausalLM", "GlmMoeDsaForCausalLM", "HYV4ForCausalLM",
                           "KimiK25ForConditionalGeneration", "LongcatFlashForCausalLM", "Xing4_0ForCausalLM"},
         .adjust = deepseekV2},
        {.architectures = {"MistralLarge3ForCausalLM", "MistralLarge4ForCausalLM", "PixtralForConditionalGeneration"},
         .forcesBFloat16If = "true",
         .adjust = deepseekV2},
        {.architectures = {"Ernie4_5_VLMoeForConditionalGeneration"}, .takesAttentionDp = false},
        {.architectures = {"Exaone4ForCausalLM", "ExaoneMoEForCausalLM", "ExaoneMoeForCausalLM"}, .adjust = exaone},
        {.architectures = {"Gemma2ForCausalLM", "Gemma3ForCausalLM", "Gemma3ForConditionalGeneration",
                           "Gemma3nForCausalLM", "Gemma3nForConditionalGeneration", "Gemma3TextModel"},
         .adjust = gemma2Gemma3},
        {.architectures = {"Gemma4ForCausalLM", "Gemma4ForConditionalGeneration",
                           "Gemma4UnifiedForConditionalGeneration"},
         .backend = {"triton", "triton", "triton", "trtllm_mha", "triton"},
         .backends = {"triton", "trtllm_mha", "fa3", "fa4"},
         .adjust = gemma4},
        {.architectures = {"GptOssForCausalLM"},
         .backend = {"triton", "triton", "fa3", "trtllm_mha", "triton"},
         .yieldsToPhaseFlags = true,
         .backends = {"triton", "trtllm_mha", "fa3", "fa4"},
         .forcesBFloat16If = "$quantization == 'mxfp4'"},
        {.architectures = {"FlintForCausalLM"},
         .backend = {"triton", "triton", "fa3", "fa4", "triton"},
         .backends = {"triton", "trtllm_mha", "fa3", "fa4"}},
        {.architectures = {"Llama4ForCausalLM", "Llama4ForConditionalGeneration"},
         .backend = {"triton", "triton", "fa3", "trtllm_mha", "triton"},
         .backends = {"triton", "trtllm_mha", "fa3"},
         .checksPhases = false},
        {.architectures = {"CLIPModel", "Grok1AForCausalLM", "Grok1VForCausalLM", "LlavaLlamaForCausalLM",
                           "MllamaForConditionalGeneration"},
         .chunksMedia = false},
        {.architectures = {"MiMoV2ForCausalLM", "MiMoV2FlashForCausalLM"},
         .backend = {.sm100 = "fa4"},
         .yieldsToPhaseFlags = true,
         .draftsWithManyLayers = true},
        {.architectures = {"MiniCPMForCausalLM"}, .takesAttentionDp = false, .adjust = miniCpm},
        {.architectures = {"MuseSparkForConditionalGeneration"}, .adjust = museSpark},
        {.architectures = {"Olmo2ForCausalLM"}, .adjust = olmo2},
        {.architectures = {"Qwen3VLForConditionalGeneration", "Qwen3VLMoeForConditionalGeneration"}, .adjust = qwen3Vl},
        {.architectures = {"Step3p5ForCausalLM", "Step3p7ForConditionalGeneration"},
         .backend = {.sm90 = "fa3", .sm100 = "fa4", .sm120 = "fa4"},
         .yieldsToPhaseFlags = true,
         .draftsWithManyLayers = true},
        {.architectures = {"WhisperForConditionalGeneration"}, .adjust = whisper},
    };
}

std::vector<ModelOverrides> stateModels() {
    using enum MambaRadixSupport;
    return {
        {.architectures = {"BailingMoeV2_5ForCausalLM", "BailingMoeV3ForCausalLM",
                           "BailingMoeV3VLForConditionalGeneration", "KimiLinearForCausalLM", "Qwen3_5ForCausalLM",
                           "Qwen3_5MoeForCausalLM"},
         .mambaRadix = ExtraBuffer},
        {.architectures = {"FalconH1ForCausalLM", "MiniCPMV4_6ForConditionalGeneration",
                           "MiniCPMV4_7ForConditionalGeneration"},
         .backend = {.sm100 = "triton"},
         .mambaRadix = ExtraBuffer},
        {.architectures = {"GigaChat35ForCausalLM"}, .mambaRadix = NoBuffer, .draftsWithManyLayers = true},
        {.architectures = {"GraniteMoeHybridForCausalLM"}, .mambaRadix = ExtraBuffer, .adjust = graniteMoeHybrid},
        {.architectures = {"InternS2MobiusForConditionalGeneration"}, .mambaRadix = NoBuffer, .adjust = qwen35},
        {.architectures = {"JetNemotronForCausalLM", "JetVLMForConditionalGeneration"},
         .backend = {.sm100 = "triton"},
         .mambaRadix = NoBuffer},
        {.architectures = {"KimiK3ForConditionalGeneration"},
         .backend = {.sm100 = "trtllm_mla"},
         .yieldsToPhaseFlags = true,
         .mambaRadix = ExtraBuffer},
        {.architectures = {"Lfm2ForCausalLM", "Lfm2MoeForCausalLM"},
         .backend = {.sm100 = "flashinfer"},
         .mambaRadix = NoBuffer,
         .adjust = lfm2},
        {.architectures = {"NemotronHForCausalLM", "NemotronHPuzzleForCausalLM", "NemotronH_Nano_Omni_Reasoning_V3",
                           "NemotronH_Omni_Reasoning_V3"},
         .mambaRadix = ExtraBuffer,
         .adjust = nemotronH},
        {.architectures = {"InternS2PreviewForConditionalGeneration", "Qwen3NextForCausalLM",
                           "Qwen3_5ForConditionalGeneration", "Qwen3_5MoeForConditionalGeneration"},
         .mambaRadix = ExtraBuffer,
         .adjust = qwen35},
        {.architectures = {"ZayaForCausalLM"}, .mambaRadix = NoBuffer, .takesAttentionDp = false, .adjust = zaya},
    };
}

/// How the names start of the classes whose pools are of known kinds, but whose hooks are not followed here.
constexpr auto unmodelledClasses = std::to_array<std::string_view>({
    "BeamFor",
    "DiffusionGemma",
    "EmbeddingGemma2",
    "EmbeddingNemotron3",
    "Glm5Next",
    "HrmText",
    "IQuestQ1",
    "KimiK31",
    "MossVL",
    "NemotronLabsDiffusion",
});

} // namespace

std::string_view BackendByCard::on(Sm sm) const {
    return std::array{sm75, sm80, sm90, sm100, sm120}.at(static_cast<std::size_t>(sm));
}

const ModelOverrides& overridesOf(std::string_view architecture) {
    static const std::array tables = {attentionModels(), stateModels()};
    static const ModelOverrides none;
    if (std::ranges::any_of(unmodelledClasses, [&](std::string_view start) { return architecture.starts_with(start); }))
        throw InputError(fmt::format("kvatlas does not model the settings that SGLang forces on {:.80}", architecture));
    for (const std::vector<ModelOverrides>& table : tables) {
        for (const ModelOverrides& row : table) {
            if (std::ranges::count(row.architectures, architecture) > 0)
                return row;
        }
    }
    return none;
}

bool isQwen3VlOnLargeHopper(const Launch& launch) {
    return launch.sm() == Sm::Sm90 && launch.card.installed >= GiB * 60 && launch.model.isMultimodal &&
           scan::isAmong(launch.model.spec->type, {"qwen3_vl", "qwen3_vl_moe"});
}

} // namespace kvatlas::sglang
