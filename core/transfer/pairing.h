#pragma once

#include "base/bytes.h"
#include "base/names.h"

namespace kvatlas {

/// How a cache is spread over the tensor-parallel ranks.
enum class Spread {
    Split,      ///< Each rank has heads of its own.
    Replicated, ///< One side has more ranks than heads, so several hold each head.
    Whole,      ///< Every rank holds all of it, as with MLA.
    State,      ///< Each rank has its part of the channels and heads of a state.
};

constexpr Names<4> namesOf(Spread /*tag*/) {
    return {"split", "replicated", "whole", "state"};
}

/// What one decode rank needs from one prefill rank, of the caches of one kind.
struct RankShare {
    Count decodeRank = 0;
    Count prefillRank = 0;
    Spread spread = Spread::Split;
    Count first = 0; ///< Among `total`: the model's KV heads, or for a state the ranks of the wider side.
    Count count = 1;
    Count total = 1;
    Count runs = 0;
    Bytes bytes;
};

} // namespace kvatlas
