#include "figure/compare/compare_figure.h"

#include "base/text.h"
#include "figure/charts/cards.h"
#include "figure/compare/compare_wording.h"
#include "figure/compare/map_pair.h"
#include "figure/finding/case_figure.h"
#include "pipeline/compare/change_headline.h"

#include <cmath>
#include <fmt/core.h>

namespace kvatlas {
namespace {

double drawChangeTiles(Scene& scene, double y, const Comparison& comparison) {
    constexpr double gap = 8;
    const std::vector<ChangedFigure> figures = headlineChanges(comparison);
    if (figures.empty())
        return y;
    double widest = 120;
    for (const ChangedFigure& figure : figures) {
        widest = std::max({widest, textWidth(figure.label, smallFont), textWidth(figure.change, smallBoldFont),
                           textWidth(figure.before + " → " + figure.after, boldFont)});
    }
    const auto most = static_cast<std::size_t>(std::max(1.0, (scene.innerWidth() + gap) / (widest + 20 + gap)));
    const std::size_t columns = ceilDiv(figures.size(), ceilDiv(figures.size(), most));
    const double width =
        std::min((scene.innerWidth() + gap) / static_cast<double>(columns) - gap, std::max(widest + 20, 340.0));
    Rect tile{margin, y, width, 62};
    for (std::size_t index = 0; index < figures.size(); ++index) {
        if (index > 0 && index % columns == 0)
            tile = {margin, tile.bottom() + gap, tile.width, tile.height};
        const ChangedFigure& figure = figures[index];
        const Rect text = tile.inset(10, 4);
        scene.add(Shape::Card, tile, Ink::Panel);
        scene.label({text.x, text.y, text.width, 16}, figure.label, {smallFont, Ink::Muted});
        scene.label({text.x, text.y + 16, text.width, 22}, figure.before + " → " + figure.after, {boldFont});
        if (figure.change != unknownText) {
            scene.label({text.x, text.y + 38, text.width, 16}, figure.change,
                        {smallBoldFont, figure.ink == Ink::Text ? Ink::Muted : figure.ink});
        }
        tile.x += tile.width + gap;
    }
    return tile.bottom() + gap;
}

/// One that the later side still has comes with its message and advice.
double drawFaultChanges(Scene& scene, double y, const Comparison& comparison) {
    constexpr double chipWidth = 60;
    for (const FindingChange& change : faultChanges(comparison)) {
        const Finding finding = toldFinding(comparison, change);
        const double top = y;
        const Rect text{margin + chipWidth, y + 1, scene.innerWidth() - chipWidth};
        const std::string size = sizeText(comparison, change);
        drawChip(scene, {margin, y + 2, chipWidth - 4, 16},
                 change.trend == Trend::Same ? "Both" : titleOf(change.trend),
                 change.after ? inkOf(finding.severity) : Ink::Good);
        y = scene.paragraph(text, size.empty() ? finding.title : finding.title + ": " + size,
                            {change.after ? boldFont : bodyFont});
        if (change.after) {
            y = scene.paragraph({text.x, y, text.width}, finding.message, {smallFont});
            y = scene.paragraph({text.x, y, text.width}, finding.advice, {smallFont, Ink::Muted});
            scene.area({margin, top, scene.innerWidth(), y - top}, {.finding = change.after->first});
        }
        y += 4;
    }
    return y;
}

double drawChangedInputs(Scene& scene, double y, const Comparison& comparison) {
    const std::vector<ChangedFigure> rows = inputRows(comparison, 6);
    double nameWidth = 0;
    for (const ChangedFigure& row : rows)
        nameWidth = std::clamp(textWidth(row.label, bodyFont), nameWidth, scene.innerWidth() * 0.4);
    for (const ChangedFigure& row : rows) {
        const double x = margin + nameWidth + 16;
        const double below = scene.paragraph({margin, y, nameWidth}, row.label, {bodyFont, Ink::Muted});
        y = std::max(below, scene.paragraph({x, y, scene.width() - margin - x},
                                            row.after.empty() ? "" : row.before + " → " + row.after, {bodyFont})) +
            1;
    }
    return y;
}

} // namespace

Scene compareHeadlineFigure(const Comparison& comparison, double width) {
    const Verdict verdict = verdictOf(comparison);
    Scene scene(width);
    Scene card(width);
    Rect text = cardText(card, 8);
    text.y = card.paragraph(text, verdict.headline, {largeFont});
    for (const std::string& caveat : verdict.caveats)
        text.y = card.paragraph(text, caveat, {bodyFont, Ink::Warning});
    card.setHeight(text.y + 8);
    scene.setHeight(placeCard(scene, 12, card, verdict.severity) + 6);
    // Green would call a loss of requests good.
    if (verdict.severity == Severity::Info && !corruptsBlocks(*comparison.before) &&
        comparison.requestsOf(*comparison.after) < comparison.requestsOf(*comparison.before))
        scene.fill({margin, 12, 4, card.height()}, Ink::Muted);
    return scene;
}

Scene changesFigure(const Comparison& comparison, double width) {
    const Verdict verdict = verdictOf(comparison);
    Scene scene(width);
    double y = drawHeading(scene, 8, "What changed",
                           fmt::format("from {} to {}", comparison.names.before, comparison.names.after));
    const double top = y;
    y = drawChangeTiles(scene, y, comparison);
    y = drawFaultChanges(scene, y, comparison);
    y = drawChangedInputs(scene, y + 2, comparison);
    if (y <= top + 2)
        y = scene.paragraph({margin, y, scene.innerWidth()}, "No input, figure or fault.", {bodyFont});
    // The first two details are the sides' own verdicts, which stand with their maps.
    std::vector<std::string> remarks(verdict.details.begin() + 2, verdict.details.end());
    constexpr std::size_t mostRemarks = 4;
    if (const std::size_t count = remarks.size(); count > mostRemarks + 1) {
        remarks.resize(mostRemarks);
        remarks.push_back(fmt::format("The text report, with --explain, has {} more.", count - mostRemarks));
    }
    remarks.insert(remarks.begin(), runsBasisText(comparison));
    remarks.push_back(verdict.assumptions);
    std::erase(remarks, "");
    for (const std::string& remark : remarks)
        y = scene.paragraph({margin, y + 3, scene.innerWidth()}, remark, {smallFont, Ink::Muted});
    scene.setHeight(y);
    return scene;
}

Scene comparePageFigure(const Comparison& comparison, double width, double room, std::optional<ByteRange> zoom) {
    const MapPair pair(comparison);
    if (zoom && zoom->begin >= pair.extent())
        throw InputError(fmt::format("--zoom: the largest buffer ends at {}", toText(pair.extent())));
    if (zoom)
        zoom->end = std::min(zoom->end, pair.extent());
    const Scene changes = changesFigure(comparison, width);
    Scene scene = compareHeadlineFigure(comparison, width);
    PairOptions options{.width = width, .zoom = zoom, .withVerdicts = true};
    Scene maps = pair.draw(options).scene;
    while (scene.height() + maps.height() + changes.height() > room && --options.mostRows > 0)
        maps = pair.draw(options).scene;
    if (const Scene unseen = zoom ? Scene() : unseenChangeFigure(comparison, width); unseen.height() > 0) {
        scene.append(unseen, scene.height());
        scene.append(changes, scene.height() + 8);
        const bool lookAlike = comparison.allocated.before == comparison.allocated.after &&
                               placesTensorsAlike(comparison.before->map, comparison.after->map) &&
                               !comparison.after->verification && !comparison.before->verification;
        if (!lookAlike && scene.height() + maps.height() <= room)
            scene.append(maps, scene.height() + 8);
        return scene;
    }
    scene.append(maps, scene.height());
    if (const std::optional<MapPair::CloseUp> close = zoom ? std::nullopt : pair.closeUp()) {
        const Scene magnified =
            pair.draw({.width = width, .zoom = close->bytes, .rule = close->rule, .mostRows = 3, .barsOnly = true})
                .scene;
        if (scene.height() + 32 + magnified.height() + changes.height() <= room)
            scene.append(magnified, drawHeading(scene, scene.height() + 8, close->title + ", magnified", "") - 4);
    }
    scene.append(changes, scene.height());
    return scene;
}

} // namespace kvatlas
