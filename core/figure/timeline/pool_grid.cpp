#include "figure/timeline/pool_grid.h"

#include "base/text.h"
#include "figure/timeline/skyline.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr int largestSquare = 44;
constexpr int smallestSquare = 7;
constexpr int labelledSquare = 16;
/// These two bound the time that a frame takes to paint.
constexpr Count mostSquares = 4096;
constexpr std::size_t mostRunLabels = 240;

Count timesIn(double room, double pitch) {
    return static_cast<Count>(std::max(1.0, std::floor(room / pitch)));
}

/// Neighbours in one row that are alike, and are drawn as one bar.
struct SquareRun {
    Count first = 0;
    Rect box;
    bool isLit = true;
    Count blocks = 1;
};

std::vector<SquareRun> squareRuns(const PoolGrid& grid, const PoolTally& pool, const PoolFrame::Running* chosen) {
    const IdRange ids = grid.ids();
    std::vector<bool> lit(ids.count, chosen == nullptr);
    for (const std::uint32_t id : chosen != nullptr ? std::span(chosen->blocks) : std::span<const std::uint32_t>()) {
        if (id > 0 && ids.contains(id))
            lit[id - ids.first] = true;
    }
    const auto likeness = [&](Count id) {
        const BlockState& block = pool.frame().blocks[id];
        const bool isEmpty = statusOf(block) == BlockStatus::Empty;
        return std::tuple(id == 0, statusOf(block), block.holders, isEmpty ? 0 : block.request,
                          bool(lit[id - ids.first]));
    };
    std::vector<SquareRun> runs;
    for (Count cell = 0; cell < ids.count; ++cell) {
        const Count id = ids.first + cell;
        const Rect box = grid.boxOf(cell);
        if (cell % grid.columns() > 0 && likeness(id) == likeness(id - 1)) {
            runs.back().box.width += box.width;
            ++runs.back().blocks;
        } else {
            runs.push_back({id, box, lit[cell]});
        }
    }
    return runs;
}

/// What is not lit is grey. A veil would give a held block the colour of a cached one.
Ink inkOfRun(const SquareRun& run, const BlockState& block) {
    const BlockStatus status = statusOf(block);
    return run.first == 0 || (!run.isLit && status != BlockStatus::Empty) ? Ink::Rule : inkOf(status);
}

void labelRun(Scene& scene, const SquareRun& run, const BlockState& block) {
    const Ink ink = inkOfRun(run, block);
    if (run.first == 0) {
        scene.labelFill(run.box, ink, {"null"});
    } else if (statusOf(block) == BlockStatus::Shared) {
        const std::string times = fmt::format("×{}", block.holders);
        scene.labelFill(run.box, ink, {"shared " + times, times});
    } else if (statusOf(block) != BlockStatus::Empty && block.request != BlockState::none) {
        scene.labelFill(run.box, ink, {requestTag(block.request), std::to_string(block.request)});
    }
}

void drawSquares(Scene& scene, const PoolGrid& grid, const PoolTally& pool, const PoolFrame::Running* chosen) {
    const std::vector<BlockState>& blocks = pool.frame().blocks;
    std::vector<SquareRun> runs = squareRuns(grid, pool, chosen);
    const double side = grid.boxOf(0).height;
    const double gap = side >= labelledSquare ? 2 : 1;
    for (SquareRun& run : runs) {
        run.box = {run.box.x, run.box.y, run.box.width - gap, run.box.height - gap};
        scene.fill(run.box, inkOfRun(run, blocks[run.first]), {.block = run.first});
    }
    for (Count column = 1; column < std::min(grid.columns(), grid.cells()); ++column)
        scene.tint({grid.boxOf(column).x - 1, grid.box().y, 1, grid.box().height}, Ink::Background, 0.22);
    const double dot = std::clamp(std::round(side / 4), 4.0, 9.0);
    for (const SquareRun& run : runs) {
        for (Count id = run.first; run.isLit && id < run.first + run.blocks; ++id) {
            if (const Rect box = grid.boxOf(grid.cellOf(id)); pool.isDuplicate(id))
                scene.fill({box.x, box.bottom() - gap - dot / 2, box.width - gap, dot / 2}, Ink::Duplicate);
        }
    }
    const std::size_t unlabelled = scene.marks().size();
    for (const SquareRun& run : runs) {
        if (scene.marks().size() - unlabelled < mostRunLabels && run.box.height >= 11 && run.box.width >= 18)
            labelRun(scene, run, blocks[run.first]);
    }
}

