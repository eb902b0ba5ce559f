#include "figure/overview/overview.h"

#include "base/text.h"
#include "figure/charts/cards.h"
#include "figure/charts/pool_bars.h"
#include "figure/overview/lead_cards.h"
#include "figure/overview/segments_figure.h"
#include "figure/overview/server_figure.h"
#include "figure/wording/cache_use.h"
#include "figure/wording/result_facts.h"
#include "figure/wording/wording.h"
#include "pipeline/verdict/causes.h"
#include "pipeline/verdict/faults.h"
#include "pipeline/verdict/verdict.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

bool repeatsVerdict(const Result& result, const Finding& finding) {
    return (result.refusal && finding.rule == "does-not-start") || restatesVerdict(finding);
}

double drawVerdict(Scene& scene, double y, const Result& result, const FirstChange& change) {
    Verdict verdict = verdictOf(result);
    if (result.refusal && change.title.empty())
        verdict.details.push_back(result.refusal->advice);
    const double bottom = drawVerdictCard(scene, y, verdict);
    // Green would pass what is unknown as fine.
    if (verdict.severity == Severity::Info && !result.map.pool().known.use())
        scene.fill({margin, y, 4, bottom - y}, Ink::Muted);
    return bottom;
}

/// The segments that are too narrow to carry their own name and size.
std::vector<Segment> unlabelled(const StackedBar& bar, Rect box, Bytes extent, const std::vector<double>& lines = {}) {
    Scene drawn;
    drawBar(drawn, box, bar, extent, lines);
    std::vector<Segment> segments = bar.segments;
    std::erase_if(segments, [&](const Segment& segment) {
        return std::ranges::find(drawn.marks(), segment.label + " " + segment.value, &Mark::text) !=
               drawn.marks().end();
    });
    return segments;
}

double placeDeviceChart(OverviewFigure& figure, double y, const Result& result) {
    Scene& scene = figure.scene;
    const BarChart& chart = figure.device;
    std::string remark = fmt::format("{}, rank {}", result.plan.acceleratorTitle, result.plan.rank);
    if (chart.deviceEnd)
        remark += "; this is more than its " + toText(chart.deviceEnd->at);
    y = drawHeading(scene, y, "Device memory", remark) - (chart.limit || chart.deviceEnd ? 6 : 18);
    figure.deviceBox = {margin, y, scene.innerWidth(), chartHeight(chart)};
    const Rect below{margin + chartGutter, figure.deviceBox.bottom() - 2, scene.innerWidth() - chartGutter, barHeight};
    const std::vector<Segment> legend = unlabelled(chart.bars.front(), below, chart.extent, limitsAcross(below, chart));
    return legend.empty() ? below.y : drawLegend(scene, below, legend);
}

double drawLedger(Scene& scene, double y, const Result& result) {
    y = drawHeading(scene, y, "Where the cache's bytes go", ledgerBasis(result.map.pool()));
    const Bytes total = result.ledger.total();
    Rect box{margin + chartGutter, y, scene.innerWidth() - chartGutter, barHeight};
    std::vector<Segment> legend;
    const auto draw = [&](const StackedBar& bar) {
        scene.label({margin, box.y, chartGutter - 6, barHeight}, bar.label, {smallFont, Ink::Muted, Align::Right});
        drawBar(scene, box, bar, bar.total());
        std::erase_if(legend, [&](const Segment& each) {
            return std::ranges::find(bar.segments, each.label, &Segment::label) != bar.segments.end();
        });
        std::ranges::copy(unlabelled(bar, box, bar.total()), std::back_inserter(legend));
        box.y += barHeight;
    };
    const CacheUse use = cacheUseOf(result);
    StackedBar all{"Cache"};
    StackedBar waste{"Waste"};
    for (const CachePart& part : use.parts) {
        all.segments.push_back({part.title, Budgeted(result.map.pool())(part.size), part.size, part.ink, part.subject});
        if (part.isWaste)
            waste.segments.push_back(all.segments.back());
    }
    draw(all);
    // Waste that is plain to see, or all of one kind, needs no bar of its own; and named pools have theirs.
    if (const Bytes wasted = use.wasted();
        waste.segments.size() > 1 && wasted < total / 4 && !result.map.pool().hasNamedPools()) {
        const double width = box.width * wasted.toDouble() / total.toDouble();
        scene.funnel({box.x, box.y, box.width, 14}, width, box.width - width);
        box.y += 14;
        draw(waste);
    }
    box.y += 4;
    return legend.empty() ? box.y : drawLegend(scene, box, legend);
}

