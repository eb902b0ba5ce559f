#pragma once

#include "engines/vllm/scheduler/manager/block_pool.h"

#include <map>
#include <set>

namespace kvatlas::vllm {

/// One group's block in host memory, by where it ends.
struct HostKey {
    Tokens end = 0;
    std::size_t group = 0;
    PrefixKey hash = noHash;

    friend auto operator<=>(const HostKey&, const HostKey&) = default;
};

/// _RequestCacheAccess: what one request has asked of the host.
struct HostAccess {
    Count rank = 0; ///< 0 until its first access.
    std::set<HostKey> seen;
    std::set<HostKey> inserted;
};

/// CPUOffloadingManager in v1/kv_offload/cpu/manager.py, with LRUCachePolicy in policies/lru.py.
class HostPool {
public:
    enum class Presence { Missing, Storing, Ready };

    struct Stored {
        std::vector<HostKey> keys;
        std::vector<HostKey> left; ///< Those for which there was no room, in their order in the request.
    };

    HostPool(Count chunks, std::size_t groups) : m_room(static_cast<Tokens>(chunks)), m_chunks(groups) {}

    [[nodiscard]] Presence find(const HostKey& key) const;
    [[nodiscard]] bool isLoading(const HostKey& key) const;

    /// Takes room for those that are missing. The last offer of a finished request `drains`, and spares its earlier
    /// ones.
    [[nodiscard]] Stored prepareStore(std::span<const HostKey> keys, HostAccess& access, bool drains);
    void completeStore(std::span<const HostKey> keys);
    void prepareLoad(std::span<const HostKey> keys, HostAccess& access);
    void completeLoad(std::span<const HostKey> keys);
    /// All that the request touched becomes the most recent, its beginning last.
    void finishRequest(const HostAccess& access);

    [[nodiscard]] Bytes footprint() const;

private:
    /// The lowest goes first: the oldest request's, and of those the furthest from its beginning.
    struct Rank {
        Count age = 0;
        Tokens lessEnd = 0;
        std::size_t group = 0;

        friend auto operator<=>(const Rank&, const Rank&) = default;
    };
    struct Chunk {
        Rank rank;
        std::uint32_t loads = 0;
        bool isReady = false;

        [[nodiscard]] bool isEvictable() const { return isReady && loads == 0; }
    };

    [[nodiscard]] Chunk* chunkOf(const HostKey& key);
    [[nodiscard]] const Chunk* chunkOf(const HostKey& key) const;
    void rerank(const HostKey& key, Chunk& chunk, const Rank& rank);
    void noteAccess(const HostKey& key, HostAccess& access);

    Tokens m_room;
    Count m_lastAge = 0;
    std::vector<std::unordered_map<PrefixKey, Chunk>> m_chunks; ///< By group.
    std::map<Rank, HostKey> m_evictable;
};

} // namespace kvatlas::vllm
