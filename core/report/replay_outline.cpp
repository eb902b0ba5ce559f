#include "report/replay_outline.h"

#include "base/text.h"
#include "figure/timeline/replay_figures.h"
#include "map/wording.h"
#include "pipeline/replay/replay_findings.h"
#include "pipeline/replay/replay_wording.h"

#include <cmath>
#include <fmt/core.h>

namespace kvatlas {
namespace {

TextTable missCausesTable(const Result& result) {
    const ReplayReport& report = *result.replay;
    const Replay& replay = report.replay;
    const std::string mark(estimateMark(result.map.pool()));
    TextTable table{
        {{"Outcome", 26}, {"Share", 9, Align::Right}, {"Tokens", 17, Align::Right}, {"", 48, Align::Left, true}}};
    const auto add = [&](std::string_view title, Count tokens, const std::string& ownMark, std::string meaning) {
        table.rows.push_back({std::string(title), ownMark + hitRateText(report.shareOf(tokens)),
                              ownMark + grouped(tokens), std::move(meaning)});
    };
    add("Hit", replay.hitTokens - replay.hostHitTokens, mark, "");
    if (report.facts.hostTokens > 0)
        add("Hit in the host tier", replay.hostHitTokens, mark, "They are copied back from host memory.");
    for (std::size_t index = 0; index < missCauseCount; ++index) {
        const auto cause = static_cast<MissCause>(index);
        if (replay.missedTokens.of(cause) > 0)
            add(causeTitle(cause), replay.missedTokens.of(cause), mark, causeMeaning(cause, report.facts));
    }
    return table;
}

std::vector<Fact> replayFacts(const Result& result) {
    const ReplayReport& report = *result.replay;
    const Replay& replay = report.replay;
    const std::string mark(estimateMark(result.map.pool()));
    return {
        {"Requests", grouped(replay.requests.size()),
         replay.rejected > 0 ? grouped(replay.rejected) + " rejected" : ""},
        {"Prompt tokens", grouped(replay.promptTokens), ""},
        {"Computed tokens", mark + grouped(replay.computedTokens), "with decoding, and what is done again"},
        {"Steps", mark + grouped(replay.steps), ""},
        {"Running at most", mark + grouped(replay.peakRunning),
         fmt::format("{}{:.1f} on average, of {} sent at once", mark, replay.meanRunning, grouped(replay.concurrency))},
        {"Preemptions", mark + grouped(replay.preemptions), ""},
        {"Blocks held at most", mark + grouped(replay.peakBlocks),
         fmt::format("of {}{}, {} each", mark, grouped(replay.numBlocks), toText(report.facts.blockBytes))},
        {"Blocks evicted", mark + grouped(replay.evictions), ""}};
}

TextTable hitCurveTable(const ReplayReport& report) {
    constexpr double barLetters = 20;
    const HitCurve& curve = *report.curve;
    TextTable table{{{"Cache", 14, Align::Right},
                     {"Blocks", 12, Align::Right},
                     {"Preemptions", 14, Align::Right},
                     {"Hits", 9, Align::Right},
                     {"", 24},
                     {"", 27}}};
    for (const HitPoint& point : curve.points) {
        std::vector<std::string> marks;
        if (point.numBlocks == report.replay.numBlocks)
            marks.emplace_back("now");
        if (curve.cliff && curve.cliff->foot.numBlocks == point.numBlocks)
            marks.emplace_back("cliff's foot");
        if (curve.cliff && curve.cliff->top.numBlocks == point.numBlocks)
            marks.emplace_back("cliff's top");
        if (curve.target && curve.target->numBlocks == point.numBlocks)
            marks.push_back(fmt::format("{:g}%", curve.targetPercent));
        const double share = std::min(report.shareOf(point.hitTokens), 1.0);
        table.rows.push_back(
            {toText(point.bytes), grouped(point.numBlocks), grouped(point.preemptions), hitRateText(share),
             std::string(static_cast<std::size_t>(std::lround(share * barLetters)), '#'), joined(marks, ", ")});
    }
    return table;
}

} // namespace

void addMissesAndCurve(Outline& outline, const Result& result, Part::Rank rank) {
    const ReplayReport& report = *result.replay;
    if (report.replay.promptTokens == 0)
        return;
    const auto addPicture = [&](std::string title, Scene (*figure)(const Result&, double), Part::Rank its) {
        outline.parts.push_back(
            {std::move(title), Picture{[&result, figure](double width) { return figure(result, width); }}, its});
    };
    addPicture("Where the prompts' tokens go", causesFigure, rank);
    addInWords(outline, "Where the prompts' tokens go", missCausesTable(result), rank);
    addPicture("Timeline", timelineFigure, Part::Rank::Main);
    if (report.curve) {
        addPicture("Hits against the cache's size on a rank", hitCurveFigure, rank);
        addInWords(outline, "Hits against the cache's size on a rank", hitCurveTable(report), Part::Rank::Main);
    }
    fileUnder(outline, ReportSection::Replay);
}

Outline replayOutline(const Result& result) {
    Outline outline{result.scenario.modelName, result.plan.model, "Replay", verdictOf(result), &result};
    addVerdictPicture(outline);
    addMissesAndCurve(outline, result, Part::Rank::Lead);
    FindingList findings = findingsOf(result);
    // Remarks on the layout are for inspect.
    std::erase_if(findings, [](const ListedFinding& listed) {
        const Finding& finding = *listed.finding;
        return finding.severity == Severity::Info && !isReplayRule(finding.rule) && finding.rule != shortestHitRule;
    });
    addFindings(outline, std::move(findings));
    addFacts(outline, "Totals", replayFacts(result), Part::Rank::Main);
    fileUnder(outline, ReportSection::Replay);
    addBullets(outline, "Notes", remarksOn(result));
    fileUnder(outline, ReportSection::Notes);
    addCommands(outline, {replayCommand(result)});
    return outline;
}

void addReplayChanges(Outline& outline, const Comparison& comparison) {
    if (!comparison.hasReplays())
        return;
    const ReplayReport& before = *comparison.before->replay;
    const ReplayReport& after = *comparison.after->replay;
    const std::string oldMark(estimateMark(comparison.before->map.pool()));
    const std::string newMark(estimateMark(comparison.after->map.pool()));
    const std::string_view mark = comparison.estimateMark();
    TextTable table{{{"Figure", 34},
                     {comparison.names.before, 21, Align::Right},
                     {comparison.names.after, 21, Align::Right},
                     {"Change", 24, Align::Right}}};
    const auto addShare = [&](std::string title, Count old, Count now) {
        const double change = 100 * (after.shareOf(now) - before.shareOf(old));
        table.rows.push_back({std::move(title), oldMark + hitRateText(before.shareOf(old)),
                              newMark + hitRateText(after.shareOf(now)),
                              std::abs(change) < 0.05 ? "" : fmt::format("{}{:+.1f} points", mark, change)});
    };
    const auto addCount = [&](std::string title, Count Replay::* member) {
        const Count old = before.replay.*member;
        const Count now = after.replay.*member;
        table.rows.push_back({std::move(title), oldMark + grouped(old), newMark + grouped(now),
                              old == now ? ""
                                         : fmt::format("{}{}{}", mark, now > old ? '+' : '-',
                                                       grouped(std::max(old, now) - std::min(old, now)))});
    };
    addShare("Hit", before.replay.hitTokens, after.replay.hitTokens);
    if (before.facts.hostTokens > 0 || after.facts.hostTokens > 0)
        addShare("Of that, in the host tier", before.replay.hostHitTokens, after.replay.hostHitTokens);
    for (std::size_t cause = 0; cause < missCauseCount; ++cause) {
        if (before.replay.missedTokens.at(cause) > 0 || after.replay.missedTokens.at(cause) > 0) {
            addShare(std::string(causeTitle(static_cast<MissCause>(cause))), before.replay.missedTokens.at(cause),
                     after.replay.missedTokens.at(cause));
        }
    }
    addCount("Running at most", &Replay::peakRunning);
    addCount("Preemptions", &Replay::preemptions);
    addCount("Computed tokens", &Replay::computedTokens);
    addCount("Steps", &Replay::steps);
    if (before.replay.rejected > 0 || after.replay.rejected > 0)
        addCount("Requests rejected", &Replay::rejected);
    outline.parts.push_back({"On " + after.source.title, std::move(table), Part::Rank::Main});
}

} // namespace kvatlas
