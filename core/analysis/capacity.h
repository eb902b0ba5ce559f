#pragma once

#include "analysis/ledger.h"

// How many requests a pool holds, and at what cost. All but the last function need the pool alone.
namespace kvatlas {

/// What a request takes from the pool for one group, padding included.
struct GroupCost {
    Bytes fixed; ///< Whatever its length.
    double bytesPerToken = 0;
    std::optional<Count> growsUntil; ///< The length from which more tokens cost no more.
    Count peakBlocks = 0;
    Count decodingBlocks = 0;   ///< The most, wherever in the request its reply begins.
    Count keptBlocks = 0;       ///< What it holds for most of a short reply.
    std::optional<double> fill; ///< The share of the token slots in those that is in use; none for state.
};

struct Capacity {
    Count length = 0;
    Count requests = 0; ///< Those that fit: what requestsThatFit gives at this length.
    Count atPeak = 0;   ///< Those that would if all held the most that their prefill takes.
    Count decoding = 0; ///< Those that would if one did, and the others held the most that decoding ever takes.
    Count tokens = 0;   ///< What the pool holds in the requests that fit, a part of one more included.
};

/// Nothing without a cache or a plan.
[[nodiscard]] std::optional<Capacity> capacityOf(const Pool& pool, Count length);

/// What one id of the group takes from the memory, whether or not the group has pages in all of it.
[[nodiscard]] Bytes idBytes(const Pool& pool, const Group& group);
[[nodiscard]] GroupCost costOf(const Pool& pool, const Group& group, Count length);

/// Whether the pool holds about that many tokens, however they are split into requests.
[[nodiscard]] bool holdsAtAnyLength(const Pool& pool, Count tokens);

/// For each group, where the bytes of the blocks that a running request keeps go.
/// Without views, pages count as full.
[[nodiscard]] std::vector<Ledger> requestLedgers(const MemoryMap& map, Count length);

} // namespace kvatlas
