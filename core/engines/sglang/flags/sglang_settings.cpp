#include "engines/sglang/flags/sglang_settings.h"

#include "base/json_word.h"
#include "base/scan.h"
#include "engines/sglang/arg_groups/hooks.h"
#include "engines/sglang/args/environ.h"
#include "engines/sglang/args/flag_numbers.h"
#include "model/model_spec.h"
#include "plan/family/flag_limits.h"

#include <array>
#include <nlohmann/json.hpp>

namespace kvatlas::sglang {
namespace {

constexpr auto settingNames = std::to_array<SettingName>({
    {CommonSetting::Split, "--tp-size"},
    {CommonSetting::Split, "--dp-size", 1},
    {CommonSetting::Split, "--attn-dp-size", 1},
    {CommonSetting::Split, "--enable-dp-attention", 1},
    {CommonSetting::Split, "--ep-size", 2},
    {CommonSetting::PipelineStages, "--pp-size"},
    {CommonSetting::ContextParallel, "--dcp-size"},
    {CommonSetting::Nodes, "--nnodes"},
    {CommonSetting::LayerPartition, "SGLANG_PP_LAYER_PARTITION"},
    {CommonSetting::MaxLength, "--context-length"},
    {CommonSetting::AllowsLongerLength, "SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN"},
    {CommonSetting::ModelDtype, "--dtype"},
    {CommonSetting::CacheDtype, "--kv-cache-dtype"},
    {CommonSetting::StateDtype, "--mamba-ssm-dtype"},
    {CommonSetting::Quantization, "--quantization"},
    {CommonSetting::ConfigOverrides, "--json-model-override-args"},
    {CommonSetting::Revision, "--revision"},
    {CommonSetting::RemoteCode, "--trust-remote-code"},
    {CommonSetting::LanguageModelOnly, "--language-model-only"},
    {CommonSetting::OffloadedWeights, "--cpu-offload-gb"},
    {CommonSetting::Budget, "--kv-cache-memory-bytes"},
    {CommonSetting::BlockSize, "--page-size"},
    {CommonSetting::MaxRunning, "--max-running-requests"},
    {CommonSetting::BatchedTokens, "--chunked-prefill-size"},
    {CommonSetting::PrefixCaching, "--disable-radix-cache"},
    {CommonSetting::Eager, "--disable-decode-cuda-graph"},
    {CommonSetting::Eager, "--disable-prefill-cuda-graph"},
    {CommonSetting::Eager, "--disable-cuda-graph"},
    {CommonSetting::WindowsKeepAll, "--disable-hybrid-swa-memory"},
    {CommonSetting::Speculation, "--speculative-algorithm"},
    {CommonSetting::Speculation, "--speculative-draft-model-path"},
    {CommonSetting::Speculation, "--speculative-num-steps"},
    {CommonSetting::Speculation, "--speculative-eagle-topk"},
    {CommonSetting::Speculation, "--speculative-num-draft-tokens"},
    {CommonSetting::Speculation, "--speculative-ngram-max-bfs-breadth"},
    // These are not carried over. The fraction leaves activations out, where vLLM's utilisation counts them; the tokens
    // cap one pool, and not all layers; and each engine has its own names for backends.
    {CommonSetting::MemoryShare, "--mem-fraction-static"},
    {CommonSetting::PoolSize, "--max-total-tokens"},
    {CommonSetting::Backend, "--attention-backend"},
});

/// In the order of CommonDraft::Method.
constexpr std::array<std::string_view, 5> commonAlgorithms = {"NEXTN", "EAGLE", "EAGLE3", "STANDALONE", "NGRAM"};

/// Here --tp-size counts the ranks of all the attention replicas.
CommonSplit commonSplitOf(FlagValues& flags) {
    const auto size = [&](std::string_view name) { return flags.count(name, maxRanks).value_or(1); };
    CommonSplit split{.replicas = size("--dp-size"),
                      .attentionReplicas = size("--attn-dp-size"),
                      .isExpertParallel = size("--ep-size") > 1};
    if (flags.isSet("--enable-dp-attention") && split.attentionReplicas == 1)
        std::swap(split.replicas, split.attentionReplicas);
    split.tensor = std::max<Count>(size("--tp-size") / split.attentionReplicas, 1);
    return split;
}

/// Empty if the config names none.
std::string architectureIn(const ModelConfig& config) {
    const nlohmann::json::json_pointer first("/architectures/0");
    return config.values && config.values->contains(first) ? wordOf(config.values->at(first)) : "";
}

/// Of a tree of drafts, the depth is kept.
std::optional<ReadSetting> commonDraftOf(FlagValues& flags, const ModelConfig& config) {
    using enum CommonDraft::Method;
    const auto* algorithm =
        std::ranges::find(commonAlgorithms, scan::uppered(flags.text("--speculative-algorithm").value_or("")));
    if (algorithm == commonAlgorithms.end())
        return std::nullopt;
    const Count usualSteps = autoChooseSpeculativeParams(*algorithm, architectureIn(config)).steps;
    CommonDraft draft{static_cast<CommonDraft::Method>(algorithm - commonAlgorithms.begin()),
                      flags.text("--speculative-draft-model-path").value_or(""),
                      flags.count("--speculative-num-steps", maxDraftTokens).value_or(usualSteps)};
    if (draft.method == Eagle && draft.model.empty())
        draft.method = Mtp;
    if (draft.method == Mtp || draft.method == Ngram)
        draft.model.clear();
    if (draft.method == Ngram) // The count includes the token that was sampled.
        draft.tokens =
            std::max<Count>(flags.count("--speculative-num-draft-tokens", maxDraftTokens).value_or(12), 2) - 1;
    const std::string_view width =
        draft.method == Ngram ? "--speculative-ngram-max-bfs-breadth" : "--speculative-eagle-topk";
    return ReadSetting{draft, flags.count(width, maxDraftTokens).value_or(1) > 1 ? width : ""};
}

std::vector<std::string> splitFlags(const CommonSplit& split) {
    const Count ranks = split.tensor * split.attentionReplicas;
    std::vector<std::string> words = {"--tp-size", std::to_string(ranks)};
    const auto add = [&](const char* flag, Count size) {
        if (size > 1)
            words.insert(words.end(), {flag, std::to_string(size)});
    };
    add("--dp-size", split.replicas);
    add("--attn-dp-size", split.attentionReplicas);
    add("--ep-size", split.isExpertParallel ? ranks : 1);
    return words;
}

std::vector<std::string> draftFlags(const CommonDraft& draft) {
    std::vector<std::string> words = {"--speculative-algorithm",
                                      std::string(commonAlgorithms.at(static_cast<std::size_t>(draft.method)))};
    if (!draft.model.empty())
        words.insert(words.end(), {"--speculative-draft-model-path", draft.model});
    if (draft.method == CommonDraft::Method::Ngram)
        words.insert(words.end(), {"--speculative-ngram-max-bfs-breadth", "1"});
    else
        words.insert(words.end(),
                     {"--speculative-num-steps", std::to_string(draft.tokens), "--speculative-eagle-topk", "1"});
    words.insert(words.end(), {"--speculative-num-draft-tokens", std::to_string(draft.tokens + 1)});
    return words;
}

} // namespace

std::span<const SettingName> SglangSettings::names() const {
    return settingNames;
}

std::optional<ReadSetting> SglangSettings::read(CommonSetting setting, FlagValues& flags,
                                                const Scenario& scenario) const {
    const std::string_view name = nameFor(setting);
    switch (setting) {
    case CommonSetting::Split: {
        const CommonSplit split = commonSplitOf(flags);
        const bool isPartly = split.isExpertParallel && flags.text("--ep-size") != flags.text("--tp-size");
        return ReadSetting{split, isPartly ? "--ep-size" : ""};
    }
    case CommonSetting::Speculation:
        return commonDraftOf(flags, scenario.config);
    case CommonSetting::MaxLength:
    case CommonSetting::BlockSize:
        return ReadSetting{humanReadableCount(flags, name).value_or(0)};
    case CommonSetting::MaxRunning: // SGLang divides these two among the attention replicas.
    case CommonSetting::BatchedTokens: {
        const Count each = countOrZero(flags, name).value_or(0) / commonSplitOf(flags).attentionReplicas;
        // resolve_max_num_reqs in mem_cache/kv_cache_configurator.py lets each run at least one request.
        return ReadSetting{setting == CommonSetting::MaxRunning ? std::max<Count>(each, 1) : each};
    }
    case CommonSetting::CacheDtype:
        return ReadSetting{flags.text(name) == "bf16" ? std::string("bfloat16") : flags.text(name).value_or("")};
    case CommonSetting::AllowsLongerLength:
        return ReadSetting{std::string(Environ(scenario.environment).isOn(name) ? "1" : "0")};
    case CommonSetting::PrefixCaching:
        return ReadSetting{!flags.isSet(name)};
    case CommonSetting::Eager:
        if (!flags.isSet(name) && !flags.isSet("--disable-cuda-graph"))
            return std::nullopt;
        return ReadSetting{true};
    case CommonSetting::ConfigOverrides: {
        const auto overrides = flags.object(name);
        return ReadSetting{overrides ? overrides->dump() : std::string("{}")};
    }
    default:
        return EngineSettings::read(setting, flags, scenario);
    }
}

std::optional<std::vector<std::string>> SglangSettings::write(CommonSetting setting, const SettingValue& value,
                                                              const CommonSplit& split) const {
    using Flags = std::vector<std::string>;
    switch (setting) {
    case CommonSetting::Split:
        return splitFlags(std::get<CommonSplit>(value));
    case CommonSetting::Speculation:
        return draftFlags(std::get<CommonDraft>(value));
    case CommonSetting::MaxRunning:
    case CommonSetting::BatchedTokens: {
        const Count total = std::get<Count>(value) * split.attentionReplicas;
        return Flags{std::string(nameFor(setting)), total == 0 ? "-1" : std::to_string(total)};
    }
    case CommonSetting::StateDtype:
        return std::get<std::string>(value) == "auto" ? Flags() : EngineSettings::write(setting, value, split);
    case CommonSetting::PrefixCaching:
        return EngineSettings::write(setting, !std::get<bool>(value), split);
    case CommonSetting::Eager:
        return std::get<bool>(value) ? Flags{"--disable-decode-cuda-graph", "--disable-prefill-cuda-graph"} : Flags();
    default:
        return EngineSettings::write(setting, value, split);
    }
}

} // namespace kvatlas::sglang
