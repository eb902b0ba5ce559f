#pragma once

#include "base/names.h"

namespace kvatlas {

/// How a connector or kernel works out where a block lies.
enum class AddressPreset {
    Strided,     ///< From the view's own strides, which is right.
    Dense,       ///< From the shape, as if the view were contiguous.
    Storage,     ///< The storage's size over the block count.
    KernelBlock, ///< The stride of one kernel block, taken as the block's.
};

constexpr Names<4> namesOf(AddressPreset /*tag*/) {
    return {"strided", "dense", "storage", "kernel-block"};
}

} // namespace kvatlas
