#include "figure/transfer/move_curve.h"

#include "base/text.h"
#include "figure/transfer/move_wording.h"

#include <algorithm>
#include <cmath>
#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr std::array methodInks = {Ink::Text, Ink::Accent, Ink::Muted};

Ink inkOfMethod(CopyMethod method) {
    return methodInks.at(static_cast<std::size_t>(method));
}

/// Held to what a copy can be, since a saved file may say anything.
Point ratePoint(Bytes runLength, double bytesPerSecond) {
    return {std::clamp(runLength.toDouble(), 1.0, 0x1p40), std::clamp(bytesPerSecond, 1e6, 1e14)};
}

Bytes meanRunOf(const MoveRecord& copy) {
    return copy.bytes / std::max<Count>(copy.runs, 1);
}

Point requestPoint(const MoveRecord& copy, const MoveTiming& timing) {
    return ratePoint(meanRunOf(copy), copy.bytes.toDouble() / std::max(timing.seconds, 1e-9));
}

/// From a power of `base` to another, with a tick at each, around one coordinate of the points.
template <typename Label>
LogAxis axisAround(const std::vector<Point>& points, double Point::* coordinate, double base, const Label& label) {
    const auto [low, high] = std::ranges::minmax(points, {}, coordinate);
    const auto exponentOf = [&](Point point) { return std::log(point.*coordinate) / std::log(base); };
    const int first = static_cast<int>(std::floor(exponentOf(low) + 1e-9));
    const int last = std::max(static_cast<int>(std::ceil(exponentOf(high) - 1e-9)), first + 1);
    LogAxis axis{.least = std::pow(base, first), .most = std::pow(base, last)};
    for (int exponent = first; exponent <= last; ++exponent)
        axis.ticks.push_back({std::pow(base, exponent), label(std::pow(base, exponent))});
    return axis;
}

} // namespace

LineChart bandwidthChart(const MeasuredMoves& moves) {
    LineChart chart;
    const Point contiguous = ratePoint(KiB, moves.curve.contiguousBytesPerSecond);
    std::vector<Point> all{contiguous};
    for (const CopyMethod method : {CopyMethod::PerRun, CopyMethod::Batched, CopyMethod::Gather}) {
        Curve curve{.label = std::string(titleOf(method)), .ink = inkOfMethod(method)};
        for (const CurvePoint& point : moves.curve.points) {
            if (point.method == method)
                curve.points.push_back(all.emplace_back(ratePoint(point.runLength, point.bytesPerSecond)));
        }
        if (!curve.points.empty())
            chart.curves.push_back(std::move(curve));
    }
    if (moves.copy) {
        for (const MoveTiming& timing : moves.copy->moved.timings)
            all.push_back(requestPoint(moves.copy->moved, timing));
    }
    chart.x = axisAround(all, &Point::x, 4, [](double size) { return toText(Bytes(static_cast<Count>(size))); });
    chart.y = axisAround(all, &Point::y, 10, [](double rate) { return fmt::format("{:g}", rate / 1e9); });
    chart.x.title = "Run length";
    chart.y.title = "GB/s";
    chart.curves.push_back({.label = "One contiguous copy",
                            .ink = Ink::Muted,
                            .weight = 1,
                            .points = {{chart.x.least, contiguous.y}, {chart.x.most, contiguous.y}}});
    return chart;
}

void markRequestOnChart(Scene& scene, Rect box, const LineChart& chart, const MoveRecord& copy) {
    if (copy.timings.empty())
        return;
    drawChartPoint(scene, box, chart, requestPoint(copy, copy.timings.front()),
                   fmt::format("This layout: {} a run", toText(meanRunOf(copy))));
    for (const MoveTiming& timing : copy.timings) {
        const Point at = placeOnPlot(plotArea(box), chart, requestPoint(copy, timing));
        const Rect dot{at.x - 4, at.y - 4, 9, 9};
        scene.add(Shape::Card, dot.inset(-1, -1), Ink::Text);
        scene.add(Shape::Card, dot, inkOfMethod(timing.method));
    }
}

} // namespace kvatlas
