#pragma once

#include "base/bytes.h"

#include <array>
#include <string_view>

namespace kvatlas {

/// The options of PYTORCH_CUDA_ALLOC_CONF that change sizes or addresses.
struct AllocatorConfig {
    bool expandableSegments = false;
    Bytes maxSplitSize{UINT64_MAX};
    Bytes maxNonSplitRounding = MiB * 20;
    /// roundup_power2_divisions for requests under 2 MiB, under 4 MiB, and so on; the last holds from 32 GiB up.
    std::array<Count, 16> divisions{};

    /// The size of the block that a request needs.
    [[nodiscard]] Bytes blockSizeFor(Bytes request) const;
};

/// Throws InputError, naming the option, for one that PyTorch rejects or whose effect is not modelled.
[[nodiscard]] AllocatorConfig parseAllocatorConfig(std::string_view text);

} // namespace kvatlas
