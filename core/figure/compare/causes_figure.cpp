#include "figure/compare/causes_figure.h"

#include "base/text.h"
#include "figure/charts/cards.h"
#include "figure/charts/chart.h"
#include "figure/compare/compare_wording.h"
#include "figure/compare/map_pair.h"
#include "figure/timeline/prompt_spans.h"
#include "map/strides.h"
#include "pipeline/replay/replay_wording.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr double compareRowHeight = 20;
constexpr double sectionGap = 14;

/// Room for either side's name.
double sideGutterOf(const Scene& scene, const SideNames& names) {
    return std::min(scene.innerWidth() * 0.3,
                    std::max(textWidth(names.before, smallBoldFont), textWidth(names.after, smallBoldFont)) + 20);
}

void drawSide(Scene& scene, double x, double middle, const SideNames& names, bool isAfter) {
    drawSideName(scene, {x, middle - 8, sideGutterOf(scene, names) - 8, 16}, isAfter ? names.after : names.before,
                 isAfter);
}

double drawLedgers(Scene& scene, double y, const Comparison& comparison) {
    const std::array sides = {comparison.before.get(), comparison.after.get()};
    Bytes extent;
    for (const Result* result : sides)
        extent = std::max({extent, result->ledger.total(), result->map.pool().budget.value_or(Bytes())});
    if (ledgerChanges(comparison).empty())
        return y;
    const double sideGutter = sideGutterOf(scene, comparison.names);
    y = drawHeading(scene, y + sectionGap, "Where the bytes go", "on one scale") - 6;
    Rect bar{margin + sideGutter, y, scene.innerWidth() - sideGutter, barHeight};
    std::vector<Segment> legend;
    const bool sameBudget = sides[0]->map.pool().budget == sides[1]->map.pool().budget;
    for (const bool isAfter : {false, true}) {
        const Result& result = *sides.at(isAfter ? 1 : 0);
        const Pool& pool = result.map.pool();
        bar.y += isAfter && sameBudget ? 4 : 18;
        StackedBar ledger = ledgerBar(result);
        for (Segment& segment : ledger.segments) {
            if (std::ranges::count(legend, segment.ink, &Segment::ink) == 0)
                legend.push_back({.label = segment.label, .ink = segment.ink, .subject = segment.subject});
            if (!isAfter)
                segment.subject = {};
        }
        drawSide(scene, margin, bar.y + barHeight / 2, comparison.names, isAfter);
        drawBar(scene, bar, ledger, extent);
        if (ledger.segments.empty())
            scene.label(bar, pool.known.tensors ? "no cache is laid out" : "what was allocated is unknown",
                        {smallFont, Ink::Muted});
        if (pool.budget && (isAfter || !sameBudget)) {
            const double above = sameBudget ? barHeight + 4 : 0;
            drawLimit(scene, {bar.x, bar.y - above, bar.width, barHeight + above},
                      {"Budget " + Budgeted(pool)(pool.budget), *pool.budget}, extent);
        }
        bar.y += barHeight;
    }
    drawTicks(scene, {bar.x, bar.y + 2, bar.width, chartBottom}, {Bytes(), extent});
    return drawLegend(scene, {bar.x, bar.y + 2 + chartBottom, bar.width}, legend);
}

/// A side with its total, or a cause with its change.
struct WaterfallRow {
    std::string title;
    std::string detail;
    double amount = 0;
    std::string value;
};

