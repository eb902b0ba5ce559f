#include "memory/host/host_limits.h"

#include "base/text.h"

#include <fmt/core.h>
#include <fstream>
#include <limits>

namespace kvatlas {
namespace {

namespace fs = std::filesystem;

struct GroupFiles {
    std::string_view mount;
    std::string_view limit;
    std::string_view usage;
    std::array<std::string_view, 2> reclaimable; ///< Keys in memory.stat.
};

constexpr GroupFiles version1{"sys/fs/cgroup/memory",
                              "memory.limit_in_bytes",
                              "memory.usage_in_bytes",
                              {"total_active_file", "total_inactive_file"}};
constexpr GroupFiles version2{"sys/fs/cgroup", "memory.max", "memory.current", {"active_file", "inactive_file"}};

/// Nothing for a missing file, or for "max".
std::optional<Bytes> sizeIn(const fs::path& file) {
    std::string word;
    std::ifstream(file) >> word;
    const std::optional<Count> number = parseCount(word);
    return number ? std::optional(Bytes(*number)) : std::nullopt;
}

std::optional<Count> numberAfter(std::string_view key, const fs::path& file) {
    std::ifstream stream(file);
    for (std::string word; stream >> word; stream.ignore(std::numeric_limits<std::streamsize>::max(), '\n')) {
        if (word == key && stream >> word)
            return parseCount(word);
    }
    return std::nullopt;
}

Bytes kibibytesAfter(std::string_view key, const fs::path& file) {
    const std::optional<Count> number = numberAfter(key, file);
    if (!number)
        throw DeviceError(fmt::format("cannot size host memory: {} gives no '{}'", file.string(), key));
    return KiB * *number;
}

/// Every ancestor limits too. In a container the group's own folder is often mounted as the top one.
void applyGroup(const fs::path& root, const GroupFiles& files, fs::path group, HostLimits& limits) {
    for (;; group = group.parent_path()) {
        const fs::path folder = root / files.mount / group;
        if (const std::optional<Bytes> limit = sizeIn(folder / files.limit)) {
            Bytes used = sizeIn(folder / files.usage).value_or(Bytes());
            for (const std::string_view key : files.reclaimable)
                used = used.beyond(Bytes(numberAfter(key, folder / "memory.stat").value_or(0)));
            limits.total = std::min(limits.total, *limit);
            limits.available = std::min(limits.available, limit->beyond(used));
        }
        if (group.empty())
            return;
    }
}

} // namespace

HostLimits readHostLimits(const fs::path& root) {
    HostLimits limits{.total = kibibytesAfter("MemTotal:", root / "proc/meminfo"),
                      .available = kibibytesAfter("MemAvailable:", root / "proc/meminfo")};
    std::ifstream groups(root / "proc/self/cgroup");
    std::string number;
    std::string controllers;
    std::string group;
    while (std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, group)) {
        if (controllers.empty() || controllers.find("memory") != std::string::npos)
            applyGroup(root, controllers.empty() ? version2 : version1, fs::path(group).relative_path(), limits);
    }
    return limits;
}

Bytes systemAvailableBytes() {
    return kibibytesAfter("MemAvailable:", "/proc/meminfo");
}

Bytes residentBytes() {
    // Some sandboxes give only the sum of all kinds of pages.
    const std::optional<Count> anonymous = numberAfter("RssAnon:", "/proc/self/status");
    return anonymous ? KiB * *anonymous : kibibytesAfter("VmRSS:", "/proc/self/status");
}

} // namespace kvatlas
