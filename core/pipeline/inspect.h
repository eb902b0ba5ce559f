#pragma once

#include "base/progress.h"
#include "pipeline/result.h"

// The way into the pipeline: predict, or reconcile if anything was observed. Everything throws InputError.
namespace kvatlas {

class CacheSite;

/// On simulated memory.
[[nodiscard]] Result inspect(const Scenario& scenario, const Observation& observation = {});

/// On real memory, which the site goes on holding. Of a capture or a snapshot a copy is allocated, and the map keeps
/// the recorded addresses. Throws DeviceError too; for a cache that does not fit, with the largest budget that would.
[[nodiscard]] Result inspectOn(const ObservedScenario& asked, CacheSite& site, bool verify,
                               const ProgressSink& progress);

/// Those of PyTorch's allocator, as the engine would set them.
[[nodiscard]] std::string allocatorSettingsOf(const ObservedScenario& asked);

/// The two halves of inspectOn, for a caller that keeps the cache allocated in between.
[[nodiscard]] Recipe recipeToAllocate(const ObservedScenario& asked);
[[nodiscard]] Result inspectAllocated(const ObservedScenario& asked, Outcome outcome);

} // namespace kvatlas
