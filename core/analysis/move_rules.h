#pragma once

#include "analysis/finding.h"
#include "transfer/measured_moves.h"

namespace kvatlas {

/// stale-blocks and wrong-bytes. Unlike the other rules, they need a run as well as the map.
[[nodiscard]] std::vector<Finding> reviewMoves(const MemoryMap& map, const MeasuredMoves& moves);

} // namespace kvatlas
