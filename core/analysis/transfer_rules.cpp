#include "analysis/transfer_rules.h"

#include "base/scan.h"
#include "base/text.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr std::string_view onDecodeSide = ", on the decode side";

bool isTransferRule(std::string_view rule) {
    return scan::isAmong(rule, {"pd-incompatible", "fragmented-transfer", "stale-blocks", "wrong-bytes"});
}

} // namespace

Finding pdIncompatible(const Incompatibility& found, std::string_view connector) {
    Finding finding{.rule = "pd-incompatible",
                    .severity = Severity::Error,
                    .title = fmt::format("Prefill and decode cannot be paired: {}", found.field),
                    .message = found.message,
                    .advice = found.advice};
    if (found.isSilent)
        finding.message += fmt::format(" {} does not check this, so decode gets wrong bytes and no error.", connector);
    return finding;
}

std::optional<Finding> fragmentedTransfer(const OrderedRuns& runs, const OrderedRuns& other, const FlagNames& flags) {
    constexpr Count leastGain = 4;
    const RunTotals now = totalsOf(runs.lanes);
    const RunTotals then = totalsOf(other.lanes);
    if (then.runs == 0 || now.runs / then.runs < leastGain)
        return std::nullopt;
    const RunLane& shortest = *std::ranges::min_element(runs.lanes, {}, &RunLane::length);
    const Bytes first = shortest.from.offsetOf(0, 1);
    return Finding{
        .rule = "fragmented-transfer",
        .severity = Severity::Warning,
        .title = "A request is cut into many short runs",
        .message = fmt::format("In {} a decode rank reads {} of {} on average for one request. In {} it would read {} "
                               "of {}, {} times fewer.",
                               runs.order.empty() ? "this layout" : runs.order, counted(now.runs, "run"),
                               toText(now.meanLength()), other.order, grouped(then.runs), toText(then.meanLength()),
                               grouped(now.runs / then.runs)),
        .advice = fmt::format("Set {}={} on both servers.", flags.strideOrder, other.order),
        .focus = Place{shortest.from.buffer, {first, first + shortest.length}},
        .figures = {{"runs", now.runs}, {"other_runs", then.runs}}};
}

std::vector<Finding> decodeFaults(const Review& decode) {
    std::vector<Finding> faults;
    for (const Finding& finding : decode.findings) {
        if (finding.severity != Severity::Error)
            continue;
        faults.push_back({.rule = finding.rule,
                          .severity = finding.severity,
                          .title = finding.title + std::string(onDecodeSide),
                          .message = finding.message,
                          .advice = finding.advice,
                          .figures = finding.figures});
    }
    return faults;
}

bool isOnDecodeSide(const Finding& finding) {
    return finding.title.ends_with(onDecodeSide);
}

void dropTransferFindings(Review& review) {
    std::erase_if(review.findings,
                  [](const Finding& each) { return isTransferRule(each.rule) || isOnDecodeSide(each); });
    std::erase_if(review.skipped, [](const SkippedRule& each) { return isTransferRule(each.rule); });
}

} // namespace kvatlas
