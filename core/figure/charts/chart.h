#pragma once

#include "figure/scene/scene.h"
#include "pipeline/result.h"

// A chart is a series of data. The window hands it to QCustomPlot or, like the reports, draws it through a Scene.
namespace kvatlas {

/// 0 if the whole is.
[[nodiscard]] double shareOf(Bytes part, Bytes whole);

struct Segment {
    std::string label;
    std::string value; ///< The size in words, marked if it is an estimate.
    Bytes size;
    Ink ink = Ink::Unused;
    Subject subject;
    std::string_view meaning; ///< For a legend, where the ink's own would mislead.
};

struct StackedBar {
    std::string label;
    std::vector<Segment> segments;

    [[nodiscard]] Bytes total() const;
};

/// A line across the bars.
struct Limit {
    std::string label;
    Bytes at;
};

struct BarChart {
    std::vector<StackedBar> bars;
    std::optional<Limit> limit;
    Bytes extent;                   ///< Of the axis, from zero.
    std::optional<Limit> deviceEnd; ///< Set when the bars run past it.
    Bytes cacheBegins;
};

/// The accelerator's memory as one bar. It has none when its size is not known.
[[nodiscard]] BarChart deviceChart(const Result& result);
[[nodiscard]] StackedBar ledgerBar(const Result& result);

struct Tick {
    Bytes at;
    std::string label;
};

/// At multiples of a power of two. When whole units cannot tell them apart, all but the first read as distances.
[[nodiscard]] std::vector<Tick> byteTicks(ByteRange range, double pixels);

// Where drawChart puts things, so that a plot in its place lines up with the figure around it.
inline constexpr double chartGutter = 72;
inline constexpr double chartTop = 18;
inline constexpr double chartBottom = 22;
inline constexpr double chartBarPitch = barHeight + 4;

[[nodiscard]] double chartHeight(const BarChart& chart);
void drawChart(Scene& scene, Rect box, const BarChart& chart);
/// The x of each line that crosses a chart whose bars fill `plot`.
[[nodiscard]] std::vector<double> limitsAcross(Rect plot, const BarChart& chart);
void drawLimits(Scene& scene, Rect plot, const BarChart& chart);
/// Its label keeps clear of the lines.
void drawSegment(Scene& scene, Rect box, const Segment& segment, const std::vector<double>& lines = {});
/// The box's width stands for `extent`.
void drawBar(Scene& scene, Rect box, const StackedBar& bar, Bytes extent, const std::vector<double>& lines = {});
/// The line runs down the box, and its label stands above.
void drawLimit(Scene& scene, Rect box, const Limit& limit, Bytes extent);
/// Ticks hang from the box's top. None is labelled within the width of `taken`.
void drawTicks(Scene& scene, Rect box, ByteRange range, Rect taken = {});
/// Flows from the box's top, and explains each entry on hover. Returns the y below it.
double drawLegend(Scene& scene, Rect box, const std::vector<Segment>& segments);

} // namespace kvatlas
