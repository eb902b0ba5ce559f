#pragma once

#include "cuda/cuda_device.h"

#include <cstdio>

namespace kvatlas::test {

/// Without a card, it prints why the program is skipped.
inline bool findsCard() {
    const DeviceInfo first = listCudaDevices().front();
    if (first.id == "cuda")
        std::printf("SKIP: %s\n", first.unavailable.c_str());
    return first.id != "cuda";
}

} // namespace kvatlas::test
