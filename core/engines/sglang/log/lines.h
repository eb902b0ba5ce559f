#pragma once

#include "plan/family/engine_log.h"
#include "plan/family/log_lines.h"

namespace kvatlas::sglang {

/// Each comment lists what the line's text holds. What SGLang calls GB is GiB.
enum class LogTopic {
    Arguments,    ///< every field of ServerArgs
    Backend,      ///< its name
    KvDtype,      ///< its name in PyTorch
    Rocm,         ///< Only ROCm prints it.
    Npu,          ///< Only an Ascend NPU prints it.
    WeightsBegin, ///< free memory
    WeightsEnd,   ///< free memory, and the weights
    WindowPool,   ///< the tokens of both pools
    StatePool,    ///< slots and sizes
    KvPool,       ///< dtype, tokens and sizes
    PoolsEnd,
    Graphs,  ///< their size
    Summary, ///< tokens, chunk, requests and context
    Ready,
    NoMemory,
    NoStateSlots,
    NoWindowTokens,
    OutOfMemory,  ///< the size asked for, and the device's
    RequestTable, ///< A traceback passes through its allocation.
    EventLoop,    ///< A traceback passes through the scheduler's loop.
    Constructor,  ///< A traceback passes through the scheduler's start.
    WarmUpFailed,
    Crash,
    Exception, ///< its message
};

/// The ranks in a line's prefix, from configure_scheduler_process in managers/scheduler.py. One that has no peers is
/// not printed.
struct SchedulerRanks {
    Count dp = 0;
    Count pp = 0;
    Count tp = 0;

    friend auto operator<=>(SchedulerRanks, SchedulerRanks) = default;
};

struct LogLine {
    LogTopic topic = LogTopic::Arguments;
    Count number = 0;
    SchedulerRanks ranks;
    std::string prefix;
    std::string text; ///< From the end of the words by which it was known.

    /// The number after the first of these marks that it has.
    [[nodiscard]] std::optional<double> numberAfter(std::initializer_list<std::string_view> marks) const;
    [[nodiscard]] std::optional<Count> countAfter(std::initializer_list<std::string_view> marks) const;
};

using LogLines = std::vector<LogLine>;

[[nodiscard]] std::vector<LineForm> lineForms();

/// Of lines that were matched against lineForms. Where excerpts of several starts follow each other, only the last.
[[nodiscard]] LogLines readLines(std::span<const MatchedLine> matched);

} // namespace kvatlas::sglang
