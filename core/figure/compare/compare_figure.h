#pragma once

#include "figure/scene/scene.h"
#include "pipeline/compare/comparison.h"

// The parts of a comparison around its pair of maps. Subjects are those of the later side.
namespace kvatlas {

/// The headline and its warnings.
[[nodiscard]] Scene compareHeadlineFigure(const Comparison& comparison, double width);
/// The figures, faults and inputs that changed, and what was assumed.
[[nodiscard]] Scene changesFigure(const Comparison& comparison, double width);
/// The headline, both maps and what changed. To stay within `room`, the maps show fewer kinds of buffer. If there is
/// room to spare and they are not zoomed, a magnified stretch joins them.
[[nodiscard]] Scene comparePageFigure(const Comparison& comparison, double width, double room,
                                      std::optional<ByteRange> zoom = {});

} // namespace kvatlas
