#pragma once

#include "base/bytes.h"

#include <filesystem>

namespace kvatlas {

struct HostLimits {
    Bytes total;
    Bytes available; ///< What this process can touch without swapping or being killed.
};

/// The least that the machine and this process's control groups (v1 or v2) allow, from the proc and sys under `root`.
/// Throws DeviceError if the machine's own figures cannot be read.
[[nodiscard]] HostLimits readHostLimits(const std::filesystem::path& root = "/");

/// The machine's MemAvailable, which counts the page cache, whatever this process's control groups allow.
[[nodiscard]] Bytes systemAvailableBytes();

/// This process's anonymous pages that are in memory.
[[nodiscard]] Bytes residentBytes();

} // namespace kvatlas
