#pragma once

#include "memory/allocate.h"
#include "source/observation.h"

// Devices of either kind: our own, and those behind PyTorch or JAX. `via` is a command prefix, or empty.
namespace kvatlas::cli {

[[nodiscard]] std::vector<DeviceInfo> listFrameworks(const std::string& via, const ProgressSink& progress);

/// Throws InputError for a bad id or scenario, before any device is looked for; then DeviceError.
[[nodiscard]] std::unique_ptr<CacheSite> openSite(const std::string& id, const std::string& via,
                                                  const ObservedScenario& asked, const ProgressSink& progress);

} // namespace kvatlas::cli
