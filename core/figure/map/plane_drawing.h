#pragma once

#include "figure/map/planes.h"
#include "figure/scene/byte_axis.h"

// Detail follows the scale: a band, then blocks, then their parts, tokens and heads. `owner` is the subject that the
// marks start from.
namespace kvatlas {

/// Anything narrower is too small to see, and gets a pin.
inline constexpr double minMarkWidth = 3;

/// The plane as one band, its height split by each role's share of the bytes. `note` follows each role's name.
void drawBand(Scene& scene, Rect box, const Plane& plane, const Subject& owner, std::string_view note);

/// The parts of one block.
void drawPage(Scene& scene, const ByteAxis& axis, const Plane& plane, Count block, const Subject& owner);

void drawLane(Scene& scene, const ByteAxis& axis, const Lane& lane, const Pool& pool);
/// Where the lane's planes are too many and too narrow for a label each, one plate across them. It goes over all else.
void labelAllPlanes(Scene& scene, const ByteAxis& axis, const Lane& lane, const Pool& pool);

/// Two pixels thick, and lined with the background so that it shows on dark fills too.
void outlineOnInk(Scene& scene, Rect box, Ink ink);

/// A triangle whose tip is at x on the room's lower edge, with its label on whichever side has space.
void drawPin(Scene& scene, Rect room, double x, std::string_view text, Ink ink, const Subject& subject);

} // namespace kvatlas
