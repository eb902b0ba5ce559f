#include "analysis/capacity.h"
#include "analysis/pools.h"
#include "base/text.h"
#include "figure/wording/view_form.h"
#include "pipeline/replay/replay_wording.h"
#include "pipeline/transfer/transfer_wording.h"
#include "pipeline/verdict/outlook.h"
#include "report/csv_sheet.h"
#include "report/reports.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

void writeAllocationRows(Sheet& sheet, const AllocationRecord& record) {
    const auto write = [&](std::string_view name, const std::optional<Tally>& tally) {
        if (tally) {
            sheet.row("allocation", fmt::format("predicted_{}_bytes", name), tally->predicted, "", "", "", "", "", "");
            sheet.row("allocation", fmt::format("measured_{}_bytes", name), tally->measured, "", "", "", "", "", "");
        }
    };
    write("drop", Tally{record.predictedDrop, record.measuredDrop});
    write("peak", record.peak);
    write("allocated", record.allocated);
    write("reserved", record.reserved);
}

void writeReplayRows(Sheet& sheet, const ReplayReport& report, std::string_view estimate) {
    sheet.row("replay", "hit_rate", report.hitRate(), estimate, "", "", "", "", report.source.title);
    for (const auto& [name, value] : replayTotalsOf(report.replay))
        sheet.row("replay", name, value, estimate, "", "", "", "", "");
    if (!report.curve)
        return;
    // A point is named by its bytes on a rank.
    for (const HitPoint& point : report.curve->points) {
        sheet.row("hit_curve", point.bytes, report.shareOf(point.hitTokens), "", "", "", "", "",
                  fmt::format("{} blocks; {} preemptions", point.numBlocks, point.preemptions));
    }
}

void writeServerRows(Sheet& sheet, const ServerState& server) {
    const auto write = [&](std::string_view name, std::optional<Count> value, std::string_view detail = "") {
        sheet.row("server", name, value, "", "", "", "", "", detail);
    };
    const SchedulerUse& use = server.total;
    write("capacity", use.capacity, server.unit);
    write("held", use.held, server.unit);
    write("running_requests", use.running);
    write("waiting_requests", use.waiting);
    write("queried_tokens", use.queriedTokens);
    write("hit_tokens", use.hitTokens);
    write("preemptions", use.preemptions);
    write("read_at", std::nullopt, server.readAt.value_or(""));
}

void writeTransferRows(Sheet& sheet, const TransferReport& report) {
    std::string_view section = "transfer";
    const auto write = [&](std::string_view name, const auto& value, std::string_view detail = "") {
        sheet.row(section, name, value, "", "", "", "", "", detail);
    };
    write("regions", report.regions, report.connector);
    if (const RunTotals totals = totalsOf(report.runs.lanes); totals.runs > 0) {
        write("descriptors", totals.runs, report.runs.order);
        write("bytes", totals.bytes);
    }
    if (report.otherOrder)
        write("descriptors_in_other_order", totalsOf(report.otherOrder->lanes).runs, report.otherOrder->order);
    for (const RankShare& share : report.shares) {
        write("share_bytes", share.bytes,
              fmt::format("decode rank {} from prefill rank {}: {}", share.decodeRank, share.prefillRank,
                          shareText(share)));
    }
    if (!report.measured)
        return;
    const MeasuredMoves& moves = *report.measured;
    const auto whole = [](double value) { return static_cast<Count>(std::clamp(value, 0.0, 1e18)); };
    section = "measured";
    if (moves.copy) {
        write("copied_bytes", moves.copy->moved.bytes, moves.device.id);
        for (const MoveTiming& timing : moves.copy->moved.timings)
            write("copy_nanoseconds", whole(timing.seconds * 1e9), nameOf(timing.method));
    }
    for (const CurvePoint& point : moves.curve.points) {
        write("bytes_per_second", whole(point.bytesPerSecond),
              fmt::format("{}, in runs of {} bytes", nameOf(point.method), point.runLength.count()));
    }
    if (moves.update) {
        write("updated_bytes", moves.update->bytes);
        write("update_nanoseconds", whole(moves.update->seconds * 1e9));
    }
    if (moves.pool)
        write("stale_blocks", moves.pool->staleBlocks, nameOf(moves.pool->fence));
}

} // namespace

