#pragma once

#include "engines/vllm/config/checks/parallel.h"
#include "plan/account/loaded_weights.h"

// What the engine logs as "Model loading took": the parameters of one rank, with its drafts and adapters.
// tests/engines/test_weights.py sets the count against the engine's own classes on the meta device. That loads nothing,
// so repacking, online quantisation and offloading follow the source alone.
namespace kvatlas::vllm {

/// Whether this stage runs an encoder.
[[nodiscard]] bool loadsTowers(const VllmConfig& config, LayerRange range);
[[nodiscard]] LoadedWeights loadedWeights(const VllmConfig& config, LayerRange range);

/// Refuses a --quantization that the release lacks, or that contradicts the checkpoint.
void checkWeightFlags(const VllmConfig& config, Worksheet& sheet);

} // namespace kvatlas::vllm
