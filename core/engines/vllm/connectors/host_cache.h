#pragma once

#include "plan/worksheet.h"

// The copy of the cache that an offloading connector keeps in host memory.
namespace kvatlas {
class FlagValues;
}

namespace kvatlas::vllm {

struct VllmConfig;
struct KvCacheConfig;

/// As the flags give it, for one data-parallel engine.
struct HostOffload {
    std::optional<Bytes> size;
    std::optional<Bytes> sizeOnRank;
    std::optional<Count> chunks;
    std::optional<Count> chunkBlocks;
    std::optional<Count> chunkTokens;
    std::optional<Count> nodes;
    bool isTuned = false; ///< The connector has an extra setting other than its size.
};

/// Throws InputError.
[[nodiscard]] HostOffload readHostOffload(FlagValues& flags);

/// How many chunks OffloadingConnector keeps for one data-parallel engine.
[[nodiscard]] Count hostChunks(const VllmConfig& config, const std::vector<KvCacheConfig>& stages, const Pool& pool);

/// Sets PlanReport::host, if the config offloads. The pool must be complete.
void reportHostCache(const VllmConfig& config, const KvCacheConfig& stage, Worksheet& sheet);

} // namespace kvatlas::vllm
