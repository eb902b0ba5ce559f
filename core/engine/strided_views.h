#pragma once

#include "engine/step_writer.h"

// How the releases after 0.10.2 allocate a GPU cache and hand it to the layers.
namespace kvatlas {

/// Refuses what fails once the plan is made.
void checkKernels(const Deployment& deployment, const std::vector<Stage>& stages, Worksheet& sheet);

/// One buffer for the whole cache, or one for each planned tensor.
void allocateStrided(const Deployment& deployment, const Stage& stage, StepWriter& steps);

/// Refuses a pool that is too small for the state layers.
void checkStateBlocks(const Deployment& deployment, const Stage& stage, Worksheet& sheet);

} // namespace kvatlas
