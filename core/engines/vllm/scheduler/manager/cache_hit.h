#pragma once

#include "engines/vllm/scheduler/manager/request.h"

namespace kvatlas::vllm {

struct CacheHit {
    Tokens tokens = 0;
    Tokens longest = 0;                       ///< Of any one lookup group.
    std::vector<std::vector<BlockId>> blocks; ///< By group, with null blocks for what it does not need.
    const Eviction* firstEviction = nullptr;  ///< Of the first evicted block that the search took.
};

/// Stands in a hit for a block that would be there, had it not been evicted.
inline constexpr BlockId evictedBlock = UINT32_MAX;

/// find_longest_cache_hit in v1/core/kv_cache_coordinator.py. With a `history`, evicted blocks hit too.
[[nodiscard]] CacheHit findLongestCacheHit(const SchedulerRules& rules, const BlockPool& pool, const Request& request,
                                           const EvictionHistory* history = nullptr);

} // namespace kvatlas::vllm
