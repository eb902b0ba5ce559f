#include "pipeline/verdict/gates.h"

#include "base/text.h"
#include "pipeline/advice/advice.h"
#include "pipeline/replay/replay_wording.h"
#include "pipeline/verdict/faults.h"
#include "source/options/options.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

void addFailure(std::vector<std::string>& failures, const Gates& gates, const Finding& fault) {
    if (gates.failOn && fault.severity >= *gates.failOn)
        failures.push_back(fmt::format("--fail-on {}: {}: {}", nameOf(*gates.failOn), fault.rule, fault.message));
}

void checkMinRequests(std::vector<std::string>& failures, const Gates& gates, const Result& result) {
    if (!gates.minRequests)
        return;
    const std::string gate = fmt::format("--min-requests {}", *gates.minRequests);
    const std::optional<Load> load = loadOf(result);
    const auto fail = [&](const std::string& why) { failures.push_back(fmt::format("{}: {}", gate, why)); };
    const auto warn = [&](const std::string& why) {
        addFailure(failures, gates, {.rule = gate, .severity = Severity::Warning, .message = why});
    };
    if (result.refusal)
        fail("it does not start. " + result.refusal->message);
    else if (rejectsRequestLength(result))
        fail(noRequestFits(result)->message);
    else if (!result.map.pool().known.plan)
        fail("the source does not tell how many requests fit.");
    else if (!load) // Without a cache, memory sets no limit.
        return;
    else if (load->requests < *gates.minRequests)
        fail(fmt::format("it holds {} of {}.", requestsText(*load), counted(load->length, "token")));
    else if (load->fewest < *gates.minRequests)
        warn(fmt::format("too close to call, as it holds {}.", requestsText(*load)));
    else if (load->scheduled && load->scheduled->requests < *gates.minRequests)
        warn(fmt::format("they fit, but {} lets {} run.", load->scheduled->flag, grouped(load->scheduled->requests)));
}

std::optional<std::string> lossBeyond(double mostPercent, const Comparison& comparison) {
    const Result& before = *comparison.before;
    const Result& after = *comparison.after;
    if (!before.map.pool().known.plan || !after.map.pool().known.plan)
        return "a source does not tell how many requests fit.";
    if (before.refusal || (!after.refusal && !requestsThatFit(after.map.pool())))
        return std::nullopt;
    // Shorter requests would hide a loss, so both are counted at the length of the earlier side.
    const Count length = before.map.pool().requestLength;
    const auto requestsOf = [&](const Result& side) {
        const bool runs = !side.refusal && length <= side.plan.maxModelLen.value_or(length);
        return static_cast<double>(runs ? comparison.requestsOf(side, length).value_or(0) : 0);
    };
    const double had = requestsOf(before);
    const double has = requestsOf(after);
    if (!after.refusal && 100 * (had - has) <= mostPercent * had)
        return std::nullopt;
    if (after.refusal)
        return mostPercent < 100 ? std::optional("it no longer starts. " + after.refusal->message) : std::nullopt;
    return fmt::format("requests of {} that fit fall from {} to {}, by {:.1f}%.", counted(length, "token"), had, has,
                       100 * (had - has) / had);
}

std::optional<std::string> hitLossBeyond(double mostPercent, const Comparison& comparison) {
    const double had = comparison.before->replay->hitRate();
    const double has = comparison.after->replay->hitRate();
    if (100 * (had - has) <= mostPercent * had)
        return std::nullopt;
    return fmt::format("hits fall from {} to {}, by {:.1f}%.", hitRateText(*comparison.before),
                       hitRateText(*comparison.after), 100 * (had - has) / had);
}

/// Each layout is held against the baseline.
std::vector<std::string> lineupFailures(const Gates& gates, const std::vector<NamedLayout>& layouts) {
    if (!gates.failOn && !gates.minRequests && !gates.maxLossPercent)
        return {};
    const std::vector<std::string> names = layoutNames(layouts);
    std::vector<std::string> failures;
    for (std::size_t index = 1; index < layouts.size(); ++index) {
        for (const std::string& failure : gateFailures(gates, compare(layouts.front().result, layouts[index].result)))
            failures.push_back(names[index] + ": " + failure);
    }
    return failures;
}

} // namespace

Gates takeGates(std::vector<std::string>& words) {
    Gates gates{.failOn = takeNamed<Severity>(words, Option::FailOn)};
    if (const std::optional<std::string> text = takeOption(words, Option::MinRequests)) {
        gates.minRequests = parseCount(*text);
        if (gates.minRequests < 1U)
            throw badOptionValue(Option::MinRequests, *text, "a whole number, 1 or more");
    }
    if (const std::optional<std::string> text = takeOption(words, Option::MaxLoss)) {
        gates.maxLossPercent =
            parseFinite(std::string_view(*text).substr(0, text->size() - (text->ends_with('%') ? 1 : 0)));
        if (gates.maxLossPercent < 0.0 || gates.maxLossPercent > 100.0)
            throw badOptionValue(Option::MaxLoss, *text, "a percentage from 0 to 100");
    }
    return gates;
}

std::vector<std::string> gateFailures(const Gates& gates, const Result& result) {
    std::vector<std::string> failures;
    for (const Finding& fault : faultsOf(result))
        addFailure(failures, gates, fault);
    checkMinRequests(failures, gates, result);
    return failures;
}

std::vector<std::string> gateFailures(const Gates& gates, const Comparison& comparison) {
    if (!comparison.lineup.empty())
        return lineupFailures(gates, comparison.lineup);
    const Result& before = *comparison.before;
    const Result& after = *comparison.after;
    std::vector<std::string> failures;
    for (const FindingChange& change : comparison.findings) {
        if (change.isRegression() && !restatesVerdict(comparison.findingOf(change)))
            addFailure(failures, gates, comparison.findingOf(change));
    }
    const std::vector<Finding> known = verdictWarningsOf(before);
    const std::vector<std::string> unmodelled = unmodelledIn(before);
    const auto isNew = [&](const std::string& text) { return std::ranges::count(unmodelled, text) == 0; };
    for (const Finding& each : verdictWarningsOf(after)) {
        if (each.rule == notModelledRule ? std::ranges::any_of(unmodelledIn(after), isNew)
                                         : std::ranges::count(known, each.rule, &Finding::rule) == 0)
            addFailure(failures, gates, each);
    }
    checkMinRequests(failures, gates, after);
    if (const auto why = gates.maxLossPercent ? lossBeyond(*gates.maxLossPercent, comparison) : std::nullopt)
        failures.push_back(fmt::format("--max-loss {}: {}", *gates.maxLossPercent, *why));
    if (gates.maxLossPercent && comparison.hasReplays()) {
        if (const std::optional<std::string> why = hitLossBeyond(*gates.maxLossPercent, comparison))
            failures.push_back(fmt::format("--max-loss {}: {}", *gates.maxLossPercent, *why));
    }
    return failures;
}

} // namespace kvatlas
