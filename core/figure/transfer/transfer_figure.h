#pragma once

#include "figure/charts/line_chart.h"
#include "pipeline/transfer/transfer_report.h"

// All but savesFigure need a result with a transfer.
namespace kvatlas {

/// The fault that matters most, or else "Decode rank 0 reads 512 MiB in 16,384 runs".
[[nodiscard]] std::string transferTitle(const Result& result);

/// The headline, its cure, and what stops the transfer or is not modelled.
[[nodiscard]] Scene transferHead(const Result& result, double width);

// Each of these is empty if there is nothing to draw.

/// The request's runs in both stride orders.
[[nodiscard]] Scene runsFigure(const Result& result, double width);
/// Which rank reads what from which.
[[nodiscard]] Scene sharesFigure(const Result& result, double width);
/// The writes and the saves to the block pool, measured or predicted.
[[nodiscard]] Scene savesFigure(const Result& result, double width);

struct SpeedFigure {
    Scene scene;
    LineChart chart;
    Rect chartBox;
};

/// The bandwidth curve. `withCurves` is off where a plot draws them.
[[nodiscard]] SpeedFigure speedFigure(const MeasuredMoves& moves, double width, bool withCurves = true);

} // namespace kvatlas
