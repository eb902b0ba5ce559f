#pragma once

#include "map/memory_map.h"

namespace kvatlas {

/// What a connector registers: one plane of K, V or state. Views that interleave within a page share one, and so do
/// all views of a buffer if the engine's limits say so.
struct Region {
    BufferId buffer;
    ByteRange bytes;
    std::vector<ViewId> views;
    std::optional<Address> address;
    std::optional<Bytes> guaranteedAlignment;
};

/// By buffer, then offset.
[[nodiscard]] std::vector<Region> transferRegions(const MemoryMap& map);

} // namespace kvatlas
