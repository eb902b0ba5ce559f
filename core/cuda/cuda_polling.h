#pragma once

#include <chrono>
#include <cuda_runtime_api.h>
#include <thread>

namespace kvatlas {

/// CUDA's own waits have no time limit, so this asks instead. It pauses in between, because each question takes a
/// lock that another thread's launches need.
template <typename Query>
cudaError_t pollUntilReady(std::chrono::milliseconds timeout, const Query& query) {
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    cudaError_t status = query();
    while (status == cudaErrorNotReady && std::chrono::steady_clock::now() < deadline) {
        std::this_thread::sleep_for(std::chrono::microseconds(10));
        status = query();
    }
    cudaGetLastError(); // Not being ready must not be blamed on the next launch.
    return status;
}

} // namespace kvatlas
