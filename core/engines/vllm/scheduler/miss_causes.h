#pragma once

#include "engines/vllm/scheduler/manager/request.h"

namespace kvatlas::vllm {

/// The longest hit that two prompts with `shared` tokens in common could have, if nothing were evicted or thinned.
[[nodiscard]] Tokens longestHitWithin(const SchedulerRules& rules, Tokens shared, Tokens promptTokens);

/// Divides the prompt of a request that has just hit `hit` tokens, of which earlier ones had computed `seen`.
/// `hitIfKept` is what it would have hit without evictions.
[[nodiscard]] ByCause<std::uint32_t> missCauses(const SchedulerRules& rules, Tokens promptTokens, Tokens hit,
                                                Tokens hitIfKept, Tokens seen);

struct LostHit {
    Tokens tokens = 0;
    std::optional<Eviction> eviction; ///< Of the first block that it lacks.
};

/// What the request would hit, had nothing been evicted.
[[nodiscard]] LostHit hitWithoutEvictions(const SchedulerRules& rules, const BlockPool& pool, const Request& request);

} // namespace kvatlas::vllm
