#pragma once

#include "engine/stage.h"

namespace kvatlas {

/// The groups of the releases after 0.10.2, for all stages' caches together. None if the engine finds no way.
[[nodiscard]] Grouping groupWholeModel(const Deployment& deployment, std::vector<LayerCache> caches, Worksheet& sheet);

} // namespace kvatlas
