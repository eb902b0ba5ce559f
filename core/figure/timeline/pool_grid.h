#pragma once

#include "figure/scene/scene.h"
#include "figure/timeline/pool_tally.h"

// The pool at one step of a replay.
namespace kvatlas {

struct IdRange {
    Count first = 0;
    Count count = 0;

    [[nodiscard]] Count end() const { return first + count; }
    [[nodiscard]] bool contains(Count id) const { return id >= first && id < end(); }
    friend bool operator==(const IdRange&, const IdRange&) = default;
};

/// Lays block ids out in rows, as text is: a square for each while they fit, or else a thin column for each few.
class PoolGrid {
public:
    PoolGrid() = default;
    /// It takes the room's width, and as much of its height as it needs. `ids` is not empty.
    PoolGrid(Rect room, IdRange ids);

    [[nodiscard]] IdRange ids() const { return m_ids; }
    [[nodiscard]] Rect box() const { return m_box; }
    [[nodiscard]] Count idsInCell() const { return m_idsInCell; }
    [[nodiscard]] bool hasSquares() const { return m_hasSquares; }
    [[nodiscard]] Count cells() const { return ceilDiv(m_ids.count, m_idsInCell); }
    [[nodiscard]] Count columns() const { return m_columns; }
    [[nodiscard]] IdRange idsOf(Count cell) const;
    [[nodiscard]] Count cellOf(Count id) const { return (id - m_ids.first) / m_idsInCell; }
    [[nodiscard]] Rect boxOf(Count cell) const;
    /// Those of the cell there.
    [[nodiscard]] std::optional<IdRange> idsAt(Point point) const;
    /// The ids around one, as many as its room shows in squares that can be labelled, within the first `numBlocks`.
    [[nodiscard]] IdRange closeUp(Count id, Count numBlocks) const;

private:
    Rect m_room;
    Rect m_box;
    IdRange m_ids;
    Count m_idsInCell = 1;
    Count m_columns = 1;
    Point m_pitch{1, 1};
    bool m_hasSquares = false;
};

/// While a selected request runs, only its blocks are coloured. A selected block is outlined, and so are its
/// duplicates.
void drawPoolGrid(Scene& scene, const PoolGrid& grid, const PoolTally& pool, const Subject& selection);
/// A row for each running request that the box has room for, with a bar of its blocks.
void drawRunning(Scene& scene, Rect box, const PoolTally& pool, const Subject& selection);

/// "#12"
[[nodiscard]] std::string requestTag(RequestIndex request);

} // namespace kvatlas
