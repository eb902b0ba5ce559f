#pragma once

#include "base/progress.h"
#include "memory/outcome.h"
#include "memory/steps.h"

namespace kvatlas {

class Device;

/// Runs the steps on simulated memory.
[[nodiscard]] Outcome predict(const Recipe& recipe);

/// Runs the steps on the device, and frees everything before it returns or throws. With `verify` it writes through
/// every view and reads back in between. Throws DeviceError.
[[nodiscard]] Outcome allocate(const Recipe& recipe, Device& device, bool verify, const ProgressSink& progress);

} // namespace kvatlas
