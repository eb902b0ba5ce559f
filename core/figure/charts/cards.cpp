#include "figure/charts/cards.h"

#include "figure/wording/terms.h"
#include "figure/wording/wording.h"

#include <algorithm>
#include <array>

namespace kvatlas {

Scene noticeFigure(std::string_view text, double width) {
    Scene scene(width);
    scene.setHeight(scene.paragraph({margin, margin, scene.innerWidth()}, text, {bodyFont, Ink::Muted}) + margin);
    return scene;
}

double drawHeadline(Scene& scene, double y, std::string_view text, Ink ink) {
    const Font font = textWidth(text, largeFont) <= scene.innerWidth() ? largeFont : boldFont;
    return std::max(
        scene.paragraph({margin, font.size == TextSize::Large ? y : y + 3, scene.innerWidth()}, text, {font, ink}),
        y + largeFont.lineHeight());
}

bool labelFirstThatFits(Scene& scene, Rect box, std::initializer_list<std::string_view> texts, TextStyle style) {
    const auto* fits = std::ranges::find_if(
        texts, [&](std::string_view text) { return !text.empty() && textWidth(text, style.font) <= box.width; });
    if (fits != texts.end())
        scene.label(box, *fits, style);
    return fits != texts.end();
}

double drawHeading(Scene& scene, double y, std::string_view title, std::string_view remark) {
    const double width = std::min(textWidth(title, boldFont), scene.innerWidth());
    scene.label({margin, y, width, 20}, title, {boldFont});
    const Rect beside{margin + width + 8, y + 1, scene.innerWidth() - width - 8, 20};
    if (remark.empty() || labelFirstThatFits(scene, beside, {remark}, {smallFont, Ink::Muted}))
        return y + 24;
    return scene.paragraph({margin, y + 20, scene.innerWidth()}, remark, {smallFont, Ink::Muted}) + 4;
}

double placeCard(Scene& scene, double y, const Scene& content, Severity severity, const Subject& subject) {
    constexpr std::array washes = {Ink::Panel, Ink::WarningWash, Ink::ErrorWash};
    const Rect box{margin, y, scene.innerWidth(), content.height()};
    scene.add(Shape::Card, box, washes.at(static_cast<std::size_t>(severity)), subject);
    scene.fill({box.x, y, 4, box.height}, severity == Severity::Info && !subject.finding ? Ink::Good : inkOf(severity));
    scene.append(content, y);
    return box.bottom();
}

Rect drawLink(Scene& scene, Rect line, std::string_view text) {
    const double width = std::min(textWidth(text, smallBoldFont), line.width);
    const Rect box{line.right() - width, line.y, width, line.height};
    scene.label(box, text, {smallBoldFont, Ink::Accent, Align::Right});
    return box;
}

double drawChip(Scene& scene, Rect room, std::string_view text, Ink ink, const Subject& subject) {
    room.width = std::min(room.width, textWidth(text, smallBoldFont) + 12);
    scene.add(Shape::Card, room, ink, subject);
    scene.label(room.inset(6, 0), text, {smallBoldFont, ink, Align::Centre, true});
    return room.right();
}

Rect cardText(const Scene& scene, double y) {
    return {margin + 16, y, std::min(scene.innerWidth() - 32, 1200.0), 20};
}

double drawVerdictCard(Scene& scene, double y, const Verdict& verdict) {
    Scene card(scene.width());
    Rect text = cardText(scene, 8);
    text.y = card.paragraph(text, verdict.headline, {largeFont});
    // Several in bold would outweigh the headline.
    for (const std::string& caveat : verdict.caveats)
        text.y = card.paragraph(text, caveat, {verdict.caveats.size() > 1 ? bodyFont : boldFont, Ink::Warning});
    for (const std::string& detail : verdict.details)
        text.y = card.paragraph(text, detail, {bodyFont});
    text.y += 2;
    card.setHeight(card.paragraph(text, verdict.assumptions, {smallFont, Ink::Muted}) + 8);
    return placeCard(scene, y, card, verdict.severity);
}

Scene findingContent(const Finding& finding, double width, std::string_view title, std::string_view size, bool isGone) {
    const double sizeWidth = size.empty() ? 0 : 220;
    Scene card(width);
    Rect text = cardText(card, 6);
    card.label({text.x, text.y, text.width - sizeWidth, text.height}, title,
               {boldFont, isGone ? Ink::Muted : Ink::Text});
    card.label({text.right() - sizeWidth, text.y, sizeWidth, text.height}, size, {boldFont, Ink::Text, Align::Right});
    text.y += text.height;
    if (!isGone) {
        text.y = card.paragraph(text, finding.message, {bodyFont});
        text.y = card.paragraph(text, finding.advice, {bodyFont, Ink::Muted});
    }
    card.setHeight(text.y + 6);
    return card;
}

double drawFactTiles(Scene& scene, double y, const std::vector<Fact>& facts) {
    constexpr double height = 68;
    constexpr double gap = 8;
    const std::size_t columns = scene.innerWidth() >= 700 ? facts.size() : (facts.size() + 1) / 2;
    const double width = (scene.innerWidth() + gap) / static_cast<double>(columns) - gap;
    Rect tile{margin, y, width, height};
    for (std::size_t index = 0; index < facts.size(); ++index) {
        if (index > 0 && index % columns == 0)
            tile = {margin, tile.bottom() + gap, width, height};
        const Rect text = tile.inset(width >= 160 ? 16 : 8, 5);
        scene.add(Shape::Card, tile, Ink::Panel);
        if (const GlossaryTerm* term = findTerm(facts[index].label))
            scene.explain(tile, term->meaning);
        scene.label({text.x, text.y, text.width, 16}, facts[index].label, {smallFont, Ink::Muted});
        scene.label({text.x, text.y + 16, text.width, 26}, facts[index].value, {largeFont, facts[index].ink});
        scene.label({text.x, text.y + 42, text.width, 16}, facts[index].note, {smallFont, Ink::Muted});
        tile.x += width + gap;
    }
    return tile.bottom();
}

} // namespace kvatlas
