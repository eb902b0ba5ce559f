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
/// "~" for a size that no budget bears on, such as a page's, if only the run's counts are known.
[[nodiscard]] std::string_view pageMark(const Pool& pool);
/// For a size in bytes that follows from both.
[[nodiscard]] std::string_view sizeMark(const Pool& pool);
/// With estimateMark or sizeMark. A size is known by its unit.
[[nodiscard]] std::string markedFigure(const Pool& pool, std::string_view figure);

} // namespace kvatlas
