#pragma once

#include "figure/line_chart.h"
#include "pipeline/transfer_report.h"

// These need a result with a transfer.
namespace kvatlas {

/// "Decode rank 0 reads 512 MiB in 16,384 runs"
[[nodiscard]] std::string transferTitle(const Result& result);

/// The request's runs in both stride orders, and which rank reads what from which.
[[nodiscard]] Scene plannedTransferFigure(const Result& result, double width);

struct MeasuredFigure {
    Scene scene;
    LineChart chart;
    Rect chartBox;
};

/// The block pool's timeline and the bandwidth curve. `withCurves` is off where a plot draws them.
[[nodiscard]] MeasuredFigure measuredMovesFigure(const MeasuredMoves& moves, double width, bool withCurves = true);

} // namespace kvatlas
