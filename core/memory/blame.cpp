#include "memory/blame.h"

#include <cstring>
#include <map>

namespace kvatlas {
namespace {

ByteRange lowestRun(std::vector<ByteRange> ranges) {
    std::ranges::sort(ranges);
    ByteRange run = ranges.front();
    for (const ByteRange& range : ranges) {
        if (range.begin <= run.end)
            run.end = std::max(run.end, range.end);
    }
    return run;
}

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

} // namespace

std::vector<Corruption> Blame::writersOf(BlockRef victim, std::size_t limit) const {
    const std::vector<ViewPattern> patterns = ViewPattern::ofBuffer(m_map, m_map.view(victim.view).buffer);
    const auto own = std::ranges::find(patterns, victim.view, &ViewPattern::view);
    const Blocks block{*own, {.first = victim.block, .count = 1}};

    std::vector<Corruption> found;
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

    const Sweep own = victim.pattern.sweepOf(victim.ids, 0);
    const Bytes start = victim.pattern.spanOf(victim.ids.first).begin;
    const Bytes unit(own.unit);
    std::map<BlockRef, std::vector<ByteRange>> overwritten;
    std::size_t position = 0;
    own.forEachRun(0, own.units(), [&](Count offset, Count size, Count /*block*/) {
        for (Count done = 0; done < size; done += own.unit, position += own.unit) {
            const Count tag = tagAt(passes, position, own.unit);
            const std::optional<BlockRef> writer = tag == own.firstTag ? std::nullopt : blockWithTag(m_map, tag);
            if (!writer)
                continue;
            const Bytes begin = start + Bytes(offset + done);
            std::vector<ByteRange>& ranges = overwritten[*writer];
            if (!ranges.empty() && ranges.back().end == begin)
                ranges.back().end += unit;
            else
                ranges.push_back({begin, begin + unit});
        }
    });

    std::vector<Corruption> found;
    found.reserve(overwritten.size());
    for (auto& [writer, ranges] : overwritten)
        found.push_back({{victim.pattern.view(), victim.ids.first}, writer, lowestRun(std::move(ranges))});
    return found;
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
