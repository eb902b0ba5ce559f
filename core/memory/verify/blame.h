#pragma once

#include "memory/device.h"
#include "memory/verify/view_pattern.h"

#include <functional>

namespace kvatlas {

/// Finds who overwrote a corrupted block, from the tags in its bytes. The last writer can hide earlier ones, so the
/// writes that could have reached it are made again, one at a time, and the block is read back after each.
class Blame {
public:
    /// `poll` is called between reads, and may throw Cancelled.
    Blame(const MemoryMap& map, const Deal& deal, Sweeper& device, std::function<void()> poll)
        : m_map(map), m_deal(deal), m_device(device), m_poll(std::move(poll)) {}

    /// At most `limit` writers, by view and then id, each with the lowest run of bytes that it overwrote.
    [[nodiscard]] std::vector<Corruption> writersOf(BlockRef victim, std::size_t limit) const;

    /// The lowest bytes on which a block overwrites itself. Its tag cannot show that, so along each axis the first
    /// index and the later ones are written with different values.
    [[nodiscard]] std::optional<ByteRange> overlapWithin(const ViewPattern& pattern, Count id) const;

private:
    struct Blocks {
        const ViewPattern& pattern;
        IdSeries ids;
    };

    [[nodiscard]] std::vector<Corruption> replay(const Blocks& victim, const Blocks& suspects) const;
    [[nodiscard]] std::vector<std::byte> readBack(const Sweep& sweep) const;

    const MemoryMap& m_map;
    const Deal& m_deal;
    Sweeper& m_device;
    std::function<void()> m_poll;
};

} // namespace kvatlas
