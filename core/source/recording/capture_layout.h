#pragma once

#include "map/memory_map.h"
#include "memory/steps.h"
#include "source/recording/capture.h"

namespace kvatlas {

/// The parts of a map, before they are built into one.
struct RecordedLayout {
    Pool pool;
    std::vector<MappedBuffer> buffers;
    std::vector<View> views;
    std::vector<std::string> assumptions; ///< What had to be guessed, and could make a finding wrong.
};

/// Numbers the layers, and works out the groups, roles, axes and slack that the capture does not state. Throws
/// InputError.
[[nodiscard]] RecordedLayout layoutOf(const Capture& capture, std::optional<Count> requestLength);

/// Throws InputError if the parts do not fit together.
[[nodiscard]] MemoryMap mapOf(RecordedLayout layout, Provenance provenance);

/// Steps that allocate the same buffers and views again, in the same order.
[[nodiscard]] Recipe recipeOf(const Capture& capture, const RecordedLayout& layout);

/// The map that the layout's recipe gave, with the uncovered bytes, of which steps know nothing.
[[nodiscard]] MemoryMap mapOfOutcome(const RecordedLayout& layout, const MemoryMap& allocated, Provenance provenance);

/// Adds the capture's ranges and accessors to a map made from its layout or its recipe. Returns how many ranges lie
/// in no buffer.
[[nodiscard]] Count addConsumers(const Capture& capture, MemoryMap& map);

} // namespace kvatlas
