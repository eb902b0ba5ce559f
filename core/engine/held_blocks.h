#pragma once

#include "engine/cache_spec.h"

namespace kvatlas {

class Worksheet;
struct EngineProfile;
struct ServeOptions;

/// What the scheduler's cache manager really hands to a request, which the start-up check only approximates.
[[nodiscard]] BlockDemand heldDemandOf(const CacheSpec& spec, const Deployment& deployment);

[[nodiscard]] Scheduling schedulingOf(const Deployment& deployment);

/// For a pool whose groups give only the start-up check's counts: works out what requests hold from those and from the
/// flags in force. It leaves the pool as it is unless they give the batch.
void inferScheduling(Pool& pool, const ServeOptions& options, const EngineProfile& engine, Count maxModelLen,
                     bool isKnownRelease);

/// Refuses what SchedulerConfig.verify_max_model_len does of SchedulerOptions.
void checkSchedulerOptions(const Deployment& deployment, Worksheet& sheet);

} // namespace kvatlas
