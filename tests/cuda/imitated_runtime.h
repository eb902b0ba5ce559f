#pragma once

#include "base/bytes.h"

#include <cuda_runtime_api.h>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace kvatlas {

/// Stands behind the CUDA and NVML calls that core/cuda makes, with host memory. It follows NVIDIA's manuals, so it
/// tests our use of the calls, and nothing about a real driver.
struct ImitatedRuntime {
    static constexpr Bytes total = MiB * 256;

    /// A whole card, or a MIG instance.
    struct Card {
        std::string name;
        std::uint8_t serial = 0; ///< The last byte of its UUID.
        bool isMig = false;
        Bytes usedByOthers;
        bool isIntegrated = false;
        cudaComputeMode mode = cudaComputeModeDefault;
    };

    [[nodiscard]] const Card& cardAt(int index) const { return cards.at(visible.at(static_cast<std::size_t>(index))); }
    /// Opens a context on the current card, and counts the bytes as used. False if they do not fit.
    [[nodiscard]] bool take(std::size_t size);

    int driverVersion = CUDART_VERSION;
    /// In NVML's order. `used` counts for each of them.
    std::vector<Card> cards{{.name = "Imitation"}};
    /// CUDA's order, as CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER leave it.
    std::vector<std::size_t> visible{0};
    bool nvmlTells = true;
    std::set<int> contexts; ///< The devices on which a call has opened one.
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
