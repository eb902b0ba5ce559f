#include "engines/vllm/scheduler/manager/cache_hit.h"

// Each manager's find_longest_cache_hit is in v1/core/single_type_kv_cache_manager.py.
namespace kvatlas::vllm {
namespace {

/// One lookup group's search. Each way returns the tokens that it hit, and leaves their blocks in `hit`.
class GroupSearch {
public:
    GroupSearch(const SchedulerRules& rules, const BlockPool& pool, const Request& request,
                const EvictionHistory* history, const LookupGroup& groups, CacheHit& hit)
        : m_rules(rules),
          m_pool(pool),
          m_request(request),
          m_history(history),
          m_groups(groups),
          m_manager(rules.managerOf(groups)),
          m_size(m_manager.blockSize),
          m_alignment(rules.hitAlignment),
          m_hashed(request.hashedTokens(rules)),
          m_hit(hit) {}

    Tokens find(Tokens most, bool dropsBlock) {
        resize(0);
        resize(cdiv(most, m_size));
        const Tokens tokens = search(most, dropsBlock);
        resize(cdiv(tokens, m_size));
        return tokens;
    }

private:
    Tokens search(Tokens most, bool dropsBlock) {
        switch (m_manager.kind) {
        case ManagerKind::FullAttention:
            return fullAttention(most, dropsBlock);
        case ManagerKind::SlidingWindow:
            return m_manager.tailTokens > 0 ? draftWindow(most) : slidingWindow(most, dropsBlock);
        case ManagerKind::ChunkedLocal:
            return run(floorTo(most, m_manager.window) / m_size, most / m_size) * m_size;
        case ManagerKind::Mamba:
            return lastFound(0, most, m_alignment);
        case ManagerKind::CircularBuffer:
            break;
        }
        return 0;
    }

    void resize(Tokens blocks) {
        for (const std::size_t group : m_groups)
            m_hit.blocks[group].resize(blocks, nullBlock);
    }

    /// Puts every group's block with that hash at `index`, if all have one.
    bool take(Tokens index, PrefixKey hash) {
        for (std::size_t done = 0; done < m_groups.size(); ++done) {
            const std::size_t group = m_groups[done];
            BlockId block = m_pool.cachedBlock(group, hash);
            if (const Eviction* eviction = block == nullBlock && m_history ? m_history->find(group, hash) : nullptr) {
                block = evictedBlock;
                m_hit.firstEviction = m_hit.firstEviction ? m_hit.firstEviction : eviction;
            }
            if (block == nullBlock) {
                while (done-- > 0)
                    m_hit.blocks[m_groups[done]][index] = nullBlock;
                return false;
            }
            m_hit.blocks[group][index] = block;
        }
        return true;
    }

    bool takeWhole(Tokens index) {
        return (index + 1) * m_size <= m_hashed && take(index, m_request.hashes.at((index + 1) * m_hashesInBlock));
    }

    /// Where the blocks that are cached from `first` on end.
    Tokens run(Tokens first, Tokens end) {
        while (first < end && takeWhole(first))
            ++first;
        return first;
    }

    /// The highest multiple of `step` above `least` and up to `most` at which a block is cached; else `least`.
    Tokens lastFound(Tokens least, Tokens most, Tokens step) {
        for (Tokens tokens = floorTo(std::min(most, m_hashed), step); tokens > least; tokens -= step) {
            if (take((tokens - 1) / m_size, m_request.hashAt(tokens, m_rules)))
                return tokens;
        }
        return least;
    }

    Tokens fullAttention(Tokens most, bool dropsBlock) {
        Tokens tokens = run(0, most / m_size) * m_size;
        if (m_alignment < m_size && m_size % m_alignment == 0)
            tokens = lastFound(tokens, std::min(most, tokens + m_size - 1), m_alignment);
        if (dropsBlock && tokens > 0)
            tokens -= std::min(m_alignment, m_size);
        return floorTo(tokens, m_alignment);
    }

    /// The last place where a whole window is cached, or else the run from the start.
    Tokens slidingWindow(Tokens most, bool dropsBlock) {
        const Tokens dropped = dropsBlock ? 1 : 0;
        const Tokens needed = cdiv(m_manager.window - 1, m_size) + dropped;
        Tokens contiguous = 0;
        Tokens index = most / m_size;
        while (index-- > 0) {
            if (contiguous == 0 && (index + 1 - dropped) * m_size % m_alignment != 0)
                continue;
            contiguous = takeWhole(index) ? contiguous + 1 : 0;
            if (contiguous >= std::max<Tokens>(needed, 1))
                break;
        }
        Tokens tokens = index >= 0 ? (index + contiguous) * m_size : floorTo(contiguous * m_size, m_alignment);
        if (dropsBlock && tokens > 0)
            tokens = floorTo(tokens - m_size, m_alignment);
        return tokens;
    }

