#pragma once

#include "analysis/ledger.h"

// How many requests a pool holds, and at what cost. All but the last function need the pool alone.
namespace kvatlas {

/// What a request takes from the pool for one group, padding included.
struct GroupCost {
    Bytes fixed; ///< Whatever its length.
    double bytesPerToken = 0;
    std::optional<Count> growsUntil; ///< The length from which the tokens in prefill cost no more.
    Count peakBlocks = 0;
    Count decodingBlocks = 0;
    std::optional<double> fill; ///< The share of its token slots in use at the peak; none for state.
};

struct Capacity {
    Count length = 0;
    Count atPeak = 0;   ///< Requests that fit even if each holds the most that its prefill takes.
    Count decoding = 0; ///< Those that fit if one is in prefill while the others decode.
    Count tokens = 0;   ///< What the pool holds in such requests at their peak, a part of one included.
};

/// Nothing without a cache or a plan.
[[nodiscard]] std::optional<Capacity> capacityOf(const Pool& pool, Count length);

/// What one id of the group takes from the memory, whether or not the group has pages in all of it.
[[nodiscard]] Bytes idBytes(const Pool& pool, const Group& group);
[[nodiscard]] GroupCost costOf(const Pool& pool, const Group& group, Count length);

/// Whether the pool holds about that many tokens, however they are split into requests.
[[nodiscard]] bool holdsAtAnyLength(const Pool& pool, Count tokens);

/// For each group, where the bytes of one request's blocks go at its peak. Without views, pages count as full.
[[nodiscard]] std::vector<Ledger> requestLedgers(const MemoryMap& map, Count length);

} // namespace kvatlas
