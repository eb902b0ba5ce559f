#pragma once

#include "cuda/move_grid.h"

#include <cuda_runtime_api.h>

// Each queues one kernel, and needs at least one token or piece. A failure shows in cudaGetLastError.
namespace kvatlas {

/// `work` is a part from grid::forEachLaunch.
void launchScatter(const Scatter& work, cudaStream_t stream);
/// The pieces lie in the card's memory, and none is longer than grid::longestPiece.
void launchGather(const Copy* pieces, std::uint32_t count, cudaStream_t stream);

} // namespace kvatlas
