#pragma once

#include "base/errors.h"

#include <cuda_runtime_api.h>
#include <fmt/core.h>

namespace kvatlas {

/// `action` completes "CUDA could not ...".
inline void requireSuccess(cudaError_t status, std::string_view action) {
    if (status == cudaSuccess)
        return;
    cudaGetLastError(); // Or the next kernel launch would be blamed for it.
    throw DeviceError(fmt::format("CUDA could not {}: {}", action, cudaGetErrorString(status)));
}

} // namespace kvatlas
