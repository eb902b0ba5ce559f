#include "source/workload/open_workload.h"

#include "base/scan.h"
#include "source/shell_words.h"
#include "source/workload/drawn_workload.h"
#include "source/workload/trace_builder.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

/// A folder's are in the order of their names. A licence or a README beside them is left out.
std::vector<std::filesystem::path> traceFilesOf(const std::filesystem::path& path) {
    std::error_code error;
    if (path == "-" || !std::filesystem::is_directory(path, error))
        return {path};
    std::vector<std::filesystem::path> files;
    for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(path, error)) {
        if (scan::isAmong(scan::lowered(entry.path().extension().string()), {".json", ".jsonl", ".csv"}) &&
            !entry.path().filename().string().starts_with('.'))
            files.push_back(entry.path());
    }
    if (error)
        throw InputError(fmt::format("cannot read {}: {}", path.string(), error.message()));
    if (files.empty())
        throw InputError(fmt::format("{} holds no .json, .jsonl or .csv file", path.string()));
    std::ranges::sort(files);
    return files;
}

} // namespace

OpenedWorkload openWorkload(const WorkloadSettings& settings, Count maxModelLen, const ReplayProgress& progress) {
    checkWorkload(settings);
    if (!settings.trace)
        return drawWorkload(settings, maxModelLen, progress);
    TraceBuilder builder(settings, progress);
    for (const std::filesystem::path& file : traceFilesOf(withHomeFolder(*settings.trace))) {
        TraceText text(file);
        builder.startFile(text.name());
        if (!text.startRecord(MiB))
            continue;
        if (text.ahead().starts_with('{') || text.ahead().starts_with('[')) {
            readJsonTrace(text, builder);
        } else if (const Count line = text.line(); !readCsvTrace(text, builder)) {
            throw text.faultAt(line, "this is not a trace. kvatlas reads Mooncake's JSON lines, WEKA's JSON, and "
                                     "Azure's CSV with the columns ContextTokens and GeneratedTokens");
        }
    }
    return std::move(builder).finish();
}

bool looksLikeTrace(const std::filesystem::path& path) try {
    const std::filesystem::path file = traceFilesOf(path).front();
    if (!std::filesystem::is_regular_file(file))
        return false;
    const TraceText text(file);
    const std::string_view head = scan::trimmed(text.ahead());
    if (!head.starts_with('{') && !head.starts_with('['))
        return scan::holds(scan::lowered(scan::firstLine(head)), "contexttokens");
    return scan::holds(head, "\"hash_ids\"") ||
           (scan::holds(head, "\"input_length\"") && scan::holds(head, "\"output_length\""));
} catch (const std::runtime_error&) {
    return false;
}

} // namespace kvatlas
