#pragma once

#include "base/bytes.h"
#include "base/names.h"

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

// A PyTorch memory snapshot, cut down to what is shown. Its size does not follow the file's. vLLM's extensible
// cache lies outside PyTorch's allocator, and so in no snapshot.
namespace kvatlas {

class JsonValue;

/// Mixed is a stretch of blocks that are too small to list.
enum class BlockUse { Cache, Other, AwaitingFree, Free, Mixed };

constexpr Names<5> namesOf(BlockUse /*tag*/) {
    return {"kv", "other", "awaiting_free", "free", "mixed"};
}

struct BlockRun {
    BlockUse use = BlockUse::Other;
    Bytes size;
    friend constexpr auto operator<=>(const BlockRun&, const BlockRun&) = default;
};

/// Segments that are cut up alike.
struct SegmentKind {
    Count count = 0;
    Address first;
    std::vector<BlockRun> runs; ///< In address order. Each KV buffer is a run of its own.

    [[nodiscard]] Bytes size() const;
};

struct CacheBlock {
    Address address;
    Bytes size;
    Bytes requested;
    std::string site; ///< The frame that marks it: "allocate_kv_cache (utils.py:678)".
};

/// The caching allocator on one device.
struct DeviceSnapshot {
    Count device = 0;
    bool isExpandable = false;
    Count segmentCount = 0;
    Count blockCount = 0;
    Count untracedBlocks = 0; ///< Allocated, and without a stack.
    Bytes untraced;
    Bytes reserved;
    Bytes allocated;
    Bytes awaitingFree;
    Bytes releasable; ///< In segments that are wholly free.
    Bytes largestFree;
    std::optional<Bytes> failedRequest; ///< The last that ran out of memory.
    std::vector<CacheBlock> cache;      ///< By address.
    std::vector<SegmentKind> segments;  ///< Those that take the most bytes, first.

    [[nodiscard]] Bytes cachedFree() const { return reserved - allocated - awaitingFree; }
    [[nodiscard]] Bytes cacheBytes() const;
    [[nodiscard]] Bytes requestedCacheBytes() const;
};

/// One for each device, in order, but those with a cache first. Throws InputError.
[[nodiscard]] std::vector<DeviceSnapshot> readSnapshot(std::string_view pickled);

[[nodiscard]] nlohmann::json digestOf(const DeviceSnapshot& snapshot);
/// Throws InputError.
[[nodiscard]] DeviceSnapshot readDigest(const JsonValue& digest);

} // namespace kvatlas
