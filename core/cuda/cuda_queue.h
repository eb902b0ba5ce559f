#pragma once

#include "cuda/cuda_memory.h"
#include "memory/queue.h"

namespace kvatlas {

/// A stream that does not wait for the default one. Destroying it waits for its work, up to the time-out.
[[nodiscard]] std::unique_ptr<Queue> openCudaQueue(CudaMemory& memory, PinnedMemory& pinned, Timeout timeout);

} // namespace kvatlas
