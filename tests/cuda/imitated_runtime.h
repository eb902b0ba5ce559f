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

    Bytes used;
    std::map<Address, Bytes> allocations;
    std::map<Address, Bytes> pinned;
    std::map<Address, Bytes> reservations;
    std::map<Address, Bytes> mappings;
    std::map<Count, Bytes> handles; ///< Not yet released.
};

ImitatedRuntime& imitatedRuntime();

/// Streams do their work as late as CUDA allows: only when it is asked about twice, or the whole device is waited for.
namespace imitatedStreams {

/// The streams and events that are not yet destroyed.
[[nodiscard]] std::size_t objects();
/// While set, a kernel that writes new tokens never ends.
void setStuck(bool isStuck);
/// How often a call was made that would have waited for ever.
[[nodiscard]] int hangs();

} // namespace imitatedStreams

} // namespace kvatlas