    /// DFlashSlidingWindowManager: only what the window at the prompt's end reads must be there.
    Tokens draftWindow(Tokens most) {
        const Tokens first = std::max<Tokens>(m_request.tokens - m_manager.retainedTokens, 0) / m_size;
        return floorTo(run(std::min(first, most / m_size), most / m_size) * m_size, m_alignment);
    }

    const SchedulerRules& m_rules;
    const BlockPool& m_pool;
    const Request& m_request;
    const EvictionHistory* m_history;
    const LookupGroup& m_groups;
    const ManagerRules& m_manager;
    Tokens m_size;
    Tokens m_alignment;
    Tokens m_hashed;
    Tokens m_hashesInBlock = m_size / m_rules.hashBlockSize;
    CacheHit& m_hit;
};

bool isFullAttention(const SchedulerRules& rules, const LookupGroup& lookup) {
    return rules.managerOf(lookup).kind == ManagerKind::FullAttention;
}

/// How much further than the others a group looks, so that it can drop its last block for the draft.
Tokens eagleMargin(const SchedulerRules& rules, const ManagerRules& manager) {
    if (manager.kind == ManagerKind::Mamba)
        return 0;
    const bool isFine = rules.hasPartialHits && manager.kind == ManagerKind::FullAttention;
    return isFine ? rules.hashBlockSize : manager.blockSize / manager.compressRatio;
}

/// Full attention is looked up once, before the hit is known.
void trimFullAttention(const SchedulerRules& rules, const BlockPool& pool, const Request& request, CacheHit& hit) {
    for (const LookupGroup& lookup : rules.lookups) {
        if (!isFullAttention(rules, lookup))
            break;
        const Tokens size = rules.managerOf(lookup).blockSize;
        for (const std::size_t group : lookup) {
            std::vector<BlockId>& blocks = hit.blocks[group];
            blocks.resize(std::min(std::ssize(blocks), cdiv(hit.tokens, size)));
            if (!rules.has(Change::MaterializedHits) || hit.tokens % size == 0 || blocks.empty() ||
                blocks.back() == evictedBlock || !pool.isUnmaterialized(blocks.back()))
                continue;
            const BlockId other = pool.cachedBlock(group, request.hashAt(hit.tokens, rules));
            if (other != nullBlock && !pool.isUnmaterialized(other))
                blocks.back() = other;
        }
        if (!rules.has(Change::EveryFullGroupTrimmed))
            break;
    }
}

} // namespace

CacheHit findLongestCacheHit(const SchedulerRules& rules, const BlockPool& pool, const Request& request,
                             const EvictionHistory* history) {
    CacheHit hit{.blocks = std::vector<std::vector<BlockId>>(rules.managers.size())};
    if (!rules.cachesPrefixes)
        return hit;
    const std::vector<LookupGroup>& lookups = rules.lookups;
    const Tokens most = request.tokens - 1;
    const bool takesOneRound =
        rules.managers.size() == 1 || (lookups.size() == 2 && isFullAttention(rules, lookups[0]));

    // Each group takes the length that the last one left, or shortens it, until a round changes nothing.
    std::vector<bool> hasDropped(lookups.size());
    hit.tokens = most;
    for (bool isFirstRound = true;; isFirstRound = false) {
        Tokens tokens = hit.tokens;
        for (std::size_t index = 0; index < lookups.size(); ++index) {
            const ManagerRules& manager = rules.managerOf(lookups[index]);
            if (manager.kind == ManagerKind::FullAttention && !isFirstRound)
                continue;
            const bool drops = manager.usesEagle && !hasDropped[index];
            const Tokens found =
                GroupSearch(rules, pool, request, history, lookups[index], hit)
                    .find(drops ? std::min(tokens + eagleMargin(rules, manager), most) : tokens, drops);
            if (drops)
                hasDropped[index] = true;
            else if (found < tokens)
                hasDropped.assign(lookups.size(), false);
            tokens = found;
            hit.longest = std::max(hit.longest, tokens);
        }
        if (tokens >= hit.tokens)
            break;
        hit.tokens = tokens;
        if (takesOneRound)
            break;
    }
    if (rules.managers.size() > 1)
        trimFullAttention(rules, pool, request, hit);
    return hit;
}

} // namespace kvatlas::vllm
