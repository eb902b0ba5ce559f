#include "figure/compare/compare_wording.h"
#include "pipeline/compare/lineup.h"
#include "pipeline/replay/replay_report.h"
#include "pipeline/transfer/transfer_report.h"
#include "report/csv_sheet.h"
#include "report/reports.h"

namespace kvatlas {
namespace {

void writeCounts(Sheet& sheet, std::string_view section, std::string_view name, std::optional<Count> old,
                 std::optional<Count> now, bool isEstimate) {
    sheet.row(section, name, old, now, old && now ? std::optional(changeFrom(Bytes(*old), Bytes(*now))) : std::nullopt,
              marked(isEstimate), "");
}

void writeCounterparts(Sheet& sheet, const Comparison& comparison) {
    const SettingsAcross across = comparison.across.value_or(SettingsAcross());
    for (const CarriedSetting& setting : across.carried)
        sheet.row("counterpart", "carried", setting.before, setting.after, "", "", "");
    for (const std::string& text : across.onlyBefore)
        sheet.row("counterpart", "only_before", text, "", "", "", "");
    for (const std::string& text : across.onlyAfter)
        sheet.row("counterpart", "only_after", "", text, "", "", "");
}

void writeRequestCauses(Sheet& sheet, const Comparison& comparison) {
    if (!comparison.requests)
        return;
    const RequestWaterfall& requests = *comparison.requests;
    const bool isEstimate = !comparison.estimateMark().empty();
    writeCounts(sheet, "requests", "total", requests.before, requests.after, isEstimate);
    for (const RequestCause& cause : requests.causes) {
        sheet.row("requests", cause.name, "", "", cause.change, marked(isEstimate),
                  fmt::format("{}: {} -> {}", cause.title, cause.before, cause.after));
    }
}

/// Buffers, runs and the update kernel, none of which the budget bears on.
void writeStructureRows(Sheet& sheet, const Comparison& comparison) {
    const auto writeSides = [&](std::string_view section, std::string_view name, const auto& sides,
                                const auto& countOf) {
        const std::optional<Count> old = countOf(sides.before);
        const std::optional<Count> now = countOf(sides.after);
        if (old || now)
            writeCounts(sheet, section, name, old, now, false);
    };
    using Side = const std::shared_ptr<const Result>&;
    writeSides("summary", "buffers", comparison,
               [](Side side) { return ifKnown(side->map.pool().known.tensors, side->map.buffers().size()); });
    writeSides("summary", "corrupted_blocks", comparison, [](Side side) {
        return side->verification ? std::optional(side->verification->corruptedBlocks) : std::nullopt;
    });
    writeSides("kernel", "slices_per_block", comparison, [](Side side) { return side->plan.slicesPerBlock; });
    writeSides("kernel", "scratch_bytes", comparison,
               [](Side side) { return byteCount(side->map.pool().limits.scratchNeeded); });
    writeSides("kernel", "scratch_limit_bytes", comparison,
               [](Side side) { return byteCount(side->map.pool().limits.scratchLimit); });
    if (const std::optional<ComparedRuns>& runs = comparison.runs) {
        writeCounts(sheet, "transfer", "runs", runs->before.runs, runs->after.runs, false);
        writeSides("transfer", "descriptors", *runs, [](const ComparedRuns::Side& side) {
            return ifKnown(side.isSupported && !side.result->transfer->connector.empty(), side.runs);
        });
    }
}

/// One row for each layout, the baseline first.
std::string lineupCsv(const std::vector<LineupRow>& rows) {
    Sheet sheet;
    sheet.row("name", "best", "requests", "request_len", "estimate", "cards", "allocated_bytes", "wasted_bytes",
              "buffers", "block_size", "hit_rate", "refusal", "severity", "fault", "model", "engine", "accelerator",
              "command");
    for (const LineupRow& row : rows) {
        const Result& result = *row.result;
        const Pool& pool = result.map.pool();
        const bool isDrawn = !result.map.buffers().empty();
        sheet.row(row.name, marked(row.isBest), row.requests,
                  row.requests ? std::optional(pool.requestLength) : std::nullopt, marked(!sizeMark(pool).empty()),
                  cardsOf(result.plan), isDrawn ? std::optional(result.map.allocatedBytes()) : std::nullopt,
                  isDrawn ? knownWaste(result) : std::nullopt,
                  isDrawn ? std::optional(result.map.buffers().size()) : std::nullopt, result.plan.blockSize,
                  result.replay ? std::optional(result.replay->hitRate()) : std::nullopt,
                  result.refusal ? result.refusal->name : "", row.fault.empty() ? "" : nameOf(row.severity), row.fault,
                  result.scenario.modelName, result.plan.engine, result.plan.accelerator, commandLine(result));
    }
    return sheet.take();
}

} // namespace

std::string csvReport(const Comparison& comparison) {
    if (!comparison.lineup.empty())
        return lineupCsv(lineupRows(comparison.lineup));
    const Result& before = *comparison.before;
    const Result& after = *comparison.after;
    const bool isEstimate = !comparison.estimateMark().empty();
    Sheet sheet;
    sheet.row("section", "name", "before", "after", "change", "estimate", "detail");
    const auto writeSizes = [&](std::string_view section, std::string_view name, Bytes old, Bytes now,
                                bool followsBudget, std::string_view detail = "") {
        sheet.row(section, name, old, now, changeFrom(old, now), marked(isEstimate && followsBudget), detail);
    };
    const auto writeWaterfall = [&](std::string_view section, const Waterfall& waterfall, bool followsBudget) {
        writeSizes(section, "total", waterfall.before, waterfall.after, followsBudget);
        for (const Cause& cause : waterfall.causes)
            sheet.row(section, cause.name, "", "", cause.change, marked(isEstimate && followsBudget), cause.title);
    };
    writeVerdict(verdictOf(comparison), [&](std::string_view name, std::string_view text) {
        sheet.row("verdict", name, "", "", "", "", text);
    });
    sheet.row("verdict", "name", comparison.names.before, comparison.names.after, "", "", "");
    sheet.row("verdict", "engine", before.plan.engine, after.plan.engine, "", "", "");
    sheet.row("verdict", "command", commandLine(before), commandLine(after), "", "", "");
    for (const InputChange& input : comparison.inputs)
        sheet.row("input", input.name, input.before, input.after, "", "", "");
    writeCounterparts(sheet, comparison);
    if (comparison.hasReplays()) {
        const auto old = replayTotalsOf(before.replay->replay);
        const auto now = replayTotalsOf(after.replay->replay);
        for (std::size_t index = 0; index < now.size(); ++index)
            writeCounts(sheet, "replay", now[index].first, old[index].second, now[index].second, isEstimate);
    }
    writeRequestCauses(sheet, comparison);
    const std::vector<Total> oldTotals = totalsOf(before);
    const std::vector<Total> totals = totalsOf(after);
    for (std::size_t index = 0; index < totals.size(); ++index) {
        writeCounts(sheet, "summary", totals[index].name, oldTotals[index].value, totals[index].value,
                    isEstimate && totals[index].followsBudget);
    }
    writeStructureRows(sheet, comparison);
    for (const Category category : allCategories) {
        const std::optional<Bytes> old = knownBytes(before.ledger, before.map.pool().known, category);
        const std::optional<Bytes> now = knownBytes(after.ledger, after.map.pool().known, category);
        if (old && now)
            writeSizes("ledger", nameOf(category), *old, *now, true);
        else if (old || now || isAlwaysListed(category))
            sheet.row("ledger", nameOf(category), old, now, "", marked(isEstimate), "");
    }
    if (comparison.sizeBasis() != SizeBasis::Unknown)
        writeWaterfall(comparison.sizeBasis() == SizeBasis::Planned ? "planned" : "allocated", comparison.allocated,
                       true);
    if (comparison.needed)
        writeWaterfall("needed", *comparison.needed, false);
    for (const FindingChange& change : comparison.findings) {
        writeSizes("finding", change.rule, change.before ? change.before->bytes : Bytes(),
                   change.after ? change.after->bytes : Bytes(), true,
                   fmt::format("{} {}", nameOf(change.trend), nameOf(comparison.findingOf(change).severity)));
    }
    for (const TensorChange& change : comparison.tensors) {
        writeSizes("tensor", titleOf(change), change.before ? change.before->size() : Bytes(),
                   change.after ? change.after->size() : Bytes(), true,
                   fmt::format("{} -> {}", formText(before, change.before), formText(after, change.after)));
    }
    return sheet.take();
}

} // namespace kvatlas
