#pragma once

#include "base/progress.h"
#include "pipeline/result.h"

namespace kvatlas {

class Device;

/// Plans, runs the steps on simulated memory, and reviews the map. Throws InputError.
[[nodiscard]] Result inspect(const Scenario& scenario);

/// The same on real memory, which is free again on return. Throws DeviceError too.
[[nodiscard]] Result inspectOn(const Scenario& scenario, Device& device, bool verify, const ProgressSink& progress);

} // namespace kvatlas
