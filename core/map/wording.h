#pragma once

#include "map/collisions.h"

#include <string>

// The parts of a map as sentences name them.
namespace kvatlas {

/// "K", "conv state"
[[nodiscard]] std::string_view roleText(Role role);
/// "full attention", "state"
[[nodiscard]] std::string_view kindText(GroupKind kind);
/// "layer 3's K"
[[nodiscard]] std::string viewText(const View& view);
/// "block 7 of layer 3's K"
[[nodiscard]] std::string blockText(const MemoryMap& map, BlockRef block);
/// "bytes 0 to 12,287"
[[nodiscard]] std::string rangeText(ByteRange bytes);
/// "~" for a figure that follows from an estimated budget, else nothing.
[[nodiscard]] std::string_view estimateMark(const Pool& pool);

} // namespace kvatlas
