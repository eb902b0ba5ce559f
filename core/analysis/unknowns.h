#pragma once

#include "map/memory_map.h"

namespace kvatlas {

/// Why a rule cannot judge a map whose source told only part of it; nothing if it can. A rule needs strides unless
/// it is listed otherwise.
[[nodiscard]] std::optional<std::string> unknownFact(const MemoryMap& map, std::string_view rule);

} // namespace kvatlas
