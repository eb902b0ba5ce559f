#pragma once

#include "base/progress.h"
#include "memory/device.h"

namespace kvatlas {

/// Deals the ids so that the map's first collision is live, writes through every view in the map's order, and reads
/// all of it back. A block is corrupted when a later one shares a byte with it. The map's addresses must be buffers of
/// this device. `first` starts with that first collision, and goes on by buffer, victim and writer.
[[nodiscard]] Verification verifyMap(const MemoryMap& map, Sweeper& device, const ProgressSink& progress,
                                     std::size_t maxPairs = 16);

} // namespace kvatlas
