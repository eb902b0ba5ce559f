#include "base/scan.h"
#include "base/text.h"
#include "engines/engines.h"
#include "pipeline/compare/change_headline.h"
#include "pipeline/replay/replay_wording.h"
#include "pipeline/verdict/running_limit.h"

#include <fmt/core.h>
#include <utility>

namespace kvatlas {
namespace {

std::string replaysHeadline(const Comparison& comparison) {
    const Replay& old = comparison.before->replay->replay;
    const Replay& now = comparison.after->replay->replay;
    const SideNames names = spokenNames(comparison);
    const std::string had = hitRateText(*comparison.before);
    const std::string has = hitRateText(*comparison.after);
    std::string text =
        had == has ? fmt::format("{} hits {} of the prompts, as {} does", names.after, has, names.before)
                   : fmt::format("{} hits {} of the prompts, against {} for {}", names.after, has, had, names.before);
    if (old.peakRunning != now.peakRunning)
        text +=
            fmt::format("; up to {} run, against {}", counted(now.peakRunning, "request"), grouped(old.peakRunning));
    if (old.preemptions != now.preemptions)
        text +=
            fmt::format("; it has {}, against {}", counted(now.preemptions, "preemption"), grouped(old.preemptions));
    return text + ".";
}

void leadWithReplays(Verdict& verdict, const Comparison& comparison) {
    const ReplayReport& old = *comparison.before->replay;
    const ReplayReport& now = *comparison.after->replay;
    // Hits are no news beside a new error.
    if (verdict.severity == Severity::Error)
        verdict.details.push_back(replaysHeadline(comparison));
    else
        verdict.details.push_back("At rest: " + std::exchange(verdict.headline, replaysHeadline(comparison)));
    const auto name = [](const ReplayReport& report) {
        return fmt::format("{}: {}; {} at a time", report.source.title, report.source.description,
                           counted(report.replay.concurrency, "request"));
    };
    if (old.source.settings == now.source.settings && old.replay.requests.size() == now.replay.requests.size())
        verdict.details.push_back(fmt::format("The workload is {}.", name(now)));
    else
        verdict.caveats.push_back(fmt::format("The workloads differ. {} has {}. {} has {}.", comparison.names.before,
                                              name(old), comparison.names.after, name(now)));
}

std::string largestCausesText(const Comparison& comparison) {
    constexpr std::size_t mostNamed = 3;
    if (!comparison.requests || comparison.requests->before == comparison.requests->after)
        return "";
    std::vector<RequestCause> causes = comparison.requests->causes;
    // Rounding explains nothing, though it may be the largest step where few requests fit.
    std::erase_if(causes,
                  [](const RequestCause& cause) { return cause.name == "whole_requests" || !isVisible(cause); });
    std::ranges::stable_sort(causes, std::greater(), [](const RequestCause& cause) { return std::abs(cause.change); });
    std::vector<std::string> parts;
    for (const RequestCause& cause : causes) {
        if (parts.size() < mostNamed && 10 * std::abs(cause.change) >= std::abs(causes.front().change)) {
            parts.push_back(fmt::format("{}{:.1f} {} for {} ({} → {})", comparison.estimateMark(),
                                        std::abs(cause.change), cause.change > 0 ? "more" : "fewer",
                                        scan::lowered(cause.title), cause.before, cause.after));
        }
    }
    return parts.empty() ? "" : fmt::format("The largest causes, in requests: {}.", joined(parts, "; "));
}

/// One engine's cap on running requests is part of what fits, and another's is not.
std::string uncountedCapText(std::string_view side, const Result& result) {
    const std::optional<RunningLimit> limit = runningLimitOf(result);
    if (result.refusal || !limit || limit->requests >= requestsThatFit(result.map.pool()).value_or(0))
        return "";
    return fmt::format("{} runs at most {} on a replica ({}), though more fit.", side, grouped(limit->requests),
                       limit->flag);
}

/// The clauses of "Assumes a, b (c, d), e."
std::vector<std::string> assumedClauses(std::string_view sentence) {
    std::vector<std::string> clauses(1);
    int depth = 0;
    for (std::size_t at = sentence.find(' ') + 1; at + 1 < sentence.size(); ++at) {
        depth += sentence[at] == '(' ? 1 : sentence[at] == ')' ? -1 : 0;
        if (depth == 0 && sentence.substr(at, 2) == ", ") {
            clauses.emplace_back();
            ++at;
        } else {
            clauses.back() += sentence[at];
        }
    }
    return clauses;
}

/// What both assume is said once.
std::string assumptionsOfBoth(const SideNames& names, const std::string& before, const std::string& after) {
    if (before == after)
        return after;
    const auto isOneSentence = [](const std::string& text) {
        return text.starts_with("Assumes ") && text.ends_with('.') && !scan::holds(text, ". ");
    };
    if (!isOneSentence(before) || !isOneSentence(after))
        return fmt::format("{}: {} {}: {}", names.before, before, names.after, after);
    std::vector<std::string> old = assumedClauses(before);
    std::vector<std::string> now = assumedClauses(after);
    // A remark in brackets that both budgets have is made on the later alone.
    for (std::string& clause : old) {
        const std::size_t open = clause.find(" (");
        if (open != std::string::npos && std::ranges::count(now, clause) == 0 && clause.ends_with(')') &&
            scan::holds(after, std::string_view(clause).substr(open)))
            clause.resize(open);
    }
    std::vector<std::string> shared = old;
    std::erase_if(shared, [&](const std::string& clause) { return std::ranges::count(now, clause) == 0; });
    const auto said = [&](std::string_view lead, std::vector<std::string> clauses) {
        std::erase_if(clauses, [&](const std::string& clause) { return std::ranges::count(shared, clause) > 0; });
        return clauses.empty() ? "" : fmt::format("{} assumes {}.", lead, joined(clauses, ", "));
    };
    std::vector<std::string> sentences = {said(names.before, std::move(old)), said(names.after, std::move(now)),
                                          shared.empty() ? "" : fmt::format("Both: {}.", joined(shared, ", "))};
    std::erase(sentences, "");
    return joined(sentences, " ");
}

} // namespace

std::vector<std::string> remarksAcrossEngines(const Comparison& comparison) {
    std::vector<std::string> sentences;
    if (const std::optional<SettingsAcross>& across = comparison.across) {
        sentences.insert(sentences.end(),
                         {uncountedCapText(comparison.names.before, *comparison.before),
                          uncountedCapText(comparison.names.after, *comparison.after), carriedText(across->carried),
                          lostText(across->onlyBefore, familyOf(comparison.after->scenario.engine)),
                          lostText(across->onlyAfter, familyOf(comparison.before->scenario.engine))});
    }
    std::erase(sentences, "");
    return sentences;
}

Verdict verdictOf(const Comparison& comparison) {
    const Verdict before = verdictOf(*comparison.before);
    const Verdict after = verdictOf(*comparison.after);
    const SideNames& names = comparison.names;
    // These are no less of an error for being as before.
    const bool isUnusable = comparison.after->refusal || corruptsBlocks(*comparison.after);
    Verdict verdict{.severity = isUnusable ? Severity::Error : comparison.worstRegression(),
                    .headline = changeHeadline(comparison),
                    .details = {names.before + ": " + before.headline, names.after + ": " + after.headline},
                    .assumptions = assumptionsOfBoth(spokenNames(comparison), before.assumptions, after.assumptions)};
    if (comparison.hasReplays())
        leadWithReplays(verdict, comparison);
    if (std::string causes = largestCausesText(comparison); !causes.empty())
        verdict.details.push_back(std::move(causes));
    std::ranges::move(remarksAcrossEngines(comparison), std::back_inserter(verdict.details));
    for (const ChangeEffect& effect : comparison.rules) {
        verdict.details.push_back(fmt::format("Rule {} (from {}): {}{}. {}{}", effect.rule, effect.release,
                                              effect.touchesOnlyLog ? "only the log line changed, " : "",
                                              joined(effect.changes, "; "), effect.description,
                                              effect.file ? " See " + *effect.file + "." : ""));
    }
    for (const auto& [side, result] :
         {std::pair(names.before, comparison.before), std::pair(names.after, comparison.after)}) {
        if (const Knowledge& known = result->map.pool().known; !known.use()) {
            verdict.caveats.push_back(fmt::format("{} tells no {}, so waste and most faults are not compared.", side,
                                                  known.strides ? "plan" : "shapes or strides"));
        }
    }
    if (const std::optional<std::string> side = sideCountedAtPeak(comparison)) {
        verdict.caveats.push_back(
            fmt::format("{} does not record its scheduler, so both sides are compared with every request at its "
                        "prefill peak, and more may run. To compare those that run, plan it again.",
                        *side));
    }
    for (const std::string& caveat : before.caveats)
        verdict.caveats.push_back(std::ranges::count(after.caveats, caveat) > 0 ? caveat
                                                                                : names.before + ": " + caveat);
    for (const std::string& caveat : after.caveats) {
        if (std::ranges::count(before.caveats, caveat) == 0)
            verdict.caveats.push_back(names.after + ": " + caveat);
    }
    return verdict;
}

} // namespace kvatlas
