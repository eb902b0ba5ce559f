#pragma once

#include "memory/outcome.h"

// What can be learnt of the cards without a context, which would take half a GiB of each from whoever serves on it.
// They are numbered as CUDA does, so CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER hold.
namespace kvatlas {

/// Throws DeviceError rather than return 0.
[[nodiscard]] int countCards();

/// Its total is CUDA's, which an engine sees, and not nvidia-smi's. Throws DeviceError.
[[nodiscard]] DeviceInfo surveyCard(int index);

/// Whether the card's free memory is the system's, with the page cache that an allocation would reclaim.
[[nodiscard]] bool sharesSystemMemory(int index);

} // namespace kvatlas
