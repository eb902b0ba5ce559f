#include "pipeline/replay/replay_wording.h"

#include "base/text.h"
#include "map/wording.h"
#include "pipeline/verdict/outlook.h"
#include "pipeline/verdict/running_limit.h"
#include "source/shell_words.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

/// What a group keeps only at some places.
std::string_view sparselyKept(const SchedulerFacts& facts) {
    const auto has = [&](GroupKind kind) {
        return std::ranges::count(facts.groups, kind, &SchedulerFacts::Group::kind) > 0;
    };
    const bool hasWindow = has(GroupKind::SlidingWindow) || has(GroupKind::ChunkedLocal);
    return hasWindow == has(GroupKind::Mamba) ? "state or window" : hasWindow ? "window" : "state";
}

std::string causeClause(MissCause cause, const SchedulerFacts& facts) {
    switch (cause) {
    case MissCause::CachingOff:
        return "prefix caching is off";
    case MissCause::Evicted:
        return "prefixes are evicted";
    case MissCause::DroppedForDraft:
        return "dropped for the draft";
    case MissCause::NotKept:
        return fmt::format("no {} is kept", sparselyKept(facts));
    case MissCause::ShorterThanBlock:
        return "shorter than a block";
    case MissCause::NeverSeen:
        break;
    }
    return "never seen";
}

std::string hitsSentence(const Result& result) {
    const ReplayReport& report = *result.replay;
    if (report.replay.bestHitTokens == 0)
        return "0% hits, and no cache could do better: no two prompts share a prefix.";
    const std::string rates = fmt::format("{} hits of {} possible", hitRateText(result),
                                          hitRateText(report.shareOf(report.replay.bestHitTokens)));
    const std::optional<MissCause> cause = chiefCause(report.replay);
    if (!cause)
        return rates + ".";
    std::string text = fmt::format("{}: {}.", rates, causeClause(*cause, report.facts));
    if (const std::optional<Cure>& cure = report.cure; cure && cure->hitTokens) {
        text += fmt::format(" {} gives {}{}.", editText(cure->edit, "Leaving out"), cure->isEstimate ? "~" : "",
                            hitRateText(report.shareOf(*cure->hitTokens)));
    } else if (cure) {
        text += fmt::format(" Try {}.", editText(cure->edit));
    }
    return text;
}

std::string runningSentence(const Result& result) {
    const Replay& replay = result.replay->replay;
    const std::string_view mark = estimateMark(result.map.pool());
    const Count sent = std::min<Count>(replay.concurrency, replay.requests.size() - replay.rejected);
    return fmt::format(
        "{} with {}.",
        sent == 1
            ? "One request runs at a time,"
            : fmt::format("Up to {}{} of {} requests run at once,", mark, grouped(replay.peakRunning), grouped(sent)),
        replay.preemptions == 0 ? "no preemptions" : std::string(mark) + counted(replay.preemptions, "preemption"));
}

std::string workloadSentence(const ReplayReport& report) {
    return fmt::format("The workload is {}: {}. That is {}, sent {} at a time.", report.source.title,
                       report.source.description, counted(report.replay.requests.size(), "request"),
                       grouped(report.replay.concurrency));
}

std::string rangeSentence(const Result& result) {
    const ReplayReport& report = *result.replay;
    const std::optional<EstimateRange>& range = result.plan.range;
    if (!result.map.pool().budgetIsEstimate)
        return "";
    const std::string_view lead = "The cache's size is an estimate, and so is every figure here";
    if (!range || !report.curve || !range->low.starts)
        return fmt::format("{}.", lead);
    Count least = report.replay.hitTokens;
    Count most = least;
    for (const HitPoint& point : report.curve->points) {
        if (range->low.blocks <= point.numBlocks && point.numBlocks <= range->high.blocks)
            std::tie(least, most) = std::pair(std::min(least, point.hitTokens), std::max(most, point.hitTokens));
    }
    const std::string low = hitRateText(report.shareOf(least));
    const std::string high = hitRateText(report.shareOf(most));
    return fmt::format("{}. From {} to {}, hits {}.", lead, toText(range->low.budget), toText(range->high.budget),
                       low == high ? "stay at " + low : fmt::format("range from {} to {}", low, high));
}

