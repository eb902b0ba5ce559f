#pragma once

#include "base/arithmetic.h"

#include <optional>

namespace kvatlas {

class FlagValues;

/// The flags that change how many requests run in a cache of a given size.
struct SchedulerOptions {
    std::optional<Count> maxActiveSequences;
    std::optional<Count> maxQueuedRequests;  ///< Waiting or running, over all data-parallel engines.
    std::optional<Count> maxScheduledTokens; ///< In one step, if that is not the batch.
    Count longPrefillThreshold = 0;          ///< 0 for none.
    bool reservesFullInput = true;
    bool retainsSparsely = true; ///< --prefix-cache-retention-interval is not None.
    double watermark = 0;

    friend bool operator==(const SchedulerOptions&, const SchedulerOptions&) = default;
};

/// Throws InputError.
[[nodiscard]] SchedulerOptions readSchedulerOptions(FlagValues& flags);

} // namespace kvatlas
