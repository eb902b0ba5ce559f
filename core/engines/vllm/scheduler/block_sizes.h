#pragma once

#include "engines/vllm/kv_cache/kv_cache_config.h"
#include "engines/vllm/scheduler/rules.h"

namespace kvatlas::vllm {

/// Sets the sizes by which blocks are scheduled, hashed and hit, from the managers: resolve_kv_cache_block_sizes in
/// v1/core/kv_cache_utils.py. Refuses a --prefix-match-unit that the engine would.
void resolveBlockSizes(SchedulerRules& rules, const VllmConfig& config, const std::vector<KvCacheGroup>& groups,
                       Worksheet& sheet);

} // namespace kvatlas::vllm
