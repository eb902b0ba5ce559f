#include "ui/timeline/workload_shelf.h"

namespace kvatlas {

OpenedWorkload WorkloadShelf::open(const WorkloadSettings& settings, const Result& result, const Job::Line& line) {
    if (settings.trace == "-")
        throw InputError("the window cannot read a trace from standard input; choose its file");
    Key key{settings, result.plan.maxModelLen.value_or(maxRequestTokens)};
    if (std::error_code ignored; settings.trace)
        key.written = std::filesystem::last_write_time(*settings.trace, ignored);
    if (const std::scoped_lock lock(m_mutex); key == m_key)
        return m_opened;
    OpenedWorkload opened = openWorkload(settings, key.maxModelLen, progressOn(line));
    const std::scoped_lock lock(m_mutex);
    m_key = std::move(key);
    m_opened = opened;
    return opened;
}

ReplayProgress progressOn(const Job::Line& line) {
    return [line](std::string_view phase, Count done, Count total) { line.report(phase, done, total); };
}

} // namespace kvatlas
