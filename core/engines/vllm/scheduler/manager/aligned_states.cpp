#include "engines/vllm/scheduler/manager/managers.h"

#include <utility>

// MambaManager in v1/core/single_type_kv_cache_manager.py. In align mode a request's table is null but for the state
// that a step reads, the one that it writes, and those for draft tokens.
namespace kvatlas::vllm {
namespace {

/// _FALLBACK_TIP: a later turn has gone on from this state, and a retry of that turn would need it.
constexpr PrefixKey fallbackTip = 1;
static_assert(fallbackTip < PrefixKeys::firstKey);

} // namespace

bool SingleTypeManager::isPrefillChunk(const Slots& slots) const {
    const Tokens end = m_request.prefillEnd();
    const bool isLastToken = slots.computed + 1 == m_request.promptTokens && m_request.promptTokens == end;
    return slots.mainModel > slots.computed + 1 && slots.computed < end && !isLastToken;
}

/// _select_prefill_checkpoint; 0 for none.
Tokens SingleTypeManager::checkpointOf(const Slots& slots) const {
    if (m_rules.state.checkpointAlignment == 0 || !isPrefillChunk(slots))
        return 0;
    Tokens best = 0;
    for (const Tokens position : {m_rules.reusablePrefix(m_request.promptTokens, m_rules.hitAlignment),
                                  m_rules.retentionInterval ? 0 : m_rules.reusablePrefix(slots.mainModel, m_size)}) {
        if (m_rules.canCheckpoint(slots.computed, slots.mainModel, position))
            best = std::max(best, position);
    }
    return best;
}

Tokens SingleTypeManager::statesToAllocate(const Slots& slots, std::span<const BlockId> hit) const {
    const Tokens most = 1 + (m_table.isAllocated ? 0 : m_rules.state.speculativeBlocks);
    if (slots.external > 0) { // The state that is loaded takes the place of any that was hit.
        const Tokens later = std::min(requiredBlocks(slots.mainModel) - cdiv(slots.computed, m_size), most);
        return 1 + later + (checkpointOf(slots) > 0 ? 1 : 0);
    }
    const Tokens missing = requiredBlocks(slots.mainModel) - std::ssize(hit) - m_table.size();
    const Tokens copies = isPartial(hit, slots.computed) || m_table.partialHit != BlockTable::none ? 1 : 0;
    const Tokens fresh = m_rules.has(Change::CheckpointOutsideTable) ? std::clamp<Tokens>(missing, 0, most)
                         : missing > 0 || copies > 0                 ? most
                                                                     : 0;
    return fresh + copies + (checkpointOf(slots) > 0 ? 1 : 0) + evictableAmong(hit);
}

void SingleTypeManager::allocateStates(Tokens tokens) {
    std::vector<BlockId>& blocks = m_table.blocks;
    const Tokens drafts = m_rules.state.speculativeBlocks;
    const Tokens required = requiredBlocks(tokens);
    const Tokens before = m_table.size();
    const bool copies = m_table.partialHit != BlockTable::none;
    const bool checkpointsOutside = m_rules.has(Change::CheckpointOutsideTable);
    const bool movesOn = required > before || (copies && !checkpointsOutside);
    if (movesOn) {
        if (m_table.isAllocated || before > 0)
            m_table.lastState = before - 1 - (m_table.isAllocated ? drafts : 0);
        const Tokens skipped = required - drafts - 1;
        blocks.resize(std::max(before, skipped), nullBlock);
        // The blocks for draft tokens move to the new end.
        for (Tokens index = before - drafts; m_table.isAllocated && index < std::min(before, skipped); ++index) {
            const BlockId moved = std::exchange(blocks[index], nullBlock);
            blocks.push_back(moved);
        }
    }
    if (copies)
        copyOnWrite();
    while (m_table.size() < required)
        blocks.push_back(newBlock());
    m_table.isAllocated = m_table.isAllocated || movesOn || checkpointsOutside;
}

void SingleTypeManager::preparePrefillCheckpoint(const Slots& slots) {
    if (!isAlignedState() || !m_rules.has(Change::CheckpointOutsideTable) || !isPrefillChunk(slots))
        return;
    // A chunk that starts inside a block and leaves it never writes the state at that block's end.
    if (const Tokens first = slots.computed / m_size;
        slots.computed % m_size != 0 && slots.mainModel > (first + 1) * m_size) {
        m_table.cachedBlocks = std::max(m_table.cachedBlocks, first + 1);
        m_table.midBlockStates.push_back(first);
    }
    if (const Tokens position = checkpointOf(slots); position > 0) {
        const BlockId block = m_state.checkpointBlocks.emplace_back(newBlock());
        m_pool.cachePartialBlock(block, m_request.hashAt(position, m_rules), position);
        noteCachedState(block);
        offerState(block);
    }
}

/// _record_tip, and cached_blocks_this_step before Change::MaterializedHits.
void SingleTypeManager::noteCachedState(BlockId block) {
    if (m_pool.hashOf(block) == noHash)
        return;
    if (!m_rules.has(Change::MaterializedHits))
        m_state.statesOfThisStep.push_back(m_pool.hashOf(block));
    if (m_pool.hashedTokens(block) > m_table.tipTokens) {
        m_table.tipTokens = m_pool.hashedTokens(block);
        m_table.tipHash = m_pool.hashOf(block);
    }
}

/// _record_cached_boundary
void SingleTypeManager::offerState(BlockId block) {
    if (m_rules.host.isOn && m_pool.hashOf(block) != noHash)
        m_state.statesForHost.push_back({m_request.index, m_group, m_pool.hashedTokens(block)});
}

/// _cache_partial_tail_block
void SingleTypeManager::cacheStateTail(Tokens tokens) {
    const Request& request = m_request;
    const bool isJunction = m_rules.state.checkpointsSharedPrefix && tokens == request.sharedPrefixBoundary &&
                            request.computedTokens < tokens && tokens <= request.promptTokens;
    if (tokens <= 0 || (tokens != m_rules.promptBoundary(request.promptTokens, m_rules.hashBlockSize) && !isJunction))
        return;
    const Tokens index = (tokens - 1) / m_size;
    const bool isInside = tokens % m_size != 0;
    if (index >= m_table.size() || m_table.blocks[index] == nullBlock)
        return;
    const BlockId block = m_table.blocks[index];
    if (m_rules.has(Change::ReusablePrefix) ? m_pool.hashedTokens(block) == tokens : !isInside)
        return;
    m_pool.cachePartialBlock(block, request.hashAt(tokens, m_rules), tokens);
    noteCachedState(block);
    if (isInside)
        m_table.cachedBlocks = m_table.partialHit = index;
}

/// _decode_resume_block_idx: the state at the last boundary in the output, from which a later turn could go on.
Tokens SingleTypeManager::resumeStateAt(Tokens processed) const {
    if (!m_rules.has(Change::ResumeState) || m_rules.retentionInterval != 0)
        return BlockTable::none;
    const Tokens index = floorTo(processed, m_rules.schedulerBlockSize) / m_size - 1;
    const bool isThere = index >= m_request.promptTokens / m_size && index < m_table.size() &&
                         m_table.blocks[index] != nullBlock && std::ranges::count(m_table.midBlockStates, index) == 0;
    return isThere ? index : BlockTable::none;
}

void SingleTypeManager::removeStatesBefore(Tokens processed) {
    if (const Tokens resume = isAlignedState() ? resumeStateAt(processed) : BlockTable::none;
        resume != BlockTable::none)
        m_table.resumeState = resume;
    removeBlocksBefore(skippedTokens(processed) / m_size);
    const Tokens last = m_table.lastState;
    if (last != BlockTable::none && last != m_table.resumeState && last < cdiv(processed, m_size) - 1) {
        const BlockId block = std::exchange(m_table.blocks[last], nullBlock);
        m_pool.free({&block, 1}, usualFreeOrder(m_rules));
    }
}

/// cache_blocks_on_free
void SingleTypeManager::cacheResumeState() {
    const Tokens index = resumeStateAt(std::max<Tokens>(0, m_request.computedTokens - m_request.inFlightTokens));
    const Tokens tokens = (index + 1) * m_size;
    if (index == BlockTable::none || m_pool.hashOf(m_table.blocks[index]) != noHash ||
        m_request.hashedTokens(m_rules) < tokens)
        return;
    m_pool.cacheFullBlock(m_table.blocks[index], m_request.hashAt(tokens, m_rules), tokens, true);
    noteCachedState(m_table.blocks[index]);
}

/// _deprioritize_superseded_state: once two turns have gone on from a state, it is the first to be evicted.
void SingleTypeManager::deprioritizeSupersededState() {
    if (m_request.status != Request::Status::Finished)
        return;
    auto& tips = m_state.tips;
    const Tokens boundary = floorTo(m_request.sharedPrefixBoundary, m_rules.hitAlignment);
    const PrefixKey junction = boundary > 0 ? m_request.hashAt(boundary, m_rules) : noHash;
    tips.erase(junction);
    const PrefixKey tip = m_table.tipHash;
    if (tip == noHash || tip == m_table.hitHash || tip == junction)
        return;

    if (const auto hit = tips.find(m_table.hitHash); hit == tips.end()) {
        tips[tip] = noHash;
    } else if (hit->second == fallbackTip) {
        tips.erase(hit);
        tips[tip] = noHash;
    } else {
        const PrefixKey earlier = std::exchange(hit->second, fallbackTip);
        tips[tip] = m_table.hitHash;
        if (const auto stale = tips.extract(earlier); stale && stale.mapped() != noHash)
            m_pool.deprioritize(m_pool.cachedBlock(m_group, earlier));
    }
    if (std::ssize(tips) > m_pool.size())
        std::erase_if(tips, [this](const auto& each) { return m_pool.cachedBlock(m_group, each.first) == nullBlock; });
}

} // namespace kvatlas::vllm
