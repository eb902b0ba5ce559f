#pragma once

#include "base/arithmetic.h"
#include "plan/family/flag_limits.h"

#include <optional>
#include <string>

namespace kvatlas {
class FlagValues;
}

namespace kvatlas::vllm {

/// SpeculativeConfig in config/speculative.py
struct SpeculativeArgs {
    /// `Unstated` leaves it to the draft's name and config; `Other` is a method that is not modelled.
    enum class Method { Ngram, Medusa, Mtp, Other, Unstated, DraftModel, Eagle, Eagle3, DFlash, DSpark };

    Method method = Method::Unstated;
    std::string methodName; ///< As it was given; may be empty.
    std::string model;      ///< The same.
    std::string revision;
    Count tokens = 0;       ///< 0 if the draft's config is to say.
    std::string cacheDtype; ///< For the draft's layers; empty for the model's.
    std::string backend;    ///< The same.
    std::optional<Count> tensorParallel;
    std::optional<Count> contextParallel;
    bool skipsVerification = false; ///< prefill_skip_draft_verification
    bool keepsContextOnly = false;  ///< prefill_context_kv_only
    bool padsDrafterBatch = true;   ///< disable_padded_drafter_batch is not set.
    bool draftsInParallel = false;  ///< parallel_drafting
    bool variesTokens = false;      ///< num_speculative_tokens_per_batch_size

    /// The draft is a model of its own, whose config must be read.
    [[nodiscard]] bool needsConfig() const;
    /// Its layers read the model's hidden states in place of tokens: MTP, both EAGLEs, DFlash and DSpark.
    [[nodiscard]] bool readsHiddenStates() const;
    [[nodiscard]] bool draftsInBlocks() const;
};

/// It drafts all its tokens in one pass, and they attend to each other: DFlash and DSpark.
[[nodiscard]] bool draftsInBlocks(SpeculativeArgs::Method method);
/// It reads the outputs of several inner layers of the model: those two, and EAGLE-3.
[[nodiscard]] bool readsInnerLayers(SpeculativeArgs::Method method);
/// All but n-gram lookup and Medusa's heads.
[[nodiscard]] bool keepsKvCache(SpeculativeArgs::Method method);

/// Throws InputError, naming the key.
[[nodiscard]] std::optional<SpeculativeArgs> readSpeculativeArgs(FlagValues& flags);

} // namespace kvatlas::vllm
