#pragma once

#include "map/strides.h"
#include "memory/sweep.h"
#include "memory/verify/deal.h"

namespace kvatlas {

/// A number for each block of each view. It is never 0, which is what unwritten memory holds.
[[nodiscard]] Count tagOf(const MemoryMap& map, BlockRef block);
/// Nothing for a number that is no block's tag.
[[nodiscard]] std::optional<BlockRef> blockWithTag(const MemoryMap& map, Count tag);

/// How one view's blocks are filled with their tags.
///
/// All views of a buffer use one unit, the widest that divides all their offsets and strides, so two blocks share whole
/// units or none. A unit that is too narrow for a tag holds a part of it in each of several passes. So no overlap can
/// hide, and each names its writer.
class ViewPattern {
public:
    /// One for each view of the buffer that has bytes of its own, in the map's order.
    /// Throws InputError for a block of more than Sweep::maxUnits units.
    [[nodiscard]] static std::vector<ViewPattern> ofBuffer(const MemoryMap& map, BufferId buffer,
                                                           Count widestUnit = Sweep::widestUnit);

    [[nodiscard]] ViewId view() const { return m_view; }
    [[nodiscard]] GroupId group() const { return m_group; }
    [[nodiscard]] unsigned passes() const { return m_passes; }
    /// False if two elements of one block may share bytes.
    [[nodiscard]] bool runsLieApart() const { return m_runsLieApart; }
    /// Ids from here on lie outside the pool or the view, or start past the buffer's end.
    [[nodiscard]] Count idLimit() const { return m_idLimit; }
    /// From a block's first byte to its last, in the buffer.
    [[nodiscard]] ByteRange spanOf(Count id) const;
    /// The ids, from the first up to the second, whose spans meet these bytes.
    [[nodiscard]] std::pair<Count, Count> idsNear(ByteRange bytes) const;
    /// Without what lies past the buffer's end.
    [[nodiscard]] Bytes bytesOf(const IdSeries& ids) const;

    /// Cuts a series into parts that each fit one sweep of about `size`. Blocks of a view that may overlap itself
    /// get a part each, so that their order decides who overwrites whom, and no race between threads.
    template <typename Visit>
    void forEachPart(const IdSeries& ids, Bytes size, const Visit& visit) const {
        const Count most = blocksPerSweep(size);
        for (Count done = 0; done < ids.count; done += most)
            visit(IdSeries{ids.first + done * ids.step, ids.step, std::min(most, ids.count - done)});
    }
    [[nodiscard]] Sweep sweepOf(const IdSeries& part, unsigned pass) const;

private:
    ViewPattern(const MemoryMap& map, ViewId id, Footprint footprint, Count unit);

    [[nodiscard]] Count blocksPerSweep(Bytes size) const;
    [[nodiscard]] Bytes bytesInside(Bytes start, std::size_t level) const;

    ViewId m_view;
    GroupId m_group;
    Bytes m_bufferSize;
    Footprint m_footprint;
    Bytes m_extent;
    Count m_idLimit = 0;
    unsigned m_passes = 1;
    bool m_runsLieApart = true;
    bool m_blocksLieApart = true;
    Sweep m_firstBlock; ///< Of id 0, in pass 0.
};

} // namespace kvatlas
