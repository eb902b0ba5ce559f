#include "memory/verify/blame.h"

#include <cstring>
#include <map>

namespace kvatlas {
namespace {

/// Puts a unit's tag together from what it held in each pass.
Count tagAt(std::span<const std::vector<std::byte>> passes, std::size_t position, std::size_t unit) {
    Count tag = 0;
    for (std::size_t pass = 0; pass < passes.size(); ++pass) {
        Count part = 0;
        std::memcpy(&part, &passes[pass][position], std::min(unit, sizeof part));
        tag |= part << (pass * unit * 8);
    }
    return tag;
}

/// The lowest run of each tag but its own in a block that starts at `start` in its buffer.
std::map<Count, ByteRange> foreignTags(const Sweep& block, Bytes start,
                                       std::span<const std::vector<std::byte>> passes) {
    std::map<Count, std::vector<ByteRange>> places;
    std::size_t position = 0;
    block.forEachRun(0, block.units(), [&](Count offset, Count size, Count /*block*/) {
        for (Count done = 0; done < size; done += block.unit, position += block.unit) {
            const Count tag = tagAt(passes, position, block.unit);
            if (tag == block.firstTag)
                continue;
            const Bytes begin = start + Bytes(offset + done);
            std::vector<ByteRange>& ranges = places[tag];
            if (ranges.empty() || ranges.back().end != begin)
                ranges.push_back({begin, begin});
            ranges.back().end += Bytes(block.unit);
        }
    });
    std::map<Count, ByteRange> lowest;
    for (auto& [tag, ranges] : places)
        lowest.emplace(tag, joinRanges(std::move(ranges)).front());
    return lowest;
}

} // namespace

std::vector<Corruption> Blame::writersOf(BlockRef victim, std::size_t limit) const {
    const std::vector<ViewPattern> patterns =
        ViewPattern::ofBuffer(m_map, m_map.view(victim.view).buffer, m_device.widestUnit());
    const auto own = std::ranges::find(patterns, victim.view, &ViewPattern::view);
    const Blocks block{*own, {.first = victim.block, .count = 1}};

    std::vector<Corruption> found;
    if (const std::optional<ByteRange> bytes = overlapWithin(*own, victim.block))
        found.push_back({victim, victim, *bytes});
    for (auto later = own; later != patterns.end(); ++later) {
        auto [begin, end] = later->idsNear(own->spanOf(victim.block));
        if (later == own)
            begin = victim.block + 1;
        for (const IdSeries& ids : m_deal.idsOf(later->group(), begin, end)) {
            later->forEachPart(ids, m_device.batchSize(), [&](const IdSeries& part) {
                if (found.size() < limit)
                    std::ranges::copy(replay(block, {*later, part}), std::back_inserter(found));
            });
        }
    }
    found.resize(std::min(found.size(), limit));
    return found;
}

std::vector<Corruption> Blame::replay(const Blocks& victim, const Blocks& suspects) const {
    std::vector<std::vector<std::byte>> passes;
    for (unsigned pass = 0; pass < victim.pattern.passes(); ++pass) {
        m_poll();
        const Sweep own = victim.pattern.sweepOf(victim.ids, pass);
        m_device.write(std::array{own});
        m_device.write(std::array{suspects.pattern.sweepOf(suspects.ids, pass)});
        if (victim.pattern.passes() == 1 && m_device.check(std::array{own}).empty())
            return {};
        passes.push_back(readBack(own));
    }

    const Bytes start = victim.pattern.spanOf(victim.ids.first).begin;
    std::vector<Corruption> found;
    for (const auto& [tag, bytes] : foreignTags(victim.pattern.sweepOf(victim.ids, 0), start, passes)) {
        if (const std::optional<BlockRef> writer = blockWithTag(m_map, tag))
            found.push_back({{victim.pattern.view(), victim.ids.first}, *writer, bytes});
    }
    return found;
}

std::optional<ByteRange> Blame::overlapWithin(const ViewPattern& pattern, Count id) const {
    if (pattern.runsLieApart())
        return std::nullopt;
    m_poll();
    std::optional<ByteRange> lowest;
    Sweep first = pattern.sweepOf({.first = id, .count = 1}, 0);
    first.firstTag = 1;
    first.tagStep = 0;
    while (first.depth > 0) {
        const Sweep::Repeat axis = first.repeats.at(--first.depth);
        first.unitsPerBlock /= axis.count.value();
        if (axis.stride >= first.room)
            continue;
        Sweep later = first;
        later.start += axis.stride;
        later.room -= axis.stride;
        later.repeats.at(later.depth++).count = Divisor(axis.count.value() - 1);
        later.unitsPerBlock *= axis.count.value() - 1;
        later.firstTag = 2;
        m_device.write(std::array{first, later});
        for (const auto& [tag, bytes] : foreignTags(first, pattern.spanOf(id).begin, std::array{readBack(first)}))
            lowest = std::min(lowest.value_or(bytes), bytes);
    }
    return lowest;
}

std::vector<std::byte> Blame::readBack(const Sweep& sweep) const {
    std::vector<std::byte> bytes;
    sweep.forEachRun(0, sweep.units(), [&](Count offset, Count size, Count /*block*/) {
        bytes.resize(bytes.size() + size);
        m_device.read(Address(sweep.start + offset), std::span(bytes).last(size));
    });
    return bytes;
}

} // namespace kvatlas
