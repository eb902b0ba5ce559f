#pragma once

#include "engine/guess.h"
#include "engine/parallelism.h"

// What the engine logs as "Model loading took": the parameters of one rank, with its drafts and adapters.
namespace kvatlas {

struct LoadedWeights {
    Guess bytes;
    bool followsCheckpoint = false; ///< They are scaled to the size of the model's files.
    std::vector<Unknown> unknowns;
};

[[nodiscard]] bool loadsTowers(const Deployment& deployment, LayerRange range);
[[nodiscard]] LoadedWeights loadedWeights(const Deployment& deployment, LayerRange range);

/// Adds their derivation, and warns of what cannot be counted.
void explainWeights(const Deployment& deployment, const LoadedWeights& loaded, Worksheet& sheet);

} // namespace kvatlas
