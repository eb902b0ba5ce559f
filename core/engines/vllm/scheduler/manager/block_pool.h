#pragma once

#include "engines/vllm/scheduler/manager/free_queue.h"
#include "engines/vllm/scheduler/rules.h"
#include "replay/prefix_keys.h"
#include "replay/replay.h"

#include <unordered_map>

namespace kvatlas::vllm {

inline constexpr PrefixKey noHash = 0;

/// From a hash to a number above 0. Neighbouring hashes share a page, which is freed with the last of them.
class HashTable {
public:
    HashTable() = default;
    HashTable(const HashTable& other) : m_pages(other.m_pages) {}
    HashTable& operator=(const HashTable&) = delete;

    /// 0 if it is missing.
    [[nodiscard]] std::uint32_t find(PrefixKey hash) const {
        const Page* page = pageOf(hash);
        return page ? page->values[hash % pageSize] : 0;
    }
    /// 0 removes it.
    void set(PrefixKey hash, std::uint32_t value);
    [[nodiscard]] Bytes footprint() const { return Bytes(sizeof(Page)) * m_pages.size(); }

private:
    static constexpr PrefixKey pageSize = 64;
    struct Page {
        std::array<std::uint32_t, pageSize> values{};
        std::uint32_t used = 0;
    };

    [[nodiscard]] const Page* pageOf(PrefixKey hash) const {
        if (hash / pageSize != m_lastNumber) {
            const auto found = m_pages.find(m_lastNumber = hash / pageSize);
            m_last = found == m_pages.end() ? nullptr : &found->second;
        }
        return m_last;
    }

    mutable std::unordered_map<PrefixKey, Page> m_pages;
    mutable PrefixKey m_lastNumber = UINT64_MAX;
    mutable Page* m_last = nullptr;
};

/// When each hash that several requests have was last evicted, for each lookup group.
class EvictionHistory {
public:
    EvictionHistory(const SchedulerRules& rules, PrefixKey sharedEnd);

    void add(std::size_t group, PrefixKey hash, Count step, RequestIndex by);
    [[nodiscard]] const Eviction* find(std::size_t group, PrefixKey hash) const;

private:
    std::vector<std::size_t> m_lookupOf;
    std::vector<std::vector<std::uint32_t>> m_last; ///< Positions in m_evictions, from 1.
    std::vector<Eviction> m_evictions;
    PrefixKey m_sharedEnd;
};

/// BlockPool in v1/core/block_pool.py
class BlockPool {
public:
    /// Where freed blocks join the queue, from whose front blocks are taken.
    enum class Order { Back, UncachedInFront };

    BlockPool(const SchedulerRules& rules, Count blocks, std::optional<EvictionHistory> history);

    [[nodiscard]] Tokens size() const { return m_size; }
    [[nodiscard]] Tokens freeBlocks() const { return m_free.size(); }
    [[nodiscard]] Count evictions() const { return m_evictions; }
    [[nodiscard]] const EvictionHistory& history() const { return m_history.value(); }
    void startStep() { ++m_step; }

    /// The oldest of its duplicates, or the null block.
    [[nodiscard]] BlockId cachedBlock(std::size_t group, PrefixKey hash) const {
        const std::uint32_t entry = m_tables[group].find(hash);
        return entry < m_size ? entry : m_entries[entry].block;
    }
    [[nodiscard]] PrefixKey hashOf(BlockId block) const { return m_entries[block].hash; }
    [[nodiscard]] Tokens hashedTokens(BlockId block) const { return m_entries[block].tokens; }
    [[nodiscard]] bool isEvictable(BlockId block) const { return block != nullBlock && m_blocks[block].holders == 0; }
    /// The request that it was last handed out to.
    [[nodiscard]] RequestIndex fillerOf(BlockId block) const { return m_blocks[block].filler; }
    /// How often it has been handed out.
    [[nodiscard]] std::uint32_t usesOf(BlockId block) const { return m_blocks[block].uses; }
    /// It got its hash in this step, so the device does not have its contents yet.
    [[nodiscard]] bool isUnmaterialized(BlockId block) const { return m_blocks[block].cachedStep == m_step; }

    [[nodiscard]] BlockId newBlock(std::size_t group, RequestIndex request);
    void touch(BlockId block);
    void free(std::span<const BlockId> blocks, Order order);
    /// Makes a free block the first of the cached ones to go.
    void deprioritize(BlockId block);

    void cacheFullBlock(BlockId block, PrefixKey hash, Tokens tokens, bool isMaterialized = false);
    void cachePartialBlock(BlockId block, PrefixKey hash, Tokens tokens);
    void moveHashes(BlockId source, BlockId target);

    /// From now on, notes whether a block with one of these hashes comes, goes, or is let go.
    void watch(const RequestKeys& hashes);
    void stopWatching() { m_isWatching = false; }
    /// False as soon as one has.
    [[nodiscard]] bool isWatching() const { return m_isWatching; }

    [[nodiscard]] PoolCensus census() const;
    /// Without the holders' names and positions, which their block tables have.
    [[nodiscard]] std::vector<BlockState> blockStates() const;
    [[nodiscard]] Bytes footprint() const;

private:
    struct Block {
        std::uint32_t holders = 0;
        std::uint32_t group = 0;
        RequestIndex filler = 0;
        std::uint32_t uses = 0;
        Count cachedStep = 0;
    };
    /// One hash of one block. A block's first has the block's id, and any others follow all of those.
    struct Entry {
        PrefixKey hash = noHash;
        std::uint32_t tokens = 0;
        BlockId block = 0;
        std::uint32_t previous = 0; ///< In the ring of those with the same hash.
        std::uint32_t next = 0;
        std::uint32_t nextOfBlock = 0;
    };

    [[nodiscard]] bool hasHash(BlockId block, PrefixKey hash) const;
    void insertHash(BlockId block, PrefixKey hash, Tokens tokens);
    void removeHashes(BlockId block);
    void noteChange(const Entry& entry);

    const SchedulerRules* m_rules;
    Tokens m_size;
    FreeQueue m_free;
    std::vector<Block> m_blocks;
    std::vector<Entry> m_entries;
    std::vector<std::uint32_t> m_spareEntries;
    std::vector<HashTable> m_tables; ///< By group: the oldest entry with each hash.
    std::vector<PoolCensus::Group> m_census;
    Count m_step = 1; ///< Two more than the present step's number, so that no block starts out cached in it.
    Count m_evictions = 0;
    std::optional<EvictionHistory> m_history;
    RequestKeys m_watched;
    bool m_isWatching = false;
};

} // namespace kvatlas::vllm
