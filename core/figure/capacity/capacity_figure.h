#pragma once

#include "figure/charts/line_chart.h"
#include "pipeline/advice/advice.h"

// These need a result that has a capacity; see whyNoCapacity.
namespace kvatlas {

struct Alternative {
    std::string label;
    std::shared_ptr<const Result> result;
    bool isPinned = false;
};

/// The first suggestions whose curves would differ from the present one.
[[nodiscard]] std::vector<Alternative> alternativesOf(const Advice& advice);

/// The lengths worth showing: `steps` to each doubling, up to the longest that the engine takes.
[[nodiscard]] std::vector<Count> lengthStops(const Result& result, Count steps);

/// Requests against their length, over all data-parallel engines. Only the first two alternatives get a curve.
[[nodiscard]] LineChart capacityChart(const Result& result, const std::vector<Alternative>& alternatives = {});

struct CapacityOptions {
    double width = 960;
    Count length = 0;
    double chartHeight = 300;
    bool withCurves = true; ///< Off where a plot draws them.
    bool withWords = true;
};

struct CapacityFigure {
    Scene scene;
    Rect chartBox;
};

/// The chart with the length marked, above the pool filled with requests of that length.
[[nodiscard]] CapacityFigure capacityFigure(const Result& result, const LineChart& chart,
                                            const CapacityOptions& options);

} // namespace kvatlas
