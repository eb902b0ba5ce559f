#pragma once

#include "engines/sglang/arg_groups/resolution.h"
#include "engines/sglang/arg_groups/runtime_context.h"

// The steps of resolveArgs, under the names and in the files that SGLang's arg_groups/ gives them.
namespace kvatlas::sglang {

// model_hook.cpp
/// Throws InputError for a class whose hooks kvatlas does not model.
void handleModelSpecificAdjustments(Resolution& resolution);
/// It runs after the static fraction has been chosen.
void handleModelCapabilityAdjustments(Resolution& resolution);

// attention_hook.cpp
/// What both phases would run on if nothing chose a backend.
[[nodiscard]] std::string_view defaultAttentionBackend(const Resolution& resolution);
void handleDeterministicInference(Resolution& resolution);
void handleAttentionBackendCompatibility(Resolution& resolution);
void handleMultiItemScoring(Resolution& resolution);

// dsa_hook.cpp
void handleSparseAttention(Resolution& resolution);

// mamba_hook.cpp
/// How a class keeps the states of cached prefixes.
enum class MambaRadixSupport { None, NoBuffer, ExtraBuffer };

[[nodiscard]] bool supportsExtraBuffer(const Resolution& resolution, MambaRadixSupport support);
void handleMambaRadixCache(Resolution& resolution, MambaRadixSupport support);
void handleLinearAttnBackend(Resolution& resolution);
/// See Speculation::verifiesLosslessly.
[[nodiscard]] bool verifiesLosslessly(const Resolution& resolution);

// kv_cache_hook.cpp
void handleNvfp4Backends(Resolution& resolution);
void handleKvCacheDtypeCompatibility(Resolution& resolution);
void handleCacheCompatibility(Resolution& resolution);

struct ChosenKvDtype {
    KvDtype dtype;
    std::string_view reason; ///< Empty unless the name was "auto".
};

[[nodiscard]] ChosenKvDtype configureKvCacheDtype(std::string_view name, const ModelShape& model);

// parallel_hook.cpp
void handleDataParallelism(Resolution& resolution);

// speculative_hook.cpp
struct DraftTree {
    Count steps;
    Count topk;
};

/// For a draft model, if no flag gives them.
[[nodiscard]] DraftTree autoChooseSpeculativeParams(std::string_view algorithm, std::string_view architecture);
/// Throws InputError for a draft that kvatlas does not model.
[[nodiscard]] std::optional<Speculation> handleSpeculativeDecoding(Resolution& resolution);

// serving_hook.cpp
void handlePdDisaggregation(Resolution& resolution);
/// What a multimodal model takes from the budget.
[[nodiscard]] Bytes handleMultimodalFeatureTransport(Resolution& resolution);

// validation_hook.cpp
void checkContextLength(const Resolution& resolution, const ModelShape& model, std::string_view whose);
void checkServerArgs(const Resolution& resolution);
/// What fails as the workers load their models.
void checkModelRunners(const Resolution& resolution);
/// What fails after the pools have been made, as the attention backends are built.
void warnOfBackends(const Resolution& resolution);

} // namespace kvatlas::sglang
