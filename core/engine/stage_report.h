#pragma once

#include "engine/stage.h"

namespace kvatlas {

/// Puts the shown stage's groups, tensors, block counts and logged figures in the plan, each with its derivation.
void reportStage(const Deployment& deployment, const std::vector<Stage>& stages, std::size_t shown, Worksheet& sheet);

/// The first stage with the fewest blocks.
[[nodiscard]] std::size_t limitingStage(const std::vector<Stage>& stages);

} // namespace kvatlas
