#include "figure/overview.h"

#include "base/text.h"
#include "figure/wording.h"
#include "pipeline/verdict.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

double innerWidth(const Scene& scene) {
    return scene.width() - 2 * margin;
}

double drawVerdict(Scene& scene, double y, const Result& result) {
    const Verdict verdict = verdictOf(result);
    Scene card(scene.width());
    Rect text{margin + 16, 8, innerWidth(scene) - 32, 0};
    text.y = card.paragraph(text, verdict.headline, {largeFont});
    for (const std::string& caveat : verdict.caveats)
        text.y = card.paragraph(text, caveat, {boldFont, Ink::Warning});
    for (const std::string& detail : verdict.details)
        text.y = card.paragraph(text, detail, {bodyFont});
    text.y += 2;
    card.setHeight(card.paragraph(text, verdict.assumptions, {smallFont, Ink::Muted}) + 8);
    return placeCard(scene, y, card, verdict.severity);
}

double drawTiles(Scene& scene, double y, const Result& result) {
    constexpr double height = 68;
    constexpr double gap = 8;
    const std::vector<Fact> facts = headlineFacts(result);
    const std::size_t columns = innerWidth(scene) >= 760 ? facts.size() : 3;
    const double width = (innerWidth(scene) + gap) / static_cast<double>(columns) - gap;
    Rect tile{margin, y, width, height};
    for (std::size_t index = 0; index < facts.size(); ++index) {
        if (index > 0 && index % columns == 0)
            tile = {margin, tile.bottom() + gap, width, height};
        const Rect text = tile.inset(12, 5);
        scene.add(Shape::Card, tile, Ink::Panel);
        scene.label({text.x, text.y, text.width, 16}, facts[index].label, {smallFont, Ink::Muted});
        scene.label({text.x, text.y + 16, text.width, 26}, facts[index].value, {largeFont});
        scene.label({text.x, text.y + 42, text.width, 16}, facts[index].note, {smallFont, Ink::Muted});
        tile.x += width + gap;
    }
    return tile.bottom();
}

double placeDeviceChart(OverviewFigure& figure, double y, const Result& result) {
    Scene& scene = figure.scene;
    const Bytes excess = figure.device.bars.front().total().beyond(result.plan.device.total);
    std::string remark = fmt::format("{}, rank {}", result.plan.acceleratorTitle, result.plan.rank);
    if (!excess.isZero())
        remark += fmt::format("; this is ~{} more than its {}", toText(excess), toText(result.plan.device.total));
    y = drawHeading(scene, y, "Device memory", remark) - 4;
    figure.deviceBox = {margin, y, innerWidth(scene), chartHeight(figure.device)};
    std::vector<Segment> legend;
    for (const StackedBar& bar : figure.device.bars)
        legend.insert(legend.end(), bar.segments.begin(), bar.segments.end());
    return drawLegend(scene, {margin + chartGutter, figure.deviceBox.bottom(), innerWidth(scene) - chartGutter},
                      legend);
}

double drawLedger(Scene& scene, double y, const Result& result) {
    y = drawHeading(scene, y, "Where the cache's bytes go", ledgerBasis(result.map.pool()));
    const StackedBar ledger = ledgerBar(result);
    Rect box{margin + chartGutter, y, innerWidth(scene) - chartGutter, barHeight};
    for (const StackedBar& bar : {ledger, wasteBar(result)}) {
        if (bar.segments.empty())
            continue;
        scene.label({margin, box.y, chartGutter - 4, barHeight}, bar.label, {smallFont, Ink::Muted});
        drawBar(scene, box, bar, bar.total());
        box.y += chartBarPitch;
    }
    return drawLegend(scene, box, ledger.segments);
}

double drawFindings(Scene& scene, double y, const Result& result) {
    constexpr std::size_t most = 3;
    const std::vector<Finding>& findings = result.review.findings;
    if (findings.empty())
        return drawHeading(scene, y, "No findings", "no rule that ran found a fault or padding to report");
    y = drawHeading(scene, y, findings.size() > most ? "Largest findings" : "Findings",
                    findings.size() > most ? fmt::format("{} of {}", most, findings.size()) : "");
    for (std::size_t index = 0; index < std::min(most, findings.size()); ++index) {
        const Finding& finding = findings[index];
        Scene card(scene.width());
        Rect text{margin + 16, 6, innerWidth(scene) - 32, 20};
        card.label({text.x, text.y, text.width - 112, 20}, finding.title, {boldFont});
        card.label({text.right() - 112, text.y, 112, 20}, sizeText(result, finding),
                   {boldFont, Ink::Text, Align::Right});
        text.y += 20;
        text.y = card.paragraph(text, finding.message, {bodyFont});
        card.setHeight(card.paragraph(text, finding.advice, {bodyFont, Ink::Muted}) + 6);
        y = placeCard(scene, y, card, finding.severity, {.finding = index}) + 8;
    }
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

OverviewFigure overviewFigure(const Result& result, const OverviewOptions& options) {
    OverviewFigure figure{.scene = Scene(options.width), .device = deviceChart(result)};
    Scene& scene = figure.scene;
    double y = drawVerdict(scene, 12, result);
    if (result.map.buffers().empty())
        y = scene.paragraph({margin, y + 12, innerWidth(scene)}, whyNoBuffers(result), {bodyFont, Ink::Muted});
    else
        y = drawTiles(scene, y + 8, result);
    if (!figure.device.bars.empty())
        y = placeDeviceChart(figure, y + 12, result);
    if (!result.ledger.total().isZero())
        y = drawLedger(scene, y + 12, result);
    if (options.withFindings)
        y = drawFindings(scene, y + 12, result);
    outlineSelection(scene, options.selection);
    scene.setHeight(y + 12);
    return figure;
}

double drawHeading(Scene& scene, double y, std::string_view title, std::string_view remark) {
    const double width = std::min(textWidth(title, boldFont), innerWidth(scene));
    scene.label({margin, y, width, 20}, title, {boldFont});
    scene.label({margin + width + 8, y + 1, innerWidth(scene) - width - 8, 20}, remark, {smallFont, Ink::Muted});
    return y + 24;
}

double placeCard(Scene& scene, double y, const Scene& content, Severity severity, const Subject& subject) {
    constexpr std::array washes = {Ink::Panel, Ink::WarningWash, Ink::ErrorWash};
    const Rect box{margin, y, innerWidth(scene), content.height()};
    scene.add(Shape::Card, box, washes.at(static_cast<std::size_t>(severity)), subject);
    scene.fill({box.x, y, 4, box.height}, severity == Severity::Info && !subject.finding ? Ink::Good : inkOf(severity));
    scene.append(content, y);
    return box.bottom();
}

double drawChip(Scene& scene, Rect room, std::string_view text, Ink ink, const Subject& subject) {
    room.width = std::min(room.width, textWidth(text, smallBoldFont) + 12);
    scene.add(Shape::Card, room, ink, subject);
    scene.label(room.inset(6, 0), text, {smallBoldFont, ink, Align::Centre, true});
    return room.right();
}

} // namespace kvatlas
