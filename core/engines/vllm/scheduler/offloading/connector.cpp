#include "engines/vllm/scheduler/offloading/connector.h"

#include <utility>

// What is stored, and when: store_triggers/ beside the connector's scheduler.py.
namespace kvatlas::vllm {
namespace {

/// _MAX_DRAIN_DECLINES
constexpr Count mostDrainDeclines = 64;

Tokens offloadableTokens(const SchedulerRules& rules, const Request& request) {
    return std::min(request.promptTokens, request.hashedTokens(rules));
}

} // namespace

HostKey hostKeyOf(const SchedulerRules& rules, const Request& request, std::size_t group, Tokens index, Tokens tail) {
    const Tokens end = std::min((index + 1) * rules.managers[group].blockSize, tail);
    return {end, group, request.hashAt(end, rules)};
}

OffloadingConnector::OffloadingConnector(const SchedulerRules& rules)
    : m_rules(&rules), m_pool(rules.host.chunks, rules.managers.size()) {}

OffloadingConnector::State& OffloadingConnector::stateOf(const Request& request) {
    State& state = m_states[request.index];
    state.sources.resize(m_rules->managers.size());
    state.nextChunks.resize(m_rules->managers.size());
    return state;
}

void OffloadingConnector::startLoad(const Request& request, Tokens local, Tokens total) {
    State& state = stateOf(request);
    Job job{.request = request.index, .isLoad = true};
    for (std::size_t group = 0; group < request.tables.size(); ++group) {
        const Tokens size = m_rules->managers[group].blockSize;
        for (Tokens index = local / size; index < cdiv(total, size); ++index) {
            if (request.tables[group].blocks[index] != nullBlock)
                job.keys.push_back(hostKeyOf(*m_rules, request, group, index, state.tail));
        }
        state.nextChunks[group] = total / size;
    }
    m_pool.prepareLoad(job.keys, state.access);
    ++state.jobs;
    m_jobs.push_back(std::move(job));
}

void OffloadingConnector::requestFinished(const Request& request) {
    m_finished.emplace(request.index, request);
}

void OffloadingConnector::noteSources(const Request& request, const BlockPool& pool) {
    State& state = stateOf(request);
    for (std::size_t group = 0; group < request.tables.size(); ++group) {
        const BlockTable& table = request.tables[group];
        const Tokens end = std::min(table.size(), cdiv(request.promptTokens, m_rules->managers[group].blockSize));
        for (std::vector<Source>& sources = state.sources[group]; std::ssize(sources) < end;)
            sources.push_back({table.blocks[sources.size()], pool.usesOf(table.blocks[sources.size()])});
    }
}

/// SlidingWindowManager.reachable_block_mask as the connector calls it, for a prompt of so many `chunks`.
bool OffloadingConnector::isWorthStoring(const Request& request, std::size_t group, Tokens index, Tokens chunks) const {
    const SchedulerRules& rules = *m_rules;
    const ManagerRules& manager = rules.managers[group];
    const Tokens size = manager.blockSize;
    const Tokens alignment = rules.host.alignment;
    if (manager.kind != ManagerKind::SlidingWindow || alignment == 0 || alignment % size != 0)
        return true;
    const Tokens needed = cdiv(manager.retainedTokens, size);
    const Tokens segment = rules.retentionInterval.value_or(alignment) / size;
    if (segment > 0 && index % segment >= segment - needed)
        return true;
    if (!rules.retentionInterval)
        return index >= std::max(floorTo(chunks, segment), chunks - needed);
    const std::array boundaries = {rules.reusablePrefix(request.promptTokens, 1), request.promptTokens,
                                   request.sharedPrefixBoundary};
    return std::ranges::any_of(boundaries, [&](Tokens boundary) {
        const Tokens end = floorTo(boundary, alignment) / size;
        return index >= end - needed && index < end;
    });
}

HostPool::Stored OffloadingConnector::store(const Request& request, std::span<const HostKey> keys, bool drains) {
    State& state = stateOf(request);
    HostPool::Stored stored = m_pool.prepareStore(keys, state.access, drains);
    if (!stored.keys.empty()) {
        ++state.jobs;
        m_jobs.push_back({request.index, stored.keys});
    }
    return stored;
}

/// OnComputeStoreHandler._offer, for the first `tokens` of the request.
OffloadingConnector::Offer OffloadingConnector::offer(const Request& request, Tokens tokens, const BlockPool& pool,
                                                      bool drains) {
    const SchedulerRules& rules = *m_rules;
    const Tokens most = offloadableTokens(rules, request);
    State& state = stateOf(request);
    std::vector<HostKey> keys;
    for (std::size_t group = 0; group < rules.managers.size(); ++group) {
        const ManagerRules& manager = rules.managers[group];
        const std::vector<Source>& sources = state.sources[group];
        const Tokens end = std::min(std::min(tokens, most) / manager.blockSize, std::ssize(sources));
        for (Tokens& index = state.nextChunks[group]; manager.kind != ManagerKind::Mamba && index < end; ++index) {
            const Source& source = sources[index];
            if (source.block != nullBlock && pool.usesOf(source.block) == source.uses &&
                isWorthStoring(request, group, index, most / manager.blockSize))
                keys.push_back(hostKeyOf(rules, request, group, index));
        }
    }
    const HostPool::Stored stored = store(request, keys, drains);
    for (const HostKey& key : stored.left) {
        Tokens& next = state.nextChunks[key.group];
        next = std::min(next, key.end / rules.managers[key.group].blockSize - 1);
    }
    return {stored.left.empty(), !stored.keys.empty()};
}

/// OnHandoffStoreHandler: each state by itself, and then all groups' blocks at a prompt's end that lies inside one.
void OffloadingConnector::storeStates(std::span<const Handoff> handoffs) {
    const SchedulerRules& rules = *m_rules;
    std::vector<const Request*> withTails;
    for (const auto& [request, group, end] : handoffs) {
        const Tokens size = rules.managers[group].blockSize;
        if (end <= offloadableTokens(rules, *request) && end % size == 0)
            store(*request, std::array{hostKeyOf(rules, *request, group, end / size - 1)});
        if (rules.host.hasTails && end % rules.host.alignment != 0 && std::ranges::count(withTails, request) == 0 &&
            end == rules.reusablePrefix(request->promptTokens, rules.hitAlignment))
            withTails.push_back(request);
    }
    for (const Request* request : withTails) {
        const Tokens end = rules.reusablePrefix(request->promptTokens, rules.hitAlignment);
        std::vector<HostKey> keys;
        for (std::size_t group = 0; group < rules.managers.size(); ++group) {
            const Tokens index = (end - 1) / rules.managers[group].blockSize;
            if (rules.managers[group].kind == ManagerKind::Mamba ||
                index < std::ssize(stateOf(*request).sources[group]))
                keys.push_back(hostKeyOf(rules, *request, group, index, end));
        }
        if (keys.size() == rules.managers.size())
            store(*request, keys);
    }
}

/// A finished request offers what is left of its prompt. Returns whether that was its last offer.
bool OffloadingConnector::drain(const Request& request, const BlockPool& pool) {
    const Offer offered = offer(request, request.computedTokens, pool, true);
    Count& declines = stateOf(request).declines;
    declines = offered.storedAny ? 0 : declines + (m_retriesDrains ? 1 : 0);
    return offered.isDone || declines >= mostDrainDeclines;
}

void OffloadingConnector::endStep(std::span<const Computing> computing, std::span<const Handoff> handoffs,
                                  const BlockPool& pool) {
    for (const Computing& each : computing)
        noteSources(*each.request, pool);
    storeStates(handoffs);
    // The engine takes these in the order of a Python set, which differs from run to run.
    std::vector<RequestIndex> drained;
    for (const auto& [index, request] : m_finished) {
        if (drain(request, pool))
            drained.push_back(index);
    }
    for (const auto& [request, tokens] : computing)
        offer(*request, request->computedTokens + tokens, pool, false);
    for (const RequestIndex index : drained) {
        m_pool.finishRequest(m_states.at(index).access);
        m_states.erase(index);
        m_finished.erase(index);
    }
    m_isDraining = !m_finished.empty();
    m_retriesDrains = false;
    m_flying.push_back(std::exchange(m_jobs, {}));
}

std::vector<RequestIndex> OffloadingConnector::completeOldestStep() {
    std::vector<RequestIndex> loaded;
    for (const Job& job : m_flying.front()) {
        if (job.isLoad) {
            m_pool.completeLoad(job.keys);
            loaded.push_back(job.request);
        } else {
            m_pool.completeStore(job.keys);
        }
        if (const auto state = m_states.find(job.request); state != m_states.end())
            --state->second.jobs;
        m_retriesDrains = m_isDraining;
    }
    m_flying.pop_front();
    return loaded;
}

} // namespace kvatlas::vllm
