#pragma once

#include "engine/step_writer.h"

// The arrays of tpu-inference, as one chip holds them. The engine plans and logs for its whole mesh.
namespace kvatlas::tpu {

/// One layer's array, with the padding that the chip's tiles force.
[[nodiscard]] View attentionArray(const CacheSpec& spec, Count blocks);

/// JAX arrays have a type and cannot overlay, so state gets a pool of its own. Sizes it and the attention pool.
void planWithStatePool(Deployment& deployment, std::vector<Stage>& stages, Worksheet& sheet);

void reportArrays(const Deployment& deployment, const Stage& stage, Worksheet& sheet);
void allocateArrays(const Deployment& deployment, const Stage& stage, StepWriter& steps);

} // namespace kvatlas::tpu
