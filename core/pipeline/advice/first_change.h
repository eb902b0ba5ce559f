#pragma once

#include "pipeline/advice/advice.h"

namespace kvatlas {

/// The one thing to change: what ends the worst fault, or else the largest waste, or else holds more requests.
struct FirstChange {
    std::string title; ///< "Keep the cache in fp8", or a finding's own advice. Empty if there is nothing to say.
    std::string flags; ///< "--kv-cache-dtype fp8"; empty without an edit, like the next two.
    std::string gain;  ///< "Holds 7 requests of 16,384 tokens: 4 more."
    std::string price;
    std::optional<CommandEdit> edit; ///< It was planned, and does what `gain` says.
    bool endsFault = false;
};

/// Plans only the few likeliest changes, so that a report still answers at once, and so may name a milder one than
/// advise() ranks first. In order: a replay's cure; what ends the worst fault; a flag that lets fewer requests run than
/// fit; then, for a tenth more requests, a split without copies, a budget left to the engine, an fp8 cache.
[[nodiscard]] FirstChange firstChange(const Result& result);

/// The same where that finds an edit; else the best of all that advise() tries.
[[nodiscard]] FirstChange searchFirstChange(const std::shared_ptr<const Result>& result);

} // namespace kvatlas
