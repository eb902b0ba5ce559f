#pragma once

#include "figure/scene/subject.h"

namespace kvatlas {

/// What someone typed: a block id ("2,143", "block 7"), an address (in hexadecimal, or in decimal as data_ptr() prints
/// it), or an offset into `buffer` ("+4096", or a pointer less its tensor's base). Throws InputError, saying why not.
[[nodiscard]] Subject findPlace(const MemoryMap& map, std::string_view text, BufferId buffer);

} // namespace kvatlas
