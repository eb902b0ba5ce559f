#pragma once

#include "engines/vllm/config/vllm_config.h"

namespace kvatlas::vllm {

/// Refuses the combinations of flags that VllmConfig.__post_init__ in config/vllm.py and the config classes reject. The
/// dtypes and the longest request must be resolved. The rules among flags that leave memory alone, such as those of
/// load balancers and profilers, are not checked.
void checkFlagConflicts(const VllmConfig& config, Worksheet& sheet);

/// Refuses a block size that conflicts with the batch or with context parallelism: VllmConfig.validate_block_size.
void checkBlockSuitsScheduler(const VllmConfig& config, Worksheet& sheet);

} // namespace kvatlas::vllm
