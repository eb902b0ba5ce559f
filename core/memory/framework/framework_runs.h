#pragma once

#include "memory/framework/python_link.h"
#include "memory/outcome.h"
#include "memory/steps.h"

// How each framework allocates a recipe. Both fill in what was measured, and leave the predictions to the caller.
namespace kvatlas {

struct FrameworkRun {
    MemoryMap map;
    MemoryMap addressed; ///< The same with an address for each buffer, by which Python knows it.
    JsonDocument totals;
};

/// Runs every step. Throws DeviceError if a tensor does not lie where the map then says.
[[nodiscard]] FrameworkRun runOnTorch(const Recipe& recipe, PythonLink& link);

/// JAX has no slices that share memory, so it makes only the buffers that stay alive. One that holds a single dense
/// tensor gets its shape and type, by which a TPU pads it. Any other is flat bytes.
[[nodiscard]] FrameworkRun runOnJax(const MemoryMap& predicted, PythonLink& link);

} // namespace kvatlas
