#include "figure/timeline/hit_curve.h"

#include "base/text.h"
#include "figure/charts/chart.h"
#include "figure/charts/line_chart.h"
#include "map/wording.h"
#include "pipeline/replay/replay_wording.h"

#include <bit>
#include <cmath>
#include <fmt/core.h>
#include <ranges>

namespace kvatlas {
namespace {

/// Sizes run across by their logarithm if they differ much, and else from zero.
struct HitPlot {
    Rect box;
    Bytes least;
    Bytes most;

    [[nodiscard]] bool isLogarithmic() const { return !least.isZero() && most / 8 >= least; }
    [[nodiscard]] double xOf(Bytes size) const {
        const double share = isLogarithmic() ? LogAxis{"", least.toDouble(), most.toDouble()}.shareOf(size.toDouble())
                                             : size.toDouble() / std::max(most.toDouble(), 1.0);
        return box.x + box.width * share;
    }
    [[nodiscard]] double yOf(double share) const { return box.bottom() - box.height * std::clamp(share, 0.0, 1.0); }

    [[nodiscard]] std::vector<Tick> ticks() const {
        if (!isLogarithmic())
            return byteTicks({Bytes(), most}, box.width);
        std::vector<Tick> all;
        for (Count size = std::bit_floor(most.count()); size >= least.count(); size /= 2)
            all.insert(all.begin(), {Bytes(size), toText(Bytes(size))});
        return all;
    }
};

void drawHitAxes(Scene& scene, const HitPlot& plot) {
    const Rect& box = plot.box;
    for (const int percent : {0, 25, 50, 75, 100}) {
        const double y = std::round(plot.yOf(percent / 100.0));
        scene.fill({box.x, y, box.width, 1}, percent == 0 ? Ink::Rule : Ink::Funnel);
        scene.label({margin, y - 8, box.x - margin - 6, 16}, fmt::format("{}%", percent),
                    {smallFont, Ink::Muted, Align::Right});
    }
    double free = 0;
    for (const Tick& tick : plot.ticks()) {
        const double x = std::round(plot.xOf(tick.at));
        const double width = textWidth(tick.label, smallFont);
        const double left = std::min(x - width / 2, scene.width() - 4 - width);
        scene.fill({x, box.y, 1, box.height}, Ink::Funnel);
        if (left >= free) {
            scene.label({left, box.bottom() + 4, width, 16}, tick.label, {smallFont, Ink::Muted, Align::Centre});
            free = left + width + 12;
        }
    }
}

void drawCliff(Scene& scene, const HitPlot& plot, const HitCurve::Cliff& cliff) {
    const double left = plot.xOf(cliff.foot.bytes);
    const Rect band{left, plot.box.y, std::max(plot.xOf(cliff.top.bytes) - left, 2.0), plot.box.height};
    const double width = textWidth("Cliff", smallBoldFont);
    scene.tint(band, Ink::Evicted, 0.14);
    // The curve is low at the cliff's left and high at its right, so the foot of the right edge is clear.
    scene.label({std::min(band.right() + 4, plot.box.right() - width), band.bottom() - 20, width, 16}, "Cliff",
                {smallBoldFont, Ink::Evicted});
}

void drawPresentSize(Scene& scene, const HitPlot& plot, Point at, const std::string& text) {
    scene.tint({std::round(at.x), plot.box.y - 4, 1, plot.box.height + 4}, Ink::Text, 0.4);
    scene.add(Shape::Card, {at.x - 4, at.y - 4, 9, 9}, Ink::Text);
    const double width = std::min(textWidth(text, smallBoldFont) + 12, plot.box.width);
    const Rect plate{std::clamp(at.x - width / 2, plot.box.x, plot.box.right() - width), plot.box.y - 22, width, 18};
    scene.add(Shape::Card, plate, Ink::Text);
    scene.label(plate, text, {smallBoldFont, Ink::Text, Align::Centre, true});
}

} // namespace

Pane hitCurvePane(const Result& result, double width, double plotHeight) {
    const ReplayReport& report = *result.replay;
    const HitCurve& curve = report.curve.value();
    Pane pane{Scene(width)};
    Scene& scene = pane.scene;
    constexpr double top = 26;
    if (curve.points.empty())
        return pane;
    const HitPlot plot{
        {margin + 40, top, scene.innerWidth() - 46, plotHeight}, curve.points.front().bytes, curve.points.back().bytes};
    const auto placeOf = [&](const HitPoint& point) {
        return Point{plot.xOf(point.bytes), plot.yOf(report.shareOf(point.hitTokens))};
    };
    const auto level = [&](double share) {
        return std::vector<Point>{{plot.box.x, plot.yOf(share)}, {plot.box.right(), plot.yOf(share)}};
    };
    drawHitAxes(scene, plot);
    if (curve.cliff)
        drawCliff(scene, plot, *curve.cliff);

    const double best = report.shareOf(report.replay.bestHitTokens);
    const std::string target = fmt::format("Target {:g}%", curve.targetPercent);
    LineChart lines{.curves = {{"Hits", Ink::Hit, 2.5},
                               {"Best possible " + hitRateText(best), Ink::Text, 1, false, level(best)},
                               {target + (curve.target ? ", from " + toText(curve.target->bytes) : ", not reached"),
                                Ink::Muted, 1, true, level(curve.targetPercent / 100)}}};
    std::ranges::transform(curve.points, std::back_inserter(lines.curves.front().points), placeOf);
    for (const Curve& line : lines.curves | std::views::reverse)
        scene.line(line.points, line.ink, line.weight, line.isDashed);

    for (const HitPoint& point : curve.points) {
        const Point at = placeOf(point);
        scene.add(Shape::Card, {at.x - 2.5, at.y - 2.5, 5, 5}, Ink::Hit);
        if (point.preemptions > 0)
            scene.fill({at.x - 1, plot.box.bottom() - 6, 3, 6}, Ink::Error);
        pane.spots.push_back(
            {.box = {at.x - 8, plot.box.y, 16, plot.box.height},
             .tip = fmt::format("{}, {}\nHits: {}\n{}\n{}", toText(point.bytes), counted(point.numBlocks, "block"),
                                hitRateText(report.shareOf(point.hitTokens)), counted(point.evictions, "eviction"),
                                counted(point.preemptions, "preemption"))});
    }
    if (curve.target) {
        const Point at = placeOf(*curve.target);
        scene.outline({at.x - 5, at.y - 5, 10, 10}, Ink::Muted, 1.5);
    }
    if (const auto now = std::ranges::find(curve.points, report.replay.numBlocks, &HitPoint::numBlocks);
        now != curve.points.end()) {
        const std::string size = std::string(sizeMark(result.map.pool())) + toText(now->bytes);
        drawPresentSize(scene, plot, placeOf(*now), fmt::format("Now: {} in {}", hitRateText(result), size));
    }
    if (std::ranges::any_of(curve.points, &HitPoint::preemptions))
        lines.curves.push_back({"Sizes that preempt", Ink::Error, 3});
    scene.setHeight(drawCurveLegend(scene, {plot.box.x, plot.box.bottom() + 24, plot.box.width}, lines) + 8);
    return pane;
}

} // namespace kvatlas