std::vector<Total> totalsOf(const Result& result) {
    const Pool& pool = result.map.pool();
    const bool isDrawn = pool.known.tensors ? !result.map.buffers().empty() : pool.known.plan;
    return {{"requests_that_fit", result.refusal ? std::nullopt : requestsThatFit(pool)},
            {"request_len", ifKnown(isDrawn && pool.known.plan, pool.requestLength), false},
            {"block_size", result.plan.blockSize, false},
            {"num_blocks", ifKnown(isDrawn && (pool.known.plan || pool.numBlocks > 0), pool.numBlocks)},
            {"kv_cache_tokens", result.plan.kvCacheTokens},
            {"budget_bytes", byteCount(pool.budget)},
            {"planned_bytes", ifKnown(pool.known.sharing, pool.plannedBytes().count())},
            {"allocated_bytes", ifKnown(pool.known.tensors, result.map.allocatedBytes().count())},
            {"peak_bytes", ifKnown(result.map.provenance() != Provenance::Captured, result.map.peakBytes().count())},
            {"needed_bytes", byteCount(result.plan.neededBytes), false}};
}

std::vector<std::pair<std::string, Count>> replayTotalsOf(const Replay& replay) {
    std::vector<std::pair<std::string, Count>> totals = {{"requests", replay.requests.size()},
                                                         {"rejected", replay.rejected},
                                                         {"concurrency", replay.concurrency},
                                                         {"prompt_tokens", replay.promptTokens},
                                                         {"best_hit_tokens", replay.bestHitTokens},
                                                         {"hit_tokens", replay.hitTokens},
                                                         {"host_hit_tokens", replay.hostHitTokens},
                                                         {"computed_tokens", replay.computedTokens},
                                                         {"preemptions", replay.preemptions},
                                                         {"evictions", replay.evictions},
                                                         {"peak_blocks", replay.peakBlocks},
                                                         {"peak_running", replay.peakRunning},
                                                         {"steps", replay.steps}};
    for (std::size_t cause = 0; cause < missCauseCount; ++cause)
        totals.emplace_back(fmt::format("missed_{}", namesOf(MissCause{}).at(cause)), replay.missedTokens.at(cause));
    return totals;
}

