#include "engines/vllm/config/model_runner.h"

#include <algorithm>
#include <array>
#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

/// DEFAULT_V2_MODEL_RUNNER_ARCHITECTURES in config/vllm.py
constexpr auto runnerV2Architectures = std::to_array<std::pair<std::string_view, Change>>({
    {"Qwen3ForCausalLM", Change::RunnerV2ForQwen3},
    {"LlamaForCausalLM", Change::RunnerV2ForLlama},
    {"MistralForCausalLM", Change::RunnerV2ForLlama},
    {"DeepseekV2ForCausalLM", Change::RunnerV2ForMoe},
    {"Qwen2MoeForCausalLM", Change::RunnerV2ForMoe},
    {"GraniteMoeForCausalLM", Change::RunnerV2ForMoe},
    {"LongcatFlashNgramForCausalLM", Change::RunnerV2ForLongcat},
    {"InklingForCausalLM", Change::RunnerV2ForInkling},
    {"InklingForConditionalGeneration", Change::RunnerV2ForInkling},
    {"KimiK3ForConditionalGeneration", Change::RunnerV2ForKimiK3},
    {"DeepseekV4ForCausalLM", Change::RunnerV2ForDeepseekV4},
});

/// default_v2_model_runner_architectures, later ROCM_DEFAULT_MRV1_ARCHITECTURES
bool staysOnRunnerV1OnRocm(const VllmConfig& config) {
    const std::string& architecture = config.model.architecture;
    if (architecture == "KimiK3ForConditionalGeneration")
        return !config.has(Change::RocmRunnerV2ForKimiK3);
    const bool isListed = architecture == "DeepseekV32ForCausalLM" || architecture == "DeepseekV4ForCausalLM" ||
                          (architecture == "GlmMoeDsaForCausalLM" && config.has(Change::RocmRunnerV1ForGlm));
    return isListed && !config.has(Change::RocmRunnerV2ForAll);
}

/// VllmConfig._is_default_v2_model_runner_model
bool defaultsToRunnerV2(const VllmConfig& config) {
    const ModelSpec& model = config.model;
    if (config.card.platform == Platform::Rocm && staysOnRunnerV1OnRocm(config))
        return false;
    if (config.has(Change::RunnerV2ByDefault))
        return true;
    if (config.isPooling())
        return false;
    if (config.has(Change::RunnerV2ForDense) && !model.weights.hasExperts() && !model.state)
        return true;
    if (!config.has(Change::RunnerV2ForQuantized) && !model.weights.quantization.method.empty())
        return false;
    return std::ranges::any_of(runnerV2Architectures, [&](const auto& each) {
        return each.first == model.architecture && config.has(each.second);
    });
}

/// DSpark, or a DFlash draft with both sliding-window and full layers, which needs several cache groups:
/// VllmConfig._get_v1_model_runner_unsupported_features.
bool draftNeedsRunnerV2(const VllmConfig& config) {
    using enum SpeculativeArgs::Method;
    const std::optional<SpeculativeArgs>& speculation = config.args.speculative;
    const bool hasSeveralGroups =
        config.draft && config.draft->model.hasReach(Reach::Full) && config.draft->model.hasReach(Reach::SlidingWindow);
    return speculation && (speculation->method == DSpark || (speculation->method == DFlash && hasSeveralGroups));
}

bool runnerV2Speculates(const SpeculativeArgs& speculation, const Version& engine) {
    using enum SpeculativeArgs::Method;
    switch (speculation.method) {
    case DFlash:
        return engine.has(Change::RunnerV2TakesDFlash);
    case DraftModel:
        return engine.has(Change::RunnerV2TakesDraftModel);
    case Ngram:
        return engine.has(speculation.methodName == "suffix" ? Change::RunnerV1Removed : Change::RunnerV2TakesNgram);
    case Medusa:
        return false;
    default:
        return true;
    }
}

