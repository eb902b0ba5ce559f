#pragma once

#include "engine/deployment.h"

namespace kvatlas {

/// Warns of what the plan lets through with decode context parallelism, and the scheduler or a kernel then rejects.
void warnOfContextSplit(const Deployment& deployment, Worksheet& sheet);

} // namespace kvatlas
