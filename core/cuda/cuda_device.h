#pragma once

#include "memory/device.h"

#include <memory>
#include <vector>

namespace kvatlas {

/// Throws DeviceError, which says whether the toolkit, the driver or the card is missing.
[[nodiscard]] std::unique_ptr<Device> openCudaDevice(int index);

/// An entry for each card; with none, one entry "cuda" that says why. Never throws DeviceError.
[[nodiscard]] std::vector<DeviceInfo> listCudaDevices();

} // namespace kvatlas
