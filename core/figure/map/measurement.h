#pragma once

#include "figure/map/planes.h"
#include "figure/scene/byte_axis.h"

// A stretch of the ruler that the reader has marked, to learn its length.
namespace kvatlas {

struct MeasuredRange {
    ByteRange range;
    std::string blocks;      ///< "12 blocks of 64 KiB"; empty if it covers none.
    bool isEstimate = false; ///< The layout rests on an estimated budget.
};

/// The byte at x, or the edge of a plane, a block or one of its parts that lies within a few pixels of it.
[[nodiscard]] Bytes snappedOffset(const ByteAxis& axis, double x, const Lane* lane);

/// Between two offsets in either order, with the blocks of that lane counted.
[[nodiscard]] MeasuredRange measureRange(Bytes from, Bytes to, const Lane* lane);

/// Lights the range down the axis's box, and dims the rest.
void drawMeasuredBand(Scene& scene, const ByteAxis& axis, ByteRange range);
/// A bracket along the top of the axis's box, with the length on a plate. Returns the room that they take.
Rect drawMeasuredLength(Scene& scene, const ByteAxis& axis, ByteRange range);

struct MeasureBar {
    Scene scene;
    Rect zoomLink; ///< Empty without links, like the next.
    Rect clearLink;
};

/// Start, end and length.
[[nodiscard]] MeasureBar measureBar(const MeasuredRange& measured, double width, bool withLinks);
/// The same, as one line.
[[nodiscard]] std::string measuredText(const MeasuredRange& measured);

} // namespace kvatlas
