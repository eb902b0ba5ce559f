#pragma once

#include "base/bytes.h"
#include "memory/steps.h"

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kvatlas {

/// The options of PYTORCH_CUDA_ALLOC_CONF or PYTORCH_NPU_ALLOC_CONF that change sizes or addresses.
struct AllocatorConfig {
    TorchAllocator allocator = TorchAllocator::Cuda;
    bool expandableSegments = false;
    Bytes maxSplitSize{UINT64_MAX};
    Bytes largeSegment = MiB * 20; ///< What requests of 1 to 10 MiB share, and the step of an expandable segment.
    Bytes maxNonSplitRounding = MiB * 20;
    /// roundup_power2_divisions for requests under 2 MiB, under 4 MiB, and so on; the last holds from 32 GiB up.
    std::array<Count, 16> divisions{};
    double memoryFraction = 1;           ///< per_process_memory_fraction
    std::vector<std::string> unmodelled; ///< Valid options whose effect is left out, as "name:value".
    bool collectsGarbage = false;        ///< garbage_collection_threshold is set.

    // Only torch_npu has these.
    Bytes baseAlignment;                 ///< base_addr_aligned_kb, for requests from 2 MiB in expandable segments.
    std::optional<Bytes> expandableStep; ///< segment_size_mb
    bool hasGibibytePages = false;       ///< page_size:1g

    /// The size of the block that a request needs.
    [[nodiscard]] Bytes blockSizeFor(Bytes request) const;
    /// The least that is taken from the device at once for requests over 1 MiB.
    [[nodiscard]] Bytes largePiece() const;
};

/// Throws InputError, naming the option, for one that PyTorch rejects.
[[nodiscard]] AllocatorConfig parseAllocatorConfig(std::string_view text,
                                                   TorchAllocator allocator = TorchAllocator::Cuda);

} // namespace kvatlas
