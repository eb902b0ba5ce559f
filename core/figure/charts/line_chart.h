#pragma once

#include "figure/scene/scene.h"

// Curves on two logarithmic axes. The window hands them to QCustomPlot; reports draw them through a Scene.
namespace kvatlas {

struct LogAxis {
    struct Tick {
        double at = 1;
        std::string label;
    };

    std::string title;
    double least = 1; ///< Above zero, and below `most`.
    double most = 10;
    std::vector<Tick> ticks;

    /// From 0 to 1, held to the axis.
    [[nodiscard]] double shareOf(double value) const;
};

struct Curve {
    std::string label; ///< Empty to leave it unnamed.
    Ink ink = Ink::Text;
    double weight = 2;
    bool isDashed = false; ///< For an estimate.
    std::vector<Point> points;
};

struct LineChart {
    LogAxis x;
    LogAxis y;
    std::vector<Curve> curves; ///< The first is drawn on top.
};

/// Where the curves lie in a chart's box, so that a plot in its place lines up with the marks over it.
[[nodiscard]] Rect plotArea(Rect box);
[[nodiscard]] Point placeOnPlot(Rect plot, const LineChart& chart, Point value);
/// Axes, grid and curves: the part that a plot replaces.
void drawLineChart(Scene& scene, Rect box, const LineChart& chart);
void drawAxisTitles(Scene& scene, Rect box, const LineChart& chart);
void drawChartPoint(Scene& scene, Rect box, const LineChart& chart, Point value, std::string_view label);
/// Names each curve that has a label in `room`, to the right of the chart's box, level with the curve's end or tied to
/// it.
void drawCurveNames(Scene& scene, Rect box, const LineChart& chart, double room);
/// Flows from the box's top. Returns the y below it.
double drawCurveLegend(Scene& scene, Rect box, const LineChart& chart);

} // namespace kvatlas
