#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace kvatlas::vllm {

using BlockId = std::uint32_t;
inline constexpr BlockId nullBlock = 0;

/// FreeKVCacheBlockQueue in v1/core/kv_cache_utils.py, in the same order. It is kept in arrays, as a linked list waits
/// for memory at every block: first what was put in front, then what was put before the cached blocks, then the rest.
class FreeQueue {
public:
    /// With every block but the null block.
    explicit FreeQueue(BlockId blocks) : m_tickets(blocks), m_size(blocks - 1) {
        while (--blocks > 0)
            m_front.push_back(blocks);
    }

    [[nodiscard]] std::int64_t size() const { return m_size; }

    /// Only for a block without a hash, which is never removed.
    void prepend(BlockId block) {
        m_front.push_back(block);
        ++m_size;
    }
    [[nodiscard]] std::size_t inFront() const { return m_front.size(); }
    /// prepend_n: of those prepended since `inFront` gave `count`, the first is to go first.
    void keepOrderFrom(std::size_t count) { std::ranges::reverse(std::span(m_front).subspan(count)); }

    void append(BlockId block) { push(m_back, block); }
    void insertBeforeCached(BlockId block) { push(m_middle, block); }
    void remove(BlockId block) {
        ++m_tickets[block];
        --m_size;
    }

    /// It must not be empty.
    [[nodiscard]] BlockId pop() {
        --m_size;
        if (!m_front.empty()) {
            const BlockId block = m_front.back();
            m_front.pop_back();
            return block;
        }
        for (;;) {
            Line& line = m_middle.head < m_middle.places.size() ? m_middle : m_back;
            if (const Place place = line.places[line.head++]; isValid(place))
                return place.block;
        }
    }

    /// A block that is likely to be popped soon, so that its memory can be fetched meanwhile.
    [[nodiscard]] BlockId upcoming() const {
        constexpr std::size_t distance = 12;
        if (m_front.size() > distance)
            return m_front[m_front.size() - distance];
        return m_back.head + distance < m_back.places.size() ? m_back.places[m_back.head + distance].block : nullBlock;
    }

    [[nodiscard]] std::size_t footprint() const {
        return sizeof(BlockId) * (m_tickets.size() + m_front.size()) + sizeof(Place) * m_back.places.size();
    }

private:
    /// It lapses when its block is removed.
    struct Place {
        BlockId block = 0;
        std::uint32_t ticket = 0;
    };
    struct Line {
        std::vector<Place> places;
        std::size_t head = 0;
    };

    [[nodiscard]] bool isValid(Place place) const { return m_tickets[place.block] == place.ticket; }

    void push(Line& line, BlockId block) {
        if (line.places.size() >= 3 * m_tickets.size()) {
            line.places.erase(line.places.begin(), line.places.begin() + static_cast<std::ptrdiff_t>(line.head));
            line.head = 0;
            if (line.places.size() > 2 * m_tickets.size())
                std::erase_if(line.places, [this](Place place) { return !isValid(place); });
        }
        line.places.push_back({block, m_tickets[block]});
        ++m_size;
    }

    std::vector<BlockId> m_front; ///< The last is the first to go.
    Line m_middle;
    Line m_back;
    std::vector<std::uint32_t> m_tickets;
    std::int64_t m_size;
};

} // namespace kvatlas::vllm
