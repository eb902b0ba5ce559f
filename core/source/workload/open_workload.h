#pragma once

#include "replay/workload.h"
#include "source/workload/workload_settings.h"

#include <filesystem>
#include <functional>
#include <memory>

namespace kvatlas {

/// Called often, on the thread that started the work, which it stops by throwing Cancelled. It may be empty. `total` is
/// 0 where it is not known.
using ReplayProgress = std::function<void(std::string_view phase, Count done, Count total)>;

struct OpenedWorkload {
    WorkloadSettings settings; ///< As asked for, with any preset's values that had to be cut down to the model.
    std::shared_ptr<const Workload> workload;
    Count concurrency = 1;
    std::string title;                ///< "the chat preset", "agents.jsonl"
    std::string description;          ///< "64 conversations of 4 to 12 turns, ..."
    std::vector<std::string> remarks; ///< Sentences on how it was read or made.
    /// By its position: "line 18", "conversation 3, turn 2".
    std::function<std::string(std::size_t request)> nameOf;
};

/// Reads the trace or draws the requests, which are the same on every platform. Throws InputError.
[[nodiscard]] OpenedWorkload openWorkload(const WorkloadSettings& settings, Count maxModelLen,
                                          const ReplayProgress& progress = {});

/// By the start of a file, or of a folder's first. It never throws.
[[nodiscard]] bool looksLikeTrace(const std::filesystem::path& path);

} // namespace kvatlas
