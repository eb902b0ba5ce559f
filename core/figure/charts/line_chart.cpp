#include "figure/charts/line_chart.h"

#include <algorithm>
#include <cmath>

namespace kvatlas {

double LogAxis::shareOf(double value) const {
    return std::log(std::clamp(value, least, most) / least) / std::log(most / least);
}

Rect plotArea(Rect box) {
    return {box.x + 56, box.y + 22, box.width - 76, box.height - 58};
}

Point placeOnPlot(Rect plot, const LineChart& chart, Point value) {
    return {plot.x + plot.width * chart.x.shareOf(value.x), plot.bottom() - plot.height * chart.y.shareOf(value.y)};
}

void drawLineChart(Scene& scene, Rect box, const LineChart& chart) {
    const Rect plot = plotArea(box);
    for (const LogAxis::Tick& tick : chart.x.ticks) {
        const double x = placeOnPlot(plot, chart, {tick.at, 1}).x;
        scene.fill({x, plot.y, 1, plot.height}, Ink::Funnel);
        scene.label({std::min(x - 32, box.right() - 64), plot.bottom() + 4, 64, 16}, tick.label,
                    {smallFont, Ink::Muted, Align::Centre});
    }
    for (const LogAxis::Tick& tick : chart.y.ticks) {
        const double y = placeOnPlot(plot, chart, {1, tick.at}).y;
        scene.fill({plot.x, y, plot.width, 1}, Ink::Funnel);
        scene.label({box.x, y - 8, plot.x - box.x - 6, 16}, tick.label, {smallFont, Ink::Muted, Align::Right});
    }
    scene.fill({plot.x, plot.bottom(), plot.width, 1}, Ink::Rule);
    for (std::size_t index = chart.curves.size(); index-- > 0;) {
        const Curve& curve = chart.curves[index];
        std::vector<Point> points;
        for (const Point value : curve.points)
            points.push_back(placeOnPlot(plot, chart, value));
        scene.line(std::move(points), curve.ink, curve.weight, curve.isDashed);
    }
}

void drawAxisTitles(Scene& scene, Rect box, const LineChart& chart) {
    const Rect plot = plotArea(box);
    scene.label({box.x, box.y, box.width, 16}, chart.y.title, {smallFont, Ink::Muted});
    scene.label({plot.x, box.bottom() - 16, plot.width, 16}, chart.x.title, {smallFont, Ink::Muted, Align::Centre});
}

void drawChartPoint(Scene& scene, Rect box, const LineChart& chart, Point value, std::string_view label) {
    const Rect plot = plotArea(box);
    const Point at = placeOnPlot(plot, chart, value);
    scene.tint({at.x, plot.y, 1, plot.height}, Ink::Text, 0.4);
    scene.add(Shape::Card, {at.x - 4, at.y - 4, 9, 9}, Ink::Text);
    const double width = std::min(textWidth(label, smallBoldFont) + 12, plot.width);
    const double x = at.x + 8 + width <= plot.right() ? at.x + 8 : std::max(at.x - 8 - width, plot.x);
    const Rect plate{x, plot.y - 20, width, 18};
    scene.add(Shape::Card, plate, Ink::Text);
    scene.label(plate, label, {smallBoldFont, Ink::Text, Align::Centre, true});
}

void drawCurveNames(Scene& scene, Rect box, const LineChart& chart, double room) {
    constexpr double lineHeight = 14;
    constexpr double gap = 6;
    struct Name {
        const Curve* curve;
        Point end;
        std::vector<std::string> lines;
        double top = 0;

        [[nodiscard]] double height() const { return lineHeight * static_cast<double>(lines.size()); }
    };
    const Rect plot = plotArea(box);
    const double left = plot.right() + 24;
    const double width = box.right() + room - left;
    std::vector<Name> names;
    for (const Curve& curve : chart.curves) {
        if (!curve.label.empty() && !curve.points.empty())
            names.push_back({&curve, placeOnPlot(plot, chart, curve.points.back()),
                             wrapToWidth(curve.label, smallBoldFont, width)});
    }
    std::ranges::stable_sort(names, {}, [](const Name& name) { return name.end.y; });
    // Pushed down clear of one another, and then back up into the chart.
    double free = plot.y - lineHeight / 2;
    for (Name& name : names) {
        name.top = std::max(free, name.end.y - lineHeight / 2);
        free = name.top + name.height() + gap;
    }
    free = plot.bottom() + 2;
    for (std::size_t index = names.size(); index-- > 0;) {
        names[index].top = std::min(names[index].top, free - names[index].height());
        free = names[index].top - gap;
    }
    for (const Name& name : names) {
        const double level = name.top + lineHeight / 2;
        if (name.end.x < plot.right() - 1)
            scene.line({name.end, {plot.right(), name.end.y}}, Ink::Rule, 1, true);
        scene.line({{plot.right() + 6, name.end.y}, {left - 8, level}, {left - 4, level}}, name.curve->ink, 1);
        double y = name.top;
        for (const std::string& line : name.lines) {
            scene.label({left, y, width, lineHeight}, line, {smallBoldFont, name.curve->ink});
            y += lineHeight;
        }
    }
}

double drawCurveLegend(Scene& scene, Rect box, const LineChart& chart) {
    Point at{box.x, box.y};
    for (const Curve& curve : chart.curves) {
        if (curve.label.empty())
            continue;
        const double width = std::min(26 + textWidth(curve.label, smallFont), box.width);
        if (at.x + width > box.right())
            at = {box.x, at.y + 18};
        scene.line({{at.x, at.y + 9}, {at.x + 20, at.y + 9}}, curve.ink, curve.weight, curve.isDashed);
        scene.label({at.x + 26, at.y, width - 26, 18}, curve.label, {smallFont});
        at.x += width + 16;
    }
    return at.y + 18;
}

} // namespace kvatlas