/// The first and the last row are the sides. A cause's bar starts where the one before it ended.
double drawWaterfall(Scene& scene, Rect box, const std::string& title, const SideNames& names,
                     const std::vector<WaterfallRow>& rows, bool isMoreBetter) {
    constexpr double valueWidth = 112;
    const std::span causes = std::span(rows).subspan(1, rows.size() - 2);
    const double nameWidth = std::min(box.width * 0.42, 200.0);
    double detailWidth = 0;
    double level = rows.front().amount;
    double lowest = 0;
    double highest = std::max(level, 1.0);
    for (const WaterfallRow& cause : causes) {
        level += cause.amount;
        lowest = std::min(lowest, level);
        highest = std::max(highest, level);
        if (!cause.detail.empty() && box.width >= 640)
            detailWidth = std::max(detailWidth, textWidth(cause.detail, smallFont) + 24);
    }
    scene.label({box.x, box.y, box.width, compareRowHeight}, title, {boldFont});
    box.y += compareRowHeight + 4;
    const auto xOf = [&](double amount) {
        const double textsWidth = nameWidth + detailWidth;
        return box.x + textsWidth + (box.width - textsWidth - valueWidth) * (amount - lowest) / (highest - lowest);
    };
    const auto drawRow = [&](double from, double to, Ink ink, const std::string& value, Font font) {
        const double left = xOf(std::min(from, to));
        scene.fill({left, box.y + 3, std::max(xOf(std::max(from, to)) - left, 1.0), compareRowHeight - 6}, ink);
        scene.label({box.right() - valueWidth, box.y, valueWidth, compareRowHeight}, value,
                    {font, Ink::Text, Align::Right});
        box.y += compareRowHeight;
    };
    const auto link = [&] { scene.fill({xOf(level) - 0.5, box.y - 3, 1, 6}, Ink::Muted); };
    level = rows.front().amount;
    drawSide(scene, box.x, box.y + compareRowHeight / 2, names, false);
    drawRow(0, level, Ink::Muted, rows.front().value, smallBoldFont);
    for (const WaterfallRow& cause : causes) {
        link();
        scene.label({box.x, box.y, nameWidth - 8, compareRowHeight}, cause.title, {smallFont});
        if (detailWidth > 0)
            scene.label({box.x + nameWidth, box.y, detailWidth - 8, compareRowHeight}, cause.detail,
                        {smallFont, Ink::Muted});
        const double from = std::exchange(level, level + cause.amount);
        drawRow(from, level, (cause.amount > 0) == isMoreBetter ? Ink::Good : Ink::Warning, cause.value, smallFont);
    }
    link();
    drawSide(scene, box.x, box.y + compareRowHeight / 2, names, true);
    drawRow(0, rows.back().amount, Ink::Muted, rows.back().value, smallBoldFont);
    return box.y;
}

double drawWaterfall(Scene& scene, Rect box, const std::string& title, const SideNames& names,
                     const Waterfall& waterfall, const EstimateMarks& marks) {
    std::vector<WaterfallRow> rows = {
        {.amount = waterfall.before.toDouble(), .value = std::string(marks.before) + toText(waterfall.before)}};
    for (const Cause& cause : waterfall.causes)
        rows.push_back({cause.title, "", static_cast<double>(cause.change), changeText(cause.change, marks.change)});
    rows.push_back({.amount = waterfall.after.toDouble(), .value = std::string(marks.after) + toText(waterfall.after)});
    return drawWaterfall(scene, box, title, names, rows, false);
}

double drawRequestCauses(Scene& scene, double y, const Comparison& comparison) {
    const std::vector<ChangedFigure> texts = requestRows(comparison);
    if (texts.empty())
        return y;
    const RequestWaterfall& waterfall = *comparison.requests;
    std::vector<WaterfallRow> rows = {{.amount = static_cast<double>(waterfall.before), .value = texts.front().change}};
    for (const RequestCause& cause : waterfall.causes) {
        if (isVisible(cause))
            rows.push_back(
                {cause.title, cause.before + " → " + cause.after, cause.change, texts.at(rows.size()).change});
    }
    rows.push_back({.amount = static_cast<double>(waterfall.after), .value = texts.back().change});
    return drawWaterfall(scene, {margin, y + sectionGap, scene.innerWidth()}, requestsTitle(comparison),
                         comparison.names, rows, true);
}

double drawWaterfalls(Scene& scene, double y, const Comparison& comparison) {
    constexpr double gap = 32;
    const bool hasSizes = isWorthShowing(comparison.allocated);
    const bool hasNeeds = comparison.needed && isWorthShowing(*comparison.needed);
    const bool sideBySide = hasSizes && hasNeeds && scene.innerWidth() >= 860;
    Rect box{margin, y + sectionGap, sideBySide ? (scene.innerWidth() - gap) / 2 : scene.innerWidth()};
    if (hasSizes) {
        y = drawWaterfall(scene, box, sizesTitle(comparison), comparison.names, comparison.allocated,
                          estimateMarks(comparison));
        box = sideBySide ? Rect{box.right() + gap, box.y, box.width} : Rect{margin, y + sectionGap, box.width};
    }
    if (hasNeeds)
        y = std::max(y, drawWaterfall(scene, box, neededTitle(comparison), comparison.names, *comparison.needed, {}));
    return y;
}

