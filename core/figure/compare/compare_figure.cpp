#include "figure/compare/compare_figure.h"

#include "base/text.h"
#include "figure/charts/cards.h"
#include "figure/charts/chart.h"
#include "figure/compare/compare_wording.h"
#include "figure/timeline/prompt_spans.h"
#include "map/strides.h"
#include "pipeline/replay/replay_wording.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr double compareRowHeight = 20;
constexpr double sideGutter = 28;
constexpr double sectionGap = 14;

/// "A" or "B", as a small plate.
void drawSide(Scene& scene, double x, double middle, bool isAfter) {
    drawChip(scene, {x, middle - 8, sideGutter, 16}, isAfter ? "B" : "A", isAfter ? Ink::Accent : Ink::Weights);
}

double drawVerdict(Scene& scene, double y, const Comparison& comparison) {
    const Verdict verdict = verdictOf(comparison);
    Scene card(scene.width());
    Rect text{margin + 16, 8, scene.innerWidth() - 32, 0};
    text.y = card.paragraph(text, verdict.headline, {largeFont});
    for (const std::string& caveat : verdict.caveats)
        text.y = card.paragraph(text, caveat, {boldFont, Ink::Warning});
    for (const Result* result : {comparison.before.get(), comparison.after.get()}) {
        const bool isAfter = text.x != margin + 16;
        text = {margin + 16 + sideGutter, text.y + 2, scene.innerWidth() - 32 - sideGutter};
        drawSide(card, margin + 16, text.y + bodyFont.lineHeight() / 2, isAfter);
        text.y = card.paragraph(text, verdictOf(*result).headline, {bodyFont});
    }
    text = {margin + 16, text.y + 2, scene.innerWidth() - 32};
    card.setHeight(card.paragraph(text, verdict.assumptions, {smallFont, Ink::Muted}) + 8);
    return placeCard(scene, y, card, verdict.severity);
}

double drawInputs(Scene& scene, double y, const Comparison& comparison) {
    if (comparison.inputs.empty())
        return drawHeading(scene, y, "Changed inputs", "none") - 4;
    y = drawHeading(scene, y, "Changed inputs", "from A to B") - 4;
    const std::vector<ChangedFigure> rows = inputRows(comparison, 8);
    double nameWidth = 0;
    double beforeWidth = 0;
    for (const ChangedFigure& row : rows) {
        nameWidth = std::clamp(textWidth(row.label, bodyFont), nameWidth, scene.innerWidth() * 0.34);
        beforeWidth = std::clamp(textWidth(row.before, bodyFont), beforeWidth, scene.innerWidth() * 0.28);
    }
    const double arrow = margin + nameWidth + 24 + beforeWidth;
    for (const ChangedFigure& row : rows) {
        scene.label({margin, y, nameWidth, compareRowHeight}, row.label, {bodyFont, Ink::Muted});
        scene.label({arrow - beforeWidth, y, beforeWidth, compareRowHeight}, row.before, {bodyFont});
        scene.label({arrow, y, 32, compareRowHeight}, row.after.empty() ? "" : "→",
                    {bodyFont, Ink::Muted, Align::Centre});
        scene.label({arrow + 32, y, scene.width() - margin - arrow - 32, compareRowHeight}, row.after, {boldFont});
        y += compareRowHeight;
    }
    for (const std::string& sentence : remarksAcrossEngines(comparison))
        y = scene.paragraph({margin, y, scene.innerWidth()}, printable(sentence), {bodyFont, Ink::Muted});
    return y;
}