/// VllmConfig._get_dbo_unsupported_features
bool runnerV2RunsMicrobatches(const VllmConfig& config) {
    const EngineArgs& args = config.args;
    const ModelTraits& traits = config.model.traits;
    const bool isPlainAndAskedFor = args.envs.modelRunnerV2 == true && !args.speculative && args.parallel.dcpSize == 1;
    return config.has(Change::RunnerV2Ubatching) && (isPlainAndAskedFor || config.has(Change::UbatchingWithDrafts)) &&
           !args.lora && args.parallel.ppSize == 1 && args.parallel.pcpSize == 1 && !traits.hybrid &&
           (!traits.multimodal || args.parallel.overlapsAllReduce);
}

/// The first of VllmConfig._get_v2_model_runner_unsupported_features; empty if there is none.
std::string_view lackedByRunnerV2(const VllmConfig& config) {
    const EngineArgs& args = config.args;
    const auto between = [&](Change from, Change until) { return config.has(from) && !config.has(until); };
    const auto features = std::to_array<std::pair<bool, std::string_view>>({
        {args.speculative && !runnerV2Speculates(*args.speculative, config.version), "this speculative method"},
        {args.parallel.usesUbatching && !runnerV2RunsMicrobatches(config),
         "microbatches (--enable-dbo, --ubatch-size) with this model and these flags"},
        {args.parallel.enableElasticEp && between(Change::RunnerV2LacksElasticEp, Change::RunnerV2TakesElasticEp),
         "--enable-elastic-ep"},
        {args.model.enableReturnRoutedExperts && !config.has(Change::RunnerV2ReturnsExperts),
         "--enable-return-routed-experts"},
        {args.cache.kvSharingFastPrefill && !config.has(Change::RunnerV2FastPrefill), "--kv-sharing-fast-prefill"},
        {args.cache.mambaCacheMode == MambaCacheMode::All && config.model.traits.cachesStatePrefixes &&
             between(Change::RunnerV2LacksAllMode, Change::RunnerV2TakesAllMode),
         "--mamba-cache-mode all"},
    });
    const auto* first = std::ranges::find(features, true, &std::pair<bool, std::string_view>::first);
    return first == features.end() ? "" : first->second;
}

} // namespace

bool usesModelRunnerV2(const VllmConfig& config) {
    const EngineArgs& args = config.args;
    if (config.has(Change::RunnerV1Removed))
        return true;
    if (args.envs.modelRunnerV2)
        return *args.envs.modelRunnerV2;
    const bool needsV2 =
        draftNeedsRunnerV2(config) || (config.has(Change::PrefillContextParallel) && args.parallel.pcpSize > 1);
    return needsV2 || (defaultsToRunnerV2(config) && lackedByRunnerV2(config).empty());
}

void checkModelRunner(const VllmConfig& config, Worksheet& sheet) {
    constexpr const char* unset = "Unset VLLM_USE_V2_MODEL_RUNNER.";
    const std::optional<bool> asked = config.args.envs.modelRunnerV2;
    if (asked == false && config.has(Change::RunnerV1Removed)) {
        sheet.refuse("flags_conflict",
                     "VLLM_USE_V2_MODEL_RUNNER=0 asks for Model Runner V1, which this release has removed.", unset);
    } else if (asked == false && draftNeedsRunnerV2(config) && config.has(Change::RunnerV1Validated)) {
        sheet.refuse("flags_conflict", "Model Runner V1 does not support this draft.", unset);
    } else if (const std::string_view feature = lackedByRunnerV2(config);
               !feature.empty() && usesModelRunnerV2(config) && config.has(Change::RunnerV2Validated)) {
        const bool hasFallback = asked && !config.has(Change::RunnerV1Removed);
        sheet.refuse("flags_conflict", fmt::format("In this release, Model Runner V2 does not support {}.", feature),
                     hasFallback ? unset : "Remove that setting.");
    }
}

} // namespace kvatlas::vllm
