#include "pipeline/replay/replay_result.h"

#include "base/text.h"
#include "pipeline/advice/hits.h"
#include "pipeline/inspect.h"
#include "pipeline/predict.h"
#include "pipeline/replay/hit_curve.h"
#include "pipeline/replay/replay_findings.h"
#include "source/options/options.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

/// A search takes some forty replays, and up to this many tokens of prompts those answer in a few seconds.
constexpr Count mostTokensSearchedUnasked = 30'000'000;
constexpr std::size_t mostNamedRejected = 10;

/// A saved file and a recording have no scheduler.
Result withScheduler(Result result) {
    const auto isKnown = [&] { return result.scheduler || !result.whyNoScheduler.empty() || !canReplan(result); };
    if (!isKnown())
        result = inspect(result.scenario, result.observation);
    if (!isKnown()) {
        CachePlan plan = planOf(result.scenario);
        result.scheduler = std::move(plan.scheduler);
        result.whyNoScheduler = std::move(plan.whyNoScheduler);
    }
    return result;
}

std::optional<std::string> obstacleToReplay(const Result& result) {
    if (const std::optional<Refusal>& refusal = result.map.pool().refusal)
        return "The engine does not start. " + refusal->message;
    if (!canReplan(result))
        return "This source has no model that kvatlas can plan, so nothing can be replayed. Name one with --model.";
    if (!result.scheduler && result.whyNoScheduler.empty())
        return fmt::format("The scheduler of {} is not modelled for this plan.", result.plan.engine);
    return result.scheduler ? std::nullopt : std::optional(result.whyNoScheduler);
}

/// Whether a workload can be replayed. If the engine does not start, that is the answer and no fault.
bool startsForReplay(const Result& result) {
    const std::optional<std::string> obstacle = obstacleToReplay(result);
    if (obstacle && !result.map.pool().refusal)
        throw InputError(*obstacle);
    return !obstacle;
}

ReplayReport plainReplay(const Result& result, const OpenedWorkload& source, std::size_t mostSamples,
                         const ReplayProgress& progress) {
    ReplayReport report{.source = source, .scheduler = result.scheduler, .facts = result.scheduler->facts()};
    ReplayOptions options{.concurrency = source.concurrency, .mostSamples = mostSamples};
    if (showsRecording(result) && result.map.pool().numBlocks >= report.facts.leastBlocks)
        options.numBlocks = result.map.pool().numBlocks;
    if (progress)
        options.progress = [&](Count done, Count total) { progress("Replaying", done, total); };
    report.replay = replay(*report.scheduler, *source.workload, options);
    const std::vector<Workload::Request>& requests = source.workload->requests();
    for (std::size_t index = 0; index < requests.size(); ++index) {
        report.longestPrompt = std::max<Count>(report.longestPrompt, requests[index].promptTokens);
        if (report.replay.requests[index].isRejected && report.rejected.size() < mostNamedRejected)
            report.rejected.push_back({source.nameOf(index), requests[index].promptTokens});
    }
    return report;
}

} // namespace

ReplayExtras takeReplayExtras(std::vector<std::string>& words, ReplayExtras base) {
    const bool asks = takeSwitch(words, Option::Curve);
    const bool declines = takeSwitch(words, Option::NoCurve);
    const std::optional<std::string> target = takeOption(words, Option::TargetHitRate);
    if (declines && (asks || target))
        throw InputError(fmt::format("--no-curve cannot go with {}", asks ? "--curve" : "--target-hit-rate"));
    if (target) {
        const std::size_t length = target->size() - (target->ends_with('%') ? 1 : 0);
        base.targetPercent = parseFinite(std::string_view(*target).substr(0, length));
        // Below 1 it is far more likely a share than a percentage.
        if (base.targetPercent < 1.0 || base.targetPercent > 100.0)
            throw badOptionValue(Option::TargetHitRate, *target, "a percentage from 1 to 100");
    }
    if (asks || declines || target)
        base.searches = !declines;
    if (declines)
        base.targetPercent.reset();
    return base;
}

std::optional<std::string> whyNoReplay(const Result& result) {
    return obstacleToReplay(result.scheduler ? result : withScheduler(result));
}

Result withoutReplay(Result result) {
    result.replay.reset();
    setReplayFindings(result);
    return result;
}

OpenedWorkload workloadOf(const ReplayReport& report, const ReplayProgress& progress) {
    if (report.source.workload)
        return report.source;
    requireReopenable(report.source.settings);
    return openWorkload(report.source.settings, report.facts.maxModelLen, progress);
}

void requireReopenable(const WorkloadSettings& saved) {
    if (saved.trace == "-")
        throw InputError("the saved replay's trace came from standard input; name it again with --trace");
}

Result withReplay(Result result, const WorkloadSettings& settings, const ReplayExtras& extras,
                  const ReplayProgress& progress) {
    checkWorkload(settings);
    result = withScheduler(std::move(result));
    if (!startsForReplay(result))
        return withoutReplay(std::move(result));
    const OpenedWorkload workload = openWorkload(settings, result.scheduler->facts().maxModelLen, progress);
    return withReplay(std::move(result), workload, extras, progress);
}

Result withReplay(Result result, const OpenedWorkload& workload, const ReplayExtras& extras,
                  const ReplayProgress& progress) {
    const std::shared_ptr<const ReplayReport> earlier = result.replay;
    result = withoutReplay(withScheduler(std::move(result)));
    if (!startsForReplay(result))
        return result;
    const bool isDone =
        earlier && earlier->scheduler == result.scheduler && earlier->source.workload == workload.workload &&
        earlier->source.concurrency == workload.concurrency && earlier->extras.mostSamples == extras.mostSamples;
    ReplayReport report = isDone ? *earlier : plainReplay(result, workload, extras.mostSamples, progress);
    report.extras = extras;
    const Count tokens = report.replay.promptTokens;
    const bool searches = tokens > 0 && extras.searches.value_or(tokens <= mostTokensSearchedUnasked);
    report.curve = searches ? std::optional(hitCurveOf(report, result.plan.range, progress)) : std::nullopt;
    report.cure = advising::findCure(result, report, searches, progress);
    result.replay = std::make_shared<const ReplayReport>(std::move(report));
    setReplayFindings(result);
    return result;
}

} // namespace kvatlas