double drawTiles(Scene& scene, double y, const Comparison& comparison) {
    constexpr double gap = 8;
    const std::vector<ChangedFigure> figures = headlineChanges(comparison);
    const std::size_t columns = scene.innerWidth() >= 860 ? figures.size() : 3;
    Rect tile{margin, y, (scene.innerWidth() + gap) / static_cast<double>(columns) - gap, 64};
    for (std::size_t index = 0; index < figures.size(); ++index) {
        if (index > 0 && index % columns == 0)
            tile = {margin, tile.bottom() + gap, tile.width, tile.height};
        const ChangedFigure& figure = figures[index];
        const bool isSame = figure.change == changeText(0);
        const Rect text = tile.inset(10, 5);
        scene.add(Shape::Card, tile, Ink::Panel);
        scene.label({text.x, text.y, text.width, 16}, figure.label, {smallFont, Ink::Muted});
        scene.label({text.x, text.y + 16, text.width, 22}, figure.change,
                    isSame ? TextStyle{bodyFont, Ink::Muted} : TextStyle{boldFont});
        scene.label({text.x, text.y + 38, text.width, 16}, isSame ? figure.after : figure.before + " → " + figure.after,
                    {smallFont, Ink::Muted});
        tile.x += tile.width + gap;
    }
    return tile.bottom();
}

