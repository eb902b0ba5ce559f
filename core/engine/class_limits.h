#pragma once

#include "engine/deployment.h"

namespace kvatlas {

/// Refuses the flags that the model's own class does not take, whatever the engine could do for other models.
void checkClassLimits(const Deployment& deployment, Worksheet& sheet);

} // namespace kvatlas
