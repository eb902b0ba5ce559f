#pragma once

#include "figure/scene/scene.h"
#include "pipeline/result.h"

namespace kvatlas {

/// What is shared, in a sentence; then each kind of planned tensor up close, and the ranks side by side.
[[nodiscard]] Scene sharingFigure(const Result& result, double width, const Subject& selection);

} // namespace kvatlas
