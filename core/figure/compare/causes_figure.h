#pragma once

#include "figure/scene/scene.h"
#include "pipeline/compare/comparison.h"

namespace kvatlas {

/// Why the sides differ: hits, ledgers, waterfalls and tensors, each only if it changed. It may have no height.
[[nodiscard]] Scene causesFigure(const Comparison& comparison, double width);

} // namespace kvatlas
