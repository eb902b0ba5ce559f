#pragma once

#include "map/memory_map.h"

#include <span>

// Blocks of an allocated map as the host sees them, whatever their strides.
namespace kvatlas {

class Device;

/// The ids below this lie wholly inside both the view and its buffer.
[[nodiscard]] Count idsInside(const MemoryMap& map, ViewId view);

/// The blocks' elements, densely: by id, then token, then the other axes in the shape's order. A plain loop over the
/// strides finds them. Throws std::out_of_range for an id that is not inside.
[[nodiscard]] std::vector<std::byte> readBlocks(Device& device, const MemoryMap& map, ViewId view,
                                                std::span<const Count> ids);

} // namespace kvatlas