/// Each column is split by height, and whatever it has at all takes a pixel.
void drawColumnRow(Scene& scene, const PoolGrid& grid, Count firstCell, std::span<const PoolTally::Counts> cells,
                   bool isLit) {
    const Rect first = grid.boxOf(firstCell);
    const double height = first.height - 2;
    std::vector<Skyline> stacks(allBlockStatuses.size() - 1, Skyline(first.y + height));
    Skyline duplicates(first.y + height);
    for (std::size_t index = 0; index < cells.size(); ++index) {
        const Rect box = grid.boxOf(firstCell + index);
        const IdRange ids = grid.idsOf(firstCell + index);
        const auto whole = static_cast<double>(std::max<Count>(ids.count - (ids.first == 0 ? 1 : 0), 1));
        double below = 0;
        double reached = 0;
        for (std::size_t use = 0; use < stacks.size(); ++use) {
            below += cells[index].uses[use];
            if (cells[index].uses[use] > 0)
                reached = std::min(std::max(std::round(height * below / whole), reached + 1), height);
            stacks[use].add(box.x, box.right(), reached);
        }
        duplicates.add(box.x, box.right(), isLit && cells[index].duplicates > 0 ? 3 : 0);
    }
    for (std::size_t use = stacks.size(); use-- > 0;)
        std::move(stacks[use]).draw(scene, isLit ? inkOf(allBlockStatuses.at(use)) : Ink::Rule);
    std::move(duplicates).draw(scene, Ink::Duplicate);
}

void drawColumns(Scene& scene, const PoolGrid& grid, const PoolTally& pool, const PoolFrame::Running* chosen) {
    const auto drawRows = [&](std::span<const PoolTally::Counts> cells, bool isLit) {
        for (Count cell = 0; cell < cells.size(); cell += grid.columns())
            drawColumnRow(scene, grid, cell, cells.subspan(cell, std::min<Count>(grid.columns(), cells.size() - cell)),
                          isLit);
    };
    std::vector<PoolTally::Counts> cells;
    for (Count cell = 0; cell < grid.cells(); ++cell)
        cells.push_back(pool.between(grid.idsOf(cell).first, grid.idsOf(cell).end()));
    for (Count cell = 0; cell < cells.size(); cell += grid.columns()) {
        const Rect first = grid.boxOf(cell);
        const Rect last = grid.boxOf(std::min<Count>(cell + grid.columns(), cells.size()) - 1);
        scene.fill({first.x, first.y, last.right() - first.x, first.height - 2}, inkOf(BlockStatus::Empty),
                   {.block = grid.idsOf(cell).first});
    }
    drawRows(cells, chosen == nullptr);
    if (chosen == nullptr)
        return;
    std::ranges::fill(cells, PoolTally::Counts());
    for (const std::uint32_t id : chosen->blocks) {
        if (id == 0 || !grid.ids().contains(id))
            continue;
        PoolTally::Counts& cell = cells[grid.cellOf(id)];
        ++cell.uses[static_cast<std::size_t>(statusOf(pool.frame().blocks[id]))];
        cell.duplicates += pool.isDuplicate(id) ? 1 : 0;
    }
    drawRows(cells, true);
}

} // namespace

PoolGrid::PoolGrid(Rect room, IdRange ids) : m_room(room), m_ids(ids) {
    int side = ids.count <= mostSquares ? largestSquare : 0;
    while (side >= smallestSquare && timesIn(room.width, side) * timesIn(room.height, side) < ids.count)
        --side;
    m_hasSquares = side >= smallestSquare;
    if (m_hasSquares) {
        m_columns = timesIn(room.width, side);
        m_pitch = {room.width / static_cast<double>(m_columns), static_cast<double>(side)};
    } else {
        const Count rows = std::min<Count>(timesIn(room.height, barHeight), 8);
        m_idsInCell = ceilDiv(ids.count, rows * timesIn(room.width, 3));
        m_columns = ceilDiv(cells(), rows);
        m_pitch = {room.width / static_cast<double>(m_columns), std::floor(room.height / static_cast<double>(rows))};
    }
    m_box = {room.x, room.y, room.width, m_pitch.y * static_cast<double>(ceilDiv(cells(), m_columns))};
}

