#include "engines/vllm/scheduler/manager/kv_cache_manager.h"

namespace kvatlas::vllm {

KvCacheManager::KvCacheManager(const SchedulerRules& rules, Count blocks, std::optional<EvictionHistory> history)
    : m_rules(&rules),
      m_pool(rules, blocks, std::move(history)),
      m_groups(rules.managers.size()),
      m_watermarkBlocks(static_cast<Tokens>(rules.watermark * static_cast<double>(blocks))) {
    if (rules.patches.reservesStateToLoad)
        m_decodeReserve = std::ranges::count(rules.managers, ManagerKind::Mamba, &ManagerRules::kind);
}

void KvCacheManager::startStep() {
    m_pool.startStep();
    for (GroupState& group : m_groups)
        group.statesOfThisStep.clear();
}

void KvCacheManager::endStep(bool isBusy) {
    const Count fence = m_busySteps + 1;
    m_busySteps += isBusy ? 1 : 0;
    if (!m_rules->state.isAligned)
        return;
    std::vector<BlockId> held;
    for (const auto list : {&GroupState::copiedBlocks, &GroupState::checkpointBlocks}) {
        for (GroupState& group : m_groups) {
            held.insert(held.end(), (group.*list).begin(), (group.*list).end());
            (group.*list).clear();
        }
    }
    if (m_rules->defersFrees() && !held.empty())
        m_deferredFrees.emplace_back(fence, std::move(held));
    else
        m_pool.free(held, usualFreeOrder(*m_rules));
}

void KvCacheManager::completeBusyStep() {
    ++m_completedSteps;
    for (; !m_deferredFrees.empty() && m_deferredFrees.front().first <= m_completedSteps; m_deferredFrees.pop_front())
        m_pool.free(m_deferredFrees.front().second, usualFreeOrder(*m_rules));
}

const CacheHit& KvCacheManager::computedBlocks(Request& request) {
    if (!m_pool.isWatching() || m_hitRequest != request.index || m_hitRequestTokens != request.tokens) {
        m_pool.stopWatching();
        m_hit = findLongestCacheHit(*m_rules, m_pool, request);
        m_admissionBlocks.reset();
        m_hitRequest = request.index;
        m_hitRequestTokens = request.tokens;
    }
    const bool fellShort = m_hit.longest > m_hit.tokens && m_rules->has(Change::SharedPrefixBoundary);
    request.sharedPrefixBoundary = fellShort ? m_hit.longest : 0;
    return m_hit;
}

bool KvCacheManager::defersHit(Request& request) {
    for (std::size_t group = 0; m_hit.tokens > 0 && group < m_groups.size(); ++group) {
        if (managerOf(group, request).defersHit(m_hit.blocks[group]))
            return true;
    }
    return false;
}

void KvCacheManager::shortenHit(Tokens tokens) {
    m_hit.tokens = tokens;
    for (std::size_t group = 0; group < m_groups.size(); ++group) {
        std::vector<BlockId>& blocks = m_hit.blocks[group];
        blocks.resize(std::min(std::ssize(blocks), tokens / m_rules->managers[group].blockSize));
    }
    m_admissionBlocks.reset();
    m_pool.stopWatching();
    m_hitRequestTokens = 0;
}

Slots KvCacheManager::slotsFor(Tokens computed, Tokens newTokens) const {
    const Tokens end = computed + newTokens;
    return {computed, end, std::min(end + m_rules->draft.lookahead, m_rules->maxModelLen)};
}

Tokens KvCacheManager::blocksToAllocate(Request& request, const Slots& slots, const CacheHit* hit) {
    Tokens blocks = 0;
    for (std::size_t group = 0; group < m_groups.size(); ++group) {
        blocks += managerOf(group, request)
                      .blocksToAllocate(slots, hit ? std::span(hit->blocks[group]) : std::span<const BlockId>());
    }
    return blocks;
}

void KvCacheManager::removeSkippedBlocks(Request& request, Tokens computed) {
    const Tokens settled = std::max<Tokens>(0, computed - request.inFlightTokens);
    const bool settlesStates = !m_rules->patches.settlesWindowsOnly;
    // It is below the next change only if both counts are.
    if ((settlesStates ? settled : computed) < request.next.skipped)
        return;
    const Tokens forStates = settlesStates ? settled : std::max<Tokens>(0, computed - m_rules->state.speculativeBlocks);
    request.next.skipped = noLimit;
    for (std::size_t group = 0; group < m_groups.size(); ++group) {
        const bool isState = m_rules->managers[group].kind == ManagerKind::Mamba;
        const Tokens next = managerOf(group, request).removeSkippedBlocks(isState ? forStates : settled);
        request.next.skipped = std::min(request.next.skipped, next);
    }
}

void KvCacheManager::allocateNewBlocks(Request& request, const Slots& slots) {
    request.next.slots = noLimit;
    for (std::size_t group = 0; group < m_groups.size(); ++group) {
        SingleTypeManager manager = managerOf(group, request);
        manager.allocateNewBlocks(slots);
        request.next.slots = std::min(request.next.slots, manager.tokensHeld());
    }
    if (!m_rules->hasMamba)
        return;
    request.next.skipped = 0;
    for (std::size_t group = 0; group < m_groups.size(); ++group)
        managerOf(group, request).preparePrefillCheckpoint(slots);
}

bool KvCacheManager::hasUnmaterializedHit(Request& request) {
    for (std::size_t group = 0; group < m_groups.size(); ++group) {
        if (managerOf(group, request).hasUnmaterializedHit(m_hit.blocks[group], m_hit.tokens)) {
            m_pool.stopWatching(); // The next step may choose another block.
            return true;
        }
    }
    return false;
}

bool KvCacheManager::hasRoomFor(Request& request, Tokens newTokens, bool othersRun) {
    if (hasUnmaterializedHit(request))
        return false;
    const Tokens room = roomFor(othersRun);
    if (m_rules->reservesFullInput && !m_admissionBlocks) {
        const Tokens whole = std::min(request.tokens, m_rules->maxModelLen);
        m_admissionBlocks = blocksToAllocate(request, {m_hit.tokens, whole, whole, true}, &m_hit);
    }
    const Slots slots = slotsFor(m_hit.tokens, newTokens);
    if (m_admissionBlocks > room || blocksToAllocate(request, slots, &m_hit) > room) {
        // Which block ends a partial hit can also depend on the step.
        if (!m_pool.isWatching() && m_hitRequestTokens != 0 && !m_rules->hasPartialHits)
            m_pool.watch(request.hashes);
        return false;
    }
    return true;
}

void KvCacheManager::admit(Request& request, Tokens newTokens) {
    const Slots slots = slotsFor(m_hit.tokens, newTokens);
    m_pool.stopWatching();
    const bool hasBlocks = std::ranges::any_of(m_hit.blocks, [](const auto& blocks) { return !blocks.empty(); });
    for (std::size_t group = 0; hasBlocks && group < m_groups.size(); ++group)
        managerOf(group, request).addComputedBlocks(m_hit.blocks[group], slots);
    allocateNewBlocks(request, slots);
    cacheBlocks(request, std::min(slots.mainModel, request.tokens));
}

bool KvCacheManager::hasRoomToLoad(Request& request, Tokens total, bool othersRun, Tokens reserved) {
    const Tokens external = total - m_hit.tokens;
    const Slots whole{total, request.tokens, request.tokens, true, external};
    return !hasUnmaterializedHit(request) &&
           (!m_rules->reservesFullInput || blocksToAllocate(request, whole, &m_hit) <= roomFor(othersRun)) &&
           blocksToAllocate(request, {total, total, total, false, external}, &m_hit) <= roomFor(othersRun) - reserved;
}

void KvCacheManager::admitToLoad(Request& request, Tokens total) {
    const Slots slots{total, total, total, false, total - m_hit.tokens};
    for (std::size_t group = 0; group < m_groups.size(); ++group)
        managerOf(group, request).addComputedBlocks(m_hit.blocks[group], slots);
    for (std::size_t group = 0; group < m_groups.size(); ++group)
        managerOf(group, request).allocateExternalBlocks(slots);
    allocateNewBlocks(request, slots);
}

bool KvCacheManager::admitLoaded(Request& request, Tokens newTokens, bool othersRun) {
    const Slots slots = slotsFor(request.computedTokens, newTokens);
    const Slots whole{slots.computed, request.tokens, request.tokens, true};
    if (m_rules->reservesFullInput && blocksToAllocate(request, whole, nullptr) > roomFor(othersRun))
        return false;
    removeSkippedBlocks(request, slots.computed);
    if (blocksToAllocate(request, slots, nullptr) > roomFor(othersRun))
        return false;
    allocateNewBlocks(request, slots);
    cacheNewBlocks(request, std::min(slots.mainModel, request.tokens));
    return true;
}

Tokens KvCacheManager::remainingBlocks(Request& request) {
    const Slots rest{request.computedTokens, request.tokens, request.tokens + m_rules->draft.tokensOfStep(), true};
    return blocksToAllocate(request, rest, nullptr);
}

std::vector<CachedState> KvCacheManager::takeCachedStates() {
    std::vector<CachedState> states;
    for (GroupState& group : m_groups) {
        states.insert(states.end(), group.statesForHost.begin(), group.statesForHost.end());
        group.statesForHost.clear();
    }
    return states;
}

bool KvCacheManager::allocateSlots(Request& request, Tokens newTokens) {
    const Slots slots = slotsFor(request.computedTokens, newTokens);
    removeSkippedBlocks(request, slots.computed);
    const bool decodes = slots.computed > request.promptTokens && slots.computed >= request.tokens - 1;
    if (decodes && slots.needed <= request.next.slots) {
        if (m_decodeReserve > m_pool.freeBlocks())
            return false;
    } else {
        if (blocksToAllocate(request, slots, nullptr) > m_pool.freeBlocks())
            return false;
        allocateNewBlocks(request, slots);
    }
    cacheBlocks(request, std::min(slots.mainModel, request.tokens));
    return true;
}

void KvCacheManager::cacheNewBlocks(Request& request, Tokens tokens) {
    const SchedulerRules& rules = *m_rules;
    if (!rules.cachesPrefixes) {
        request.next.cached = request.next.hashed = noLimit;
        return;
    }
    const bool rounds = m_groups.size() > 1 && !rules.hasPartialHits;
    const Tokens aligned = rounds ? floorTo(tokens, rules.schedulerBlockSize) : tokens;
    for (std::size_t group = 0; group < m_groups.size(); ++group) {
        // A draft's group also caches the block that its hit will drop.
        const ManagerRules& manager = rules.managers[group];
        const Tokens margin = manager.usesEagle && aligned > 0 ? manager.blockSize / manager.compressRatio : 0;
        managerOf(group, request).cacheBlocks(std::min(tokens, aligned + margin));
    }

    const Tokens unit = rules.hashBlockSize;
    if (tokens <= request.promptTokens) { // A state at the prompt's end may have to be copied, and then cached again.
        request.next.cached = 0;
        request.next.slots = rules.hasPartialHits ? 0 : request.next.slots;
        return;
    }
    request.next.cached = floorTo(tokens, unit) + unit;
    // Without a lookahead every computed token has its hash.
    const Tokens lookahead = rules.draft.hashLookahead;
    request.next.hashed = lookahead > 0 ? request.hashedTokens(rules) + unit + lookahead : noLimit;
}

void KvCacheManager::free(Request& request) {
    request.next = {};
    if (canFree(request)) {
        for (std::size_t group = 0; group < m_groups.size(); ++group)
            managerOf(group, request).free();
        return;
    }
    std::vector<BlockId>& all = m_deferredFrees.emplace_back(m_busySteps, std::vector<BlockId>()).second;
    for (std::size_t group = 0; group < m_groups.size(); ++group) {
        const std::vector<BlockId> blocks = managerOf(group, request).release();
        all.insert(all.begin(), blocks.begin(), blocks.end());
    }
}

Bytes KvCacheManager::footprint() const {
    Bytes size = m_pool.footprint();
    for (const GroupState& group : m_groups)
        size += Bytes(4 * sizeof(PrefixKey)) * group.tips.size();
    return size;
}

} // namespace kvatlas::vllm
