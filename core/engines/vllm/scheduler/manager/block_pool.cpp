#include "engines/vllm/scheduler/manager/block_pool.h"

#include <utility>

namespace kvatlas::vllm {

void HashTable::set(PrefixKey hash, std::uint32_t value) {
    if (!pageOf(hash))
        m_last = &m_pages[m_lastNumber];
    std::uint32_t& slot = m_last->values[hash % pageSize];
    m_last->used += (value != 0 ? 1U : 0U) - (slot != 0 ? 1U : 0U);
    slot = value;
    if (m_last->used == 0) {
        m_pages.erase(m_lastNumber);
        m_last = nullptr;
    }
}

EvictionHistory::EvictionHistory(const SchedulerRules& rules, PrefixKey sharedEnd)
    : m_lookupOf(rules.managers.size()), m_last(rules.lookups.size()), m_sharedEnd(sharedEnd) {
    for (std::size_t lookup = 0; lookup < rules.lookups.size(); ++lookup) {
        for (const std::size_t group : rules.lookups[lookup])
            m_lookupOf[group] = lookup;
    }
}

void EvictionHistory::add(std::size_t group, PrefixKey hash, Count step, RequestIndex by) {
    if (hash >= m_sharedEnd)
        return;
    if (m_evictions.empty() || m_evictions.back().step != step || m_evictions.back().by != by)
        m_evictions.push_back({step, by});
    std::vector<std::uint32_t>& last = m_last[m_lookupOf[group]];
    last.resize(m_sharedEnd);
    last[hash] = static_cast<std::uint32_t>(m_evictions.size());
}

const Eviction* EvictionHistory::find(std::size_t group, PrefixKey hash) const {
    const std::vector<std::uint32_t>& last = m_last[m_lookupOf[group]];
    return hash < last.size() && last[hash] != 0 ? &m_evictions[last[hash] - 1] : nullptr;
}

BlockPool::BlockPool(const SchedulerRules& rules, Count blocks, std::optional<EvictionHistory> history)
    : m_rules(&rules),
      m_size(static_cast<Tokens>(blocks)),
      m_free(static_cast<BlockId>(blocks)),
      m_blocks(blocks),
      m_entries(blocks),
      m_tables(rules.managers.size()),
      m_census(rules.managers.size()),
      m_history(std::move(history)) {}

BlockId BlockPool::newBlock(std::size_t group, RequestIndex request) {
    if (m_free.size() == 0)
        throw Stalled("the engine would crash: its scheduler takes more blocks than it has counted as free");
    const BlockId id = m_free.pop();
    __builtin_prefetch(&m_blocks[m_free.upcoming()]);
    __builtin_prefetch(&m_entries[m_free.upcoming()]);
    Block& block = m_blocks[id];
    if (hashOf(id) != noHash) {
        for (std::uint32_t entry = id; m_history && entry != 0; entry = m_entries[entry].nextOfBlock) {
            if (m_entries[entry].next == entry)
                m_history->add(block.group, m_entries[entry].hash, m_step - 2, request);
        }
        removeHashes(id);
        --m_census[block.group].cached;
        ++m_evictions;
    }
    block.holders = 1;
    ++block.uses;
    block.group = static_cast<std::uint32_t>(group);
    block.filler = request;
    ++m_census[group].held;
    return id;
}

void BlockPool::touch(BlockId id) {
    if (id == nullBlock)
        return;
    Block& block = m_blocks[id];
    PoolCensus::Group& census = m_census[block.group];
    if (++block.holders == 1) {
        m_free.remove(id);
        --census.cached;
        ++census.held;
    } else if (block.holders == 2) {
        --census.held;
        ++census.shared;
    }
}

void BlockPool::free(std::span<const BlockId> blocks, Order order) {
    const std::size_t inFront = m_free.inFront();
    for (const BlockId id : blocks) {
        __builtin_prefetch(&m_blocks[id]);
        __builtin_prefetch(&m_entries[id]);
    }
    for (const BlockId id : blocks) {
        if (id == nullBlock)
            continue;
        Block& block = m_blocks[id];
        PoolCensus::Group& census = m_census[block.group];
        if (--block.holders == 1) {
            --census.shared;
            ++census.held;
        }
        if (block.holders > 0)
            continue;
        const bool isCached = hashOf(id) != noHash;
        --census.held;
        census.cached += isCached ? 1 : 0;
        for (std::uint32_t entry = id; m_isWatching && isCached && entry != 0; entry = m_entries[entry].nextOfBlock)
            noteChange(m_entries[entry]);
        if (order == Order::UncachedInFront && !isCached)
            m_free.prepend(id);
        else
            m_free.append(id);
    }
    m_free.keepOrderFrom(inFront);
}

void BlockPool::deprioritize(BlockId block) {
    if (!isEvictable(block))
        return;
    m_free.remove(block);
    m_free.insertBeforeCached(block);
}

bool BlockPool::hasHash(BlockId block, PrefixKey hash) const {
    std::uint32_t entry = block;
    while (entry != 0 && m_entries[entry].hash != hash)
        entry = m_entries[entry].nextOfBlock;
    return entry != 0;
}

void BlockPool::insertHash(BlockId block, PrefixKey hash, Tokens tokens) {
    std::uint32_t id = block;
    std::uint32_t nextOfBlock = 0;
    if (hashOf(block) != noHash) {
        if (m_spareEntries.empty()) {
            m_spareEntries.push_back(static_cast<std::uint32_t>(m_entries.size()));
            m_entries.emplace_back();
        }
        id = m_spareEntries.back();
        m_spareEntries.pop_back();
        nextOfBlock = std::exchange(m_entries[block].nextOfBlock, id);
    }
    Entry& entry = m_entries[id] = {hash, static_cast<std::uint32_t>(tokens), block, id, id, nextOfBlock};
    HashTable& table = m_tables[m_blocks[block].group];
    if (const std::uint32_t oldest = table.find(hash); oldest != 0) {
        entry.next = oldest;
        entry.previous = std::exchange(m_entries[oldest].previous, id);
        m_entries[entry.previous].next = id;
    } else {
        table.set(hash, id);
    }
    if (m_isWatching)
        noteChange(entry);
}

void BlockPool::removeHashes(BlockId block) {
    HashTable& table = m_tables[m_blocks[block].group];
    for (std::uint32_t id = hashOf(block) != noHash ? block : 0; id != 0;) {
        const Entry entry = std::exchange(m_entries[id], {});
        if (entry.next == id) {
            table.set(entry.hash, 0);
        } else {
            m_entries[entry.previous].next = entry.next;
            m_entries[entry.next].previous = entry.previous;
            if (table.find(entry.hash) == id)
                table.set(entry.hash, entry.next);
        }
        if (m_isWatching)
            noteChange(entry);
        if (id != block)
            m_spareEntries.push_back(id);
        id = entry.nextOfBlock;
    }
}

void BlockPool::cacheFullBlock(BlockId block, PrefixKey hash, Tokens tokens, bool isMaterialized) {
    removeHashes(block);
    insertHash(block, hash, tokens);
    if (!isMaterialized)
        m_blocks[block].cachedStep = m_step;
}

void BlockPool::cachePartialBlock(BlockId block, PrefixKey hash, Tokens tokens) {
    if (block == nullBlock || hasHash(block, hash))
        return;
    if (hashedTokens(block) < tokens)
        cacheFullBlock(block, hash, tokens);
    else
        insertHash(block, hash, tokens);
}

void BlockPool::moveHashes(BlockId source, BlockId target) {
    std::vector<Entry> moved;
    for (std::uint32_t id = hashOf(source) != noHash ? source : 0; id != 0; id = m_entries[id].nextOfBlock)
        moved.push_back(m_entries[id]);
    removeHashes(source);
    for (const Entry& entry : moved) {
        insertHash(target, entry.hash, entry.tokens);
        m_blocks[target].cachedStep = m_step;
    }
}

void BlockPool::watch(const RequestKeys& hashes) {
    m_watched = hashes;
    m_isWatching = true;
}

void BlockPool::noteChange(const Entry& entry) {
    if (m_watched.at(entry.tokens / static_cast<std::uint32_t>(m_rules->hashBlockSize)) == entry.hash)
        m_isWatching = false;
}

PoolCensus BlockPool::census() const {
    PoolCensus census{m_census, static_cast<Count>(m_free.size())};
    for (const PoolCensus::Group& group : m_census)
        census.empty -= group.cached;
    return census;
}

std::vector<BlockState> BlockPool::blockStates() const {
    std::vector<BlockState> states(m_blocks.size());
    for (BlockId id = 1; id < m_blocks.size(); ++id) {
        const Block& block = m_blocks[id];
        const Entry& entry = m_entries[id];
        BlockState& state = states[id];
        state.holders = block.holders;
        state.isCached = entry.hash != noHash;
        if (state.isCached || block.holders > 0)
            state.group = block.group;
        if (!state.isCached)
            continue;
        state.request = block.holders == 0 ? block.filler : BlockState::none;
        state.position = static_cast<std::uint32_t>((entry.tokens - 1) / m_rules->managers[block.group].blockSize);
        // A block that only begins with the same tokens is no duplicate.
        std::uint32_t twin = entry.next;
        while (twin >= m_size)
            twin = m_entries[twin].next;
        state.duplicate = twin == id ? BlockState::none : twin;
    }
    return states;
}

Bytes BlockPool::footprint() const {
    Bytes size = Bytes(sizeof(Block)) * m_blocks.size() + Bytes(sizeof(Entry)) * m_entries.size();
    size += Bytes(m_free.footprint());
    for (const HashTable& table : m_tables)
        size += table.footprint();
    return size;
}

} // namespace kvatlas::vllm
