#pragma once

#include "engine/cache_spec.h"

namespace kvatlas {

class Worksheet;

/// What the scheduler's cache manager really hands to a request, which the start-up check only approximates.
[[nodiscard]] BlockDemand heldDemandOf(const CacheSpec& spec, const Deployment& deployment);

[[nodiscard]] Scheduling schedulingOf(const Deployment& deployment);

/// Refuses what SchedulerConfig.verify_max_model_len does of SchedulerOptions.
void checkSchedulerOptions(const Deployment& deployment, Worksheet& sheet);

} // namespace kvatlas
