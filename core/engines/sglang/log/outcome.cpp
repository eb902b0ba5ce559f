#include "engines/sglang/log/outcome.h"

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
        return loggedLackOfMemory(line->number, "Raise --mem-fraction-static, or spread the model over more cards.");
    }
    return std::nullopt;
}

/// What helps depends on how far the start had got.
Refusal ranOutOfMemory(const LogLine& line, const LogLines& lines) {
    if (tellsOf(lines, LogTopic::RequestTable)) {
        return loggedOutOfMemory(
            line.number, "for the request table",
            "Lower --context-length or --max-running-requests: the table has an entry for each token of "
            "each request.");
    }
    if (tellsOf(lines, LogTopic::WarmUpFailed))
        return loggedOutOfMemory(line.number, "while the server warmed up",
                                 "Lower --mem-fraction-static or --chunked-prefill-size.");
    const LogLine* lastBegin = lastAbout(lines, LogTopic::WeightsBegin);
    const LogLine* lastEnd = lastAbout(lines, LogTopic::WeightsEnd);
    if (lastBegin != nullptr && (lastEnd == nullptr || lastEnd->number < lastBegin->number))
        return loggedOutOfMemory(line.number, "while it loaded the weights",
                                 "Use more ranks, or a quantised checkpoint.");
    if (tellsOf(lines, LogTopic::PoolsEnd, LogTopic::KvPool)) {
        return loggedOutOfMemory(
            line.number, "after the cache was allocated",
            "Lower --mem-fraction-static to leave room for CUDA graphs, or lower --max-running-requests.");
    }
    if (lastEnd != nullptr) {
        return loggedOutOfMemory(line.number, "for the request table or the pools",
                                 "Lower --context-length or --max-running-requests, or else --mem-fraction-static.");
    }
    return loggedOutOfMemory(line.number, "as it started",
                             "End the other processes on the device, or lower --mem-fraction-static.");
}

std::optional<Refusal> loggedCrash(const LogLines& lines) {
    // An error that the start got past was not its end. Ranks run side by side, so the first to get furthest counts.
    std::span<const LogLine> tail = lines;
    for (const LogTopic step : {LogTopic::WeightsBegin, LogTopic::WeightsEnd, LogTopic::PoolsEnd, LogTopic::Summary}) {
        if (const LogLine* line = firstAbout(tail, step))
            tail = fromLine(line, tail);
    }
    if (const LogLine* line = firstAbout(tail, LogTopic::OutOfMemory))
        return ranOutOfMemory(*line, lines);
    const LogLine* crash = firstAbout(tail, LogTopic::Crash);
    const LogLine* error = crash != nullptr ? firstAbout(fromLine(crash, tail), LogTopic::Exception) : nullptr;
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
    LoggedMemory memory;
    StartupLog& log = memory.log;
    const LogLine* loop = firstAbout(lines, EventLoop);
    const LogLine* summary = firstAbout(lines, Summary);
    const bool isReady = tellsOf(lines, Ready);
    // After its summary a scheduler serves, so an error may be a request's or a client's. Another rank may still fail.
    const bool isUp =
        isReady || ((loop != nullptr || summary != nullptr) && !tellsOf(lines, Constructor, WarmUpFailed));
    if (!isReady)
        log.failure = loggedRefusal(lines);
    if (!isUp && !log.failure)
        log.failure = loggedCrash(lines);
    log.started = isUp && !log.failure;

    const LogLine* crash = loop;
    if (crash == nullptr && summary != nullptr)
        crash = firstAbout(fromLine(summary, lines), OutOfMemory);
    if (log.started && crash != nullptr) {
        memory.notes.push_back(
            {isReady ? NoteKind::Remark : NoteKind::Unmodelled,
             fmt::format(
                 "Line {} shows a crash {}, after the pools and graphs were made. It does not count as a failed start.",
                 crash->number, isReady ? "while serving" : "in a request, perhaps the warm-up's")});
    } else if (!log.started && !log.failure && tellsOf(lines, Arguments)) {
        memory.notes.push_back({NoteKind::Unmodelled, "The log ends before it shows whether the server came up."});
    }
    return memory;
}

} // namespace kvatlas::sglang
