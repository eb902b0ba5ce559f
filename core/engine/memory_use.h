#pragma once

#include "engine/parallelism.h"

// What takes a rank's memory before the cache does. The engine measures this; here it can only be estimated.
namespace kvatlas {

/// Bytes. They are signed, since what is left for the cache can be less than nothing.
struct Guess {
    double least = 0;
    double likely = 0;
    double most = 0;

    [[nodiscard]] static Guess within(double likely, double lower, double upper) {
        return {likely * lower, likely, likely * upper};
    }
    friend Guess operator+(Guess left, Guess right) {
        return {left.least + right.least, left.likely + right.likely, left.most + right.most};
    }
    friend bool operator==(const Guess&, const Guess&) = default;
};

struct MemoryUse {
    Guess weights;
    bool followsCheckpoint = false; ///< The weights are scaled to the size of the model's files.
    Guess activations;              ///< The profile run's peak, and what the engine keeps free for it.
    Guess workspaces;               ///< Of libraries and communicators, and the position tables.
    Guess graphs;                   ///< Nothing in a release that leaves them out of the budget.

    [[nodiscard]] Guess besideWeights() const { return activations + workspaces + graphs; }
};

[[nodiscard]] MemoryUse estimateMemoryUse(const Deployment& deployment, LayerRange range);

/// What one more token in the batch adds to the peak.
[[nodiscard]] double activationsPerToken(const Deployment& deployment);

} // namespace kvatlas
