#include "figure/charts/pool_bars.h"

#include "base/text.h"
#include "figure/charts/cards.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr double poolOutcomeWidth = 170;
constexpr double poolRowPitch = barHeight + 10;

void labelTwice(Scene& scene, Rect box, std::string_view first, std::string_view second, Ink ink, Align align) {
    const double middle = box.y + box.height / 2;
    scene.label({box.x, middle - 14, box.width, 14}, first, {smallBoldFont, ink, align});
    scene.label({box.x, middle, box.width, 14}, second, {smallFont, Ink::Muted, align});
}

} // namespace

StackedBar poolBar(const Pool& pool, const PoolRow& row) {
    StackedBar bar;
    std::optional<GroupId> group;
    const auto add = [&](std::string_view label, Bytes size, Category category, Ink ink) {
        if (!size.isZero())
            bar.segments.push_back(
                {std::string(label), Budgeted(pool)(size), size, ink, {.category = category, .group = group}});
    };
    for (const PoolUse& part : row.parts) {
        const auto first = std::ranges::find(pool.groups, part.space, &Group::space);
        if (first == pool.groups.end())
            continue;
        group = GroupId{static_cast<std::size_t>(first - pool.groups.begin())};
        const Category category = first->kind == GroupKind::Mamba ? Category::State : Category::Kv;
        // Side by side in an arena, two pools of one category need an ink each.
        const bool followsItsLike = !bar.segments.empty() && bar.segments.back().ink == inkOf(category);
        const Ink other = category == Category::State ? Ink::ConvState : Ink::Cache;
        add(row.parts.size() > 1 ? capitalised(groupText(pool, *first)) : "In use", part.held(), category,
            followsItsLike ? other : inkOf(category));
    }
    add(titleOf(Category::Stranded), row.stranded, Category::Stranded, Ink::Stranded);
    add(titleOf(Category::Unused), row.size.beyond(bar.total()), Category::Unused, Ink::Unused);
    return bar;
}

double drawPoolBars(Scene& scene, double y, const Pool& pool, Count length) {
    const std::vector<PoolRow> rows = poolRows(pool, length);
    if (rows.empty())
        return y;
    const Budgeted budgeted(pool);
    const bool isCapped = std::ranges::none_of(rows, &PoolRow::isLimit);
    y = drawHeading(scene, y, pool.spaceCount() > 1 ? "The pools" : "The pool",
                    fmt::format("filled with requests of {}{}", counted(length, "token"),
                                isCapped ? ", of which at most " + budgeted(pool.requestSlots) + " run" : "")) +
        2;
    const Bytes largest = std::max(std::ranges::max(rows, {}, &PoolRow::size).size, Bytes(1));
    const double room = scene.innerWidth() - poolNameWidth - poolOutcomeWidth;
    for (const PoolRow& row : rows) {
        const Rect box{margin + poolNameWidth, y, room, barHeight};
        labelTwice(scene, {margin, y, poolNameWidth - 8, barHeight}, row.title, row.room, Ink::Text, Align::Right);
        const StackedBar bar = poolBar(pool, row);
        drawBar(scene, box, bar, largest);
        if (row.size.isZero())
            scene.label(box, "only an index for each token, and no bytes", {smallFont, Ink::Muted});
        const bool isNamedAsLimit = row.isLimit && rows.size() > 1;
        labelTwice(scene, {box.right() + 12, y, poolOutcomeWidth - 12, barHeight},
                   budgeted(row.size) + (isNamedAsLimit ? ", full first" : ""), row.requests,
                   isNamedAsLimit ? Ink::Warning : Ink::Text, Align::Left);
        if (row.parts.size() > 1)
            y = drawLegend(scene, {box.x, box.bottom() + 2, box.width}, bar.segments) + 4;
        else
            y += poolRowPitch;
    }
    return y - 4;
}

} // namespace kvatlas
