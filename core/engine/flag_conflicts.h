#pragma once

#include "engine/deployment.h"

namespace kvatlas {

/// Refuses what vLLM's config classes reject together. Dtypes and lengths must be settled.
void checkFlagConflicts(const Deployment& deployment, Worksheet& sheet);

/// VllmConfig.validate_block_size: refuses a block that the batch or context parallelism does not suit.
void checkBlockSuitsScheduler(const Deployment& deployment, Worksheet& sheet);

} // namespace kvatlas
