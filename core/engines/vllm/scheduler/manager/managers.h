#pragma once

#include "engines/vllm/scheduler/manager/request.h"

namespace kvatlas::vllm {

/// What one call of allocate_slots asks of a manager.
struct Slots {
    Tokens computed = 0;  ///< With a hit that is being taken.
    Tokens mainModel = 0; ///< With the step's new tokens.
    Tokens needed = 0;    ///< With a draft's lookahead.
    bool isAdmission = false;
    Tokens external = 0; ///< The last of `computed`, which are to be loaded from the host.
};

/// One of boundary_state_offloads.
struct CachedState {
    RequestIndex request = 0;
    std::size_t group = 0;
    Tokens end = 0;
};

/// What a group's manager keeps across requests.
struct GroupState {
    std::vector<BlockId> copiedBlocks;     ///< Sources and targets of this step's copies, held until it is scheduled.
    std::vector<BlockId> checkpointBlocks; ///< The same.
    std::vector<BlockId> scratch;
    std::vector<PrefixKey> statesOfThisStep;
    std::vector<CachedState> statesForHost;
    /// For the last state of each finished request: the one that it went on from, if that ended a request too.
    std::unordered_map<PrefixKey, PrefixKey> tips;
};

/// SingleTypeKVCacheManager and its subclasses in v1/core/single_type_kv_cache_manager.py, bound to one request for the
/// length of a call. Mamba's align mode is in aligned_states.cpp.
class SingleTypeManager {
public:
    SingleTypeManager(const SchedulerRules& rules, BlockPool& pool, std::size_t group, GroupState& state,
                      Request& request)
        : m_rules(rules),
          m_manager(rules.managers[group]),
          m_size(m_manager.blockSize),
          m_pool(pool),
          m_group(group),
          m_state(state),
          m_request(request),
          m_table(request.tables[group]) {}

    /// Whether the hit's last block was cached in this very step, and cannot be read yet.
    [[nodiscard]] bool hasUnmaterializedHit(std::span<const BlockId> hit, Tokens hitTokens) const;
    /// The same for a window, whose request lets others go first.
    [[nodiscard]] bool defersHit(std::span<const BlockId> hit) const;

    [[nodiscard]] Tokens blocksToAllocate(const Slots& slots, std::span<const BlockId> hit) const;
    void addComputedBlocks(std::span<const BlockId> hit, const Slots& slots);
    void allocateExternalBlocks(const Slots& slots);
    void allocateNewBlocks(const Slots& slots);
    /// The most tokens that need no further block.
    [[nodiscard]] Tokens tokensHeld() const;
    void preparePrefillCheckpoint(const Slots& slots);
    void cacheBlocks(Tokens tokens);
    /// Returns the next count of processed tokens that can free a block.
    Tokens removeSkippedBlocks(Tokens processed);
    /// pop_blocks_for_free, with the last block first.
    [[nodiscard]] std::vector<BlockId> release();
    void free();

private:
    [[nodiscard]] bool isAlignedState() const {
        return m_manager.kind == ManagerKind::Mamba && m_rules.state.isAligned;
    }
    [[nodiscard]] bool isPartial(std::span<const BlockId> hit, Tokens tokens) const {
        return !hit.empty() && tokens % m_size != 0;
    }
    [[nodiscard]] Tokens skippedTokens(Tokens computed) const;
    [[nodiscard]] Tokens requiredBlocks(Tokens tokens) const;
    [[nodiscard]] Tokens unbackedBlocks(Tokens mainTokens) const;
    [[nodiscard]] Tokens evictableAmong(std::span<const BlockId> blocks) const;
    [[nodiscard]] BlockId newBlock() { return m_pool.newBlock(m_group, m_request.index); }
    void copyOnWrite();
    void cacheFullBlocks(Tokens tokens);
    void cachePromptTail(Tokens tokens);
    void removeBlocksBefore(Tokens end);

    [[nodiscard]] Tokens statesToAllocate(const Slots& slots, std::span<const BlockId> hit) const;
    [[nodiscard]] bool isPrefillChunk(const Slots& slots) const;
    [[nodiscard]] Tokens checkpointOf(const Slots& slots) const;
    void allocateStates(Tokens tokens);
    void cacheStateTail(Tokens tokens);
    void noteCachedState(BlockId block);
    void offerState(BlockId block);
    [[nodiscard]] Tokens resumeStateAt(Tokens processed) const;
    void removeStatesBefore(Tokens processed);
    void cacheResumeState();
    void deprioritizeSupersededState();

    const SchedulerRules& m_rules;
    const ManagerRules& m_manager;
    Tokens m_size;
    BlockPool& m_pool;
    std::size_t m_group;
    GroupState& m_state;
    Request& m_request;
    BlockTable& m_table;
};

/// Where BlockPool.free_blocks puts blocks, unless a manager says otherwise.
[[nodiscard]] BlockPool::Order usualFreeOrder(const SchedulerRules& rules);

} // namespace kvatlas::vllm
