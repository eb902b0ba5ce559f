#pragma once

#include "engines/vllm/config/vllm_config.h"

// async_scheduling, as VllmConfig.__post_init__ in config/vllm.py checks and sets it.
namespace kvatlas::vllm {

/// Refuses an explicit --async-scheduling that the release cannot follow.
void checkAsyncScheduling(const VllmConfig& config, Worksheet& sheet);

[[nodiscard]] bool schedulesAsynchronously(const VllmConfig& config);

/// VllmConfig.max_concurrent_batches: each pipeline stage works on one, and asynchronous scheduling prepares the next.
[[nodiscard]] Count maxConcurrentBatches(const VllmConfig& config);

} // namespace kvatlas::vllm
