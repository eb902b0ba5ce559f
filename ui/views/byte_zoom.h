#pragma once

#include "figure/scene/byte_axis.h"

#include <QPointF>
#include <cmath>

// Zooming and panning over the first `extent` bytes of a ruler, as the Map and Compare both do.
namespace kvatlas {

inline constexpr double pixelsInPanStep = 80;

/// A press that may turn out to be a drag.
struct RulerDrag {
    QPointF start;
    ByteRange visible;
    int scroll = 0;
    bool moved = false;
};

[[nodiscard]] inline Bytes bytesWithin(double count, Bytes extent) {
    return Bytes(static_cast<Count>(std::clamp(std::round(count), 0.0, extent.toDouble())));
}

/// A notch of the wheel is 120 eighths of a degree.
[[nodiscard]] inline double zoomOfWheel(int turn) {
    return std::pow(1.6, turn / 120.0);
}

/// The byte at `x` stays there.
[[nodiscard]] inline ByteRange zoomedAbout(const ByteAxis& ruler, double x, double factor, Bytes extent) {
    const double shown = ruler.visible.size().toDouble();
    const Bytes size = rangeAround(Bytes(), bytesWithin(shown / factor, extent), extent).size();
    const double share = std::clamp((x - ruler.box.x) / std::max(ruler.box.width, 1.0), 0.0, 1.0);
    const Bytes anchor = ruler.visible.begin + bytesWithin(shown * share, extent);
    return rangeAround(anchor.beyond(bytesWithin(size.toDouble() * share, extent)) + size / 2, size, extent);
}

[[nodiscard]] inline ByteRange pannedBy(const ByteAxis& ruler, double pixels, Bytes extent) {
    const Bytes size = ruler.visible.size();
    const Bytes distance = bytesWithin(size.toDouble() * std::abs(pixels) / std::max(ruler.box.width, 1.0), extent);
    const Bytes centre = ruler.visible.begin + size / 2;
    return rangeAround(pixels > 0 ? centre + distance : centre.beyond(distance), size, extent);
}

} // namespace kvatlas
