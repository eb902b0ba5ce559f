#pragma once

#include "cuda/sweep_grid.h"

// Each queues one kernel on the default stream. A failure shows in cudaGetLastError.
namespace kvatlas {

void launchWrite(const Sweep& sweep);
void launchCheck(const Sweep& sweep, grid::Marks marks);

} // namespace kvatlas