std::string csvReport(const Result& result) {
    const MemoryMap& map = result.map;
    const bool isEstimate = map.pool().budgetIsEstimate;
    const std::string_view estimate = marked(isEstimate);
    const std::string_view sizeEstimate = marked(!sizeMark(map.pool()).empty());
    Sheet sheet;
    sheet.row("section", "name", "value", "estimate", "layer", "group", "buffer", "offset", "detail");
    const auto writeText = [&](std::string_view name, std::string_view text) {
        sheet.row("verdict", name, "", "", "", "", "", "", text);
    };
    writeVerdict(verdictOf(result), writeText);
    writeText("model", result.scenario.modelName);
    writeText("engine", result.plan.engine);
    writeText("provenance", nameOf(map.provenance()));
    writeText("command", joined(commandsOf(result), " && "));
    for (const Total& total : totalsOf(result)) {
        const bool isAssumed = map.pool().sizesAreAssumed && total.name.ends_with("bytes");
        sheet.row("summary", total.name, total.value, marked(isAssumed || (isEstimate && total.followsBudget)), "", "",
                  "", "", "");
    }
    if (const std::optional<Capacity> capacity = capacityOf(map.pool(), map.pool().requestLength)) {
        sheet.row("capacity", "requests", capacity->requests, estimate, "", "", "", "", "");
        sheet.row("capacity", "at_prefill_peak", capacity->atPeak, estimate, "", "", "", "", "");
        sheet.row("capacity", "while_decoding", capacity->decoding, estimate, "", "", "", "", "");
        sheet.row("capacity", "tokens_held", capacity->tokens, estimate, "", "", "", "", "");
    }
    for (const PoolUse& use : poolUses(map.pool(), map.pool().requestLength)) {
        const auto write = [&](std::string_view name, const auto& value) {
            sheet.row("pool", name, value, name.ends_with("bytes") ? sizeEstimate : estimate, "", "", "", "",
                      map.pool().labels.at(use.space.index).name);
        };
        write("bytes", use.size());
        write("requests", use.requests);
        write("stranded_bytes", use.stranded());
    }
    if (const std::optional<Count>& most = map.pool().requestSlots)
        sheet.row("capacity", "max_running_requests", most, estimate, "", "", "", "", "");
    if (const std::optional<ServerState>& server = result.observation.server)
        writeServerRows(sheet, *server);
    if (const std::optional<HostCache>& host = result.plan.host) {
        sheet.row("host", "bytes_on_rank", host->onRank, "", "", "", "", "", "");
        sheet.row("host", "bytes_on_node", host->onNode, "", "", "", "", "", "");
        sheet.row("host", "distinct_tokens", host->tokens, "", "", "", "", "", "");
    }
    for (const Category category : allCategories) {
        const std::optional<Bytes> size = knownBytes(result.ledger, map.pool().known, category);
        if (size || isAlwaysListed(category))
            sheet.row("ledger", nameOf(category), size, sizeEstimate, "", "", "", "", "");
    }
    if (result.snapshot && result.torch) {
        sheet.row("torch", "reserved_bytes", result.torch->reserved, "", "", "", "", "", "");
        sheet.row("torch", "allocated_bytes", result.torch->allocated, "", "", "", "", "", "");
    }
    if (result.allocation)
        writeAllocationRows(sheet, *result.allocation);
    if (result.transfer)
        writeTransferRows(sheet, *result.transfer);
    if (result.replay)
        writeReplayRows(sheet, *result.replay, estimate);
    for (const SkippedRule& rule : result.review.skipped)
        sheet.row("skipped_rule", rule.rule, "", "", "", "", "", "", rule.reason);
    for (const Finding& finding : result.review.findings) {
        sheet.row("finding", finding.rule, finding.bytes, sizeEstimate, "", "", "", "",
                  fmt::format("{}: {} {}", nameOf(finding.severity), finding.message, finding.advice));
    }
    for (std::size_t index = 0; index < map.buffers().size(); ++index) {
        const MappedBuffer& buffer = map.buffers()[index];
        sheet.row("buffer", map.pool().known.strides ? rolesText(map, {index}) : "", buffer.memoryBytes(), sizeEstimate,
                  "", "", index, "", buffer.address ? fmt::format("at {:#x}", buffer.address->value()) : "");
    }
    for (const View& view : map.views()) {
        sheet.row("view", nameOf(view.role), view.bytesPerBlock() * view.blockCount(), sizeEstimate, view.layer,
                  view.group.index, view.buffer.index, view.offset, formText(map.pool(), view));
    }
    return sheet.take();
}

std::string csvReport(const Advice& advice) {
    Sheet sheet;
    sheet.row("section", "name", "outlook", "cards", "request_len", "requests", "fewest_requests", "most_requests",
              "distinct_tokens", "duplicated_bytes", "estimate", "remove", "add", "detail");
    writeVerdict(verdictOf(advice), [&](std::string_view name, std::string_view text) {
        sheet.row("verdict", name, "", "", "", "", "", "", "", "", "", "", "", text);
    });
    const auto write = [&](std::string_view section, std::string_view name, const Result& result,
                           const CommandEdit& edit, std::optional<Bytes> duplicated, std::string_view detail) {
        const std::optional<Load> load = loadOf(result);
        const auto figure = [&](Count Load::* member) { return load ? std::optional((*load).*member) : std::nullopt; };
        sheet.row(section, name, nameOf(outlookOf(result)), cardsOf(result.plan), figure(&Load::length),
                  figure(&Load::requests), figure(&Load::fewest), figure(&Load::most), figure(&Load::tokens),
                  load ? duplicated : std::nullopt, marked(result.map.pool().budgetIsEstimate),
                  joined(edit.remove, " "), addedText(edit), detail);
    };
    write("present", advice.result->scenario.modelName, *advice.result, {}, std::nullopt, commandLine(advice));
    for (const Suggestion& each : advice.suggestions) {
        write("advice", each.title, *each.result, each.edit, std::nullopt,
              each.replay ? gainText(advice, each) + " " + each.price : each.price);
    }
    for (const ParallelLayout& each : advice.layouts)
        write("layout", toText(each.split), *each.result, each.edit, each.duplicated, "");
    return sheet.take();
}

} // namespace kvatlas
