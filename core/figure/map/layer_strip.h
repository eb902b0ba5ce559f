#pragma once

#include "figure/map/map_rows.h"
#include "figure/scene/byte_axis.h"

// The strip over a lane of several layers, which names each where it lies.
namespace kvatlas {

/// 0 for a lane of one layer, which the gutter names.
[[nodiscard]] double layerStripHeight(const Lane& lane);

/// Fills the axis's box. Layers too narrow for their numbers are named a few at a time.
void drawLayerStrip(Scene& scene, const ByteAxis& axis, const ShownLane& shown);

} // namespace kvatlas
