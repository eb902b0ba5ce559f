#include "engines/vllm/scheduler/offloading/connector.h"

#include <utility>

// How far the host can take a request: the lookups of OffloadingConnectorScheduler.
namespace kvatlas::vllm {
namespace {

using Presence = HostPool::Presence;

class HostSearch {
public:
    HostSearch(const SchedulerRules& rules, const HostPool& pool, const Request& request, Tokens local)
        : m_rules(rules), m_pool(pool), m_request(request), m_local(local), m_hashed(request.hashedTokens(rules)) {}

    /// _lookup: where the hit ends. Nothing while another request loads a part of it.
    [[nodiscard]] std::optional<Tokens> find() {
        const Tokens whole = wholeChunks();
        if (whole > m_local && anyKey(whole, [this](const HostKey& key) { return m_pool.isLoading(key); }))
            return std::nullopt;
        const std::optional<Tokens> end = m_rules.host.hasTails ? withTail(whole) : whole;
        m_tail = end > whole ? end.value_or(noLimit) : noLimit;
        return end;
    }

    [[nodiscard]] Tokens tail() const { return m_tail; }

    /// How far full attention alone can be loaded.
    [[nodiscard]] Tokens junction() const { return m_readableEnd == noLimit ? 0 : m_readableEnd; }

    /// _keys_to_commit: of all that a hit up to `total` loads.
    template <typename Test>
    [[nodiscard]] bool anyKey(Tokens total, const Test& test) const {
        for (std::size_t group = 0; group < m_rules.managers.size(); ++group) {
            const Tokens size = sizeOf(group);
            const Tokens end = cdiv(total, size);
            for (Tokens index = std::max(m_local / size, end - loadedChunks(group, total)); index < end; ++index) {
                if (test(hostKeyOf(m_rules, m_request, group, index, m_tail)))
                    return true;
            }
        }
        return false;
    }

private:
    [[nodiscard]] Tokens sizeOf(std::size_t group) const { return m_rules.managers[group].blockSize; }
    [[nodiscard]] bool isFull(std::size_t group) const { return m_rules.host.windows[group] == noLimit; }
    [[nodiscard]] Presence presence(std::size_t group, Tokens index) const {
        return m_pool.find(hostKeyOf(m_rules, m_request, group, index));
    }

    /// load_window_size_in_chunks: a window that ends inside a chunk can reach into one more.
    [[nodiscard]] Tokens loadedChunks(std::size_t group, Tokens total) const {
        const ManagerRules& manager = m_rules.managers[group];
        const Tokens window = m_rules.host.windows[group];
        if (manager.kind != ManagerKind::SlidingWindow)
            return window;
        const Tokens padding = cdiv(total, manager.blockSize) * manager.blockSize - total;
        return std::max(window, cdiv(manager.retainedTokens + padding, manager.blockSize));
    }

    /// _maximal_prefix_lookup
    Tokens prefixEnd(std::size_t group, Tokens most) {
        const Tokens size = sizeOf(group);
        Tokens index = m_local / size;
        Tokens readable = most;
        for (; index < cdiv(most, size); ++index) {
            const Presence found = presence(group, index);
            if (found != Presence::Ready)
                readable = std::min(readable, index * size);
            if (found == Presence::Missing)
                break;
        }
        m_readableEnd = std::min(m_readableEnd, readable);
        return index * size;
    }

    /// _sliding_window_lookup: the last place where a whole window is there, or else the run from the local hit on.
    [[nodiscard]] Tokens windowEnd(std::size_t group, Tokens most) const {
        const Tokens size = sizeOf(group);
        Tokens needed = loadedChunks(group, most);
        Tokens run = 0;
        Tokens index = cdiv(most, size);
        while (run < needed && index > m_local / size) {
            run = presence(group, --index) == Presence::Missing ? 0 : run + 1;
            needed = run == 0 ? m_rules.host.windows[group] : needed;
        }
        return (index + run) * size;
    }