/// "block › head › token", outermost first.
std::string orderText(const View& view) {
    std::vector<std::string> names;
    for (const std::size_t axis : strideOrder(view)) {
        if (view.axes[axis].kind != AxisKind::Element || axis + 1 == view.axes.size())
            names.emplace_back(nameOf(view.axes[axis].kind));
    }
    return joined(names, " › ");
}

double drawTensors(Scene& scene, double y, const Comparison& comparison) {
    const std::vector<TensorChange> changes = reshapedTensors(comparison);
    if (changes.empty())
        return y;
    const double sideGutter = sideGutterOf(scene, comparison.names);
    y = drawHeading(scene, y + sectionGap, "Shapes and strides that changed", "");
    Bytes extent(1);
    for (const TensorChange& change : changes) {
        extent = std::max(
            {extent, change.before ? change.before->size() : Bytes(), change.after ? change.after->size() : Bytes()});
    }
    const double barWidth = scene.innerWidth() * 0.12;
    for (const TensorChange& change : changes) {
        const bool reorders =
            change.before && change.after && orderText(change.before->view) != orderText(change.after->view);
        const std::string order =
            reorders ? fmt::format(":  {}  →  {}", orderText(change.before->view), orderText(change.after->view)) : "";
        scene.label({margin, y, scene.innerWidth(), 18}, titleOf(change) + order, {smallBoldFont});
        y += 18;
        for (const bool isAfter : {false, true}) {
            const Result& result = isAfter ? *comparison.after : *comparison.before;
            const auto& side = isAfter ? change.after : change.before;
            const double x = margin + sideGutter;
            drawSide(scene, margin, y + compareRowHeight / 2, comparison.names, isAfter);
            if (side) {
                const Subject subject{.group = side->view.group, .buffer = side->view.buffer, .view = side->id};
                scene.area({margin, y, scene.innerWidth(), compareRowHeight}, isAfter ? subject : Subject());
                scene.fill({x, y + 3, std::max(1.0, barWidth * side->size().toDouble() / extent.toDouble()), 14},
                           inkOf(change.role));
                scene.label({x + barWidth, y, 88, compareRowHeight}, Budgeted(result.map.pool())(side->size()),
                            {smallFont, Ink::Text, Align::Right});
            }
            const double left = x + barWidth + 104;
            y = std::max(y + compareRowHeight, scene.paragraph({left, y + 2, scene.width() - margin - left},
                                                               formText(result, side), {smallFont, Ink::Muted}));
        }
        y += 6;
    }
    return y;
}

double drawReplays(Scene& scene, double y, const Comparison& comparison) {
    const double sideGutter = sideGutterOf(scene, comparison.names);
    y = drawHeading(scene, y + sectionGap, "Hits and misses", "on " + comparison.after->replay->source.title);
    std::vector<Segment> legend;
    for (const bool isAfter : {false, true}) {
        const Result& side = isAfter ? *comparison.after : *comparison.before;
        const std::vector<PromptSpan> spans = spansOf(side.replay->replay);
        const Rect bar{margin + sideGutter, y, scene.innerWidth() - sideGutter - 112, barHeight};
        drawSide(scene, margin, y + barHeight / 2, comparison.names, isAfter);
        Scene unnamed;
        drawSpans(unnamed, bar, spans);
        scene.append(std::move(unnamed).withoutSubjects(), 0);
        scene.label({bar.right(), y, 112, barHeight}, hitRateText(side) + " hits", {boldFont, Ink::Text, Align::Right});
        for (const PromptSpan& span : spans) {
            if (std::ranges::find(legend, span.ink, &Segment::ink) == legend.end())
                legend.push_back({.label = span.title, .ink = span.ink});
        }
        y += chartBarPitch;
    }
    return drawLegend(scene, {margin + sideGutter, y, scene.innerWidth() - sideGutter}, legend);
}

} // namespace

Scene causesFigure(const Comparison& comparison, double width) {
    Scene scene(width);
    double y = comparison.hasReplays() ? drawReplays(scene, 0, comparison) : 0;
    y = drawRequestCauses(scene, y, comparison);
    y = drawLedgers(scene, y, comparison);
    y = drawWaterfalls(scene, y, comparison);
    scene.setHeight(drawTensors(scene, y, comparison));
    return scene;
}

} // namespace kvatlas
