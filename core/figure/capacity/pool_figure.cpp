#include "figure/capacity/pool_figure.h"

#include "analysis/capacity.h"
#include "base/text.h"
#include "figure/charts/cards.h"
#include "figure/charts/chart.h"
#include "figure/charts/pool_bars.h"
#include "figure/wording/wording.h"
#include "map/occupancy.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr double poolHeight = 48;
constexpr double closeUpHeight = 48;
constexpr double closeUpGap = 30;
/// Narrower than these, a request is one band of its shares, and cells have no lines between them.
constexpr double leastRequestWidth = 28;
constexpr double leastCellWidth = 4;

constexpr std::array paddingCategories = {Category::HeadPadding, Category::PagePadding, Category::PaddingLayers};

void separateCells(Scene& scene, Rect box, Count cells) {
    const double width = box.width / static_cast<double>(cells);
    for (Count cell = 1; cell < cells && width >= leastCellWidth; ++cell)
        scene.fill({box.x + width * static_cast<double>(cell) - 1, box.y, 1, box.height}, Ink::Background);
}

/// The blocks of one request, group by group.
class HeldBlocks {
public:
    HeldBlocks(const MemoryMap& map, Count length)
        : m_pool(map.pool()), m_groups(m_pool.groups), m_length(length), m_ledgers(requestLedgers(map, length)) {
        for (const Ledger& ledger : m_ledgers) {
            for (const Category category : allCategories)
                m_sum[category] += ledger[category];
        }
    }

    [[nodiscard]] const Ledger& sum() const { return m_sum; }

    /// A group's values stand above its padding, and end where its last block is empty.
    void draw(Scene& scene, Rect box, bool isCloseUp) const {
        for (std::size_t index = 0; index < m_ledgers.size(); ++index) {
            const Ledger& ledger = m_ledgers[index];
            const Rect column = columnOf(box, index, index + 1);
            const Bytes pages = ledger.usable() + ledger[Category::Unused];
            const Category held = ledger[Category::State].isZero() ? Category::Kv : Category::State;
            const auto subject = [&](Category category) {
                return Subject{.category = category, .group = GroupId{index}};
            };
            double top = shareOf(pages, ledger.total());
            const Rect values = column.slice(0, top);
            // A sliver would look like the gap between two requests.
            const double empty = values.width * shareOf(ledger[Category::Unused], pages);
            const double filled = values.width - (empty < 1 && !isCloseUp ? 0 : empty);
            scene.fill({values.x, values.y, filled, values.height}, inkOf(held), subject(held));
            scene.fill({values.x + filled, values.y, values.width - filled, values.height}, Ink::Unused,
                       subject(Category::Unused));
            for (const Category category : paddingCategories) {
                const double share = shareOf(ledger[category], ledger.total());
                scene.fill(column.slice(top, share), inkOf(category), subject(category));
                top += share;
            }
            if (isCloseUp) {
                separateCells(scene, column, blocksOf(index));
                if (index > 0 && column.width >= leastCellWidth)
                    scene.fill({column.x - 1, column.y, 2, column.height}, Ink::Background);
            }
        }
    }

    /// One label for each run of groups of a kind.
    void label(Scene& scene, Rect line) const {
        for (std::size_t first = 0, end = 0; first < m_groups.size(); first = end) {
            Count blocks = 0;
            const std::string kind = groupText(m_pool, m_groups[first]);
            for (; end < m_groups.size() && groupText(m_pool, m_groups[end]) == kind; ++end)
                blocks += blocksOf(end);
            labelFirstThatFits(scene, columnOf(line, first, end),
                               {kind + ": " + roomText(m_pool, m_groups[first].space, blocks), kind},
                               {smallFont, Ink::Text, Align::Centre});
        }
    }

    void drawAsBand(Scene& scene, Rect box) const {
        double top = 0;
        for (const Category category : allCategories) {
            const double share = shareOf(m_sum[category], m_sum.total());
            scene.fill(box.slice(top, share), inkOf(category), {.category = category});
            top += share;
        }
    }

private:
    [[nodiscard]] Count blocksOf(std::size_t group) const { return keptBy(m_pool, m_groups[group], m_length).blocks; }

    [[nodiscard]] Rect columnOf(Rect box, std::size_t first, std::size_t end) const {
        Bytes before;
        Bytes within;
        for (std::size_t index = 0; index < end; ++index)
            (index < first ? before : within) += m_ledgers[index].total();
        return {box.x + box.width * shareOf(before, m_sum.total()), box.y, box.width * shareOf(within, m_sum.total()),
                box.height};
    }

    const Pool& m_pool;
    const std::vector<Group>& m_groups;
    Count m_length;
    std::vector<Ledger> m_ledgers;
    Ledger m_sum;
};

