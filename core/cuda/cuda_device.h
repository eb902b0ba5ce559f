#pragma once

#include "memory/device.h"

#include <memory>
#include <vector>

namespace kvatlas {

/// No context is opened until its memory is used. Throws DeviceError, which says whether the toolkit, the driver or
/// the card is missing.
[[nodiscard]] std::unique_ptr<Device> openCudaDevice(int index);

/// An entry for each card; with none, one entry "cuda" that says why. Opens no context, and never throws DeviceError.
[[nodiscard]] std::vector<DeviceInfo> listCudaDevices();

} // namespace kvatlas