std::string targetSentence(const ReplayReport& report, const HitCurve& curve) {
    const std::string target = fmt::format("{:g}%", curve.targetPercent);
    const Bytes present = report.facts.blockBytes * report.replay.numBlocks;
    if (curve.target) {
        const bool isSmallest = curve.target->numBlocks == curve.points.front().numBlocks;
        return fmt::format("{} hits take {}{} of cache on a rank; it has {}.", target,
                           isSmallest ? "no more than " : "", toText(curve.target->bytes), toText(present));
    }
    const HitPoint& largest = curve.points.back();
    const std::string best = hitRateText(report.shareOf(report.replay.bestHitTokens));
    const std::string most = hitRateText(report.shareOf(largest.hitTokens));
    const std::string reach = largest.hitTokens == 0 ? "No size gives any hit"
                                                     : fmt::format("Hits level off near {}, from {} of cache on a rank",
                                                                   most, toText(curve.enough.bytes));
    if (100 * report.shareOf(report.replay.bestHitTokens) < curve.targetPercent)
        return fmt::format("No cache gives {} on this workload, whose best is {}. {}.", target, best, reach);
    if (largest.evictions > 0)
        return fmt::format("No size up to {} on a rank gives {} with these flags. {}.", toText(largest.bytes), target,
                           reach);
    return fmt::format("{} needs other flags, not more memory. {}.", target, reach);
}

/// On the cliff and on the size for the target; none without a curve.
std::vector<std::string> curveSentences(const Result& result) {
    const ReplayReport& report = *result.replay;
    if (!report.curve || report.replay.bestHitTokens == 0)
        return {};
    std::vector<std::string> sentences;
    if (const std::optional<HitCurve::Cliff>& cliff = report.curve->cliff) {
        const Count blocks = report.replay.numBlocks;
        sentences.push_back(fmt::format("The cache is {} its cliff: hits rise from {} at {} to {} at {}.",
                                        blocks <= cliff->foot.numBlocks ? "short of"
                                        : blocks < cliff->top.numBlocks ? "on"
                                                                        : "past",
                                        hitRateText(report.shareOf(cliff->foot.hitTokens)), toText(cliff->foot.bytes),
                                        hitRateText(report.shareOf(cliff->top.hitTokens)), toText(cliff->top.bytes)));
    }
    sentences.push_back(targetSentence(report, *report.curve));
    return sentences;
}

} // namespace

std::string hitRateText(double share) {
    if (share <= 0 || share >= 1)
        return share <= 0 ? "0%" : "100%";
    return share < 0.0005 ? "<0.1%" : fmt::format("{:.1f}%", std::min(100 * share, 99.9));
}

std::string hitRateText(const Result& result) {
    return std::string(estimateMark(result.map.pool())) + hitRateText(result.replay->hitRate());
}

std::string hitGainText(const Result& result, Count hitTokens, bool isEstimate) {
    return fmt::format("Hits {}{} of the prompts, against {} now.", isEstimate ? "~" : "",
                       hitRateText(result.replay->shareOf(hitTokens)), hitRateText(result));
}

std::string_view causeTitle(MissCause cause) {
    switch (cause) {
    case MissCause::CachingOff:
        return "Prefix caching off";
    case MissCause::Evicted:
        return "Evicted";
    case MissCause::NotKept:
        return "No state or window kept";
    case MissCause::DroppedForDraft:
        return "Dropped for the draft";
    case MissCause::ShorterThanBlock:
        return "Shorter than a block";
    case MissCause::NeverSeen:
        break;
    }
    return "Never seen";
}

