#pragma once

#include "base/arithmetic.h"

#include <string>

namespace kvatlas {

class FlagValues;

/// Features that matter here mainly because the engine refuses them beside other settings.
struct FeatureFlags {
    bool balancesExperts = false;   ///< --enable-eplb
    bool hasElasticExperts = false; ///< --enable-elastic-ep
    bool hasMicrobatches = false;   ///< --enable-dbo or --ubatch-size
    bool overlapsAllReduce = false; ///< With those, in place of the all-to-all.
    Count nodes = 1;
    Count localEngines = 0;            ///< --data-parallel-size-local
    std::string allToAllBackend;       ///< Empty for the default.
    bool returnsRoutedExperts = false; ///< --enable-return-routed-experts
    bool hasFastSharedPrefill = false; ///< --kv-sharing-fast-prefill
    bool roundsStateAtRandom = false;  ///< --enable-mamba-cache-stochastic-rounding
    bool convertsNothing = false;      ///< --convert none
};

/// Throws InputError.
[[nodiscard]] FeatureFlags readFeatureFlags(FlagValues& flags);

} // namespace kvatlas
