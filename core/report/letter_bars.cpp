#include "report/letter_bars.h"

#include "figure/wording/wording.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

char letterOf(Category category) {
    return std::string_view("#=:!-/X.~T?").at(static_cast<std::size_t>(category));
}

std::string_view terminalStyleOf(Category category) {
    constexpr Names<allCategories.size()> styles = {"34", "32", "33", "33", "33", "33", "31", "2", "33", "36", "2"};
    return styles.at(static_cast<std::size_t>(category));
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
    Ledger shown;
    for (const auto& [label, result] : bars.bars) {
        std::string bar;
        Bytes reached;
        for (const Category category : allCategories) {
            const Count width = cellAt(reached + result->ledger[category]) - cellAt(reached);
            reached += result->ledger[category];
            shown[category] += Bytes(width);
            bar += width > 0 ? styled(std::string(width, letterOf(category)), terminalStyleOf(category)) : "";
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
    for (const Category category : allCategories) {
        if (shown[category].isZero())
            continue;
        const std::size_t width = titleOf(category).size() + 5;
        if (used + width > columns) {
            lines.emplace_back();
            used = 0;
        }
        lines.back() +=
            fmt::format("   {} {}", styled({letterOf(category)}, terminalStyleOf(category)), titleOf(category));
        used += width;
    }
    return lines;
}

} // namespace kvatlas
