#include "figure/charts/chart.h"

#include "base/text.h"
#include "figure/charts/ink_meanings.h"
#include "figure/wording/wording.h"

#include <bit>
#include <fmt/core.h>

namespace kvatlas {
namespace {

void addSegment(StackedBar& bar, Segment segment) {
    if (!segment.size.isZero())
        bar.segments.push_back(std::move(segment));
}

double lineOf(Rect box, const Limit& limit, Bytes extent) {
    return box.x + std::max(1.0, std::min(box.width * shareOf(limit.at, extent), box.width - 1));
}

} // namespace

double shareOf(Bytes part, Bytes whole) {
    return whole.isZero() ? 0 : part.toDouble() / whole.toDouble();
}

Bytes StackedBar::total() const {
    Bytes sum;
    for (const Segment& segment : segments)
        sum += segment.size;
    return sum;
}

BarChart deviceChart(const Result& result) {
    DeviceBudget device = result.plan.device;
    if (device.total.isZero() || !result.map.pool().known.use())
        return {};
    const MemoryMap& map = result.map;
    const Budgeted budgeted(map.pool());
    static constexpr ObservedMemory nothingSeen;
    const ObservedMemory& seen = result.agreement && result.agreement->memory ? *result.agreement->memory : nothingSeen;
    const std::optional<Bytes> budget = map.pool().budget;
    device.total = seen.total > Bytes() ? *seen.total : device.total;

    const Bytes peak = std::max(map.peakBytes(), result.torch ? result.torch->reserved : Bytes());
    const bool isSeenToStart = result.agreement && result.agreement->memory && !result.refusal;
    const Bytes room = isSeenToStart ? device.total.beyond(peak) : Bytes(UINT64_MAX);
    StackedBar bar{"Device"};
    const auto add = [&](std::string label, Bytes size, Ink ink, const Subject& subject = {}) {
        addSegment(bar, {std::move(label), budgeted(size), size, ink, subject});
    };
    const auto addUse = [&](std::string label, std::optional<Bytes> observed, Bytes estimate, Ink ink) {
        // A run's own figures outrank the account's, and an estimate gets no more than they leave.
        const Bytes size = std::min(observed.value_or(estimate), room.beyond(bar.total()));
        // A log tells no more than hundredths of a GiB.
        const bool isLogged = observed && result.observation.log;
        const std::string text =
            isLogged ? fmt::format("{:.2f} GiB", observed->toDouble() / GiB.toDouble()) : toText(size);
        addSegment(bar, {std::move(label), observed ? text : "~" + text, size, ink});
    };
    addUse("Weights", seen.weights, device.weights.value_or(Bytes()), Ink::Weights);
    const Bytes left = room.beyond(bar.total() + seen.graphs.value_or(Bytes()));
    addUse("Activations", seen.activations, std::min(device.activations.value_or(Bytes()), left), Ink::Activations);
    addUse("Outside PyTorch", seen.outsideTorch, Bytes(), Ink::Overhead);
    addUse("Graphs", seen.graphs, Bytes(), Ink::Overhead);
    addUse("Driver", std::nullopt, device.driver.value_or(Bytes()), Ink::Overhead);
    const std::size_t shown = result.plan.rank / result.plan.tensorParallel;
    // A measured budget shows that all else that utilisation allows was taken, which matters once the cache outgrows
    // it.
    if (result.refusal && !map.pool().refusal && bar.total() + peak <= device.total &&
        shown < result.plan.stages.size()) {
        const std::optional<DeviceAccount>& account = result.plan.stages[shown].account;
        const Bytes taken = bytesFrom(account ? account->taken.likely : 0).beyond(bar.total() + MiB);
        addSegment(bar, {"Assumed in use", "~" + toText(taken), taken, Ink::Rule});
    }

    BarChart chart{.cacheBegins = bar.total()};
    const Bytes duplicate = result.ledger[Category::Duplicate];
    const Bytes tables = result.ledger[Category::Tables];
    add("KV cache", map.allocatedBytes().beyond(duplicate + tables), Ink::Cache, {.category = Category::Kv});
    add("Tables", tables, Ink::Table, {.category = Category::Tables});
    add("Duplicate", duplicate, Ink::Duplicate, {.category = Category::Duplicate});
    add("Temporaries at the peak", map.peakBytes() - map.allocatedBytes(), Ink::Temporary);
    if (result.torch)
        add("Also reserved by PyTorch", result.torch->reserved.beyond(map.peakBytes()), Ink::Temporary);
    const Bytes rest = device.total.beyond(bar.total());
    const bool weightsKnown = device.weights || seen.weights;
    addSegment(bar, {weightsKnown ? "Free" : "Weights (size unknown) and free",
                     weightsKnown ? "~" + toText(rest) : budgeted(rest), rest, Ink::Unused});

    chart.bars = {bar};
    if (budget && !budget->isZero())
        chart.limit = {"Cache budget " + budgeted(budget), chart.cacheBegins + *budget};
    chart.extent = std::max(bar.total(), chart.limit ? chart.limit->at : Bytes());
    if (bar.total() > device.total)
        chart.deviceEnd = {"Device ends", device.total};
    return chart;
}

StackedBar ledgerBar(const Result& result) {
    const Budgeted budgeted(result.map.pool());
    StackedBar bar{"Cache"};
    for (const Category category : allCategories) {
        const Bytes size = result.ledger[category];
        addSegment(bar,
                   {std::string(titleOf(category)), budgeted(size), size, inkOf(category), {.category = category}});
    }
    return bar;
}

std::vector<Tick> byteTicks(ByteRange range, double pixels) {
    constexpr double spacing = 88;
    const auto most = static_cast<Count>(std::max(1.0, pixels / spacing));
    const Count step = std::bit_ceil(std::clamp<Count>(ceilDiv(range.size().count(), most), 1, Count{1} << 62U));
    const bool needsDistances = range.end.count() / step > 64;
    std::vector<Tick> ticks;
    for (Count index = ceilDiv(range.begin.count(), step); index <= range.end.count() / step; ++index) {
        const Bytes at(index * step);
        if (!needsDistances)
            ticks.push_back({at, at.isZero() ? "0" : toText(at)});
        else
            ticks.push_back({at, ticks.empty() ? toExactText(at) : "+" + toText(at - ticks.front().at)});
    }
    return ticks;
}

double chartHeight(const BarChart& chart) {
    return chartTop + chartBarPitch * static_cast<double>(chart.bars.size()) + chartBottom;
}

void drawChart(Scene& scene, Rect box, const BarChart& chart) {
    const Rect plot{box.x + chartGutter, box.y + chartTop, box.width - chartGutter,
                    box.height - chartTop - chartBottom};
    double y = plot.y + 2;
    for (const StackedBar& bar : chart.bars) {
        scene.label({box.x, y, chartGutter - 6, barHeight}, bar.label, {smallFont, Ink::Muted, Align::Right});
        drawBar(scene, {plot.x, y, plot.width, barHeight}, bar, chart.extent, limitsAcross(plot, chart));
        y += chartBarPitch;
    }
    scene.fill({plot.x, plot.bottom(), plot.width, 1}, Ink::Rule);
    drawTicks(scene, {plot.x, plot.bottom(), plot.width, chartBottom}, {Bytes(), chart.extent});
    drawLimits(scene, plot, chart);
}

std::vector<double> limitsAcross(Rect plot, const BarChart& chart) {
    std::vector<double> lines;
    for (const std::optional<Limit>& limit : {chart.limit, chart.deviceEnd}) {
        if (limit)
            lines.push_back(lineOf(plot, *limit, chart.extent));
    }
    return lines;
}

void drawLimits(Scene& scene, Rect plot, const BarChart& chart) {
    if (!chart.limit || !chart.deviceEnd) {
        if (const std::optional<Limit>& only = chart.limit ? chart.limit : chart.deviceEnd)
            drawLimit(scene, plot, *only, chart.extent);
        return;
    }
    const auto [lower, upper] = std::ranges::minmax(*chart.limit, *chart.deviceEnd, {}, &Limit::at);
    const double left = lineOf(plot, lower, chart.extent);
    const double right = lineOf(plot, upper, chart.extent);
    // The labels stand as near to their lines as they can, and make room for each other at either end.
    constexpr double gap = 12;
    const double lowerWidth = std::min(textWidth(lower.label, smallBoldFont) + 1, (plot.width - gap) / 2);
    const double upperWidth = std::min(textWidth(upper.label, smallBoldFont) + 1, plot.width - gap - lowerWidth);
    const double upperX =
        std::min(std::max({right - upperWidth / 2, left + 6, plot.x + lowerWidth + gap}), plot.right() - upperWidth);
    const double lowerX = std::max(std::min(left - 6, upperX - gap) - lowerWidth, plot.x);
    const double rise = lowerX + lowerWidth < left && left < upperX ? 14 : 2;
    scene.fill({left - 1, plot.y - rise, 2, plot.height + rise}, Ink::Text);
    scene.fill({right - 1, plot.y - 2, 2, plot.height + 2}, Ink::Text);
    scene.label({lowerX, plot.y - 16, lowerWidth, 16}, lower.label, {smallBoldFont, Ink::Text, Align::Right});
    scene.label({upperX, plot.y - 16, upperWidth, 16}, upper.label, {smallBoldFont, Ink::Text, Align::Centre});
}

void drawSegment(Scene& scene, Rect box, const Segment& segment, const std::vector<double>& lines) {
    box = box.parted();
    scene.fill(box, segment.ink, segment.subject);
    for (const double x : lines) {
        if (x > box.x && x < box.right())
            box = x - box.x > box.right() - x ? Rect{box.x, box.y, x - box.x, box.height}
                                              : Rect{x, box.y, box.right() - x, box.height};
    }
    if (!segment.label.empty())
        scene.labelFill(box, segment.ink, {segment.label + " " + segment.value, segment.label});
}

void drawBar(Scene& scene, Rect box, const StackedBar& bar, Bytes extent, const std::vector<double>& lines) {
    Bytes reached;
    for (const Segment& segment : bar.segments) {
        drawSegment(scene,
                    {box.x + box.width * shareOf(reached, extent), box.y, box.width * shareOf(segment.size, extent),
                     box.height},
                    segment, lines);
        reached += segment.size;
    }
}

void drawLimit(Scene& scene, Rect box, const Limit& limit, Bytes extent) {
    const double x = lineOf(box, limit, extent);
    scene.fill({x - 1, box.y - 14, 2, box.height + 14}, Ink::Text);
    const double width = textWidth(limit.label, smallBoldFont);
    if (x + 6 + width <= box.right())
        scene.label({x + 6, box.y - 16, width, 16}, limit.label, {smallBoldFont});
    else
        scene.label({box.x, box.y - 16, x - 6 - box.x, 16}, limit.label, {smallBoldFont, Ink::Text, Align::Right});
}

void drawTicks(Scene& scene, Rect box, ByteRange range, Rect taken) {
    double free = box.x;
    for (const Tick& tick : byteTicks(range, box.width)) {
        const double x = box.x + (box.width - 1) * shareOf(tick.at - range.begin, range.size());
        scene.fill({x, box.y, 1, 5}, Ink::Muted);
        const double width = std::min(textWidth(tick.label, smallFont), box.width);
        const double left = std::clamp(x - width / 2, box.x, box.right() - width);
        if (left >= free && (left > taken.right() + 4 || left + width < taken.x - 4)) {
            scene.label({left, box.y + 5, width, 15}, tick.label, {smallFont, Ink::Muted, Align::Centre});
            free = left + width + 8;
        }
    }
}

double drawLegend(Scene& scene, Rect box, const std::vector<Segment>& segments) {
    constexpr double rowHeight = 20;
    double x = box.x;
    double y = box.y;
    for (const Segment& segment : segments) {
        if (segment.label.empty())
            continue;
        const std::string text = segment.value.empty() ? segment.label : segment.label + " " + segment.value;
        const double width = std::min(18 + textWidth(text, smallFont), box.width);
        if (x + width > box.right()) {
            x = box.x;
            y += rowHeight;
        }
        scene.area({x, y, width, rowHeight}, segment.subject);
        if (segment.subject.isEmpty())
            scene.explain({x, y, width, rowHeight}, segment.meaning.empty() ? meaningOf(segment.ink) : segment.meaning);
        scene.fill({x, y + 4, 12, 12}, segment.ink);
        scene.label({x + 18, y, width - 18, rowHeight}, text, {smallFont});
        x += width + 16;
    }
    return y + rowHeight;
}

} // namespace kvatlas
