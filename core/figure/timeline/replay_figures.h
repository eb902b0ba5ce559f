#pragma once

#include "figure/scene/scene.h"
#include "pipeline/result.h"

// The figures of a replay, for reports. A result here must have one.
namespace kvatlas {

/// All the prompts' tokens as one bar, and a row for the hits and for each cause of a miss.
[[nodiscard]] Scene causesFigure(const Result& result, double width);
/// The pool, the requests, the hits, the evictions and the preemptions over the steps.
[[nodiscard]] Scene timelineFigure(const Result& result, double width);
/// The hit rate against the cache's size. It is empty without a curve.
[[nodiscard]] Scene hitCurveFigure(const Result& result, double width);

} // namespace kvatlas
