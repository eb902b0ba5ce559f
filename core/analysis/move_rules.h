#pragma once

#include "analysis/finding.h"
#include "transfer/measured_moves.h"

namespace kvatlas {

/// stale-blocks and wrong-bytes. Unlike the other rules, they need a run as well as the map.
[[nodiscard]] std::vector<Finding> reviewMoves(const MemoryMap& map, const MeasuredMoves& moves);

/// The order that a fence allows if the sender outruns the device, as the trial makes it do. Its times only give that
/// order, and a stale save counts one block.
[[nodiscard]] PoolRecord predictedSaves(const MemoryMap& map, Fence fence);

/// Adds stale-blocks, if that fence lets a save go before its write.
void reviewFence(Review& review, const MemoryMap& map, std::optional<Fence> fence);

} // namespace kvatlas
