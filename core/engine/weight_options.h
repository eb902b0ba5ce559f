#pragma once

#include "base/release.h"

namespace kvatlas {

class FlagValues;

/// The flags that change which weights are loaded, and their size.
struct WeightOptions {
    friend bool operator==(const WeightOptions&, const WeightOptions&) = default;
};

/// Throws InputError.
[[nodiscard]] WeightOptions readWeightOptions(FlagValues& flags, Release release);

} // namespace kvatlas
