#pragma once

#include "engine/cache_spec.h"

namespace kvatlas {

/// What the scheduler's cache manager really hands to a request, which the start-up check only approximates.
[[nodiscard]] BlockDemand heldDemandOf(const CacheSpec& spec, const Deployment& deployment);

} // namespace kvatlas
