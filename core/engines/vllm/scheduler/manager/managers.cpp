#include "engines/vllm/scheduler/manager/managers.h"

#include "engines/vllm/scheduler/manager/reachable_blocks.h"

#include <utility>

namespace kvatlas::vllm {

BlockPool::Order usualFreeOrder(const SchedulerRules& rules) {
    if (!rules.has(Change::UncachedFreedFirst))
        return BlockPool::Order::Back;
    return rules.cachesPrefixes || rules.has(Change::FreedFirstWithoutCaching) ? BlockPool::Order::UncachedInFront
                                                                               : BlockPool::Order::Back;
}

Tokens SingleTypeManager::skippedTokens(Tokens computed) const {
    switch (m_manager.kind) {
    case ManagerKind::SlidingWindow:
        return std::max<Tokens>(0, computed - m_manager.retainedTokens);
    case ManagerKind::ChunkedLocal:
        return floorTo(computed, m_manager.window);
    case ManagerKind::Mamba:
        return std::max<Tokens>(0, computed - 1);
    case ManagerKind::FullAttention:
    case ManagerKind::CircularBuffer:
        break;
    }
    return 0;
}

Tokens SingleTypeManager::requiredBlocks(Tokens tokens) const {
    if (m_manager.kind == ManagerKind::CircularBuffer)
        return 1;
    if (m_manager.compressRatio > 1)
        tokens = floorTo(tokens, m_manager.compressRatio);
    return cdiv(tokens, m_size) + (m_manager.kind == ManagerKind::Mamba ? m_rules.state.speculativeBlocks : 0);
}

Tokens SingleTypeManager::unbackedBlocks(Tokens mainTokens) const {
    return m_manager.tailTokens > 0 ? std::max<Tokens>(mainTokens - m_manager.tailTokens, 0) / m_size : 0;
}

Tokens SingleTypeManager::evictableAmong(std::span<const BlockId> blocks) const {
    return std::ranges::count_if(blocks, [this](BlockId block) { return m_pool.isEvictable(block); });
}

bool SingleTypeManager::hasUnmaterializedHit(std::span<const BlockId> hit, Tokens hitTokens) const {
    const bool isState = m_manager.kind == ManagerKind::Mamba;
    if (hit.empty())
        return false;
    if (m_rules.has(Change::MaterializedHits))
        return (isState || isPartial(hit, hitTokens)) && m_pool.isUnmaterialized(hit.back());
    return isState && std::ranges::count(m_state.statesOfThisStep, m_pool.hashOf(hit.back())) > 0;
}

bool SingleTypeManager::defersHit(std::span<const BlockId> hit) const {
    if (m_manager.takesSameStepHits)
        return false;
    for (auto block = hit.rbegin(); block != hit.rend() && *block != nullBlock; ++block) {
        if (m_pool.isUnmaterialized(*block))
            return true;
    }
    return false;
}

Tokens SingleTypeManager::blocksToAllocate(const Slots& slots, std::span<const BlockId> hit) const {
    // AscendMambaManager in vllm_ascend/patch/platform/patch_mamba_manager.py takes any computed token for a loaded
    // one.
    const bool reserves = m_manager.kind == ManagerKind::Mamba && m_rules.patches.reservesStateToLoad &&
                          slots.computed > std::ssize(hit) * m_size && slots.mainModel > slots.computed;
    const Tokens reserved = reserves ? 1 : 0;
    if (isAlignedState())
        return statesToAllocate(slots, hit) + reserved;

    const Tokens required =
        std::min(requiredBlocks(slots.needed), slots.isAdmission ? m_manager.admissionBlocks : noLimit);
    if (slots.isAdmission && m_manager.tailTokens > 0)
        return required;
    const Tokens skipped = skippedTokens(slots.computed) / m_size;
    const Tokens present = std::max({skipped, std::ssize(hit) + m_table.size(), unbackedBlocks(slots.mainModel)});
    return std::max<Tokens>(required - present, 0) + (isPartial(hit, slots.computed - slots.external) ? 1 : 0) +
           evictableAmong(hit.subspan(std::min(skipped, std::ssize(hit)))) + reserved;
}

void SingleTypeManager::addComputedBlocks(std::span<const BlockId> hit, const Slots& slots) {
    if (m_manager.kind == ManagerKind::CircularBuffer)
        return;
    if (isAlignedState() && !hit.empty())
        m_table.hitHash = m_pool.hashOf(hit.back());
    const Tokens hitTokens = slots.computed - slots.external;
    const Tokens skipped = skippedTokens(slots.computed) / m_size;
    hit = hit.subspan(std::min(skipped, std::ssize(hit)));
    m_table.blocks.assign(skipped, nullBlock);
    m_table.blocks.insert(m_table.blocks.end(), hit.begin(), hit.end());
    for (const BlockId block : hit)
        m_pool.touch(block);
    m_table.cachedBlocks = m_table.size();
    if (isPartial(hit, hitTokens))
        m_table.cachedBlocks = m_table.partialHit = hitTokens / m_size;
}

void SingleTypeManager::allocateExternalBlocks(const Slots& slots) {
    while (skippedTokens(slots.computed) < slots.computed && m_table.size() < cdiv(slots.computed, m_size))
        m_table.blocks.push_back(newBlock());
}

void SingleTypeManager::copyOnWrite() {
    BlockId& block = m_table.blocks[std::exchange(m_table.partialHit, BlockTable::none)];
    const BlockId source = block;
    const BlockId copy = newBlock();
    if (m_table.isAllocated) { // The request goes on in its own state, and the cache gets the copy.
        m_pool.moveHashes(source, copy);
        noteCachedState(copy);
        offerState(copy);
    } else {
        block = copy;
    }
    m_pool.touch(block);
    m_state.copiedBlocks.insert(m_state.copiedBlocks.end(), {source, copy});
}

void SingleTypeManager::allocateNewBlocks(const Slots& slots) {
    if (isAlignedState()) {
        allocateStates(slots.mainModel);
        return;
    }
    if (m_table.partialHit != BlockTable::none)
        copyOnWrite();
    m_table.blocks.resize(std::max(m_table.size(), unbackedBlocks(slots.mainModel)), nullBlock);
    for (const Tokens required = requiredBlocks(slots.needed); m_table.size() < required;)
        m_table.blocks.push_back(newBlock());
}

Tokens SingleTypeManager::tokensHeld() const {
    if (m_manager.kind == ManagerKind::CircularBuffer)
        return noLimit;
    return (m_table.size() - (m_manager.kind == ManagerKind::Mamba ? m_rules.state.speculativeBlocks : 0)) * m_size;
}

void SingleTypeManager::cacheFullBlocks(Tokens tokens) {
    const Tokens end = std::min(tokens, m_request.hashedTokens(m_rules)) / m_size;
    if (m_table.cachedBlocks >= end)
        return;
    const bool isState = m_manager.kind == ManagerKind::Mamba;
    const ReachableBlocks reachable(m_rules, m_manager, m_request);
    const Tokens hashesInBlock = m_size / m_rules.hashBlockSize;
    for (Tokens index = std::exchange(m_table.cachedBlocks, end); index < std::min(end, m_table.size()); ++index) {
        const BlockId block = m_table.blocks[index];
        if (block != nullBlock && reachable.holds(index))
            m_pool.cacheFullBlock(block, m_request.hashes.at((index + 1) * hashesInBlock), (index + 1) * m_size);
        if (isState)
            noteCachedState(block);
    }
}

/// FullAttentionManager._cache_partial_tail_block
void SingleTypeManager::cachePromptTail(Tokens tokens) {
    const Tokens end = m_rules.promptBoundary(m_request.promptTokens, m_rules.hashBlockSize);
    if (end <= tokens && end % m_size != 0 && end / m_size < m_table.size())
        m_pool.cachePartialBlock(m_table.blocks[end / m_size], m_request.hashAt(end, m_rules), end);
}

void SingleTypeManager::cacheBlocks(Tokens tokens) {
    if (!m_manager.isCacheable)
        return;
    const Tokens first = m_table.cachedBlocks;
    cacheFullBlocks(tokens);
    const Tokens end = std::min(m_table.cachedBlocks, m_table.size());
    if (!m_rules.has(Change::PartialBlocksCached))
        return;
    if (m_manager.kind == ManagerKind::FullAttention && m_size != m_rules.hashBlockSize)
        cachePromptTail(tokens);
    else if (isAlignedState())
        cacheStateTail(tokens);
    for (Tokens index = first; m_rules.host.isOn && isAlignedState() && index < end; ++index)
        offerState(m_table.blocks[index]);
}

void SingleTypeManager::removeBlocksBefore(Tokens end) {
    end = std::min(end, m_table.size());
    const bool hasGaps = m_manager.tailTokens > 0 || (isAlignedState() && m_rules.has(Change::RetiredStates));
    const Tokens first = hasGaps ? m_table.retiredBlocks : 0;
    if (first >= end || (!hasGaps && m_table.blocks[end - 1] == nullBlock))
        return;
    std::vector<BlockId>& freed = m_state.scratch;
    freed.clear();
    for (Tokens index = end - 1; index >= first && (hasGaps || m_table.blocks[index] != nullBlock); --index) {
        if (index != m_table.resumeState)
            freed.push_back(std::exchange(m_table.blocks[index], nullBlock));
    }
    const bool keptOne = m_table.resumeState >= first && m_table.resumeState < end;
    m_table.retiredBlocks = keptOne ? m_table.resumeState : end;
    m_pool.free(freed,
                m_rules.has(Change::UncachedFreedFirst) ? usualFreeOrder(m_rules) : BlockPool::Order::UncachedInFront);
}

Tokens SingleTypeManager::removeSkippedBlocks(Tokens processed) {
    switch (m_manager.kind) {
    case ManagerKind::SlidingWindow: {
        const Tokens skipped = skippedTokens(processed) / m_size;
        removeBlocksBefore(skipped);
        return skipped > m_table.size() ? 0 : (skipped + 1) * m_size + m_manager.retainedTokens;
    }
    case ManagerKind::ChunkedLocal:
        removeBlocksBefore(skippedTokens(processed) / m_size);
        return skippedTokens(processed) + m_manager.window;
    case ManagerKind::Mamba:
        removeStatesBefore(processed);
        return cdiv(processed, m_size) * m_size;
    case ManagerKind::FullAttention:
    case ManagerKind::CircularBuffer:
        break;
    }
    return noLimit;
}

std::vector<BlockId> SingleTypeManager::release() {
    if (isAlignedState() && m_rules.has(Change::ResumeState))
        cacheResumeState();
    if (isAlignedState() && m_rules.has(Change::SupersededStatesGoFirst))
        deprioritizeSupersededState();
    std::vector<BlockId> blocks = std::move(m_table.blocks);
    std::ranges::reverse(blocks);
    m_table = {};
    std::erase_if(m_state.statesForHost, [this](const CachedState& state) { return state.request == m_request.index; });
    return blocks;
}

void SingleTypeManager::free() {
    const bool sortsItself = m_manager.kind == ManagerKind::SlidingWindow && !m_rules.has(Change::UncachedFreedFirst);
    m_pool.free(release(), sortsItself ? BlockPool::Order::UncachedInFront : usualFreeOrder(m_rules));
}

} // namespace kvatlas::vllm
