#pragma once

#include "map/address_preset.h"
#include "map/memory_map.h"

namespace kvatlas {

/// The view as connectors take it: K and V apart if each is a plane of its own, else whole.
[[nodiscard]] std::vector<View> addressedParts(const View& view);

/// One for each addressed part of the view.
[[nodiscard]] std::vector<Accessor> presetAccessors(const MemoryMap& map, ViewId view, AddressPreset preset);

/// Adds an accessor for every view, and the ranges that a connector would register if it sized them by a preset:
/// the block count times the stride that it assumes, rounded up to the engine's transfer alignment.
[[nodiscard]] MemoryMap withPresets(MemoryMap map, std::optional<AddressPreset> accessor,
                                    std::optional<AddressPreset> registered);

/// A registration known by its address, as one range for each buffer that it touches; none if it touches none.
[[nodiscard]] std::vector<RegisteredRange> rangesAt(const MemoryMap& map, const std::string& name, Address address,
                                                    Bytes length);

} // namespace kvatlas
