#include "figure/transfer/transfer_figure.h"

#include "base/text.h"
#include "figure/charts/cards.h"
#include "figure/finding/case_wording.h"
#include "figure/transfer/move_curve.h"
#include "figure/transfer/move_timeline.h"
#include "figure/transfer/move_wording.h"
#include "figure/transfer/transfer_runs.h"
#include "figure/transfer/transfer_shares.h"
#include "pipeline/transfer/transfer_wording.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas {

namespace {

/// The one whose picture comes first.
const Finding* leadingMoveFault(const Result& result) {
    const Finding* stale = firstFinding(result, "stale-blocks");
    return stale != nullptr || !result.transfer->otherOrder ? stale : firstFinding(result, "fragmented-transfer");
}

/// Empty unless windows make the bytes that are read fewer than those that the start-up check counts.
std::string whyLessIsRead(const TransferReport& report) {
    const PlanReport& plan = report.decode.plan;
    const Bytes read = totalsOf(report.runs.lanes).bytes;
    const bool hasWindows = std::ranges::any_of(report.decode.map.pool().groups, [](const Group& group) {
        return group.kind == GroupKind::SlidingWindow || group.kind == GroupKind::ChunkedLocal;
    });
    if (!hasWindows || plan.maxModelLen != report.tokens || plan.neededBytes.value_or(Bytes()) <= read)
        return "";
    return fmt::format("{} is read, though one request needs {} of a decode rank's cache: a layer with a window sends "
                       "only that window, while the engine also keeps room for the tokens that it is prefilling.",
                       toText(read), toText(plan.neededBytes.value_or(Bytes())));
}

} // namespace

std::string transferTitle(const Result& result) {
    const TransferReport& report = *result.transfer;
    if (const Finding* fault = leadingMoveFault(result))
        return claimOf(result, *fault);
    const RunTotals totals = totalsOf(report.runs.lanes);
    if (totals.runs == 0)
        return report.incompatibilities.empty() ? "No transfer could be worked out"
                                                : "These two servers cannot be paired";
    return fmt::format("Decode rank {} {} {} in {}", report.decode.plan.rank,
                       report.runs.isSupported ? "reads" : "would need", toText(totals.bytes),
                       counted(totals.runs, "run"));
}

Scene transferHead(const Result& result, double width) {
    const TransferReport& report = *result.transfer;
    const Finding* fault = leadingMoveFault(result);
    Scene scene(width);
    const auto lineAt = [&](double y) { return Rect{margin, y, scene.innerWidth()}; };
    double y = scene.paragraph(lineAt(8), transferTitle(result),
                               {largeFont, fault != nullptr ? inkOf(fault->severity) : Ink::Text});
    if (fault != nullptr)
        y = scene.paragraph(lineAt(y), fault->advice, {bodyFont});
    if (const std::optional<Refusal>& refusal = report.decode.refusal)
        y = scene.paragraph(lineAt(y), "The decode server does not start. " + refusal->message, {bodyFont, Ink::Error});
    for (const Note& note : report.notes) {
        if (note.kind == NoteKind::Unmodelled)
            y = scene.paragraph(lineAt(y), note.text, {smallFont, Ink::Warning});
    }
    y += 4;
    for (const Finding& finding : result.review.findings) {
        if (finding.rule == "pd-incompatible" || finding.rule == "wrong-bytes")
            y = placeCard(scene, y, findingContent(finding, width, finding.title), finding.severity) + 6;
    }
    scene.setHeight(y);
    return scene;
}

Scene runsFigure(const Result& result, double width) {
    const TransferReport& report = *result.transfer;
    Scene scene(width);
    if (report.runs.lanes.empty())
        return scene;
    double y = drawHeading(scene, 8, "One request's runs",
                           fmt::format("{}, through {}{}", counted(report.tokens, "token"),
                                       report.connector.empty() ? "no known connector" : report.connector,
                                       !report.connector.empty() && report.connectorIsAssumed ? " (assumed)" : ""));
    if (const std::string why = whyLessIsRead(report); !why.empty())
        y = scene.paragraph({margin, y - 2, scene.innerWidth()}, why, {bodyFont}) + 4;
    scene.setHeight(drawTransferRuns(scene, y + 2, result) + 4);
    return scene;
}

Scene sharesFigure(const Result& result, double width) {
    const TransferReport& report = *result.transfer;
    Scene scene(width);
    if (report.shares.empty())
        return scene;
    const double y = drawHeading(scene, 8, "Who reads what",
                                 fmt::format("prefill on {}, decode on {}", counted(result.plan.tensorParallel, "rank"),
                                             grouped(report.decode.plan.tensorParallel)));
    scene.setHeight(drawRankShares(scene, y, report) + 4);
    return scene;
}

Scene savesFigure(const Result& result, double width) {
    Scene scene(width);
    const std::optional<SaveOrder> order = saveOrderOf(result);
    if (!order)
        return scene;
    double y = drawHeading(scene, 8, "Saving to the block pool", "");
    y = scene.paragraph({margin, y - 2, scene.innerWidth()}, saveOrderText(*order),
                        {bodyFont, order->pool.staleBlocks == 0 ? Ink::Good : Ink::Text});
    scene.setHeight(drawSaveOrder(scene, y + 2, result) + 4);
    return scene;
}

SpeedFigure speedFigure(const MeasuredMoves& moves, double width, bool withCurves) {
    SpeedFigure figure{Scene(width), bandwidthChart(moves)};
    Scene& scene = figure.scene;
    const double y =
        drawHeading(scene, 8, "Bandwidth by run length",
                    fmt::format("measured within {} ({}); no network is involved", moves.device.id, moves.device.name));
    figure.chartBox = {margin, y, scene.innerWidth(), 240};
    if (withCurves)
        drawLineChart(scene, figure.chartBox, figure.chart);
    drawAxisTitles(scene, figure.chartBox, figure.chart);
    if (moves.copy)
        markRequestOnChart(scene, figure.chartBox, figure.chart, moves.copy->moved);
    const Rect plot = plotArea(figure.chartBox);
    scene.setHeight(drawCurveLegend(scene, {plot.x, figure.chartBox.bottom(), plot.width}, figure.chart) + 12);
    return figure;
}

} // namespace kvatlas
