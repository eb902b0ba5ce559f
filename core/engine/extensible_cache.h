#pragma once

#include "engine/deployment.h"

namespace kvatlas {

/// Decides whether the cache is extensible, and with that the default memory utilisation.
void settleExtensibleCache(Deployment& deployment, Worksheet& sheet);

} // namespace kvatlas
