#pragma once

#include "memory/allocate.h"
#include "memory/framework/python_link.h"

namespace kvatlas {

struct FrameworkDevice {
    std::string kind; ///< "jax", or PyTorch's "cuda", "npu", "xpu" or "cpu".
    Count index = 0;

    /// Nothing unless it is "torch:KIND[:N]" or "jax[:N]".
    [[nodiscard]] static std::optional<FrameworkDevice> named(std::string_view id);
    [[nodiscard]] std::string id() const;
};

/// Opens no context. A framework or a plugin that cannot be used gets an entry that says why. Throws DeviceError.
[[nodiscard]] std::vector<DeviceInfo> listFrameworkDevices(const PythonPlace& place, const ProgressSink& progress);

/// PyTorch reads its allocator's settings as it starts, so it is started again for a recipe whose own are not
/// `likelySettings`. Throws DeviceError.
[[nodiscard]] std::unique_ptr<CacheSite> openFrameworkSite(FrameworkDevice device, PythonPlace place,
                                                           std::string likelySettings, ProgressSink progress);

} // namespace kvatlas
