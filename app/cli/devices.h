#pragma once

#include "memory/device.h"
#include "memory/outcome.h"

#include <memory>

namespace kvatlas::cli {

[[nodiscard]] std::vector<DeviceInfo> listDevices();

/// Takes "host", "cuda" or "cuda:N". Throws InputError for another name, and DeviceError if it is not there.
[[nodiscard]] std::unique_ptr<Device> openDevice(std::string_view id);

/// --allocate and --verify.
struct AllocateOptions {
    /// Takes them from the words. Throws InputError.
    explicit AllocateOptions(std::vector<std::string>& words);

    std::optional<std::string> device;
    bool verify = false;
};

} // namespace kvatlas::cli