double drawLedgers(Scene& scene, double y, const Comparison& comparison) {
    const std::array sides = {comparison.before.get(), comparison.after.get()};
    Bytes extent;
    for (const Result* result : sides)
        extent = std::max({extent, result->ledger.total(), result->map.pool().budget.value_or(Bytes())});
    if (comparison.allocated.before.isZero() && comparison.allocated.after.isZero())
        return y;
    y = drawHeading(scene, y, "Where the bytes go", "on one scale") - 6;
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
        drawSide(scene, margin, bar.y + barHeight / 2, isAfter);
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
double drawWaterfall(Scene& scene, Rect box, const std::string& title, const std::vector<WaterfallRow>& rows,
                     bool isMoreBetter) {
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
    drawSide(scene, box.x, box.y + compareRowHeight / 2, false);
    drawRow(0, level, Ink::Activations, rows.front().value, smallBoldFont);
    for (const WaterfallRow& cause : causes) {
        link();
        scene.label({box.x, box.y, nameWidth - 8, compareRowHeight}, cause.title, {smallFont});
        if (detailWidth > 0)
            scene.label({box.x + nameWidth, box.y, detailWidth - 8, compareRowHeight}, cause.detail,
                        {smallFont, Ink::Muted});
        const double from = std::exchange(level, level + cause.amount);
        drawRow(from, level, (cause.amount > 0) == isMoreBetter ? Ink::Accent : Ink::Warning, cause.value, smallFont);
    }
    link();
    drawSide(scene, box.x, box.y + compareRowHeight / 2, true);
    drawRow(0, rows.back().amount, Ink::Activations, rows.back().value, smallBoldFont);
    return box.y;
}

double drawWaterfall(Scene& scene, Rect box, const std::string& title, const Waterfall& waterfall,
                     const EstimateMarks& marks) {
    std::vector<WaterfallRow> rows = {
        {.amount = waterfall.before.toDouble(), .value = std::string(marks.before) + toText(waterfall.before)}};
    for (const Cause& cause : waterfall.causes)
        rows.push_back({cause.title, "", static_cast<double>(cause.change), changeText(cause.change, marks.change)});
    rows.push_back({.amount = waterfall.after.toDouble(), .value = std::string(marks.after) + toText(waterfall.after)});
    return drawWaterfall(scene, box, title, rows, false);
}

double drawRequestCauses(Scene& scene, double y, const Comparison& comparison) {
    if (!comparison.requests)
        return y - sectionGap;
    const RequestWaterfall& waterfall = *comparison.requests;
    const std::vector<ChangedFigure> texts = requestRows(comparison);
    std::vector<WaterfallRow> rows = {{.amount = static_cast<double>(waterfall.before), .value = texts.front().change}};
    for (const RequestCause& cause : waterfall.causes) {
        if (isVisible(cause))
            rows.push_back(
                {cause.title, cause.before + " → " + cause.after, cause.change, texts.at(rows.size()).change});
    }
    rows.push_back({.amount = static_cast<double>(waterfall.after), .value = texts.back().change});
    return drawWaterfall(scene, {margin, y, scene.innerWidth()}, requestsTitle(comparison), rows, true);
}

double drawWaterfalls(Scene& scene, double y, const Comparison& comparison) {
    constexpr double gap = 32;
    if (comparison.sizeBasis() == SizeBasis::Unknown)
        return y - sectionGap;
    const bool sideBySide = comparison.needed && scene.innerWidth() >= 860;
    const double width = sideBySide ? (scene.innerWidth() - gap) / 2 : scene.innerWidth();
    const double bottom = drawWaterfall(scene, {margin, y, width}, sizesTitle(comparison), comparison.allocated,
                                        estimateMarks(comparison));
    if (!comparison.needed)
        return bottom;
    const Rect next = sideBySide ? Rect{margin + width + gap, y, width} : Rect{margin, bottom + sectionGap, width};
    return std::max(bottom, drawWaterfall(scene, next, neededTitle(comparison), *comparison.needed, {}));
}

double drawFindings(Scene& scene, double y, const Comparison& comparison) {
    constexpr double sizeWidth = 200;
    y = drawHeading(scene, y, "Findings", comparison.findings.empty() ? "none on either side" : "");
    for (const FindingChange& change : comparison.findings) {
        const Finding& finding = comparison.findingOf(change);
        const Rect row{margin, y, scene.innerWidth(), compareRowHeight};
        const Ink ink = change.isRegression()         ? inkOf(finding.severity)
                        : change.trend == Trend::Same ? Ink::Unused
                                                      : Ink::Good;
        if (change.after)
            scene.area(row, {.finding = change.after->first});
        drawChip(scene, {row.x, y + 2, 60, 16}, titleOf(change.trend), ink);
        scene.label({row.x + 64, y, 60, compareRowHeight}, titleOf(finding.severity),
                    {smallFont, inkOf(finding.severity)});
        scene.label({row.x + 124, y, row.width - 124 - sizeWidth, compareRowHeight}, finding.title,
                    {bodyFont, change.after ? Ink::Text : Ink::Muted});
        scene.label({row.right() - sizeWidth, y, sizeWidth, compareRowHeight}, sizeText(comparison, change),
                    {smallFont, Ink::Text, Align::Right});
        y += compareRowHeight + 2;
    }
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
    if (!comparison.knowsTensors())
        return drawHeading(scene, y, "Tensors", "not compared, for lack of shapes and strides");
    y = drawHeading(scene, y, comparison.tensors.empty() ? "No tensor changed" : "Tensors that changed",
                    equalTensorsText(comparison));
    Bytes extent(1);
    for (const TensorChange& change : comparison.tensors) {
        extent = std::max(
            {extent, change.before ? change.before->size() : Bytes(), change.after ? change.after->size() : Bytes()});
    }
    const double barWidth = scene.innerWidth() * 0.2;
    for (const TensorChange& change : comparison.tensors) {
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
            drawSide(scene, margin, y + compareRowHeight / 2, isAfter);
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
    y = drawHeading(scene, y, "Hits and misses", "on " + comparison.after->replay->source.title);
    std::vector<Segment> legend;
    for (const bool isAfter : {false, true}) {
        const Result& side = isAfter ? *comparison.after : *comparison.before;
        const std::vector<PromptSpan> spans = spansOf(side.replay->replay);
        const Rect bar{margin + sideGutter, y, scene.innerWidth() - sideGutter - 112, barHeight};
        drawSide(scene, margin, y + barHeight / 2, isAfter);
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

Scene compareFigure(const Comparison& comparison, double width, bool withFindings) {
    Scene scene(width);
    double y = drawVerdict(scene, 12, comparison);
    y = drawInputs(scene, y + 10, comparison);
    if (comparison.hasReplays())
        y = drawReplays(scene, y + 10, comparison);
    y = drawTiles(scene, y + 10, comparison);
    y = drawRequestCauses(scene, y + sectionGap, comparison);
    y = drawLedgers(scene, y + sectionGap, comparison);
    y = drawWaterfalls(scene, y + sectionGap, comparison);
    if (withFindings)
        y = drawFindings(scene, y + sectionGap, comparison);
    scene.setHeight(drawTensors(scene, y + sectionGap, comparison) + 12);
    return scene;
}

} // namespace kvatlas
