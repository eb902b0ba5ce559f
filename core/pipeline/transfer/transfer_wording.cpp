#include "pipeline/transfer/transfer_wording.h"

#include "base/text.h"
#include "pipeline/transfer/transfer.h"
#include "source/arguments.h"
#include "source/shell_words.h"

#include <fmt/core.h>
#include <set>
#include <utility>

namespace kvatlas {
namespace {

std::string sourceRanksText(const std::vector<RunLane>& lanes) {
    std::set<int> ranks;
    for (const RunLane& lane : lanes)
        ranks.insert(static_cast<int>(lane.prefillRank));
    return (ranks.size() == 1 ? "prefill rank " : "prefill ranks ") +
           rangesText(std::vector(ranks.begin(), ranks.end()));
}

std::string transferHeadline(const TransferReport& report) {
    if (!report.incompatibilities.empty())
        return "Decode cannot read these blocks. " + report.incompatibilities.front().message;
    const RunTotals totals = totalsOf(report.runs.lanes);
    if (totals.runs == 0 && report.decode.refusal)
        return "The decode server does not start. " + report.decode.refusal->message;
    if (totals.runs == 0)
        return "No transfer could be worked out between these two.";
    return fmt::format("For a request of {}, decode rank {} {} {} from {} in {}.", counted(report.tokens, "token"),
                       report.decode.plan.rank, report.runs.isSupported ? "reads" : "needs", toText(totals.bytes),
                       sourceRanksText(report.runs.lanes),
                       counted(totals.runs, report.runs.isSupported ? "descriptor" : "run"));
}

/// Empty unless a fault matters more than what is read.
std::string transferFaultHeadline(const Result& result) {
    const TransferReport& report = *result.transfer;
    if (!report.incompatibilities.empty())
        return "";
    if (const Finding* stale = firstFinding(result, "stale-blocks"))
        return staleHeadline(result, *stale);
    if (firstFinding(result, "fragmented-transfer") == nullptr || !report.otherOrder)
        return "";
    const Count from = result.plan.tensorParallel;
    const Count to = report.decode.plan.tensorParallel;
    return (from == to ? "" : fmt::format("Prefill tp {} → decode tp {}: ", from, to)) + runsHeadline(report);
}

std::string measuringWords(const Result& result) {
    const std::optional<MeasuredMoves>& moves = result.transfer->measured;
    if (!moves)
        return "";
    const bool lacksFence = moves->pool && moves->pool->fence != result.scenario.fence;
    return fmt::format(" --allocate {}{}{}", quoteWord(moves->device.id),
                       lacksFence ? fmt::format(" --fence {}", nameOf(moves->pool->fence)) : "",
                       result.verification ? " --verify" : "");
}

std::string measuredText(const MeasuredMoves& moves) {
    std::vector<std::string> parts;
    if (const std::optional<RequestCopy>& copy = moves.copy) {
        const bool isRight = copy->wronglyCopied().isZero() && copy->wrongInViews.isZero();
        parts.push_back(fmt::format("{} moved between two caches, {}", toText(copy->moved.bytes),
                                    isRight ? "and every byte arrived" : "but not every byte arrived"));
    }
    if (const std::optional<PoolRecord>& pool = moves.pool) {
        parts.push_back(fmt::format("with --fence {}, {} of {} came back from the block pool stale",
                                    nameOf(pool->fence), pool->staleBlocks == 0 ? "none" : grouped(pool->staleBlocks),
                                    counted(pool->blocks, "block")));
    }
    return fmt::format("On {}: {}.", moves.device.id,
                       parts.empty() ? "the caches have no block to move" : joined(parts, "; "));
}

} // namespace

void leadWithTransfer(Verdict& verdict, const Result& result) {
    const TransferReport& report = *result.transfer;
    if (result.refusal)
        verdict.details.insert(verdict.details.begin(), "On the prefill side: " + verdict.headline);
    verdict.headline = transferHeadline(report);
    if (report.decode.refusal && !report.runs.lanes.empty())
        verdict.details.insert(verdict.details.begin(),
                               "The decode server does not start. " + report.decode.refusal->message);
    if (report.measured)
        verdict.details.insert(verdict.details.begin(), measuredText(*report.measured));
    if (std::string fault = transferFaultHeadline(result); !fault.empty())
        verdict.details.push_back(std::exchange(verdict.headline, std::move(fault)));
    std::ranges::move(caveatsIn(report.notes), std::back_inserter(verdict.caveats));
}

std::string staleHeadline(const Result& result, const Finding& finding) {
    const auto blocks = finding.figures.find("stale_blocks");
    const auto layers = finding.figures.find("stale_layers");
    if (layers == finding.figures.end())
        return finding.title + ".";
    const std::string where = counted(layers->second, "layer");
    if (blocks == finding.figures.end() || !result.transfer || !result.transfer->measured ||
        !result.transfer->measured->pool)
        return fmt::format("{}: {} at risk.", finding.title, where);
    return fmt::format("Stale blocks: {} of {} were saved before being written, in {}.", grouped(blocks->second),
                       grouped(result.transfer->measured->pool->blocks), where);
}

std::string runsHeadline(const TransferReport& report) {
    return fmt::format("{} cuts one request into {}, where {} needs {}.",
                       report.runs.order.empty() ? "This layout" : report.runs.order,
                       counted(totalsOf(report.runs.lanes).runs, "run"), report.otherOrder.value().order,
                       grouped(totalsOf(report.otherOrder->lanes).runs));
}

std::string runsText(const RunTotals& totals) {
    if (totals.runs == 0)
        return "none";
    const Bytes least = totals.runsByLength.begin()->first;
    const Bytes most = totals.runsByLength.rbegin()->first;
    return fmt::format("{} of {}{}", grouped(totals.runs), toText(least), least == most ? "" : " to " + toText(most));
}

std::string shareText(const RankShare& share) {
    const auto span = [&](std::string_view noun) {
        return share.count == 1
                   ? fmt::format("{} {} of {}", noun, share.first, share.total)
                   : fmt::format("{}s {}-{} of {}", noun, share.first, share.first + share.count - 1, share.total);
    };
    switch (share.spread) {
    case Spread::Split:
        return span("head");
    case Spread::Replicated:
        return span("head") + ", replicated";
    case Spread::State:
        return share.count == share.total ? "all of each state" : "state " + span("part");
    case Spread::Whole:
        break;
    }
    return "all that every rank holds whole";
}

std::vector<std::string> transferCommands(const Result& result) {
    const Result& decode = result.transfer->decode;
    ObservedScenario derived = canReplan(result) ? decodeSideOf(basisOf(result)) : basisOf(result);
    derived.scenario.rank = decode.scenario.rank;
    if (commandLine(derived.scenario, derived.observation) != commandLine(decode)) {
        Scenario prefill = result.scenario;
        prefill.decodeTp.reset();
        return {commandLine(prefill, result.observation) + " -o prefill.json", commandLine(decode) + " -o decode.json",
                "kvatlas transfer prefill.json decode.json" + measuringWords(result)};
    }
    const Count rank = decode.scenario.rank.value_or(0);
    const std::string command = commandLine(result, "transfer");
    return {command + (rank > 0 ? fmt::format(" --decode-rank {}", rank) : "") + measuringWords(result)};
}

} // namespace kvatlas
