#include "memory/verify/view_pattern.h"

#include "base/text.h"
#include "memory/device.h"

#include <bit>
#include <fmt/core.h>
#include <numeric>

namespace kvatlas {
namespace {

static_assert(Sweep::maxRepeats >= MemoryMapBuilder::maxAxes);

/// How many of these evenly spaced things start before `end`.
Count startingBefore(Bytes end, Bytes first, Bytes stride, Count count) {
    if (first >= end)
        return 0;
    return stride.isZero() ? count : std::min(count, ceilDiv((end - first).count(), stride.count()));
}

/// Without what lies past the buffer for every id, and with one repetition of the very same bytes in place of many.
Footprint trimmedFootprint(const View& view, Bytes bufferSize) {
    Footprint footprint = footprintOf(view);
    footprint.run = std::min(footprint.run, bufferSize.beyond(footprint.offset));
    for (Footprint::Repeat& repeat : footprint.repeats)
        repeat.count =
            repeat.stride.isZero() ? 2 : startingBefore(bufferSize, footprint.offset, repeat.stride, repeat.count);
    std::erase_if(footprint.repeats, [](const Footprint::Repeat& repeat) { return repeat.count <= 1; });
    return footprint;
}

/// True if each stride steps over all that the smaller ones reach.
bool nests(const Footprint& footprint, Count ids) {
    std::vector<Footprint::Repeat> axes = footprint.repeats;
    if (ids > 1)
        axes.push_back({ids, footprint.blockStride});
    std::ranges::sort(axes, {}, &Footprint::Repeat::stride);
    Bytes reach = footprint.run;
    for (const Footprint::Repeat& axis : axes) {
        if (axis.stride < reach)
            return false;
        reach += axis.stride * (axis.count - 1);
    }
    return true;
}

} // namespace

Count tagOf(const MemoryMap& map, BlockRef block) {
    return checkedAdd(checkedProduct(block.block, map.views().size()), block.view.index + 1);
}

std::optional<BlockRef> blockWithTag(const MemoryMap& map, Count tag) {
    const Count views = map.views().size();
    if (tag == 0 || (tag - 1) / views >= map.pool().mostBlocks())
        return std::nullopt;
    return BlockRef{.view = {(tag - 1) % views}, .block = (tag - 1) / views};
}

std::vector<ViewPattern> ViewPattern::ofBuffer(const MemoryMap& map, BufferId buffer, Count widestUnit) {
    const Bytes size = map.buffer(buffer).size;
    Count unit = std::gcd(widestUnit, map.buffer(buffer).address.value().value());
    std::vector<std::pair<ViewId, Footprint>> footprints;
    for (const ViewId id : map.viewsOf(buffer)) {
        const View& view = map.view(id);
        if (view.borrowedFrom || view.offset >= size)
            continue;
        const Footprint& footprint = footprints.emplace_back(id, trimmedFootprint(view, size)).second;
        for (const Bytes length : {footprint.offset, footprint.blockStride, footprint.run})
            unit = std::gcd(unit, length.count());
        for (const Footprint::Repeat& repeat : footprint.repeats)
            unit = std::gcd(unit, repeat.stride.count());
        if (view.span().end > size)
            unit = std::gcd(unit, size.count());
    }

    std::vector<ViewPattern> patterns;
    patterns.reserve(footprints.size());
    for (auto& [id, footprint] : footprints)
        patterns.push_back(ViewPattern(map, id, std::move(footprint), unit));
    return patterns;
}

ViewPattern::ViewPattern(const MemoryMap& map, ViewId id, Footprint footprint, Count unit)
    : m_view(id),
      m_group(map.view(id).group),
      m_bufferSize(map.buffer(map.view(id).buffer).size),
      m_footprint(std::move(footprint)),
      m_extent(m_footprint.run) {
    const View& view = map.view(id);
    const Bytes perBlock = m_footprint.run * m_footprint.runCount();
    if (perBlock.count() / unit > Sweep::maxUnits) {
        throw InputError(fmt::format("cannot verify layer {}: a block of {} passes the limit of {}", view.layer,
                                     toText(perBlock), toText(Bytes(Sweep::maxUnits * unit))));
    }
    m_idLimit = startingBefore(m_bufferSize, view.offset, m_footprint.blockStride,
                               std::min(map.pool().blocksOf(view.group), view.blockCount()));
    m_runsLieApart = nests(m_footprint, 1);
    m_blocksLieApart = nests(m_footprint, m_idLimit);
    const Count tagBits = std::bit_width(checkedProduct(map.pool().mostBlocks(), map.views().size()));
    m_passes = static_cast<unsigned>(ceilDiv(tagBits, unit * 8));

    m_firstBlock = {.start = (*map.buffer(view.buffer).address + view.offset).value(),
                    .room = (m_bufferSize - view.offset).count(),
                    .unit = static_cast<std::uint32_t>(unit),
                    .unitsPerRun = Divisor(m_footprint.run.count() / unit),
                    .depth = static_cast<std::uint32_t>(m_footprint.repeats.size()),
                    .unitsPerBlock = static_cast<std::uint32_t>(perBlock.count() / unit),
                    .blocks = 1,
                    .blockStride = m_footprint.blockStride.count(),
                    .firstTag = tagOf(map, {.view = id}),
                    .tagStep = map.views().size()};
    std::size_t level = m_footprint.repeats.size();
    for (const Footprint::Repeat& repeat : m_footprint.repeats) {
        m_firstBlock.repeats.at(--level) = {Divisor(repeat.count), repeat.stride.count()};
        m_extent += repeat.stride * (repeat.count - 1);
    }
}

ByteRange ViewPattern::spanOf(Count id) const {
    const Bytes begin = m_footprint.offset + m_footprint.blockStride * id;
    return {begin, begin + m_extent};
}

std::pair<Count, Count> ViewPattern::idsNear(ByteRange bytes) const {
    const Bytes lastByte = spanOf(0).end - Bytes(1);
    return {startingBefore(bytes.begin, lastByte, m_footprint.blockStride, m_idLimit),
            startingBefore(bytes.end, m_footprint.offset, m_footprint.blockStride, m_idLimit)};
}

Bytes ViewPattern::bytesOf(const IdSeries& ids) const {
    const Count whole =
        startingBefore(m_bufferSize, spanOf(ids.first).end - Bytes(1), m_footprint.blockStride * ids.step, ids.count);
    Bytes total = m_footprint.run * m_footprint.runCount() * whole;
    for (Count index = whole; index < ids.count; ++index)
        total += bytesInside(spanOf(ids.first + index * ids.step).begin, 0);
    return total;
}

Bytes ViewPattern::bytesInside(Bytes start, std::size_t level) const {
    if (level == m_footprint.repeats.size())
        return std::min(m_footprint.run, m_bufferSize.beyond(start));
    const Footprint::Repeat& repeat = m_footprint.repeats[level];
    Bytes total;
    for (Count index = 0; index < repeat.count && start < m_bufferSize; ++index, start += repeat.stride)
        total += bytesInside(start, level + 1);
    return total;
}

Count ViewPattern::blocksPerSweep(Bytes size) const {
    if (!m_blocksLieApart)
        return 1;
    const Count units = std::min<Count>(size.count() / m_firstBlock.unit, Sweep::maxUnits);
    return std::clamp<Count>(units / m_firstBlock.unitsPerBlock, 1, Sweeper::maxBlocksPerCall);
}

Sweep ViewPattern::sweepOf(const IdSeries& part, unsigned pass) const {
    Sweep sweep = m_firstBlock;
    sweep.start += part.first * sweep.blockStride;
    sweep.room -= part.first * sweep.blockStride;
    sweep.firstTag += part.first * sweep.tagStep;
    sweep.blocks = static_cast<std::uint32_t>(part.count);
    sweep.blockStride *= part.step;
    sweep.tagStep *= part.step;
    sweep.tagShift = pass * sweep.unit * 8;
    return sweep;
}

} // namespace kvatlas