std::string causeMeaning(MissCause cause, const SchedulerFacts& facts) {
    switch (cause) {
    case MissCause::CachingOff:
        return "An earlier request held them, but the engine looks for no prefix.";
    case MissCause::Evicted:
        return "They were cached, but their blocks went to other requests first.";
    case MissCause::DroppedForDraft:
        return "The end of each hit is computed again for the draft model.";
    case MissCause::NotKept:
        return fmt::format("An earlier request held them, but no {} was cached at their end.", sparselyKept(facts));
    case MissCause::ShorterThanBlock:
        return fmt::format("A hit ends on a multiple of {}.", counted(facts.hitStep, "token"));
    case MissCause::NeverSeen:
        break;
    }
    return "No earlier request held them, so no cache could.";
}

std::vector<MissCause> avoidableCauses(const Replay& replay) {
    std::vector<MissCause> causes;
    for (std::size_t index = 0; index < missCauseCount; ++index) {
        const auto cause = static_cast<MissCause>(index);
        if (cause != MissCause::NeverSeen && replay.missedTokens.of(cause) > replay.promptTokens / 100)
            causes.push_back(cause);
    }
    std::ranges::stable_sort(causes, std::greater{}, [&](MissCause cause) { return replay.missedTokens.of(cause); });
    return causes;
}

std::optional<MissCause> chiefCause(const Replay& replay) {
    const std::vector<MissCause> causes = avoidableCauses(replay);
    return causes.empty() ? std::nullopt : std::optional(causes.front());
}

void leadWithReplay(Verdict& verdict, const Result& result) {
    const ReplayReport& report = *result.replay;
    const Replay& replay = report.replay;
    if (outlookOf(result) != Outlook::Starts)
        verdict.caveats.insert(verdict.caveats.begin(), verdict.headline);
    if (replay.rejected == replay.requests.size()) {
        verdict.headline = fmt::format("No request runs: every prompt is too long for the model's {}.",
                                       counted(report.facts.maxModelLen, "token"));
        verdict.details = {workloadSentence(report)};
        return;
    }
    verdict.headline = hitsSentence(result) + " " + runningSentence(result);
    if (replay.rejected > 0) {
        verdict.caveats.push_back(
            fmt::format("The engine rejects {} of {} as too long, and no figure here counts those.",
                        grouped(replay.rejected), counted(replay.requests.size(), "request")));
    }
    std::vector<std::string> details = curveSentences(result);
    details.push_back(rangeSentence(result));
    if (report.facts.hostTokens > 0) {
        details.push_back(fmt::format("{} of the prompts hit in the host tier, which holds {}.",
                                      hitRateText(report.shareOf(replay.hostHitTokens)),
                                      counted(report.facts.hostTokens, "token")));
    }
    if (const std::optional<RunningLimit> limit = runningLimitOf(result);
        limit && limit->requests < replay.concurrency && limit->requests == replay.peakRunning)
        details.push_back(fmt::format("{} lets no more than {} run.", limit->flag, grouped(limit->requests)));
    if (!report.curve && !report.extras.searches)
        details.emplace_back("The workload is large, so it was replayed once. --curve tries other sizes and flags.");
    else if (report.curve && !report.cure && chiefCause(replay))
        details.emplace_back("No flag that was tried raises the hit rate by one point.");
    if (const Count engines = result.plan.dataParallel.value_or(1); engines > 1)
        details.push_back(fmt::format("One of the {} data-parallel engines takes the whole workload here.", engines));
    details.push_back(workloadSentence(report));
    details.insert(details.end(), report.source.remarks.begin(), report.source.remarks.end());
    std::erase(details, "");
    // The plan's own are about requests of one length. Whether it agrees with its source still matters.
    if (result.agreement || result.refusal)
        details.insert(details.end(), verdict.details.begin(), verdict.details.end());
    verdict.details = std::move(details);
}

std::string workloadText(const ReplayReport& report) {
    std::string text;
    for (const std::string& word : workloadWords(report.source.settings))
        text += " " + quoteWord(word);
    return text;
}

std::string replayCommand(const Result& result) {
    const ReplayExtras& extras = result.replay->extras;
    std::string command = commandLine(result, "replay") + workloadText(*result.replay);
    if (extras.targetPercent)
        command += fmt::format(" --target-hit-rate {}", *extras.targetPercent);
    else if (extras.searches)
        command += *extras.searches ? " --curve" : " --no-curve";
    return command;
}

} // namespace kvatlas
