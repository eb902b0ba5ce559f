#pragma once

#include "engine/deployment.h"

// Prefill context parallelism adds ranks that share a prompt's work. On a GPU each of them keeps the whole cache,
// unless decode context parallelism splits it among them.
namespace kvatlas {

/// In place of the rule that the decode ranks divide the tensor-parallel ones.
void checkPrefillRanks(const Deployment& deployment, Worksheet& sheet);

/// Refuses the models and flags that do not work with it. The layers must have their backends.
void checkPrefillContext(const Deployment& deployment, Worksheet& sheet);

} // namespace kvatlas
