#pragma once

#include "engine/loaded_weights.h"

// What takes a rank's memory before the cache does. The engine measures this; here it can only be estimated.
namespace kvatlas {

struct MemoryUse {
    LoadedWeights weights;
    Guess activations;             ///< The profile run's peak, and what the engine keeps free for it.
    Guess workspaces;              ///< Of libraries and communicators, and the position tables.
    Guess graphs;                  ///< Nothing in a release that leaves them out of the budget.
    std::vector<Unknown> unknowns; ///< Of all but the weights.

    [[nodiscard]] Guess besideWeights() const { return activations + workspaces + graphs; }
};

[[nodiscard]] MemoryUse estimateMemoryUse(const Deployment& deployment, LayerRange range);

/// What one more token in the batch adds to the peak.
[[nodiscard]] double activationsPerToken(const Deployment& deployment);

/// What the engine will keep for the cache on a card of this size.
[[nodiscard]] Guess estimateBudget(const Deployment& deployment, const MemoryUse& use, Bytes card);

/// What an extensible cache keeps of the budget that was logged, once it has measured again after warm-up.
[[nodiscard]] Guess keptOfLogged(const Deployment& deployment, const MemoryUse& use, Bytes card, double logged);

/// Adds the derivations of all but the weights.
void explainProfile(const Deployment& deployment, const MemoryUse& use, Worksheet& sheet);

} // namespace kvatlas
