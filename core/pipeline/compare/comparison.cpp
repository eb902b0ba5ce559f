#include "pipeline/compare/comparison.h"

#include "analysis/unknowns.h"
#include "base/scan.h"
#include "base/text.h"
#include "engines/engines.h"
#include "map/strides.h"
#include "map/wording.h"
#include "pipeline/replay/replay_findings.h"
#include "pipeline/replay/replay_wording.h"
#include "pipeline/verdict/running_limit.h"

#include <algorithm>
#include <array>
#include <fmt/core.h>
#include <tuple>

namespace kvatlas {
namespace {

std::vector<ChangeEffect> changesBetween(const Scenario& before, const Scenario& after) try {
    return findEngine(before.engine)->changesTo(*findEngine(after.engine), before);
} catch (const InputError&) { // A saved file can name an engine that this version does not know.
    return {};
}

constexpr std::array worstTrendFirst = {Trend::New, Trend::Worse, Trend::Same, Trend::Better, Trend::Gone};

Trend trendOf(const FindingChange& change) {
    if (!change.before || !change.after)
        return change.after ? Trend::New : Trend::Gone;
    const auto weight = [](const FindingChange::Side& side) {
        return std::tie(side.severity, side.bytes, side.regions);
    };
    const auto order = weight(*change.after) <=> weight(*change.before);
    return std::is_gt(order) ? Trend::Worse : std::is_lt(order) ? Trend::Better : Trend::Same;
}

std::vector<FindingChange> findingChanges(const Result& before, const Result& after) {
    std::vector<FindingChange> changes;
    const auto collect = [&](const Result& result, std::optional<FindingChange::Side> FindingChange::* member) {
        for (std::size_t index = 0; index < result.review.findings.size(); ++index) {
            const Finding& finding = result.review.findings[index];
            const auto known = std::ranges::find(changes, finding.rule, &FindingChange::rule);
            auto& side = (known == changes.end() ? changes.emplace_back(FindingChange{finding.rule}) : *known).*member;
            side = side.value_or(FindingChange::Side{index, finding.severity});
            side->bytes += finding.bytes;
            if (const auto regions = finding.figures.find("regions"); regions != finding.figures.end())
                side->regions += regions->second;
        }
    };
    collect(after, &FindingChange::after);
    collect(before, &FindingChange::before);
    // What B cannot be checked for has not gone. What A cannot be checked for counts as new only if it is a fault.
    const auto isUnchecked = [](const Result& side, std::string_view rule) {
        return unknownFact(side.map, rule) || (isReplayRule(rule) && !side.replay) ||
               (rule == shortestHitRule && !side.scheduler);
    };
    std::erase_if(changes, [&](const FindingChange& change) {
        return change.after
                   ? !change.before && change.after->severity == Severity::Info && isUnchecked(before, change.rule)
                   : isUnchecked(after, change.rule);
    });
    const bool refusesAnew = before.refusal && after.refusal && before.refusal->name != after.refusal->name;
    for (FindingChange& change : changes)
        change.trend = refusesAnew && change.rule == "does-not-start" ? Trend::New : trendOf(change);
    std::ranges::stable_sort(changes, {}, [](const FindingChange& change) {
        return std::pair((change.after ? change.after : change.before)->severity == Severity::Info,
                         std::ranges::find(worstTrendFirst, change.trend));
    });
    return changes;
}

/// The stride of an axis of length 1 means nothing.
bool haveSameForm(const std::optional<TensorChange::Side>& left, const std::optional<TensorChange::Side>& right) {
    if (!left || !right)
        return !left && !right;
    const auto sameAxis = [](const Axis& one, const Axis& other) {
        return one == other || (one.kind == other.kind && one.count == 1 && other.count == 1);
    };
    return left->view.dtype == right->view.dtype && left->view.rowsPerBlock == right->view.rowsPerBlock &&
           std::ranges::equal(left->view.axes, right->view.axes, sameAxis);
}

void matchTensors(Comparison& comparison) {
    if (!comparison.knowsTensors())
        return;
    // Self- and cross-attention can share a layer number.
    std::map<std::tuple<int, bool, Role>, TensorChange> matched;
    const auto collect = [&](const MemoryMap& map, std::optional<TensorChange::Side> TensorChange::* member) {
        for (std::size_t index = 0; index < map.views().size(); ++index) {
            for (View& part : splitKeyValue(map.views()[index])) {
                TensorChange& change = matched[{part.layer, map.group(part.group).kind == GroupKind::Cross, part.role}];
                change.layers = {part.layer};
                change.role = part.role;
                change.*member = {ViewId{index}, std::move(part)};
            }
        }
    };
    collect(comparison.before->map, &TensorChange::before);
    collect(comparison.after->map, &TensorChange::after);
    for (const auto& entry : matched) {
        const TensorChange& change = entry.second;
        const auto alike = std::ranges::find_if(comparison.tensors, [&](const TensorChange& other) {
            return other.role == change.role && haveSameForm(other.before, change.before) &&
                   haveSameForm(other.after, change.after);
        });
        if (haveSameForm(change.before, change.after))
            ++comparison.equalTensors;
        else if (alike == comparison.tensors.end())
            comparison.tensors.push_back(change);
        else if (alike->layers.back() != change.layers.front())
            alike->layers.push_back(change.layers.front());
    }
}

std::string requestsText(const Comparison& comparison, const Result& result, bool withLength) {
    const Pool& pool = result.map.pool();
    const Count engines = result.plan.dataParallel.value_or(1);
    return fmt::format("{}{}{}{}", estimateMark(pool), counted(comparison.requestsOf(result).value_or(0), "request"),
                       withLength ? " of " + counted(pool.requestLength, "token") : "",
                       engines > 1 ? fmt::format(" over its {} engines", engines) : "");
}

/// Empty where nothing changed.
std::string capacityText(const Comparison& comparison) {
    const Result& before = *comparison.before;
    const Result& after = *comparison.after;
    if (after.refusal)
        return before.refusal                  ? "still does not start"
               : before.map.pool().known.start ? "no longer starts"
                                               : "does not start";
    const Pool& old = before.map.pool();
    const Pool& now = after.map.pool();
    if (!now.known.plan)
        return "";
    if (!requestsThatFit(now))
        return requestsThatFit(old) ? "keeps no cache" : "";
    if (before.refusal || !requestsThatFit(old))
        return fmt::format("{}holds {}", before.refusal && now.known.start ? "starts, which A does not, and " : "",
                           requestsText(comparison, after, true));
    const bool sameLength = old.requestLength == now.requestLength;
    if (sameLength && comparison.requestsOf(before) == comparison.requestsOf(after))
        return "";
    return fmt::format("holds {} in place of {}", requestsText(comparison, after, true),
                       sameLength ? fmt::format("{}{}", estimateMark(old), grouped(*comparison.requestsOf(before)))
                                  : requestsText(comparison, before, true));
}

std::string sizeText(const Comparison& comparison) {
    const Waterfall& allocated = comparison.allocated;
    if (allocated.before == allocated.after || allocated.before.isZero() || allocated.after.isZero())
        return "";
    return fmt::format("{} {}{} {}", comparison.sizeBasis() == SizeBasis::Planned ? "plans" : "allocates",
                       comparison.estimateMark(), toText(allocated.after.distanceTo(allocated.before)),
                       allocated.after > allocated.before ? "more" : "less");
}

std::string stridesText(const Comparison& comparison) {
    for (const TensorChange& change : comparison.tensors) {
        if (!change.before || !change.after)
            continue;
        const auto old = layoutName(change.before->view);
        const auto now = layoutName(change.after->view);
        if (old && now && old != now)
            return fmt::format("stores {} in place of {}", *now, *old);
    }
    return "";
}

std::string faultsText(const Comparison& comparison, Trend trend, std::string_view pattern) {
    const auto count = std::ranges::count_if(comparison.findings, [&](const FindingChange& change) {
        return change.trend == trend && change.rule != "does-not-start" &&
               comparison.findingOf(change).severity > Severity::Info;
    });
    return count == 0 ? "" : fmt::format(fmt::runtime(pattern), counted(static_cast<Count>(count), "fault"));
}

std::string headlineOf(const Comparison& comparison) {
    std::vector<std::string> parts = {capacityText(comparison),
                                      sizeText(comparison),
                                      stridesText(comparison),
                                      faultsText(comparison, Trend::New, "adds {}"),
                                      faultsText(comparison, Trend::Worse, "worsens {}"),
                                      faultsText(comparison, Trend::Gone, "removes {}")};
    std::erase(parts, "");
    const std::optional<Count> old = comparison.before->plan.kvCacheTokens;
    const std::optional<Count> now = comparison.after->plan.kvCacheTokens;
    if (parts.empty() && old && now && old != now && !comparison.rules.empty() &&
        std::ranges::all_of(comparison.rules, &ChangeEffect::touchesOnlyLog) && comparison.tensors.empty()) {
        return fmt::format("Only the log line changed: B logs {} in place of {}, and holds as many requests.",
                           counted(*now, "token"), grouped(*old));
    }
    if (parts.empty() && !(comparison.before->map.pool().known.use() && comparison.after->map.pool().known.use())) {
        return comparison.sizeBasis() == SizeBasis::Unknown ? "The sources tell too little to compare their sizes."
                                                            : "B does not differ from A in size, as far as they tell.";
    }
    if (parts.empty()) {
        return comparison.tensors.empty() ? "B has the same tensors as A, and holds as many requests."
                                          : "B holds as many requests in as many bytes as A, in different tensors.";
    }
    const std::string last = parts.back();
    parts.pop_back();
    return fmt::format("B {}{}{}.", joined(parts, ", "), parts.empty() ? "" : ", and ", last);
}

std::string replaysHeadline(const Comparison& comparison) {
    const Replay& old = comparison.before->replay->replay;
    const Replay& now = comparison.after->replay->replay;
    const std::string had = hitRateText(*comparison.before);
    const std::string has = hitRateText(*comparison.after);
    std::string text = had == has ? fmt::format("B hits {} of the prompts, as A does", has)
                                  : fmt::format("B hits {} of the prompts, against {} for A", has, had);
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
    verdict.details.push_back("At rest: " + std::exchange(verdict.headline, replaysHeadline(comparison)));
    const auto name = [](const ReplayReport& report) {
        return fmt::format("{}: {}; {} at a time", report.source.title, report.source.description,
                           counted(report.replay.concurrency, "request"));
    };
    if (old.source.settings == now.source.settings && old.replay.requests.size() == now.replay.requests.size())
        verdict.details.push_back(fmt::format("The workload is {}.", name(now)));
    else
        verdict.caveats.push_back(fmt::format("The workloads differ. A has {}. B has {}.", name(old), name(now)));
}

/// The side that lacks the scheduling that the other has, if its requests let blocks go.
std::optional<std::string_view> sideCountedAtPeak(const Comparison& comparison) {
    const Pool& old = comparison.before->map.pool();
    const Pool& now = comparison.after->map.pool();
    if (old.scheduling.has_value() == now.scheduling.has_value())
        return std::nullopt;
    const Pool& pool = old.scheduling ? now : old;
    const bool letsGo = std::ranges::any_of(pool.groups, [&](const Group& group) {
        return group.demand.blocksWhileDecoding(pool.requestLength) < group.demand.blocksFor(pool.requestLength);
    });
    return letsGo ? std::optional<std::string_view>(old.scheduling ? "B" : "A") : std::nullopt;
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

} // namespace

std::string_view Comparison::estimateMark() const {
    return std::max(sizeMark(before->map.pool()), sizeMark(after->map.pool()));
}

Severity Comparison::worstRegression() const {
    Severity worst = Severity::Info;
    for (const FindingChange& change : findings) {
        if (change.isRegression())
            worst = std::max(worst, change.after->severity);
    }
    return worst;
}

const Finding& Comparison::findingOf(const FindingChange& change) const {
    return change.after ? after->review.findings.at(change.after->first)
                        : before->review.findings.at(change.before->first);
}

std::optional<Count> Comparison::requestsOf(const Result& side, std::optional<Count> length) const {
    Pool pool = side.map.pool();
    pool.requestLength = length.value_or(pool.requestLength);
    if (sideCountedAtPeak(*this))
        pool.scheduling.reset();
    const std::optional<Count> each = requestsThatFit(pool);
    return each ? std::optional(checkedProduct(*each, side.plan.dataParallel.value_or(1))) : std::nullopt;
}

Comparison compare(std::shared_ptr<const Result> before, std::shared_ptr<const Result> after) {
    Comparison comparison{.inputs = inputChanges(before->scenario, after->scenario),
                          .across = settingsAcross(before->scenario, after->scenario),
                          .rules = changesBetween(before->scenario, after->scenario),
                          .allocated = allocatedWaterfall(before->map, after->map),
                          .needed = neededWaterfall(before->map, after->map),
                          .findings = findingChanges(*before, *after)};
    comparison.before = std::move(before);
    comparison.after = std::move(after);
    matchTensors(comparison);
    const bool hasPools = comparison.before->map.pool().hasNamedPools() || comparison.after->map.pool().hasNamedPools();
    if (hasPools && !sideCountedAtPeak(comparison))
        comparison.requests = requestWaterfall(*comparison.before, *comparison.after);
    return comparison;
}

std::vector<std::string> remarksAcrossEngines(const Comparison& comparison) {
    std::vector<std::string> sentences;
    if (const std::optional<SettingsAcross>& across = comparison.across) {
        sentences.insert(sentences.end(), {uncountedCapText("A", *comparison.before),
                                           uncountedCapText("B", *comparison.after), carriedText(across->carried),
                                           lostText(across->onlyBefore, familyOf(comparison.after->scenario.engine)),
                                           lostText(across->onlyAfter, familyOf(comparison.before->scenario.engine))});
    }
    std::erase(sentences, "");
    return sentences;
}

Verdict verdictOf(const Comparison& comparison) {
    const Verdict before = verdictOf(*comparison.before);
    const Verdict after = verdictOf(*comparison.after);
    Verdict verdict{.severity = comparison.worstRegression(),
                    .headline = headlineOf(comparison),
                    .details = {"A: " + before.headline, "B: " + after.headline},
                    .assumptions = before.assumptions == after.assumptions
                                       ? after.assumptions
                                       : fmt::format("A: {} B: {}", before.assumptions, after.assumptions)};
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
    for (const auto& [side, result] : {std::pair("A", comparison.before), std::pair("B", comparison.after)}) {
        if (const Knowledge& known = result->map.pool().known; !known.use()) {
            verdict.caveats.push_back(fmt::format("{} tells no {}, so waste and most faults are not compared.", side,
                                                  known.strides ? "plan" : "shapes or strides"));
        }
    }
    if (const std::optional<std::string_view> side = sideCountedAtPeak(comparison)) {
        verdict.caveats.push_back(
            fmt::format("{} does not record its scheduler, so both sides are compared with every request at its "
                        "prefill peak, and more may run. To compare those that run, plan it again.",
                        *side));
    }
    for (const std::string& caveat : before.caveats)
        verdict.caveats.push_back("A: " + caveat);
    for (const std::string& caveat : after.caveats)
        verdict.caveats.push_back("B: " + caveat);
    return verdict;
}

} // namespace kvatlas
