#pragma once

#include "map/address_preset.h"
#include "map/memory_map.h"

namespace kvatlas {

/// The view as connectors take it: K and V apart if each is a plane of its own, else whole.
[[nodiscard]] std::vector<View> addressedParts(const View& view);

/// Where id 0 lies, from first byte to last, in each plane of the view. It has several planes if an axis other than
/// the block's is outermost, as K and V or the heads can be.
[[nodiscard]] std::vector<ByteRange> planesOf(const View& view);

/// One for each addressed part of the view; by its strides, one for each plane.
[[nodiscard]] std::vector<Accessor> presetAccessors(const MemoryMap& map, ViewId view, AddressPreset preset);

/// Adds an accessor for every view, and the ranges that a connector would register if it sized them by a preset:
/// the block count times the stride that it assumes, rounded up to the engine's transfer alignment.
[[nodiscard]] MemoryMap withPresets(MemoryMap map, std::optional<AddressPreset> accessor,
                                    std::optional<AddressPreset> registered);

/// A registration known by its address, as one range for each buffer that it touches; none if it touches none.
[[nodiscard]] std::vector<RegisteredRange> rangesAt(const MemoryMap& map, const std::string& name, Address address,
                                                    Bytes length);

} // namespace kvatlas
