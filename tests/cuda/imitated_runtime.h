#pragma once

#include "base/bytes.h"

#include <cuda_runtime_api.h>
#include <map>

namespace kvatlas {

/// Stands behind the CUDA calls that core/cuda makes, with host memory. It follows NVIDIA's manuals, so it tests our
/// use of the calls, and nothing about a real driver.
struct ImitatedRuntime {
    static constexpr Bytes total = MiB * 256;

    int driverVersion = CUDART_VERSION;
    int cards = 1;
    cudaError_t countStatus = cudaSuccess;
    cudaError_t selectStatus = cudaSuccess;
    cudaError_t lastError = cudaSuccess;

    Bytes used;
    std::map<Address, Bytes> allocations;
    std::map<Address, Bytes> reservations;
    std::map<Address, Bytes> mappings;
    std::map<Count, Bytes> handles; ///< Not yet released.
};

ImitatedRuntime& imitatedRuntime();

} // namespace kvatlas
