#include "figure/overview/lead_cards.h"

#include "base/text.h"
#include "figure/charts/cards.h"
#include "figure/wording/cache_use.h"

#include <cmath>
#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr double leadGap = 8;
constexpr double leadPadding = 16;

Rect leadText(const Scene& card) {
    return {leadPadding, 6, card.width() - 2 * leadPadding, 18};
}

/// Its links are left in the figure, in the card's own coordinates.
Scene changeCard(OverviewFigure& figure, double width, const Result& result, const OverviewOptions& options) {
    const FirstChange& change = options.change.value();
    const Ink ink = options.isChangeStale ? Ink::Muted : Ink::Text;
    Scene card(width);
    Rect text = leadText(card);
    Rect head = text;
    if (options.withLinks && canReplan(result)) {
        figure.adviceBox = drawLink(card, head, "All advice ›");
        head.width -= figure.adviceBox.width + 8;
    }
    card.label(head, change.endsFault ? "Change this first" : "To hold more", {smallFont, Ink::Muted});
    text.y += text.height;
    Rect title = text;
    if (options.withLinks && change.edit) {
        constexpr double buttonWidth = 64;
        const Rect button{text.right() - buttonWidth, text.y + 4, buttonWidth, 26};
        const Ink fill = options.isChangeStale ? Ink::Rule : Ink::Accent;
        card.add(Shape::Card, button, fill);
        card.label(button, "Apply", {boldFont, fill, Align::Centre, true});
        figure.applyBox = options.isChangeStale ? Rect() : button;
        title.width -= buttonWidth + 12;
    }
    if (change.title.empty()) {
        title.y = card.paragraph(title, options.isChangeStale ? "Trying changes…" : "No flag that was tried helps.",
                                 {bodyFont, Ink::Muted});
    }
    title.y = card.paragraph(title, change.title, {change.edit ? boldFont : bodyFont, ink});
    if (change.edit)
        title.y = card.paragraph(title, change.flags, {monoFont, options.isChangeStale ? Ink::Muted : Ink::Accent});
    text.y = card.paragraph({text.x, title.y, text.width}, change.gain, {bodyFont, ink});
    card.setHeight(card.paragraph(text, change.price, {smallFont, Ink::Muted}) + 8);
    return card;
}

Scene wasteCard(double width, const Result& result, const CachePart& part) {
    const Budgeted budgeted(result.map.pool());
    const Bytes total = result.ledger.total();
    Scene card(width);
    Rect text = leadText(card);
    card.label(text, "Largest waste", {smallFont, Ink::Muted});
    text.y += text.height;
    card.fill({text.x, text.y + 3, 12, 12}, part.ink);
    text.y = card.paragraph({text.x + 18, text.y, text.width - 18}, part.title, {boldFont});
    text.y = card.paragraph(
        text,
        fmt::format("{} of {} ({})", budgeted(part.size), budgeted(total), budgeted(percentText(part.size, total))),
        {bodyFont, part.size > total / 10 ? Ink::Warning : Ink::Text});
    card.setHeight(card.paragraph(text, whyWasted(result, part), {smallFont, Ink::Muted}) + 8);
    return card;
}

} // namespace

double drawLeadCards(OverviewFigure& figure, double y, const Result& result, const OverviewOptions& options) {
    Scene& scene = figure.scene;
    const std::optional<CachePart> waste =
        result.map.pool().known.use() ? cacheUseOf(result).largestWaste() : std::nullopt;
    // In the window the card stays while there is anything to try, so that the page does not jump.
    const bool hasChange = !options.change.value().title.empty() || (options.withLinks && canReplan(result));
    if (!hasChange && !waste)
        return y;
    const bool isSideBySide = hasChange && waste && scene.innerWidth() >= 640;
    Rect left{margin, y + leadGap, isSideBySide ? std::floor(scene.innerWidth() * 0.6) : scene.innerWidth()};
    Rect right{isSideBySide ? left.right() + leadGap : margin, left.y};
    right.width = scene.width() - margin - right.x;
    const Scene change = hasChange ? changeCard(figure, left.width, result, options) : Scene();
    const Scene wasted = waste ? wasteCard(right.width, result, *waste) : Scene();
    left.height = change.height();
    right.height = wasted.height();
    if (isSideBySide)
        left.height = right.height = std::max(left.height, right.height);
    else if (hasChange)
        right.y = left.bottom() + leadGap;
    if (hasChange) {
        scene.add(Shape::Card, left, Ink::Panel);
        scene.fill({left.x, left.y, 4, left.height}, Ink::Accent);
        scene.append(change, left.y, left.x);
        for (Rect* box : {&figure.applyBox, &figure.adviceBox})
            *box = {box->x + left.x, box->y + left.y, box->width, box->height};
    }
    if (waste) {
        scene.add(Shape::Card, right, Ink::Panel, waste->subject);
        scene.append(wasted, right.y, right.x);
    }
    return waste ? right.bottom() : left.bottom();
}

} // namespace kvatlas
