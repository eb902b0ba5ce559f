#pragma once

#include "engines/vllm/kv_cache/kv_cache_config.h"

namespace kvatlas::vllm {

/// Builds the scheduler as EngineCore.__init__ in v1/engine/core.py does, or says why no workload can be replayed.
/// `stages` must have been reported on the sheet.
void setUpScheduler(const VllmConfig& config, const std::vector<KvCacheConfig>& stages, Worksheet& sheet,
                    CachePlan& plan);

} // namespace kvatlas::vllm
