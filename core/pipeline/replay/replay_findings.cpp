#include "pipeline/replay/replay_findings.h"

#include "base/scan.h"
#include "base/text.h"
#include "engines/engines.h"
#include "map/wording.h"
#include "pipeline/replay/replay_wording.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr std::string_view missRulePrefix = "missed-";
constexpr std::string_view rejectedRule = "requests-rejected";
constexpr std::string_view preemptedRule = "requests-preempted";

Finding missFinding(const Result& result, MissCause cause) {
    const ReplayReport& report = *result.replay;
    const Count tokens = report.replay.missedTokens.of(cause);
    std::string advice = "`kvatlas advise` with the same workload tries the engine's flags on it.";
    if (report.cure && chiefCause(report.replay) == cause)
        advice = fmt::format("{}: {}. {}", report.cure->title, editText(report.cure->edit), report.cure->price);
    return {.rule = std::string(missRulePrefix) + scan::replaced(nameOf(cause), "_", "-"),
            .severity = report.shareOf(tokens) >= 0.1 ? Severity::Warning : Severity::Info,
            .title = fmt::format("Missed: {}", scan::lowered(causeTitle(cause))),
            .message = fmt::format("{0}{1} of the prompts, {0}{2}. {3}", estimateMark(result.map.pool()),
                                   hitRateText(report.shareOf(tokens)), counted(tokens, "token"),
                                   causeMeaning(cause, report.facts)),
            .advice = std::move(advice),
            .figures = {{"tokens", tokens}}};
}

Finding rejectedFinding(const Result& result) {
    const ReplayReport& report = *result.replay;
    std::vector<std::string> names;
    for (const RejectedRequest& request : report.rejected)
        names.push_back(fmt::format("{} ({})", request.name, counted(request.promptTokens, "token")));
    if (report.replay.rejected > names.size())
        names.push_back(fmt::format("and {} more", grouped(report.replay.rejected - names.size())));
    return {.rule = std::string(rejectedRule),
            .severity = Severity::Warning,
            .title = "Requests are too long",
            .message = fmt::format("The engine rejects a prompt that leaves no room for an answer within {}: {}.",
                                   counted(report.facts.maxModelLen, "token"), joined(names, ", ")),
            .advice = fmt::format("To take them all, {} must be over {}.", flagNamesOf(result.scenario).maxModelLen,
                                  grouped(report.longestPrompt)),
            .figures = {{"requests", report.replay.rejected}, {"longest_prompt", report.longestPrompt}}};
}

Finding preemptedFinding(const Result& result) {
    const Replay& replay = result.replay->replay;
    const Count requests = replay.requests.size() - replay.rejected;
    return {.rule = std::string(preemptedRule),
            .severity = 100 * replay.preemptions >= requests ? Severity::Warning : Severity::Info,
            .title = "Requests are preempted",
            .message = fmt::format(
                "The cache runs out of blocks, so the scheduler preempts a running request {}{} in {}.",
                estimateMark(result.map.pool()), counted(replay.preemptions, "time"), counted(requests, "request")),
            .advice = "Give the cache more memory, or let fewer requests run at once.",
            .figures = {{"preemptions", replay.preemptions}}};
}

} // namespace

bool isReplayRule(std::string_view rule) {
    return rule.starts_with(missRulePrefix) || rule == rejectedRule || rule == preemptedRule;
}

void setReplayFindings(Result& result) {
    std::erase_if(result.review.findings, [](const Finding& finding) { return isReplayRule(finding.rule); });
    if (!result.replay)
        return;
    for (const MissCause cause : avoidableCauses(result.replay->replay))
        result.review.add(missFinding(result, cause));
    if (result.replay->replay.rejected > 0)
        result.review.add(rejectedFinding(result));
    if (result.replay->replay.preemptions > 0)
        result.review.add(preemptedFinding(result));
}

void addShortestHitFinding(Result& result) {
    if (!result.scheduler || result.map.pool().refusal || !result.scheduler->facts().cachesPrefixes)
        return;
    const SchedulerFacts& facts = result.scheduler->facts();
    Finding finding{.rule = std::string(shortestHitRule),
                    .advice =
                        "A replay shows what that costs a workload, and which flags change it: see `kvatlas replay`.",
                    .figures = {{"tokens", facts.shortestHit}, {"step_tokens", facts.hitStep}}};
    // A hit leaves at least one token of the prompt to compute, and the answer needs another.
    if (facts.shortestHit == 0 || facts.shortestHit + 2 > facts.maxModelLen) {
        finding.severity = Severity::Warning;
        finding.title = "Prefix caching can never hit";
        finding.message =
            facts.shortestHit == 0
                ? "Prefix caching is on, but this cache never finds a prefix."
                : fmt::format("Prefix caching is on, but a hit needs {}, and no request is longer than {}.",
                              counted(facts.shortestHit, "shared token"), grouped(facts.maxModelLen));
    } else {
        finding.title = fmt::format("A hit needs {}", counted(facts.shortestHit, "shared token"));
        finding.message = fmt::format(
            "A shorter shared prefix never hits the prefix cache, and a longer one hits in steps of {}{}.",
            counted(facts.hitStep, "token"), facts.dropsForDraft ? ", less what is dropped for the draft model" : "");
    }
    result.review.add(std::move(finding));
}

} // namespace kvatlas
