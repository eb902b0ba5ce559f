#pragma once

#include "engines/vllm/scheduler/manager/cache_hit.h"
#include "engines/vllm/scheduler/manager/managers.h"

#include <deque>

namespace kvatlas::vllm {

/// KVCacheManager in v1/core/kv_cache_manager.py, with its coordinator.
class KvCacheManager {
public:
    KvCacheManager(const SchedulerRules& rules, Count blocks, std::optional<EvictionHistory> history);

    [[nodiscard]] const BlockPool& pool() const { return m_pool; }

    void startStep();
    /// Lets go of the blocks that only this step's copies and checkpoints hold.
    void endStep(bool isBusy);
    /// How many steps with tokens to compute have been scheduled.
    [[nodiscard]] Count busySteps() const { return m_busySteps; }
    /// Frees the blocks that waited for the oldest of those in flight.
    void completeBusyStep();

    /// get_computed_blocks. The hit is valid until the next call.
    [[nodiscard]] const CacheHit& computedBlocks(Request& request);
    [[nodiscard]] bool defersHit(Request& request);
    /// truncate_computed_blocks
    void shortenHit(Tokens tokens);

    /// The two halves of allocate_slots for a waiting request, which takes the hit that was last found.
    [[nodiscard]] bool hasRoomFor(Request& request, Tokens newTokens, bool othersRun);
    void admit(Request& request, Tokens newTokens);
    /// The same for one that loads the rest of its first `total` tokens, and must leave `reserved` blocks.
    [[nodiscard]] bool hasRoomToLoad(Request& request, Tokens total, bool othersRun, Tokens reserved);
    void admitToLoad(Request& request, Tokens total);
    /// allocate_slots once they are loaded.
    [[nodiscard]] bool admitLoaded(Request& request, Tokens newTokens, bool othersRun);
    /// _request_remaining_blocks in v1/core/sched/scheduler.py
    [[nodiscard]] Tokens remainingBlocks(Request& request);
    /// take_boundary_state_offloads
    [[nodiscard]] std::vector<CachedState> takeCachedStates();
    /// allocate_slots for a running request.
    [[nodiscard]] bool allocateSlots(Request& request, Tokens newTokens);

    void cacheBlocks(Request& request, Tokens tokens) {
        if (tokens >= request.next.cached || request.tokens >= request.next.hashed || tokens <= request.promptTokens)
            cacheNewBlocks(request, tokens);
    }
    void removeSkippedBlocks(Request& request, Tokens computed);
    [[nodiscard]] bool canFree(const Request& request) const {
        return !m_rules->defersFrees() || request.lastBusyStep <= m_completedSteps;
    }
    /// If it cannot be done yet, the request still gives up its blocks.
    void free(Request& request);

    [[nodiscard]] Bytes footprint() const;

private:
    [[nodiscard]] SingleTypeManager managerOf(std::size_t group, Request& request) {
        return {*m_rules, m_pool, group, m_groups[group], request};
    }
    [[nodiscard]] Slots slotsFor(Tokens computed, Tokens newTokens) const;
    [[nodiscard]] Tokens blocksToAllocate(Request& request, const Slots& slots, const CacheHit* hit);
    [[nodiscard]] bool hasUnmaterializedHit(Request& request);
    [[nodiscard]] Tokens roomFor(bool othersRun) const {
        return m_pool.freeBlocks() - (othersRun ? m_watermarkBlocks : 0);
    }
    void allocateNewBlocks(Request& request, const Slots& slots);
    void cacheNewBlocks(Request& request, Tokens tokens);

    const SchedulerRules* m_rules;
    BlockPool m_pool;
    std::vector<GroupState> m_groups;
    Tokens m_watermarkBlocks;
    Tokens m_decodeReserve = 0; ///< The free blocks that a request needs to go on, even if it takes none.

    Count m_busySteps = 0;
    Count m_completedSteps = 0;
    std::deque<std::pair<Count, std::vector<BlockId>>> m_deferredFrees; ///< Each until so many steps are complete.

    // A request that does not fit is tried again in every step. While the pool watches its hashes, these still hold.
    CacheHit m_hit;
    std::optional<Tokens> m_admissionBlocks;
    RequestIndex m_hitRequest = 0;
    Tokens m_hitRequestTokens = 0;
};

} // namespace kvatlas::vllm
