#pragma once

#include "figure/timeline/pane.h"
#include "pipeline/result.h"

namespace kvatlas {

/// The hit rate against the size of one rank's cache. The result must have a replay with a curve.
[[nodiscard]] Pane hitCurvePane(const Result& result, double width, double plotHeight);

} // namespace kvatlas
