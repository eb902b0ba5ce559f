#include "report/letter_bars.h"

#include "figure/wording/cache_use.h"
#include "figure/wording/wording.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

struct BarLetter {
    char letter = '?';
    std::string_view style; ///< A terminal's.
};

BarLetter letterOf(const CachePart& part) {
    if (part.ink == Ink::Collision)
        return {'*', "1;31"};
    if (!part.subject.category) // Copies of other ranks, or the empty rows of a table.
        return {part.ink == Ink::RankCopy ? 'x' : 't', "33"};
    constexpr Names<allCategories.size()> styles = {"34", "32", "33", "33", "33", "33", "31", "2", "33", "36", "2"};
    const auto index = static_cast<std::size_t>(*part.subject.category);
    return {std::string_view("#=:!-/X.~T?").at(index), styles.at(index)};
}

} // namespace

std::vector<std::string> letterLines(const LetterBars& bars, Count columns,
                                     const std::function<std::string(std::string, std::string_view)>& styled) {
    const Count cells = columns - 4;
    Bytes extent(1);
    for (const auto& [label, result] : bars.bars)
        extent = std::max({extent, result->ledger.total(), result->map.pool().budget.value_or(Bytes())});
    const auto cellAt = [&](Bytes offset) { return (scale(offset.count(), 2 * cells, extent.count()) + 1) / 2; };

    std::vector<std::string> lines;
    std::vector<CachePart> shown;
    for (const auto& [label, result] : bars.bars) {
        std::string bar;
        Bytes reached;
        for (const CachePart& part : cacheUseOf(*result).parts) {
            const Count width = cellAt(reached + part.size) - cellAt(reached);
            reached += part.size;
            if (width == 0)
                continue;
            bar += styled(std::string(width, letterOf(part).letter), letterOf(part).style);
            if (std::ranges::count(shown, part.title, &CachePart::title) == 0)
                shown.push_back(part);
        }
        lines.push_back(fmt::format("{:2}[{}{:{}}]", label, bar, "", cells - cellAt(reached)));
        if (const Pool& pool = result->map.pool(); pool.budget) {
            const std::string budget = "budget " + Budgeted(pool)(pool.budget);
            const Count column = 3 + cellAt(*pool.budget);
            lines.push_back(column > budget.size() + 4 ? fmt::format("{:>{}} ^", budget, column - 1)
                                                       : fmt::format("{:{}}^ {}", "", column, budget));
        }
    }
    std::size_t used = columns;
    for (const CachePart& part : shown) {
        const std::size_t width = part.title.size() + 5;
        if (used + width > columns) {
            lines.emplace_back();
            used = 0;
        }
        lines.back() += fmt::format("   {} {}", styled({letterOf(part).letter}, letterOf(part).style), part.title);
        used += width;
    }
    return lines;
}

} // namespace kvatlas
