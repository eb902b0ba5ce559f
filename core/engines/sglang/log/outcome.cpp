#include "engines/sglang/log/outcome.h"

#include "base/scan.h"
#include "base/secrets.h"

#include <fmt/core.h>

namespace kvatlas::sglang {
namespace {

std::optional<Refusal> loggedRefusal(const LogLines& lines) {
    if (const LogLine* line = firstAbout(lines, LogTopic::NoStateSlots)) {
        return Refusal{"state_pool_too_small",
                       fmt::format("Line {} of the log finds too few Mamba state slots for one request.", line->number),
                       "Raise --mem-fraction-static or --mamba-full-memory-ratio, or use --mamba-ssm-dtype bfloat16."};
    }
    if (const LogLine* line = firstAbout(lines, LogTopic::NoWindowTokens)) {
        return Refusal{"window_pool_too_small",
                       fmt::format("Line {} of the log finds the sliding-window (SWA) pool too small for one request.",
                                   line->number),
                       "Raise --swa-full-tokens-ratio or --mem-fraction-static."};
    }
    if (const LogLine* line = firstAbout(lines, LogTopic::NoMemory)) {
        return Refusal{"not_enough_memory",
                       fmt::format("Line {} of the log finds no memory left for the cache.", line->number),
                       "Raise --mem-fraction-static, or spread the model over more cards."};
    }
    return std::nullopt;
}

/// What helps depends on how far the start had got.
Refusal ranOutOfMemory(const LogLine& line, const LogLines& lines) {
    const auto has = [&](LogTopic topic) { return firstAbout(lines, topic) != nullptr; };
    const auto failure = [&](std::string_view when, std::string advice) {
        return Refusal{"out_of_memory",
                       fmt::format("The device ran out of memory {}, on line {} of the log.", when, line.number),
                       std::move(advice)};
    };
    if (has(LogTopic::RequestTable)) {
        return failure("for the request table",
                       "Lower --context-length or --max-running-requests: the table has an entry for each token of "
                       "each request.");
    }
    if (has(LogTopic::WarmUpFailed))
        return failure("while the server warmed up", "Lower --mem-fraction-static or --chunked-prefill-size.");
    const LogLine* lastBegin = lastAbout(lines, LogTopic::WeightsBegin);
    const LogLine* lastEnd = lastAbout(lines, LogTopic::WeightsEnd);
    if (lastBegin != nullptr && (lastEnd == nullptr || lastEnd->number < lastBegin->number))
        return failure("while it loaded the weights", "Use more ranks, or a quantised checkpoint.");
    if (has(LogTopic::PoolsEnd) || has(LogTopic::KvPool)) {
        return failure("after the cache was allocated",
                       "Lower --mem-fraction-static to leave room for CUDA graphs, or lower --max-running-requests.");
    }
    if (lastEnd != nullptr) {
        return failure("for the request table or the pools",
                       "Lower --context-length or --max-running-requests, or else --mem-fraction-static.");
    }
    return failure("as it started", "End the other processes on the device, or lower --mem-fraction-static.");
}

std::optional<Refusal> loggedCrash(const LogLines& lines) {
    // An error that the start got past was not its end. Ranks run side by side, so the first to get furthest counts.
    std::span<const LogLine> tail = lines;
    for (const LogTopic step : {LogTopic::WeightsBegin, LogTopic::WeightsEnd, LogTopic::PoolsEnd, LogTopic::Summary}) {
        if (const LogLine* line = firstAbout(tail, step))
            tail = {line, tail.data() + tail.size()};
    }
    if (const LogLine* line = firstAbout(tail, LogTopic::OutOfMemory))
        return ranOutOfMemory(*line, lines);
    const LogLine* crash = firstAbout(tail, LogTopic::Crash);
    const LogLine* error =
        crash != nullptr ? firstAbout({crash, tail.data() + tail.size()}, LogTopic::Exception) : nullptr;
    if (error == nullptr)
        return std::nullopt;
    return Refusal{"failed_in_log",
                   fmt::format("On line {} of the log, start-up fails with \"{:.240}\".", error->number,
                               quotableError(error->text)),
                   "Nothing in the KV cache's sizing explains it; see the traceback before that line."};
}

} // namespace

LoggedMemory readLogOutcome(const LogLines& lines) {
    using enum LogTopic;
    const auto has = [&](LogTopic topic) { return firstAbout(lines, topic) != nullptr; };
    LoggedMemory memory;
    StartupLog& log = memory.log;
    const LogLine* loop = firstAbout(lines, EventLoop);
    const LogLine* summary = firstAbout(lines, Summary);
    const bool isReady = has(Ready);
    // After its summary a scheduler serves, so an error may be a request's or a client's. Another rank may still fail.
    const bool isUp = isReady || ((loop != nullptr || summary != nullptr) && !has(Constructor) && !has(WarmUpFailed));
    if (!isReady)
        log.failure = loggedRefusal(lines);
    if (!isUp && !log.failure)
        log.failure = loggedCrash(lines);
    log.started = isUp && !log.failure;

    const LogLine* crash = loop;
    if (crash == nullptr && summary != nullptr)
        crash = firstAbout({summary, lines.data() + lines.size()}, OutOfMemory);
    if (log.started && crash != nullptr) {
        memory.notes.push_back(
            {isReady ? NoteKind::Remark : NoteKind::Unmodelled,
             fmt::format(
                 "Line {} shows a crash {}, after the pools and graphs were made. It does not count as a failed start.",
                 crash->number, isReady ? "while serving" : "in a request, perhaps the warm-up's")});
    } else if (!log.started && !log.failure && has(Arguments)) {
        memory.notes.push_back({NoteKind::Unmodelled, "The log ends before it shows whether the server came up."});
    }
    return memory;
}

} // namespace kvatlas::sglang