IdRange PoolGrid::idsOf(Count cell) const {
    const Count first = m_ids.first + cell * m_idsInCell;
    return {first, std::min(m_idsInCell, m_ids.end() - first)};
}

Rect PoolGrid::boxOf(Count cell) const {
    const Count row = cell / m_columns;
    const auto column = static_cast<double>(cell % m_columns);
    const double left = std::round(m_box.x + column * m_pitch.x);
    return {left, m_box.y + static_cast<double>(row) * m_pitch.y, std::round(m_box.x + (column + 1) * m_pitch.x) - left,
            m_pitch.y};
}

std::optional<IdRange> PoolGrid::idsAt(Point point) const {
    if (!m_box.contains(point.x, point.y))
        return std::nullopt;
    const auto column = static_cast<Count>((std::floor(point.x) + 0.5 - m_box.x) / m_pitch.x);
    const Count cell =
        static_cast<Count>((point.y - m_box.y) / m_pitch.y) * m_columns + std::min(column, m_columns - 1);
    return cell < cells() ? std::optional(idsOf(cell)) : std::nullopt;
}

IdRange PoolGrid::closeUp(Count id, Count numBlocks) const {
    const Count count = std::min(
        {timesIn(m_room.width, labelledSquare) * timesIn(m_room.height, labelledSquare), mostSquares, numBlocks});
    return {std::min(id - std::min(id, count / 2), numBlocks - count), count};
}

void drawPoolGrid(Scene& scene, const PoolGrid& grid, const PoolTally& pool, const Subject& selection) {
    (grid.hasSquares() ? drawSquares : drawColumns)(scene, grid, pool,
                                                    selection.request ? pool.find(*selection.request) : nullptr);
    if (!selection.block || *selection.block >= pool.frame().blocks.size())
        return;
    const auto outline = [&](Count id, double weight) {
        if (grid.ids().contains(id)) {
            const Rect box = grid.boxOf(grid.cellOf(id));
            scene.outline({box.x - 2, box.y - 2, box.width + 2, box.height + 2}, Ink::Text, weight);
        }
    };
    for (const Count id : pool.duplicatesOf(*selection.block, 256))
        outline(id, 1);
    outline(*selection.block, 2);
}

void drawRunning(Scene& scene, Rect box, const PoolTally& pool, const Subject& selection) {
    constexpr double pitch = 15;
    const std::vector<PoolFrame::Running>& running = pool.frame().running;
    const Count rows = timesIn(box.height, pitch);
    const Count shown = running.size() <= rows ? running.size() : rows - 1;
    std::size_t most = 1;
    double tagWidth = 0;
    for (std::size_t index = 0; index < shown; ++index) {
        most = std::max(most, running[index].blocks.size());
        tagWidth = std::max(tagWidth, textWidth(requestTag(running[index].request), smallFont));
    }
    tagWidth = std::max(tagWidth, 40.0);
    const double perBlock = (box.width - tagWidth - 8) / static_cast<double>(most);
    Rect row{box.x, box.y, box.width, pitch};
    for (std::size_t index = 0; index < shown; ++index, row.y += pitch) {
        const Subject subject{.request = running[index].request};
        scene.add(subject.request == selection.request ? Shape::Card : Shape::Area, row.inset(-4, 0), Ink::Funnel,
                  subject);
        scene.label({row.x, row.y, tagWidth, pitch}, requestTag(running[index].request), {smallFont});
        const auto bar = [&](Count blocks, Ink ink) {
            scene.fill({row.x + tagWidth + 8, row.y + 4, std::ceil(perBlock * static_cast<double>(blocks)), 8}, ink);
        };
        bar(running[index].blocks.size(), Ink::Held);
        bar(pool.sharedBy(index), Ink::Shared);
    }
    if (running.empty() || shown < running.size()) {
        scene.label(row,
                    running.empty() ? "No request runs" : fmt::format("and {} more", grouped(running.size() - shown)),
                    {smallFont, Ink::Muted});
    }
}

std::string requestTag(RequestIndex request) {
    return fmt::format("#{}", request);
}

} // namespace kvatlas