double drawFinding(OverviewFigure& figure, double y, const Result& result, const RootCause& cause,
                   const OverviewOptions& options) {
    const Finding& finding = cause.finding;
    Scene card(figure.scene.width());
    Rect text = cardText(card, 6);
    double right = card.width() - margin - 16;
    if (options.withLinks && finding.focus) {
        const Rect link = drawLink(card, {text.x, text.y, right - text.x, 20}, "Show in the map ›");
        figure.links.push_back({link.x, link.y + y, link.width, link.height});
        right = link.x - 8;
    }
    const std::string size = sizeText(result, finding);
    const std::string title = size.empty() ? finding.title : finding.title + ": " + size;
    card.label({text.x, text.y, right - text.x, 20}, title,
               {boldFont, finding.severity == Severity::Info ? Ink::Text : inkOf(finding.severity)});
    text.y += 20;
    text.y = card.paragraph(text, finding.message, {bodyFont});
    if (finding.advice != options.change.value().title)
        text.y = card.paragraph(text, finding.advice, {smallFont, Ink::Muted});
    card.setHeight(text.y + 6);
    return placeCard(figure.scene, y, card, finding.severity, {.finding = cause.index});
}

double drawFindings(OverviewFigure& figure, double y, const Result& result, const OverviewOptions& options) {
    constexpr std::size_t most = 3;
    std::vector<RootCause> shown = causesIn(result);
    if (shown.empty())
        return drawHeading(figure.scene, y, noFindingsText(result),
                           "no rule that ran found a fault or padding to report");
    std::erase_if(shown, [&](const RootCause& cause) { return repeatsVerdict(result, cause.finding); });
    if (shown.empty())
        return y;
    y = drawHeading(figure.scene, y, "Findings",
                    shown.size() > most ? fmt::format("the first {} of {}", most, shown.size()) : "");
    shown.resize(std::min(most, shown.size()));
    for (const RootCause& cause : shown)
        y = drawFinding(figure, y, result, cause, options) + 8;
    return y - 8;
}

void outlineSelection(Scene& scene, const Subject& selection) {
    std::vector<Rect> boxes;
    for (const Mark& mark : scene.marks()) {
        if (!selection.isEmpty() && mark.subject == selection && mark.shape != Shape::Area)
            boxes.push_back(mark.box);
    }
    for (const Rect& box : boxes)
        scene.outline(box.inset(-1, -1), Ink::Text, 2);
}

} // namespace

Scene OverviewFigure::whole() const {
    Scene all = scene;
    if (!device.bars.empty())
        drawChart(all, deviceBox, device);
    return all;
}

OverviewFigure overviewFigure(const Result& result, OverviewOptions options) {
    if (!options.change)
        options.change = firstChange(result);
    OverviewFigure figure{.scene = Scene(options.width), .device = deviceChart(result)};
    Scene& scene = figure.scene;
    double y = drawVerdict(scene, 12, result, *options.change);
    y = drawLeadCards(figure, y, result, options);
    const Knowledge& known = result.map.pool().known;
    if (result.map.buffers().empty() && !result.snapshot && (known.tensors || !known.plan))
        y = scene.paragraph({margin, y + 12, scene.innerWidth()}, whyNoBuffers(result), {bodyFont, Ink::Muted});
    else
        y = drawFactTiles(scene, y + 8, headlineFacts(result));
    if (result.observation.server)
        y = drawServerUse(scene, y + 12, *result.observation.server);
    if (!figure.device.bars.empty())
        y = placeDeviceChart(figure, y + 12, result);
    if (result.snapshot)
        y = drawSegments(scene, y + 12, *result.snapshot);
    else if (!result.ledger.total().isZero())
        y = drawLedger(scene, y + 12, result);
    if (const Pool& pool = result.map.pool(); pool.labels.size() > 1)
        y = drawPoolBars(scene, y + 12, pool, pool.requestLength);
    if (options.withFindings)
        y = drawFindings(figure, y + 12, result, options);
    outlineSelection(scene, options.selection);
    scene.setHeight(y + 12);
    return figure;
}

} // namespace kvatlas
