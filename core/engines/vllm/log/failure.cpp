#include "engines/vllm/log/failure.h"

#include "base/scan.h"
#include "base/secrets.h"
#include "base/text.h"
#include "plan/family/log_values.h"

#include <cmath>
#include <fmt/core.h>
#include <span>

namespace kvatlas::vllm {
namespace {

Count countIn(std::string_view text) {
    return static_cast<Count>(std::max(loggedNumber(text).value_or(0), 0.0));
}

// check_enough_kv_cache_memory in v1/core/kv_cache_planning.py
Refusal tooLong(const LogLine& line) {
    const double needed = neededGibIn(line).value_or(0);
    const double available = loggedNumber(line.values[2]).value_or(0);
    const auto longest = static_cast<Count>(std::max(longestLengthIn(line).value_or(0), 0.0));
    return {"not_enough_memory",
            fmt::format("One request of {} needs {:.2f} GiB of cache, but line {} of the log finds only {:.2f} GiB.",
                        counted(countIn(line.values[0]), "token"), needed, line.number, available),
            fmt::format("{}, or give the cache {:.2f} GiB more: raise --gpu-memory-utilization, or use more ranks.",
                        longest > 0 ? fmt::format("Use --max-model-len {} or less", longest) : "Lower --max-model-len",
                        std::max(needed - available, 0.01))};
}

// raise_if_cache_size_invalid in worker/worker.py, of the V0 engine
Refusal tooLongForV0(const LogLine& line) {
    const Count held = countIn(line.values[1]);
    return {"not_enough_memory",
            fmt::format("One request may have {}, but line {} of the log finds room for only {}.",
                        counted(countIn(line.values[0]), "token"), line.number, grouped(held)),
            fmt::format("Use --max-model-len {} or less, raise --gpu-memory-utilization, or use more ranks.", held)};
}

// resolve_cudagraph_mode_and_sizes in config/compilation.py
Refusal fewStateBlocks(const LogLine& line) {
    const Count blocks = countIn(line.values[1]);
    return {"too_few_state_blocks",
            fmt::format("--max-num-seqs {0} needs {0} Mamba cache blocks; line {1} of the log finds {2}.",
                        countIn(line.values[0]), line.number, blocks),
            fmt::format("Use --max-num-seqs {} or less, or give the cache more memory.", blocks)};
}

Refusal deviceInUse(const LogLine& line) {
    const double free = loggedNumber(scan::after(line.values[0], "(")).value_or(0);
    const double total = std::max(loggedNumber(line.values[1]).value_or(0), 0.01);
    return {"out_of_memory",
            fmt::format("Line {} of the log finds only {} of the device's {} GiB free, less than "
                        "--gpu-memory-utilization asks for.",
                        line.number, free, total),
            fmt::format("End the other processes on the device, or use --gpu-memory-utilization {:.2f} or less.",
                        std::floor(free / total * 100) / 100)};
}

/// What helps depends on how far the start had got.
Refusal ranOutOfMemory(const LogLine& line, std::span<const LogLine> lines) {
    using enum LogTopic;
    if (std::ranges::any_of(lines, [](const LogLine& each) {
            return each.topic == OutOfMemory && scan::holds(each.values[0], "warming up sampler");
        }))
        return loggedOutOfMemory(line.number, "while it warmed up the sampler",
                                 "Lower --max-num-seqs, or --gpu-memory-utilization.");
    if (tellsOf(lines, Budget, BudgetBytes, MeshBudget, CacheSize, V0Blocks)) {
        return loggedOutOfMemory(
            line.number, "after the cache was sized",
            "Lower --gpu-memory-utilization to leave room for graphs and warm-up, or use --enforce-eager.");
    }
    if (tellsOf(lines, Weights))
        return loggedOutOfMemory(line.number, "while it profiled",
                                 "Lower --max-num-batched-tokens or --max-num-seqs, or use more ranks.");
    return loggedOutOfMemory(line.number, "while it loaded the weights",
                             "Use more ranks, a quantised checkpoint, or --cpu-offload-gb.");
}

std::optional<Refusal> engineRefusal(std::span<const LogLine> lines) {
    using enum LogTopic;
    if (const LogLine* line = firstAbout(lines, TooLong))
        return tooLong(*line);
    if (const LogLine* line = firstAbout(lines, V0TooLong))
        return tooLongForV0(*line);
    if (const LogLine* line = firstAbout(lines, FewStateBlocks))
        return fewStateBlocks(*line);
    if (const LogLine* line = firstAbout(lines, NoMemory)) {
        return loggedLackOfMemory(line->number,
                                  "Raise --gpu-memory-utilization, lower --max-num-batched-tokens, or use more ranks.");
    }
    if (const LogLine* line = firstAbout(lines, DeviceInUse))
        return deviceInUse(*line);
    return std::nullopt;
}

/// Without warnings, and without pydantic's heading, which the real message follows.
std::vector<LogLine> errorsAmong(std::span<const LogLine> lines) {
    std::vector<LogLine> errors(lines.begin(), lines.end());
    std::erase_if(errors, [](const LogLine& line) {
        return scan::holds(line.prefix, "WARNING") || scan::holds(line.prefix, "Warning") ||
               scan::holds(line.prefix, "INFO ") || scan::holds(line.prefix, "DEBUG ") ||
               (line.topic == LogTopic::Exception && scan::holds(line.values[0], "validation error"));
    });
    return errors;
}

std::string quotedMessage(const LogLine& error) {
    const std::string_view message = error.values[0];
    return fmt::format("\"{:.240}\"", quotableError(message.substr(0, message.find(" [type="))));
}

std::optional<Refusal> crashAtStart(std::span<const LogLine> lines) {
    using enum LogTopic;
    // An error that the start got past was not its end. Another rank's may come before this one's last step, though.
    const auto lastStep = std::find_if(lines.rbegin(), lines.rend(), [](const LogLine& line) {
        return line.topic == Weights || line.topic == Budget || line.topic == CacheSize || line.topic == V0Blocks ||
               line.topic == Arguments || line.topic == Config || line.topic == EngineReady;
    });
    const auto begin = std::min(lastStep.base(), std::ranges::find(lines, FailedStart, &LogLine::topic));
    const std::vector<LogLine> tail = errorsAmong({begin, lines.end()});
    if (const LogLine* line = firstAbout(tail, OutOfMemory))
        return ranOutOfMemory(*line, lines);
    const auto crash = std::ranges::find_if(tail, [](const LogLine& line) {
        return line.topic == Crash || line.topic == FailedStart || line.topic == Fatal;
    });
    if (crash == tail.end())
        return std::nullopt;
    const LogLine* error = firstAbout(fromLine(&*crash, tail), Exception);
    error = error != nullptr ? error : firstAbout(tail, Exception);
    if (error == nullptr && !tellsOf(tail, FailedStart))
        return std::nullopt;
    return Refusal{"failed_in_log",
                   error != nullptr ? fmt::format("On line {} of the log, start-up fails with {}.", error->number,
                                                  quotedMessage(*error))
                                    : fmt::format("On line {} of the log, start-up fails.", crash->number),
                   "Nothing in the KV cache's sizing explains it; see the traceback there."};
}

bool isOfServer(std::span<const LogLine> lines) {
    return std::ranges::any_of(lines, [](const LogLine& line) {
        return line.topic == LogTopic::Version || scan::holds(line.prefix, "APIServer");
    });
}

/// The line by which the run was up. Null if there is none.
const LogLine* lineOfStart(std::span<const LogLine> lines) {
    using enum LogTopic;
    // What comes before the engine's own lines is a launch script's.
    const auto sized = std::ranges::find_if(lines, [](const LogLine& line) {
        return line.topic == Weights || line.topic == Budget || line.topic == CacheSize || line.topic == V0Blocks;
    });
    const auto configured = std::ranges::find_if(lines, [](const LogLine& line) {
        return line.topic == Config || line.topic == Arguments || line.topic == AllArguments;
    });
    const std::span own(sized != lines.end()        ? sized
                        : configured != lines.end() ? configured
                                                    : lines.begin(),
                        lines.end());
    const LogLine* up = firstAbout(own, Ready);
    if (const LogLine* engine = firstAbout(own, EngineReady); engine != nullptr && (up == nullptr || engine < up)) {
        // A server may still fail at its port or its chat template, and a further engine at anything.
        const bool failsLater = isOfServer(lines) ? !tellsOf(lines, Fatal) && crashAtStart(lines)
                                                  : tellsOf(fromLine(engine, lines), FailedStart);
        up = up == nullptr && failsLater ? nullptr : engine;
    }
    if (up == nullptr) // Only a running engine has a step to dump.
        return !tellsOf(lines, FailedStart) ? firstAbout(lines, CrashConfig) : nullptr;
    const std::span before(lines.data(), up);
    const auto lastCount = std::find_if(before.rbegin(), before.rend(), [](const LogLine& line) {
        return line.topic == CacheSize || line.topic == V0Blocks;
    });
    const std::span last(lastCount.base(), before.end());
    return engineRefusal(last) || tellsOf(last, FailedStart) ? nullptr : up;
}

/// A server logs each bad request's traceback and goes on, so only the engine's death counts. A script's own
/// exception, which no logger prints, ends it too.
std::optional<Refusal> failureAfterStart(std::span<const LogLine> later, bool isServer) {
    using enum LogTopic;
    // An engine that is told to stop is reported dead in the same words.
    const std::vector<LogLine> errors =
        errorsAmong({later.begin(), std::ranges::find(later, Shutdown, &LogLine::topic)});
    const auto fatal = std::ranges::find_if(errors, [&](const LogLine& line) {
        return line.topic == Fatal || line.topic == CrashConfig ||
               (!isServer && line.topic == Crash && !scan::holds(line.prefix, "ERROR"));
    });
    if (fatal == errors.end())
        return std::nullopt;
    const std::span rest = fromLine(&*fatal, errors);
    const auto failure = [](std::string message, std::string advice) {
        return Refusal{"failed-after-start", std::move(message), std::move(advice)};
    };
    if (const LogLine* line = firstAbout(rest, OutOfMemory)) {
        return failure(
            fmt::format("The device ran out of memory after the start, on line {} of the log.", line->number),
            "Lower --gpu-memory-utilization or --max-num-batched-tokens, to leave room for the largest step.");
    }
    const LogLine* error = firstAbout(rest, Exception);
    if (error == nullptr && fatal->topic == Crash) // As of Ctrl+C.
        return std::nullopt;
    const std::string_view what =
        fatal->topic == Crash ? "an exception after the engine's start" : "the engine's death";
    return failure(
        error != nullptr ? fmt::format("Line {} of the log shows {}: {}.", error->number, what, quotedMessage(*error))
                         : fmt::format("Line {} of the log shows {}.", fatal->number, what),
        "The KV cache was allocated as shown, and its sizing does not explain this; see the traceback there.");
}

} // namespace

std::optional<double> neededGibIn(const LogLine& line) {
    // The engine opens a bracket here that it never closes, and people mend that.
    const std::string_view text = line.values[1];
    return loggedNumber(text.substr(text.starts_with('(') ? 1 : 0));
}

std::optional<double> longestLengthIn(const LogLine& line) {
    const std::string rest = scan::replaced(line.values[3], " ", "");
    const std::string_view number = scan::after(rest, "maximummodellengthis");
    // A number at the very end may have been cut.
    const std::size_t end = number.find_first_not_of("0123456789,");
    return end != scan::nowhere ? loggedNumber(number.substr(0, end)) : std::nullopt;
}

LoggedOutcome outcomeInLog(std::span<const LogLine> lines) {
    if (const LogLine* up = lineOfStart(lines))
        return {.started = true, .laterFailure = failureAfterStart(fromLine(up, lines), isOfServer(lines))};
    std::optional<Refusal> refusal = engineRefusal(lines);
    return {.failure = refusal ? refusal : crashAtStart(lines)};
}

} // namespace kvatlas::vllm
