#include "engines/vllm/args/speculative.h"

#include "base/text.h"
#include "engines/vllm/args/readers.h"
#include "model/families/formula.h"

#include <algorithm>
#include <array>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace kvatlas::vllm {
namespace {

using Method = SpeculativeArgs::Method;

/// __post_init__ in config/speculative.py
Method methodNamed(std::string_view name, std::string_view model) {
    constexpr std::array<std::pair<std::string_view, Method>, 11> methods = {{{"", Method::Unstated},
                                                                              {"ngram", Method::Ngram},
                                                                              {"[ngram]", Method::Ngram},
                                                                              {"ngram_gpu", Method::Ngram},
                                                                              {"suffix", Method::Ngram},
                                                                              {"medusa", Method::Medusa},
                                                                              {"draft_model", Method::DraftModel},
                                                                              {"eagle", Method::Eagle},
                                                                              {"eagle3", Method::Eagle3},
                                                                              {"dflash", Method::DFlash},
                                                                              {"dspark", Method::DSpark}}};
    if (name.empty() && (model == "ngram" || model == "[ngram]"))
        return Method::Ngram;
    if (name.ends_with("mtp") || (name.empty() && model.empty()))
        return Method::Mtp;
    const auto* found = std::ranges::find(methods, name, &std::pair<std::string_view, Method>::first);
    return found == methods.end() ? Method::Other : found->second;
}

std::optional<Count> draftCount(const Value& config, std::string_view key) {
    if (config.member(key).isNull())
        return std::nullopt;
    const std::optional<Count> count = exactCount(config.member(key).number());
    if (!count || *count < 1 || *count > maxDraftTokens) {
        throw InputError(
            fmt::format("--speculative-config: {} must be a whole number from 1 to {}", key, maxDraftTokens));
    }
    return count;
}

} // namespace

bool draftsInBlocks(Method method) {
    return method == Method::DFlash || method == Method::DSpark;
}

bool readsInnerLayers(Method method) {
    return method == Method::Eagle3 || draftsInBlocks(method);
}

bool keepsKvCache(Method method) {
    return method != Method::Ngram && method != Method::Medusa;
}

bool SpeculativeArgs::needsConfig() const {
    return !model.empty() && keepsKvCache(method) && method != Method::Mtp && method != Method::Other;
}

bool SpeculativeArgs::readsHiddenStates() const {
    return method == Method::Mtp || method == Method::Eagle || readsInnerLayers(method);
}

bool SpeculativeArgs::draftsInBlocks() const {
    return vllm::draftsInBlocks(method);
}

std::optional<SpeculativeArgs> readSpeculativeArgs(FlagValues& flags) {
    const auto given = flags.object("--speculative-config");
    nlohmann::json merged = given ? *given : nlohmann::json();
    for (const std::string key : {"method", "model"}) {
        if (const auto value = flags.text("--spec-" + key))
            merged[key] = *value;
    }
    if (const auto count = flags.count("--spec-tokens", maxDraftTokens))
        merged["num_speculative_tokens"] = *count;
    if (merged.is_null())
        return std::nullopt;
    const Value config = Value::of(merged);
    const auto text = [&](std::string_view key) {
        return config.member(key).isNull() ? std::string() : config.member(key).text();
    };
    SpeculativeArgs result{.methodName = text("method"),
                           .model = text("model"),
                           .revision = text("revision"),
                           .tokens = draftCount(config, "num_speculative_tokens").value_or(0),
                           .cacheDtype = text("kv_cache_dtype"),
                           .backend = backendNamed(text("attention_backend")),
                           .tensorParallel = draftCount(config, "draft_tensor_parallel_size"),
                           .contextParallel = draftCount(config, "draft_decode_context_parallel_size"),
                           .skipsVerification = config.member("prefill_skip_draft_verification").isTrue(),
                           .keepsContextOnly = config.member("prefill_context_kv_only").isTrue(),
                           .padsDrafterBatch = !config.member("disable_padded_drafter_batch").isTrue(),
                           .draftsInParallel = config.member("parallel_drafting").isTrue(),
                           .variesTokens = config.member("num_speculative_tokens_per_batch_size").isTrue()};
    result.method = config.member("subfolder").isNull() ? methodNamed(result.methodName, result.model) : Method::Other;
    if (result.tokens == 0 && !result.needsConfig()) {
        throw InputError(fmt::format("--speculative-config: num_speculative_tokens must be a whole number from 1 to {}",
                                     maxDraftTokens));
    }
    return result;
}

} // namespace kvatlas::vllm
