#pragma once

#include "base/progress.h"
#include "pipeline/result.h"

namespace kvatlas {

class Device;
struct Recipe;

/// Plans, runs the steps on simulated memory, and reviews the map. Throws InputError.
[[nodiscard]] Result inspect(const Scenario& scenario);

/// The same on real memory, which is free again on return. Throws DeviceError too.
[[nodiscard]] Result inspectOn(const Scenario& scenario, Device& device, bool verify, const ProgressSink& progress);

/// The two halves of inspectOn, for a caller that keeps the cache allocated in between. They take the scenario
/// of a result, which is settled, and throw InputError.
[[nodiscard]] Recipe recipeToAllocate(const Scenario& scenario);
[[nodiscard]] Result inspectAllocated(const Scenario& scenario, Outcome outcome);

} // namespace kvatlas
