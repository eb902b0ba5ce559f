#pragma once

#include "memory/outcome.h"
#include "memory/resource.h"

namespace kvatlas {

/// Real memory, and the work that is done on it. Every call may throw DeviceError.
class Device {
public:
    virtual ~Device() = default;

    [[nodiscard]] virtual DeviceInfo describe() const = 0;
    [[nodiscard]] virtual DeviceMemory& memory() = 0;
};

} // namespace kvatlas
