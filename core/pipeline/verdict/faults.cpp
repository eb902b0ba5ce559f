#include "pipeline/verdict/faults.h"

#include "analysis/pools.h"
#include "base/text.h"
#include "engines/engines.h"
#include "map/pool_wording.h"
#include "map/wording.h"
#include "pipeline/transfer/transfer_report.h"
#include "pipeline/verdict/outlook.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr std::string_view tooCloseRule = "too-close-to-call";
constexpr std::string_view noRequestRule = "no-request-fits";

Finding verdictWarning(std::string_view rule, std::string title, std::string message, std::string advice) {
    return {.rule = std::string(rule),
            .severity = Severity::Warning,
            .title = std::move(title),
            .message = std::move(message),
            .advice = std::move(advice)};
}

std::string adviceOnCloseCall(const Result& result) {
    const std::optional<EstimateRange>& range = result.plan.range;
    const Count longest = range && !range->low.starts ? range->low.maxModelLenThatFits.value_or(0) : 0;
    if (longest == 0 || longest >= result.plan.maxModelLen || result.map.pool().hasNamedPools())
        return "Start it once and open its log, or leave more room; `kvatlas advise` says how.";
    return fmt::format("Lower {}: at the estimate's low end, {} fit. Or start it once and open its log.",
                       flagNamesOf(result.scenario).maxModelLen, counted(longest, "token"));
}

} // namespace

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

} // namespace kvatlas
