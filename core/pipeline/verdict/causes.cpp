#include "pipeline/verdict/causes.h"

#include "base/text.h"
#include "map/wording.h"
#include "pipeline/transfer/transfer_report.h"
#include "pipeline/verdict/outlook.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas {
namespace {

std::optional<std::size_t> positionOfRule(const Result& result, std::string_view rule, bool onDecode = false) {
    const std::vector<Finding>& findings = result.review.findings;
    const auto found = std::ranges::find_if(
        findings, [&](const Finding& each) { return each.rule == rule && isOnDecodeSide(each) == onDecode; });
    return found == findings.end() ? std::nullopt : std::optional(static_cast<std::size_t>(found - findings.begin()));
}

/// The first of these rules whose bytes alone would cover what is lacking.
std::optional<std::size_t> accountFor(const Result& result, Bytes lacking,
                                      std::initializer_list<std::string_view> rules) {
    for (const std::string_view rule : rules) {
        const std::optional<std::size_t> index = positionOfRule(result, rule);
        if (index && result.review.findings[*index].bytes >= lacking)
            return index;
    }
    return std::nullopt;
}

std::optional<std::size_t> causeOfExcess(const Result& result, const Finding& excess) {
    const Bytes slack = result.ledger[Category::AlignmentPadding];
    if (excess.bytes <= slack)
        return positionOfRule(result, "alignment-padding");
    return accountFor(result, excess.bytes.beyond(slack + result.map.pool().reserve.value_or(Bytes())),
                      {"duplicate-allocation", "oversized-table", "uncharged-memory"});
}

/// The engine's own refusals come before anything is allocated, so no waste causes them.
std::optional<std::size_t> causeOfRefusal(const Result& result, const Finding& refused) {
    if (!result.refusal || result.refusal->name != "out_of_memory" || result.map.pool().refusal)
        return std::nullopt;
    const std::optional<std::size_t> index = accountFor(
        result, refused.bytes, {"duplicate-allocation", "oversized-table", "uncharged-memory", "over-budget"});
    return index ? causeOf(result, *index).value_or(*index) : index;
}

std::optional<std::size_t> causeOnDecodeSide(const Result& result, const Finding& finding) {
    if (!result.transfer)
        return std::nullopt;
    const Result& decode = result.transfer->decode;
    const std::optional<std::size_t> own = positionOfRule(decode, finding.rule);
    const std::optional<std::size_t> cause = own ? causeOf(decode, *own) : std::nullopt;
    return cause ? positionOfRule(result, decode.review.findings[*cause].rule, true) : std::nullopt;
}

/// To follow "As a result".
std::string consequenceClause(const Result& result, const Finding& finding) {
    const bool hasSize = !finding.bytes.isZero();
    if (finding.rule == "over-budget") {
        return fmt::format("the cache is {}over its budget",
                           hasSize ? markedFigure(result.map.pool(), toText(finding.bytes)) + " " : "");
    }
    if (finding.rule == "does-not-start") {
        return fmt::format("start-up {} out of memory{}",
                           outlookOf(result) == Outlook::TooCloseToCall ? "may run" : "runs",
                           hasSize ? fmt::format(", ~{} short", toText(finding.bytes)) : "");
    }
    return finding.rule == "wrong-bytes" ? "moved bytes do not arrive intact" : "no request fits";
}

} // namespace

std::optional<std::size_t> causeOf(const Result& result, std::size_t index) {
    const std::vector<Finding>& findings = result.review.findings;
    const Finding& finding = findings.at(index);
    if (isOnDecodeSide(finding))
        return causeOnDecodeSide(result, finding);
    if (finding.rule == "over-budget")
        return causeOfExcess(result, finding);
    if (finding.rule == "does-not-start")
        return causeOfRefusal(result, finding);
    if (finding.rule == "wrong-bytes" && finding.figures.contains("overwritten_blocks"))
        return positionOfRule(result, "block-collision");
    if (finding.rule == "no-request-fits") {
        // Only if the bytes that lie idle in one pool are what the other lacks.
        const std::optional<std::size_t> stranded = positionOfRule(result, "stranded-pool");
        const bool isBySplit = stranded && requestsThatFit(result.map.pool()) == 0U &&
                               findings[*stranded].bytes >= result.plan.neededBytes.value_or(Bytes(UINT64_MAX));
        return isBySplit ? stranded : std::nullopt;
    }
    return std::nullopt;
}

RootCause withConsequences(const Result& result, std::size_t index) {
    const std::vector<Finding>& findings = result.review.findings;
    RootCause cause{index, findings.at(index)};
    std::vector<std::string> clauses;
    for (std::size_t other = 0; other < findings.size(); ++other) {
        if (causeOf(result, other) != index)
            continue;
        cause.finding.severity = std::max(cause.finding.severity, findings[other].severity);
        // The review has the worst first, and a story has it last.
        clauses.insert(clauses.begin(), consequenceClause(result, findings[other]));
    }
    if (!clauses.empty())
        cause.finding.message += fmt::format(" As a result {}.", joined(clauses, ", and "));
    return cause;
}

std::vector<RootCause> causesIn(const Result& result) {
    std::vector<RootCause> causes;
    for (std::size_t index = 0; index < result.review.findings.size(); ++index) {
        if (!causeOf(result, index))
            causes.push_back(withConsequences(result, index));
    }
    std::ranges::stable_sort(causes, std::greater{}, [](const RootCause& cause) { return cause.finding.severity; });
    return causes;
}

} // namespace kvatlas
