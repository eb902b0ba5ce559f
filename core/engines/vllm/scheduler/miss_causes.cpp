#include "engines/vllm/scheduler/miss_causes.h"

#include "engines/vllm/scheduler/manager/cache_hit.h"

namespace kvatlas::vllm {

Tokens longestHitWithin(const SchedulerRules& rules, Tokens shared, Tokens promptTokens) {
    Tokens tokens = std::min(shared - rules.draft.hashLookahead, promptTokens - 1);
    Tokens dropped = 0;
    for (const ManagerRules& manager : rules.managers) {
        if (manager.usesEagle && manager.kind != ManagerKind::Mamba)
            dropped = std::max(dropped, std::min(manager.blockSize, rules.hitAlignment));
    }
    if (dropped > 0)
        tokens = floorTo(tokens, dropped) - dropped;
    return floorTo(std::max<Tokens>(tokens, 0), rules.hitAlignment);
}

ByCause<std::uint32_t> missCauses(const SchedulerRules& rules, Tokens promptTokens, Tokens hit, Tokens hitIfKept,
                                  Tokens seen) {
    // From the hit on, each cause takes the tokens up to where a hit would end without it and those before it.
    ByCause<std::uint32_t> missed{};
    Tokens start = hit;
    const auto span = [&](MissCause cause, Tokens end) {
        missed.of(cause) = static_cast<std::uint32_t>(std::max<Tokens>(end - start, 0));
        start = std::max(start, end);
    };
    if (rules.cachesPrefixes) {
        span(MissCause::Evicted, hitIfKept);
        span(MissCause::NotKept, longestHitWithin(rules, seen, promptTokens));
        span(MissCause::DroppedForDraft, floorTo(std::min(seen, promptTokens - 1), rules.hitAlignment));
        span(MissCause::ShorterThanBlock, seen);
    } else {
        span(MissCause::CachingOff, seen);
    }
    span(MissCause::NeverSeen, promptTokens);
    return missed;
}

LostHit hitWithoutEvictions(const SchedulerRules& rules, const BlockPool& pool, const Request& request) {
    const CacheHit hit = findLongestCacheHit(rules, pool, request, &pool.history());
    LostHit lost{hit.tokens};
    if (hit.firstEviction) // It stands if the hit lacked only the block that it drops for a draft.
        lost.eviction = *hit.firstEviction;
    Tokens earliest = noLimit;
    for (std::size_t group = 0; group < hit.blocks.size(); ++group) {
        const std::vector<BlockId>& blocks = hit.blocks[group];
        const Tokens size = rules.managers[group].blockSize;
        const Tokens index = std::ranges::find(blocks, evictedBlock) - blocks.begin();
        if (index == std::ssize(blocks) || index * size >= std::min(earliest, hit.tokens))
            continue;
        // The last block may have been found by the hash of any of its parts.
        for (Tokens end = std::min((index + 1) * size, request.hashedTokens(rules)); end > index * size;
             end -= rules.hashBlockSize) {
            if (const Eviction* eviction = pool.history().find(group, request.hashAt(end, rules))) {
                lost.eviction = *eviction;
                earliest = index * size;
                break;
            }
        }
    }
    return lost;
}

} // namespace kvatlas::vllm
