#include "engines/vllm/scheduler/offloading/host_pool.h"

#include <ranges>

namespace kvatlas::vllm {

HostPool::Chunk* HostPool::chunkOf(const HostKey& key) {
    const auto found = m_chunks[key.group].find(key.hash);
    return found != m_chunks[key.group].end() ? &found->second : nullptr;
}

const HostPool::Chunk* HostPool::chunkOf(const HostKey& key) const {
    const auto found = m_chunks[key.group].find(key.hash);
    return found != m_chunks[key.group].end() ? &found->second : nullptr;
}

HostPool::Presence HostPool::find(const HostKey& key) const {
    const Chunk* chunk = chunkOf(key);
    if (!chunk)
        return Presence::Missing;
    return chunk->isReady ? Presence::Ready : Presence::Storing;
}

bool HostPool::isLoading(const HostKey& key) const {
    const Chunk* chunk = chunkOf(key);
    return chunk && chunk->loads > 0;
}

void HostPool::rerank(const HostKey& key, Chunk& chunk, const Rank& rank) {
    if (chunk.isEvictable()) {
        m_evictable.erase(chunk.rank);
        m_evictable.emplace_hint(m_evictable.end(), rank, key);
    }
    chunk.rank = rank;
}

void HostPool::noteAccess(const HostKey& key, HostAccess& access) {
    if (!access.seen.insert(key).second)
        return;
    if (access.rank == 0)
        access.rank = ++m_lastAge;
    const Rank rank{access.rank, -key.end, key.group};
    if (Chunk* chunk = chunkOf(key); chunk && chunk->rank < rank)
        rerank(key, *chunk, rank);
}

HostPool::Stored HostPool::prepareStore(std::span<const HostKey> keys, HostAccess& access, bool drains) {
    Stored stored;
    for (const HostKey& key : keys) {
        const Presence presence = find(key);
        if (presence == Presence::Missing)
            stored.keys.push_back(key);
        if (presence != Presence::Storing)
            noteAccess(key, access);
    }
    if (stored.keys.empty())
        return stored;

    std::ranges::sort(stored.keys);
    std::set<HostKey> spared = drains ? access.inserted : std::set<HostKey>();
    spared.insert(keys.begin(), keys.end());
    for (auto next = m_evictable.begin(); m_room < std::ssize(stored.keys) && next != m_evictable.end();) {
        if (spared.contains(next->second)) {
            ++next;
            continue;
        }
        m_chunks[next->second.group].erase(next->second.hash);
        next = m_evictable.erase(next);
        ++m_room;
    }
    const Tokens taken = std::min(m_room, std::ssize(stored.keys));
    stored.left.assign(stored.keys.begin() + taken, stored.keys.end());
    stored.keys.resize(taken);
    m_room -= taken;
    for (const HostKey& key : stored.keys) {
        m_chunks[key.group][key.hash] = {{access.rank, -key.end, key.group}};
        access.inserted.insert(key);
    }
    return stored;
}

void HostPool::completeStore(std::span<const HostKey> keys) {
    for (const HostKey& key : keys) {
        Chunk& chunk = m_chunks[key.group].at(key.hash);
        chunk.isReady = true;
        m_evictable.emplace(chunk.rank, key);
    }
}

void HostPool::prepareLoad(std::span<const HostKey> keys, HostAccess& access) {
    for (const HostKey& key : keys) {
        Chunk* chunk = chunkOf(key);
        if (!chunk || !chunk->isReady)
            throw Stalled("the engine would crash: it loads a block that its host cache does not have");
        if (chunk->loads++ == 0)
            m_evictable.erase(chunk->rank);
        noteAccess(key, access);
    }
}

void HostPool::completeLoad(std::span<const HostKey> keys) {
    for (const HostKey& key : keys) {
        if (Chunk& chunk = m_chunks[key.group].at(key.hash); --chunk.loads == 0)
            m_evictable.emplace(chunk.rank, key);
    }
}

void HostPool::finishRequest(const HostAccess& access) {
    for (const auto& key : access.seen | std::views::reverse) {
        if (Chunk* chunk = chunkOf(key))
            rerank(key, *chunk, {++m_lastAge});
    }
}

Bytes HostPool::footprint() const {
    constexpr std::size_t links = 8 * sizeof(void*);
    Bytes size;
    for (const auto& chunks : m_chunks)
        size += Bytes(sizeof(Chunk) + sizeof(Rank) + sizeof(HostKey) + links) * chunks.size();
    return size;
}

} // namespace kvatlas::vllm
