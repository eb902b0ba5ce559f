#pragma once

#include "model/model_spec.h"

// The models that a draft head can attach to, by release, from resources/draft_targets.json.
// tests/oracles/registry/draft_targets.py adds a release to that file.
namespace kvatlas::vllm {

struct Version;

/// What a release's class for the served model offers to a draft head.
struct DraftTarget {
    /// aux_hidden_states_supported in config/speculative.py, in releases that have it.
    bool isOfListedType = false;
    /// It hands out inner hidden states: SupportsEagle3 in model_executor/models/interfaces.py.
    bool supportsEagle3 = false;
    /// From stage to stage: supports_aux_hidden_states_over_pp.
    bool passesStatesOn = false;
    /// A head finds the embeddings at `.model`: v1/worker/gpu/spec_decode/eagle/utils.py.
    bool hasModelAttribute = true;
    /// To a draft on the last stage: spec_decode_needs_target_embed.
    bool lendsEmbeddings = false;
};

[[nodiscard]] DraftTarget draftTargetOf(const ModelSpec& model, const Version& version);

/// One sentence on what the newer release's class offers to a draft and the older's did not. Empty if nothing.
[[nodiscard]] std::string describeDraftTargetChange(const ModelSpec& model, const Version& older, const Version& newer);

} // namespace kvatlas::vllm
