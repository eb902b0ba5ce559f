#pragma once

#include "engine/guess.h"
#include "engine/parallelism.h"

// What the engine logs as "Model loading took": the parameters of one rank, with its drafts and adapters.
namespace kvatlas {

struct LoadedWeights {
    Guess bytes;
    bool followsCheckpoint = false; ///< They are scaled to the size of the model's files.
    double adapters = 0;            ///< The part that is LoRA slots.
    double offloaded = 0;           ///< What stays in host memory, and is not among the bytes.
    std::vector<Unknown> unknowns;
};

/// Whether this stage runs an encoder.
[[nodiscard]] bool loadsTowers(const Deployment& deployment, LayerRange range);
[[nodiscard]] LoadedWeights loadedWeights(const Deployment& deployment, LayerRange range);

/// Adds their derivation, and warns of what cannot be counted.
void explainWeights(const Deployment& deployment, const LoadedWeights& loaded, Worksheet& sheet);

/// Refuses a --quantization that the release lacks, or that contradicts the checkpoint.
void checkWeightFlags(const Deployment& deployment, Worksheet& sheet);

} // namespace kvatlas
