#pragma once

#include "engine/step_writer.h"

// DeepSeek-V4 in vllm-ascend. Every page holds the same number of entries, so the more a cache compresses, the more
// tokens its block covers.
namespace kvatlas::ascend {

void checkCompressedSettings(Deployment& deployment, Worksheet& sheet);
void settleCompressedBlockSize(Deployment& deployment);
[[nodiscard]] CacheSpec compressedSpec(const Deployment& deployment, const CacheLayer& layer);

/// Sets the stage's slots and the bytes of one block id: whole tuples, and one more for each draft layer.
void arrangeCompressed(const Deployment& deployment, Stage& stage);

/// One buffer, or before 0.35 one for each slot.
void allocateCompressed(const Deployment& deployment, const Stage& stage, StepWriter& steps);

} // namespace kvatlas::ascend
