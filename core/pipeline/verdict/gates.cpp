#include "pipeline/verdict/gates.h"

#include "analysis/capacity.h"
#include "analysis/pools.h"
#include "base/text.h"
#include "engines/engines.h"
#include "map/pool_wording.h"
#include "map/wording.h"
#include "pipeline/advice/advice.h"
#include "pipeline/replay/replay_wording.h"
#include "pipeline/transfer/transfer_report.h"
#include "pipeline/verdict/outlook.h"
#include "source/options/options.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr std::string_view tooCloseRule = "too-close-to-call";
constexpr std::string_view noRequestRule = "no-request-fits";
constexpr std::string_view notModelledRule = "not-modelled";

Finding verdictWarning(std::string_view rule, std::string title, std::string message, std::string advice) {
    return {.rule = std::string(rule),
            .severity = Severity::Warning,
            .title = std::move(title),
            .message = std::move(message),
            .advice = std::move(advice)};
}

std::optional<Finding> noRequestFits(const Result& result) {
    const std::string_view lengthFlag = flagNamesOf(result.scenario).maxModelLen;
    const Pool& pool = result.map.pool();
    if (result.refusal)
        return std::nullopt;
    if (rejectsRequestLength(result)) {
        return verdictWarning(noRequestRule, "The requests are too long",
                              fmt::format("The engine rejects requests of {}, as its limit is {}.",
                                          counted(*result.scenario.requestLength, "token"),
                                          grouped(*result.plan.maxModelLen)),
                              fmt::format("Raise {}, or lower --request-len.", lengthFlag));
    }
    if (requestsThatFit(pool) != 0U)
        return std::nullopt;
    if (isLongerThanAdmitted(pool, pool.requestLength)) {
        return verdictWarning(
            noRequestRule, "No request fits",
            fmt::format("Whatever the unified memory holds, {}.", admissionText(pool)),
            fmt::format("Lower {}; `kvatlas advise` says what raises the scheduler's limit.", lengthFlag));
    }
    return verdictWarning(noRequestRule, "No request fits",
                          fmt::format("The {} cannot hold one request of {}.", limitingPoolText(pool),
                                      counted(pool.requestLength, "token")),
                          fmt::format("Give the cache more memory, or lower {}.", lengthFlag));
}

std::vector<std::string> unmodelledIn(const Result& result) {
    std::vector<std::string> texts;
    const auto add = [&](const std::vector<Note>& notes) {
        for (std::string& text : caveatsIn(notes)) {
            if (std::ranges::count(texts, text) == 0)
                texts.push_back(std::move(text));
        }
    };
    add(result.plan.notes);
    if (result.transfer) {
        add(result.transfer->notes);
        add(result.transfer->decode.plan.notes);
    }
    return texts;
}

std::string adviceOnCloseCall(const Result& result) {
    const std::optional<EstimateRange>& range = result.plan.range;
    const Count longest = range && !range->low.starts ? range->low.maxModelLenThatFits.value_or(0) : 0;
    if (longest == 0 || longest >= result.plan.maxModelLen || result.map.pool().hasNamedPools())
        return "Start it once and open its log, or leave more room; `kvatlas advise` says how.";
    return fmt::format("Lower {}: at the estimate's low end, {} fit. Or start it once and open its log.",
                       flagNamesOf(result.scenario).maxModelLen, counted(longest, "token"));
}

std::vector<Finding> verdictWarningsOf(const Result& result) {
    std::vector<Finding> warnings;
    if (outlookOf(result) == Outlook::TooCloseToCall) {
        warnings.push_back(verdictWarning(
            tooCloseRule, "Too close to call",
            "The free memory is an estimate: the engine starts at one end of its range, and not at the other.",
            adviceOnCloseCall(result)));
    }
    if (std::optional<Finding> finding = noRequestFits(result))
        warnings.push_back(std::move(*finding));
    if (const std::vector<std::string> texts = unmodelledIn(result); !texts.empty()) {
        warnings.push_back(verdictWarning(notModelledRule, "Something is not modelled", joined(texts, " "),
                                          "The figures may be wrong. A log or a capture of a real start checks them."));
    }
    return warnings;
}

/// A saved file may be older than the rules for these warnings, so they are worked out anew.
std::vector<Finding> faultsOf(const Result& result) {
    std::vector<Finding> faults = verdictWarningsOf(result);
    std::ranges::copy_if(result.review.findings, std::back_inserter(faults), [](const Finding& finding) {
        return finding.severity > Severity::Info && !restatesVerdict(finding);
    });
    if (result.verification && result.verification->corruptedBlocks > 0) {
        faults.push_back({.rule = "--verify",
                          .severity = Severity::Error,
                          .message = counted(result.verification->corruptedBlocks, "block") + " came back corrupted."});
    }
    std::ranges::stable_sort(faults, std::greater{}, &Finding::severity);
    return faults;
}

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

bool restatesVerdict(const Finding& finding) {
    return finding.rule == tooCloseRule || finding.rule == noRequestRule || finding.rule == notModelledRule;
}

void addVerdictFindings(Result& result) {
    std::erase_if(result.review.findings, restatesVerdict);
    for (Finding& warning : verdictWarningsOf(result))
        result.review.add(std::move(warning));
}

Severity worstSeverity(const Result& result) {
    const std::vector<Finding> faults = faultsOf(result);
    return faults.empty() ? Severity::Info : faults.front().severity;
}

std::string admissionText(const Pool& pool) {
    return fmt::format("the scheduler takes requests of at most {}{}, not {}", estimateMark(pool),
                       counted(pool.arena.value().longestRequest.value(), "token"), grouped(pool.requestLength));
}

bool rejectsRequestLength(const Result& result) {
    return result.plan.maxModelLen && result.scenario.requestLength > result.plan.maxModelLen;
}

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