    /// _lookup_complete_chunks. Each group shortens the hit, and the windows look again if a later one did.
    Tokens wholeChunks() {
        const std::vector<std::size_t>& order = m_rules.host.lookupOrder;
        Tokens most = m_request.tokens - (isFull(order.back()) ? 0 : 1);
        if (const auto state = std::ranges::find(m_rules.managers, ManagerKind::Mamba, &ManagerRules::kind);
            state != m_rules.managers.end())
            most = floorTo(most, state->blockSize);
        Tokens found = m_local;
        for (bool isFirstRound = true, repeats = true; std::exchange(repeats, false); isFirstRound = false) {
            bool hasSeenWindow = false;
            for (const std::size_t group : order) {
                if (isFull(group) && !isFirstRound)
                    continue;
                most = std::min(most, floorTo(m_hashed, sizeOf(group)));
                if (most - m_local < sizeOf(group))
                    return m_local;
                if (!isFull(group) && m_fullEnd == 0 && isFull(order.front()))
                    m_fullEnd = most;
                most = std::min(most, isFull(group) ? prefixEnd(group, most) : windowEnd(group, most));
                if (most - m_local < sizeOf(group))
                    return m_local;
                repeats = repeats || (hasSeenWindow && most < found);
                hasSeenWindow = hasSeenWindow || !isFull(group);
                found = most;
            }
        }
        return found;
    }

    /// Whether `test` holds for a block of attention from `first` up to `end`.
    template <typename Test>
    [[nodiscard]] bool anyAttention(Tokens first, Tokens end, const Test& test) const {
        for (std::size_t group = 0; group < m_rules.managers.size(); ++group) {
            for (Tokens index = first; isFull(group) && index < end; ++index) {
                if (test(hostKeyOf(m_rules, m_request, group, index)))
                    return true;
            }
        }
        return false;
    }

    /// _lookup_partial_tail_hit: an earlier prompt's end inside a block of attention, where every group stored a part.
    [[nodiscard]] std::optional<Tokens> withTail(Tokens whole) const {
        const Tokens block = m_rules.host.alignment;
        const Tokens unit = m_rules.hashBlockSize;
        const auto isLoading = [this](const HostKey& key) { return m_pool.isLoading(key); };
        const auto isMissing = [this](const HostKey& key) { return m_pool.find(key) == Presence::Missing; };
        bool waits = anyAttention(whole / block, m_fullEnd / block, isLoading);
        const Tokens anchor = waits ? whole : std::max(whole, m_fullEnd);
        Tokens most = floorTo(std::min(m_rules.reusablePrefix(m_request.promptTokens, unit), anchor + block - 1), unit);
        if (most <= whole)
            return whole;
        const Tokens bridge = anchor / block + 1;
        if (most >= bridge * block) {
            waits = waits || anyAttention(bridge - 1, bridge, isLoading);
            most = anyAttention(bridge - 1, bridge, isMissing) ? bridge * block - unit : most;
        }
        const bool bridgeWaits = waits;
        for (Tokens end = most; end > whole; end -= unit) {
            bool isThere = end > anchor || end % block != 0;
            bool isBusy = bridgeWaits && end >= bridge * block;
            for (std::size_t group = 0; isThere && group < m_rules.managers.size(); ++group) {
                const HostKey key = hostKeyOf(m_rules, m_request, group, (end - 1) / sizeOf(group), end);
                isThere = !isMissing(key);
                isBusy = isBusy || isLoading(key);
            }
            if (isThere && !isBusy)
                return end;
            waits = waits || isThere;
        }
        return waits && whole == m_local ? std::nullopt : std::optional(whole);
    }

    const SchedulerRules& m_rules;
    const HostPool& m_pool;
    const Request& m_request;
    Tokens m_local;
    Tokens m_hashed;
    Tokens m_fullEnd = 0; ///< Where full attention's hit ended, once another kind of group has looked.
    Tokens m_tail = noLimit;
    Tokens m_readableEnd = noLimit;
};

} // namespace

std::optional<Tokens> OffloadingConnector::matchedTokens(Request& request, Tokens local) {
    State& state = stateOf(request);
    state.sources.clear();
    state.nextChunks.clear();
    if (state.jobs > 0)
        return std::nullopt;
    HostSearch search(*m_rules, m_pool, request, local);
    const std::optional<Tokens> found = search.find();
    if (!found)
        return std::nullopt;
    state.tail = search.tail();
    const auto has = [&](Presence presence) {
        return *found > local &&
               search.anyKey(*found, [&](const HostKey& key) { return m_pool.find(key) == presence; });
    };
    const Tokens total = has(Presence::Missing) ? local : *found;
    // The request then keeps a window or a state where attention's blocks end, for the next one.
    if (m_rules->retentionInterval && search.junction() > total)
        request.sharedPrefixBoundary = std::max(request.sharedPrefixBoundary, search.junction());
    return total > local && has(Presence::Storing) ? std::nullopt : std::optional(total - local);
}

} // namespace kvatlas::vllm
