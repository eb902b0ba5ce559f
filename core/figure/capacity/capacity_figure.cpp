#include "figure/capacity/capacity_figure.h"

#include "analysis/capacity.h"
#include "base/text.h"
#include "figure/capacity/capacity_wording.h"
#include "figure/capacity/pool_figure.h"
#include "figure/wording/pool_facts.h"
#include "map/occupancy.h"
#include "pipeline/verdict/running_limit.h"

#include <algorithm>
#include <bit>
#include <fmt/core.h>
#include <limits>

namespace kvatlas {
namespace {

constexpr std::array suggestionInks = {Ink::Accent, Ink::Good};
constexpr double curveNamesWidth = 132;
/// No request at all, on an axis that has no zero.
constexpr double belowOneRequest = 0.6;

Curve curveOf(const Result& result, const Pool& pool) {
    Curve curve{.isDashed = pool.budgetIsEstimate};
    const auto engines = static_cast<double>(result.plan.dataParallel.value_or(1));
    for (const Count length : lengthStops(result, 32)) {
        const Count requests = capacityOf(pool, length).value_or(Capacity()).requests;
        curve.points.push_back({static_cast<double>(length), engines * static_cast<double>(requests)});
    }
    return curve;
}

/// What each pool that shares the budget would hold by itself, as far as the chart reaches.
std::vector<Curve> poolCurves(const Result& result, double most) {
    const Pool& pool = result.map.pool();
    const auto engines = static_cast<double>(result.plan.dataParallel.value_or(1));
    std::vector<Curve> curves;
    for (IdSpace space; space.index < pool.labels.size(); ++space.index) {
        if (space != mainSpace && pool.labels[space.index].sizedBy.empty())
            continue;
        Curve curve{poolTitle(pool, space) + " alone", space == mainSpace ? Ink::Packed : Ink::State, 1,
                    pool.budgetIsEstimate};
        for (const Count length : lengthStops(result, 32)) {
            const double requests =
                engines * static_cast<double>(occupancyIn(pool, space, length).value_or(Occupancy()).requests);
            if (requests <= most)
                curve.points.push_back({static_cast<double>(length), requests});
        }
        curves.push_back(std::move(curve));
    }
    if (curves.size() < 2 || pool.arena)
        return {};
    std::erase_if(curves, [](const Curve& curve) { return curve.points.size() < 2; });
    return curves;
}

/// "512", "32K", "1M"
std::string powerText(Count value, Count unit) {
    if (value >= unit * unit)
        return fmt::format("{}M", value / unit / unit);
    return value >= unit ? fmt::format("{}K", value / unit) : std::to_string(value);
}

void fitAxes(LineChart& chart, const Pool& pool, Count engines) {
    chart.x = {"Tokens in each request", chart.curves.front().points.front().x, 2};
    chart.y = {engines > 1 ? "Requests on all " + replicasText(pool, engines) : "Requests", belowOneRequest, 10};
    double fewest = std::numeric_limits<double>::max();
    for (const Curve& curve : chart.curves) {
        chart.x.most = std::max(chart.x.most, curve.points.back().x);
        const auto [lowest, highest] = std::ranges::minmax(curve.points, {}, &Point::y);
        chart.y.most = std::max(chart.y.most, (pool.labels.size() > 1 ? 4 : 1.3) * highest.y);
        fewest = std::min(fewest, lowest.y);
    }
    while (chart.y.least * 12 < fewest)
        chart.y.least *= 10;
    const Count stride = chart.x.most / chart.x.least > 8192 ? 4 : 2;
    for (Count at = 1; static_cast<double>(at) <= chart.x.most; at *= stride) {
        if (static_cast<double>(at) >= chart.x.least)
            chart.x.ticks.push_back({static_cast<double>(at), powerText(at, 1024)});
    }
    for (Count at = 1; static_cast<double>(at) <= std::min(chart.y.most, 1e18); at *= 10) {
        if (static_cast<double>(at) >= chart.y.least)
            chart.y.ticks.push_back({static_cast<double>(at), at < 10000 ? grouped(at) : powerText(at, 1000)});
    }
}

} // namespace

std::vector<Alternative> alternativesOf(const Advice& advice) {
    const Result& present = *advice.result;
    const auto shortOnes = [](const Result& result) {
        const Capacity capacity = capacityOf(result.map.pool(), 1024).value_or(Capacity());
        return std::pair(capacity.tokens * result.plan.dataParallel.value_or(1), result.map.pool().numBlocks);
    };
    std::vector<Alternative> alternatives;
    for (const Suggestion& suggestion : advice.suggestions) {
        const Result& result = *suggestion.result;
        const bool differs =
            shortOnes(result) != shortOnes(present) || result.plan.maxModelLen == present.plan.maxModelLen;
        if (differs && !whyNoCapacity(result) && alternatives.size() < suggestionInks.size())
            alternatives.push_back({suggestion.title, suggestion.result});
    }
    return alternatives;
}

std::vector<Count> lengthStops(const Result& result, Count steps) {
    const Count present = result.map.pool().requestLength;
    const Count longest = std::max(result.plan.maxModelLen.value_or(present), present);
    std::vector<Count> stops = {present, longest};
    for (Count length = std::bit_floor(std::clamp<Count>(std::min(longest / 8, present), 1, 128)); length < longest;
         length += std::max<Count>(1, std::bit_floor(length) / steps))
        stops.push_back(length);
    std::ranges::sort(stops);
    stops.erase(std::unique(stops.begin(), stops.end()), stops.end());
    return stops;
}

LineChart capacityChart(const Result& result, const std::vector<Alternative>& alternatives) {
    const Pool& pool = result.map.pool();
    LineChart chart;
    const auto add = [&](Curve curve, std::string label, Ink ink, double weight) {
        chart.curves.push_back({std::move(label), ink, weight, curve.isDashed, std::move(curve.points)});
    };
    add(curveOf(result, pool), "Now", Ink::Text, 3);
    std::size_t suggested = 0;
    for (std::size_t index = 0; index < std::min(alternatives.size(), suggestionInks.size()); ++index) {
        const Alternative& other = alternatives[index];
        add(curveOf(*other.result, other.result->map.pool()), other.label,
            other.isPinned ? Ink::Muted : suggestionInks.at(suggested++), 2);
    }
    const Count engines = result.plan.dataParallel.value_or(1);
    fitAxes(chart, pool, engines);
    if (alternatives.empty())
        std::ranges::move(poolCurves(result, chart.y.most), std::back_inserter(chart.curves));
    const RunningLimit limit = runningLimitOf(result).value_or(RunningLimit());
    const double scheduled = static_cast<double>(engines) * static_cast<double>(limit.requests);
    // A cap that only follows from a pool's size is that pool's curve.
    const bool isOwnLimit = !pool.requestSlots || !occupancyOf(pool, 1).value_or(Occupancy()).limitedBy;
    if (isOwnLimit && scheduled > chart.y.least && scheduled < chart.y.most)
        add({.points = {{chart.x.least, scheduled}, {chart.x.most, scheduled}}},
            limit.flag + " allows " + grouped(checkedProduct(engines, limit.requests)), Ink::Warning, 1);
    return chart;
}

CapacityFigure capacityFigure(const Result& result, const LineChart& chart, const CapacityOptions& options) {
    const Pool& pool = result.map.pool();
    CapacityFigure figure{Scene(options.width)};
    Scene& scene = figure.scene;
    const double room = scene.innerWidth();
    // The words keep their room however long they get, so that nothing jumps while the length changes.
    if (options.withWords) {
        const std::string headline = capacityHeadline(result, options.length);
        const Font font = textWidth(headline, largeFont) <= room ? largeFont : boldFont;
        scene.label({margin, 6, room, 28}, headline, {font, result.refusal ? Ink::Error : Ink::Text});
    }
    const Rect box =
        figure.chartBox = {margin, options.withWords ? 38.0 : 0.0, room - curveNamesWidth, options.chartHeight};
    if (options.withCurves)
        drawLineChart(scene, box, chart);
    drawAxisTitles(scene, box, chart);
    const Count requests =
        checkedProduct(capacityOf(pool, options.length)->requests, result.plan.dataParallel.value_or(1));
    drawChartPoint(scene, box, chart, {static_cast<double>(options.length), static_cast<double>(requests)},
                   fmt::format("{} at {} tokens", Budgeted(pool)(grouped(requests)), grouped(options.length)));
    drawCurveNames(scene, box, chart, curveNamesWidth);
    double y = drawFilledPool(scene, box.bottom() + 8, result, options.length) + 4;
    if (options.withWords) {
        for (const std::string& note : capacityNotes(result, options.length))
            y = scene.paragraph({margin, y, room}, note, {bodyFont}) + 4;
    }
    scene.setHeight(y + 4);
    return figure;
}

} // namespace kvatlas
