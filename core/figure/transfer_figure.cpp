#include "figure/transfer_figure.h"

#include "base/text.h"
#include "figure/move_curve.h"
#include "figure/move_timeline.h"
#include "figure/move_wording.h"
#include "figure/overview.h"
#include "figure/transfer_runs.h"
#include "figure/transfer_shares.h"

#include <fmt/core.h>

namespace kvatlas {

std::string transferTitle(const Result& result) {
    const TransferReport& report = *result.transfer;
    const RunTotals totals = totalsOf(report.runs.lanes);
    if (totals.runs == 0)
        return report.incompatibilities.empty() ? "No transfer could be worked out"
                                                : "These two servers cannot be paired";
    return fmt::format("Decode rank {} {} {} in {}", report.decode.plan.rank,
                       report.runs.isSupported ? "reads" : "would need", toText(totals.bytes),
                       counted(totals.runs, "run"));
}

Scene plannedTransferFigure(const Result& result, double width) {
    const TransferReport& report = *result.transfer;
    Scene scene(width);
    double y = 8;
    if (!report.runs.lanes.empty()) {
        y = drawHeading(scene, y, "One request's runs", "to scale; colour is what moves, and the ids are 1, 2, 3…");
        y = drawTransferRuns(scene, y + 2, result) + 12;
    }
    if (!report.shares.empty()) {
        y = drawHeading(scene, y, "Who reads what",
                        fmt::format("prefill on {}, decode on {}", counted(result.plan.tensorParallel, "rank"),
                                    grouped(report.decode.plan.tensorParallel)));
        y = drawRankShares(scene, y, report) + 12;
    }
    scene.setHeight(y);
    return scene;
}

MeasuredFigure measuredMovesFigure(const MeasuredMoves& moves, double width, bool withCurves) {
    MeasuredFigure figure{Scene(width), bandwidthChart(moves)};
    Scene& scene = figure.scene;
    double y = 8;
    if (const std::optional<PoolRecord>& pool = moves.pool) {
        y = drawHeading(scene, y, "Saving to the block pool",
                        fmt::format("a save waits for {}; the producer is held back, so read the order, not the speed",
                                    meaningOf(pool->fence)));
        const std::string blocks = counted(pool->blocks, "block");
        y = scene.paragraph({margin, y - 2, innerWidth(scene)},
                            pool->staleBlocks == 0
                                ? fmt::format("No stale block among {}", grouped(pool->blocks))
                                : fmt::format("{} of {} came back stale, in {}", grouped(pool->staleBlocks), blocks,
                                              layersText(pool->staleLayers)),
                            {bodyFont, pool->staleBlocks == 0 ? Ink::Good : Ink::Error});
        y = drawTimeline(scene, y + 2, *pool) + 12;
    }
    y = drawHeading(scene, y, "Bandwidth by run length",
                    fmt::format("measured within {} ({}); no network is involved", moves.device.id, moves.device.name));
    figure.chartBox = {margin, y, innerWidth(scene), 240};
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
