#pragma once

#include "pipeline/replay/replay_result.h"
#include "ui/job.h"

#include <filesystem>
#include <mutex>

namespace kvatlas {

/// Keeps the workload that was opened last, so that an edit of a flag does not read a trace again. Any thread may use
/// it.
class WorkloadShelf {
public:
    /// For the result's model. Throws as openWorkload does.
    [[nodiscard]] OpenedWorkload open(const WorkloadSettings& settings, const Result& result, const Job::Line& line);

private:
    struct Key {
        WorkloadSettings settings;
        Count maxModelLen = 0;
        std::filesystem::file_time_type written;

        friend bool operator==(const Key&, const Key&) = default;
    };

    std::mutex m_mutex;
    std::optional<Key> m_key;
    OpenedWorkload m_opened;
};

[[nodiscard]] ReplayProgress progressOn(const Job::Line& line);

} // namespace kvatlas
