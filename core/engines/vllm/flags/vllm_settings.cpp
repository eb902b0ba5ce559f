#include "engines/vllm/flags/vllm_settings.h"

#include "engines/vllm/launch.h"

#include <array>
#include <nlohmann/json.hpp>

namespace kvatlas::vllm {
namespace {

constexpr auto settingNames = std::to_array<SettingName>({
    {CommonSetting::Split, "--tensor-parallel-size"},
    {CommonSetting::Split, "--data-parallel-size", 1},
    {CommonSetting::Split, "--enable-expert-parallel", 2},
    {CommonSetting::PipelineStages, "--pipeline-parallel-size"},
    {CommonSetting::ContextParallel, "--decode-context-parallel-size"},
    {CommonSetting::Nodes, "--nnodes"},
    {CommonSetting::LayerPartition, "VLLM_PP_LAYER_PARTITION"},
    {CommonSetting::MaxLength, "--max-model-len"},
    {CommonSetting::AllowsLongerLength, "VLLM_ALLOW_LONG_MAX_MODEL_LEN"},
    {CommonSetting::ModelDtype, "--dtype"},
    {CommonSetting::CacheDtype, "--kv-cache-dtype"},
    {CommonSetting::StateDtype, "--mamba-ssm-cache-dtype"},
    {CommonSetting::Quantization, "--quantization"},
    {CommonSetting::ConfigOverrides, "--hf-overrides"},
    {CommonSetting::Revision, "--revision"},
    {CommonSetting::RemoteCode, "--trust-remote-code"},
    {CommonSetting::LanguageModelOnly, "--language-model-only"},
    {CommonSetting::OffloadedWeights, "--cpu-offload-gb"},
    {CommonSetting::Budget, "--kv-cache-memory-bytes"},
    {CommonSetting::BlockSize, "--block-size"},
    {CommonSetting::MaxRunning, "--max-num-seqs"},
    {CommonSetting::BatchedTokens, "--max-num-batched-tokens"},
    {CommonSetting::BatchedTokens, "--enable-chunked-prefill"},
    {CommonSetting::PrefixCaching, "--enable-prefix-caching"},
    {CommonSetting::Eager, "--enforce-eager"},
    {CommonSetting::WindowsKeepAll, "--disable-hybrid-kv-cache-manager"},
    {CommonSetting::Speculation, "--speculative-config"},
    {CommonSetting::Speculation, "--spec-method"},
    {CommonSetting::Speculation, "--spec-model"},
    {CommonSetting::Speculation, "--spec-tokens"},
    {CommonSetting::MemoryShare, "--gpu-memory-utilization"},
    {CommonSetting::PoolSize, "--num-gpu-blocks-override"},
    {CommonSetting::Backend, "--attention-backend"},
});

/// In the order of CommonDraft::Method.
constexpr std::array<std::pair<SpeculativeArgs::Method, std::string_view>, 5> commonMethods = {{
    {SpeculativeArgs::Method::Mtp, "mtp"},
    {SpeculativeArgs::Method::Eagle, "eagle"},
    {SpeculativeArgs::Method::Eagle3, "eagle3"},
    {SpeculativeArgs::Method::DraftModel, "draft_model"},
    {SpeculativeArgs::Method::Ngram, "ngram"},
}};

/// The data-parallel ranks of a model with experts share them: FusedMoEParallelConfig.make in
/// model_executor/layers/fused_moe/config.py.
CommonSplit commonSplitOf(FlagValues& flags, const Scenario& scenario) {
    const Count data = flags.count("--data-parallel-size", maxRanks).value_or(1);
    const Version version = findVersion(scenario.engine);
    const Scenario model{.config = scenario.config, .engine = scenario.engine};
    const bool sharesExperts = data > 1 && readLaunch(model, version).model.weights.hasExperts();
    return {.tensor = flags.count("--tensor-parallel-size", maxRanks).value_or(1),
            .replicas = sharesExperts ? 1 : data,
            .attentionReplicas = sharesExperts ? data : 1,
            .isExpertParallel = flags.isSet("--enable-expert-parallel")};
}

std::optional<ReadSetting> commonDraftOf(FlagValues& flags) {
    const std::optional<SpeculativeArgs> args = readSpeculativeArgs(flags);
    for (std::size_t index = 0; args && args->tokens > 0 && index < commonMethods.size(); ++index) {
        if (commonMethods.at(index).first == args->method) {
            return ReadSetting{CommonDraft{static_cast<CommonDraft::Method>(index),
                                           args->needsConfig() ? args->model : "", args->tokens}};
        }
    }
    return std::nullopt;
}

std::vector<std::string> splitFlags(const CommonSplit& split) {
    std::vector<std::string> words = {"--tensor-parallel-size", std::to_string(split.tensor)};
    if (const Count data = split.replicas * split.attentionReplicas; data > 1)
        words.insert(words.end(), {"--data-parallel-size", std::to_string(data)});
    if (split.isExpertParallel)
        words.emplace_back("--enable-expert-parallel");
    return words;
}

std::vector<std::string> draftFlags(const CommonDraft& draft) {
    nlohmann::json config = {{"method", commonMethods.at(static_cast<std::size_t>(draft.method)).second},
                             {"num_speculative_tokens", draft.tokens}};
    if (!draft.model.empty())
        config["model"] = draft.model;
    return {"--speculative-config", config.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)};
}

} // namespace