std::vector<Segment> legendOfHeld(const Ledger& request) {
    std::vector<Segment> segments;
    for (const Category category : allCategories) {
        if (!request[category].isZero()) {
            segments.push_back({std::string(category == Category::Unused ? "Empty slots" : titleOf(category)),
                                percentText(request[category], request.total()),
                                request[category],
                                inkOf(category),
                                {.category = category}});
        }
    }
    return segments;
}

void nameRow(Scene& scene, Rect row, std::string_view title, const std::string& size) {
    scene.label({margin, row.y + 6, row.x - margin - 8, 18}, title, {smallBoldFont, Ink::Text, Align::Right});
    scene.label({margin, row.y + 24, row.x - margin - 8, 18}, size, {smallFont, Ink::Muted, Align::Right});
}

/// Returns the y below its legend.
double drawCloseUp(Scene& scene, Rect box, const HeldBlocks& request) {
    nameRow(scene, box, "One request", toText(request.sum().total()));
    request.label(scene, {box.x, box.y - 16, box.width, 16});
    request.draw(scene, box, true);
    return drawLegend(scene, {box.x, box.bottom() + 4, box.width}, legendOfHeld(request.sum()));
}

/// All the ids of the main space in one bar.
double drawSharedIds(Scene& scene, double y, const Pool& pool, const HeldBlocks& request, Count length) {
    const Budgeted budgeted(pool);
    const Count requests = capacityOf(pool, length).value().requests;
    Count each = 0;
    Count passing = 0;
    Count passingStates = 0;
    Count oneMore = 0;
    for (const Group& group : pool.groups) {
        if (group.space != mainSpace)
            continue;
        each += keptBy(pool, group, length).blocks;
        const Count inTurn = passingBlocksOf(pool, group, length, requests);
        passing += inTurn;
        passingStates += group.kind == GroupKind::Mamba ? inTurn : 0;
        oneMore += passingBlocksOf(pool, group, length, requests + 1);
    }
    oneMore = oneMore - passing + each;
    y = drawHeading(scene, y, "The pool, filled",
                    "block ids from left to right; the height is what one id holds in all layers");

    const Rect bar{margin + chartGutter + 24, y, scene.innerWidth() - chartGutter - 24, poolHeight};
    const double idWidth = bar.width / static_cast<double>(pool.numBlocks);
    const double width = idWidth * static_cast<double>(each);
    const Rect taken{bar.x + idWidth, y, width * static_cast<double>(requests), poolHeight};
    nameRow(scene, bar, "All ids", budgeted(grouped(pool.numBlocks)));
    scene.fill(bar, Ink::Unused, {.category = Category::Unused});
    if (width >= leastRequestWidth) {
        for (Count index = 0; index < requests; ++index)
            request.draw(scene, {taken.x + width * static_cast<double>(index), y, width - 2, poolHeight}, false);
    } else if (requests > 0) {
        request.drawAsBand(scene, taken);
        separateCells(scene, taken, requests);
    }
    const Rect shared{taken.right(), y, idWidth * static_cast<double>(passing), poolHeight};
    if (passingStates * 2 > passing) {
        scene.fill(shared, Ink::State, {.category = Category::State});
        scene.labelFill(shared, Ink::State,
                        {counted(passing, "id") + " for states that a few hold at a time",
                         counted(passing, "id") + " for more states", "states"});
    } else if (passing > 0) {
        scene.fill(shared, Ink::Packed, {.category = Category::Kv});
        scene.labelFill(shared, Ink::Packed,
                        {counted(passing, "id") + " for prefill, which requests take in turn",
                         counted(passing, "id") + " for prefill", "prefill"});
    }
    if (passing > 0)
        scene.fill({shared.x - 1, y, std::min(2.0, shared.width), poolHeight}, Ink::Background);
    const Count free = pool.numBlocks - 1 - requests * each - passing;
    const Count watermark = pool.numBlocks - 1 - usableBlocks(pool, pool.numBlocks, requests + 1);
    const std::string spare = budgeted(counted(free, "id")) + " free";
    scene.labelFill({shared.right(), y, bar.right() - shared.right(), poolHeight}, Ink::Unused,
                    {fmt::format("{}, and one more request needs {}{}", spare, grouped(oneMore),
                                 watermark > 0 ? " above a watermark of " + grouped(watermark) : ""),
                     spare, "free"});

    if (requests > 0)
        scene.funnel({bar.x, bar.bottom(), bar.width, closeUpGap}, std::max(width, 1.0), idWidth);
    return drawCloseUp(scene, {bar.x, bar.bottom() + closeUpGap, bar.width, closeUpHeight}, request);
}

} // namespace

double drawFilledPool(Scene& scene, double y, const Result& result, Count length) {
    const Pool& pool = result.map.pool();
    const HeldBlocks request(result.map, length);
    if (!pool.hasNamedPools())
        return drawSharedIds(scene, y, pool, request, length);
    y = drawPoolBars(scene, y, pool, length) + 24;
    return drawCloseUp(scene, {margin + poolNameWidth, y, scene.innerWidth() - poolNameWidth, closeUpHeight}, request);
}

} // namespace kvatlas
