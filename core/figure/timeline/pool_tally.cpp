#include "figure/timeline/pool_tally.h"

namespace kvatlas {

BlockStatus statusOf(const BlockState& block) {
    if (block.holders > 0)
        return block.holders > 1 ? BlockStatus::Shared : BlockStatus::Held;
    return block.isCached ? BlockStatus::Cached : BlockStatus::Empty;
}

std::string_view titleOf(BlockStatus use) {
    constexpr std::array titles = {"Shared", "Held", "Cached but free", "Empty"};
    return titles.at(static_cast<std::size_t>(use));
}

Ink inkOf(BlockStatus use) {
    constexpr std::array inks = {Ink::Shared, Ink::Held, Ink::Cached, Ink::Unused};
    return inks.at(static_cast<std::size_t>(use));
}

PoolTally::PoolTally(PoolFrame frame) : m_frame(std::move(frame)) {
    Counts counts;
    m_before.reserve(m_frame.blocks.size() / stride + 1);
    for (Count first = 0; first <= m_frame.blocks.size(); first += stride) {
        m_before.push_back(counts);
        count(counts, first, std::min<Count>(first + stride, m_frame.blocks.size()));
    }
    const auto isShared = [this](std::uint32_t id) { return id > 0 && m_frame.blocks[id].holders > 1; };
    for (const PoolFrame::Running& running : m_frame.running)
        m_shared.push_back(static_cast<Count>(std::ranges::count_if(running.blocks, isShared)));
}

void PoolTally::count(Counts& counts, Count first, Count last) const {
    for (Count id = std::max<Count>(first, 1); id < last; ++id) {
        ++counts.uses[static_cast<std::size_t>(statusOf(m_frame.blocks[id]))];
        counts.duplicates += isDuplicate(id) ? 1 : 0;
    }
}

PoolTally::Counts PoolTally::between(Count first, Count last) const {
    const auto below = [this](Count id) {
        Counts counts = m_before.at(id / stride);
        count(counts, id - id % stride, id);
        return counts;
    };
    const Counts before = below(first);
    Counts counts = below(last);
    for (std::size_t use = 0; use < counts.uses.size(); ++use)
        counts.uses[use] -= before.uses[use];
    counts.duplicates -= before.duplicates;
    return counts;
}

bool PoolTally::isDuplicate(Count block) const {
    const std::uint32_t next = m_frame.blocks[block].duplicate;
    return next != BlockState::none && next != block;
}

std::vector<Count> PoolTally::duplicatesOf(Count block, std::size_t most) const {
    std::vector<Count> others;
    for (Count next = m_frame.blocks.at(block).duplicate;
         next != BlockState::none && next != block && others.size() < most; next = m_frame.blocks[next].duplicate)
        others.push_back(next);
    return others;
}

std::vector<RequestIndex> PoolTally::holdersOf(Count block) const {
    const BlockState& state = m_frame.blocks.at(block);
    if (state.holders == 1 && state.request != BlockState::none)
        return {state.request};
    std::vector<RequestIndex> holders;
    for (const PoolFrame::Running& running : m_frame.running) {
        if (holders.size() < state.holders && std::ranges::find(running.blocks, block) != running.blocks.end())
            holders.push_back(running.request);
    }
    return holders;
}

const PoolFrame::Running* PoolTally::find(RequestIndex request) const {
    const auto found = std::ranges::find(m_frame.running, request, &PoolFrame::Running::request);
    return found == m_frame.running.end() ? nullptr : &*found;
}

} // namespace kvatlas
