#pragma once

#include "figure/scene.h"
#include "pipeline/result.h"

namespace kvatlas {

/// The report as one picture: the title, the overview, the map and the command that reproduces it.
[[nodiscard]] Scene posterFigure(const Result& result, double width);

} // namespace kvatlas
