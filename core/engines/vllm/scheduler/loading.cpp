#include "engines/vllm/scheduler/scheduler.h"

// What Scheduler in v1/core/sched/scheduler.py does for a connector. A request whose prefix comes from the host gets
// its blocks at once, and waits in a queue of its own until they are filled.
namespace kvatlas::vllm {

/// _inflight_prefill_reserved_blocks and _spec_decode_step_blocks: a load must leave what other prompts still need.
Tokens Scheduler::reservedBlocks() {
    const DraftRules& draft = m_rules->draft;
    Tokens blocks = m_parkedBlocks;
    for (const Slot slot : m_running)
        blocks += m_requests[slot].isInflightPrefill ? m_cache.remainingBlocks(m_requests[slot]) : 0;
    for (const ManagerRules& manager : m_rules->managers)
        blocks += manager.kind == ManagerKind::Mamba ? 0 : cdiv(draft.tokensOfStep(), manager.blockSize);
    return blocks;
}

/// _reserve_parked
void Scheduler::park(Request& request, Tokens blocks) {
    m_parkedBlocks += blocks - request.parkedBlocks;
    request.parkedBlocks = blocks;
}

std::optional<Scheduler::Verdict> Scheduler::loadFromHost(OffloadingConnector& connector, Request& request,
                                                          Tokens hit) {
    const Tokens local = floorTo(hit, m_rules->schedulerBlockSize);
    const std::optional<Tokens> matched = connector.matchedTokens(request, local);
    if (!matched)
        return Verdict::Skipped;
    const Tokens total = local + *matched;
    if (total <= hit)
        return std::nullopt;
    m_cache.shortenHit(local);
    if (m_cache.defersHit(request))
        return Verdict::Skipped;
    if (!m_cache.hasRoomToLoad(request, total, !m_running.empty(), reservedBlocks()))
        return Verdict::Blocked;

    if (request.status == Request::Status::Waiting)
        countHit(request, std::min(total, request.tokens - 1), local);
    m_cache.admitToLoad(request, total);
    connector.startLoad(request, local, total);
    request.load = Request::Load::Pending;
    request.computedTokens = total;
    park(request, m_cache.remainingBlocks(request));
    return Verdict::Loading;
}

/// _update_waiting_for_remote_kv
void Scheduler::takeLoaded(Request& request) {
    m_cache.cacheBlocks(request, request.computedTokens);
    request.computedTokens = std::min(request.computedTokens, request.tokens - 1);
    request.load = Request::Load::Taken;
    park(request, m_cache.remainingBlocks(request));
}

void Scheduler::storeToHost(OffloadingConnector& connector, const Step& step) {
    std::vector<OffloadingConnector::Computing> computing;
    computing.reserve(step.requests.size());
    for (const Scheduled& scheduled : step.requests)
        computing.push_back({&m_requests[scheduled.slot], scheduled.tokens});

    // By request, in the order of their first.
    const std::vector<CachedState> states = m_cache.takeCachedStates();
    std::vector<OffloadingConnector::Handoff> handoffs;
    for (auto first = states.begin(); first != states.end(); ++first) {
        if (std::ranges::find(states, first->request, &CachedState::request) != first)
            continue;
        const Request& request = *std::ranges::find(m_requests, first->request, &Request::index);
        for (const CachedState& state : states) {
            if (state.request == request.index)
                handoffs.push_back({&request, state.group, state.end});
        }
    }
    connector.endStep(computing, handoffs, m_cache.pool());
}

/// _update_from_kv_xfer_finished
void Scheduler::noteLoaded(OffloadingConnector& connector) {
    const std::vector<RequestIndex> loaded = connector.completeOldestStep();
    for (const Slot slot : m_loading) {
        if (std::ranges::count(loaded, m_requests[slot].index) > 0)
            m_requests[slot].load = Request::Load::Arrived;
    }
}

} // namespace kvatlas::vllm
