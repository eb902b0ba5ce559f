#pragma once

#include "base/arithmetic.h"

namespace kvatlas {

/// The decoder layers of one pipeline stage: from `first` up to, but not including, `end`.
struct LayerRange {
    Count first = 0;
    Count end = 0;

    [[nodiscard]] bool holds(Count depth) const { return depth >= first && depth < end; }
};

} // namespace kvatlas
