#include "replay/workload.h"

#include <algorithm>
#include <fmt/core.h>
#include <utility>

namespace kvatlas {

Workload::Workload(Count pieceTokens) : m_pieceTokens(pieceTokens), m_slots(1024) {
    if (pieceTokens == 0 || pieceTokens > maxRequestTokens)
        throw InputError(fmt::format("an id must stand for 1 to {} tokens, not {}", maxRequestTokens, pieceTokens));
}

void Workload::add(std::span<const std::uint64_t> ids, Count promptTokens, Count outputTokens, Output output) {
    if (promptTokens == 0)
        throw InputError("a prompt has no tokens");
    if (const Count longest = std::max(promptTokens, outputTokens); longest > maxRequestTokens)
        throw InputError(fmt::format("a request of {} tokens is past the limit of {}", longest, maxRequestTokens));
    if (m_requests.size() == maxWorkloadRequests)
        throw InputError(fmt::format("the workload is past the limit of {} requests", maxWorkloadRequests));

    outputTokens = std::max<Count>(outputTokens, 1);
    const Count described = promptTokens + (output == Output::Sharable ? outputTokens : 0);
    ids = ids.first(std::min<std::size_t>(ids.size(), ceilDiv(described, m_pieceTokens)));
    PrefixId prefix = emptyPrefix;
    for (const std::uint64_t id : ids)
        prefix = childOf(prefix, id);
    m_requests.push_back({static_cast<std::uint32_t>(promptTokens), static_cast<std::uint32_t>(outputTokens),
                          static_cast<std::uint32_t>(std::min(described, ids.size() * m_pieceTokens)), prefix});
}

void Workload::pathOf(const Request& request, std::vector<PrefixId>& path) const {
    path.resize(ceilDiv(request.sharableTokens, m_pieceTokens));
    PrefixId prefix = request.prefix;
    for (std::size_t depth = path.size(); depth-- > 0; prefix = parentOf(prefix))
        path[depth] = prefix;
}

std::size_t Workload::slotOf(PrefixId parent, std::uint64_t id) const {
    constexpr std::uint64_t golden = 0x9E3779B97F4A7C15;
    const std::uint64_t mixed = (id ^ (id >> 32) ^ (parent * golden)) * golden;
    const std::size_t mask = m_slots.size() - 1;
    std::size_t slot = (mixed >> 32) & mask;
    for (; m_slots[slot] != emptyPrefix; slot = (slot + 1) & mask) {
        if (const Prefix& other = m_prefixes[m_slots[slot]]; other.parent == parent && other.id == id)
            break;
    }
    return slot;
}

Workload::PrefixId Workload::childOf(PrefixId parent, std::uint64_t id) {
    // A prompt's new pieces are added one after another, so most children directly follow their parent.
    if (const PrefixId next = parent + 1; next < m_prefixes.size()) {
        if (m_prefixes[next].parent == parent && m_prefixes[next].id == id)
            return next;
        if (const PrefixId known = m_slots[slotOf(parent, id)]; known != emptyPrefix)
            return known;
    }
    if (m_prefixes.size() > maxWorkloadPrefixes)
        throw InputError(fmt::format("the workload is past the limit of {} distinct ids", maxWorkloadPrefixes));

    const auto child = static_cast<PrefixId>(m_prefixes.size());
    m_prefixes.push_back({id, parent});
    if (child == parent + 1)
        return child;
    if (++m_branches * 2 > m_slots.size()) {
        for (const PrefixId branch : std::exchange(m_slots, std::vector<PrefixId>(m_slots.size() * 2))) {
            if (branch != emptyPrefix)
                m_slots[slotOf(m_prefixes[branch].parent, m_prefixes[branch].id)] = branch;
        }
    }
    m_slots[slotOf(parent, id)] = child;
    return child;
}

} // namespace kvatlas