std::span<const SettingName> VllmSettings::names() const {
    return settingNames;
}

std::optional<ReadSetting> VllmSettings::read(CommonSetting setting, FlagValues& flags,
                                              const Scenario& scenario) const {
    const std::string_view name = nameFor(setting);
    const auto scaled = [&](Count most) {
        const std::optional<Count> count = flags.scaledCount(name, most);
        return count ? std::optional(ReadSetting{*count}) : std::nullopt;
    };
    switch (setting) {
    case CommonSetting::Split:
        return ReadSetting{commonSplitOf(flags, scenario)};
    case CommonSetting::Speculation:
        return commonDraftOf(flags);
    case CommonSetting::MaxLength: // Fitting the length to the memory is vLLM's alone.
        return flags.text(name) == "auto" || flags.text(name) == "-1" ? std::nullopt : scaled(maxTokens);
    case CommonSetting::BatchedTokens:
        return flags.isOn("--enable-chunked-prefill").value_or(true) ? scaled(maxTokens) : ReadSetting{Count{0}};
    case CommonSetting::BlockSize:
    case CommonSetting::MaxRunning:
        return scaled(maxTokens);
    case CommonSetting::CacheDtype:
        return ReadSetting{flags.text(name) == "fp8" ? std::string("fp8_e4m3") : flags.text(name).value_or("")};
    case CommonSetting::ConfigOverrides: {
        const auto overrides = flags.object(name);
        return ReadSetting{overrides ? overrides->dump() : std::string("{}")};
    }
    default:
        return EngineSettings::read(setting, flags, scenario);
    }
}

std::optional<std::vector<std::string>> VllmSettings::write(CommonSetting setting, const SettingValue& value,
                                                            const CommonSplit& split) const {
    using Flags = std::vector<std::string>;
    if (setting == CommonSetting::Split)
        return splitFlags(std::get<CommonSplit>(value));
    if (setting == CommonSetting::Speculation)
        return draftFlags(std::get<CommonDraft>(value));
    if (setting == CommonSetting::PrefixCaching)
        return Flags{std::get<bool>(value) ? "--enable-prefix-caching" : "--no-enable-prefix-caching"};
    if (setting == CommonSetting::BatchedTokens && std::get<Count>(value) == 0)
        return Flags{"--no-enable-chunked-prefill"};
    // No attention backend for GPUs has smaller steps.
    if (setting == CommonSetting::BlockSize && std::get<Count>(value) % 16 != 0)
        return std::nullopt;
    return EngineSettings::write(setting, value, split);
}

} // namespace kvatlas::vllm
