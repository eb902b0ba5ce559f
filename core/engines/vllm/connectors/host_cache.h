#pragma once

#include "plan/worksheet.h"

// The copy of the cache that an offloading connector keeps in host memory.
namespace kvatlas::vllm {

struct VllmConfig;
struct KvCacheConfig;

/// How many chunks OffloadingConnector keeps for one data-parallel engine.
[[nodiscard]] Count hostChunks(const VllmConfig& config, const std::vector<KvCacheConfig>& stages, const Pool& pool);

/// Sets PlanReport::host, if the config offloads. The pool must be complete.
void reportHostCache(const VllmConfig& config, const KvCacheConfig& stage, Worksheet& sheet);

} // namespace kvatlas::vllm
