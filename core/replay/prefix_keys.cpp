#include "replay/prefix_keys.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

/// Each costs four bytes for each kind of group, to remember its eviction.
constexpr Count mostSharedKeys = 1'000'000'000;

} // namespace

PrefixKeys::PrefixKeys(const Workload& workload, Count unit, Count lookahead, Count longest)
    : m_workload(&workload), m_unit(unit), m_lookahead(lookahead), m_longest(longest) {
    const auto prefixes = static_cast<Workload::PrefixId>(workload.prefixCount());
    std::vector<std::uint32_t> users(prefixes);
    for (const Workload::Request& request : workload.requests())
        ++users[request.prefix];
    for (Workload::PrefixId prefix = prefixes; --prefix > 0;)
        users[workload.parentOf(prefix)] += users[prefix];

    std::vector<std::uint32_t> depths(prefixes);
    for (Workload::PrefixId prefix = 1; prefix < prefixes; ++prefix) {
        if (users[prefix] < 2) {
            users[prefix] = 0;
            continue;
        }
        const Count depth = depths[prefix] = depths[workload.parentOf(prefix)] + 1;
        users[prefix] = static_cast<std::uint32_t>(m_sharedEnd);
        m_sharedEnd += keysWithin(depth * workload.pieceTokens()) - keysWithin((depth - 1) * workload.pieceTokens());
        if (m_sharedEnd > mostSharedKeys) {
            throw InputError(fmt::format("the workload is past the limit of {} distinct blocks that requests share",
                                         mostSharedKeys));
        }
    }
    m_firstKeys = std::move(users);
}

Count PrefixKeys::keysWithin(Count tokens) const {
    tokens = std::min(tokens, m_longest);
    return (tokens - std::min(tokens, m_lookahead)) / m_unit;
}

void PrefixKeys::keysOf(RequestIndex request, std::span<const Workload::PrefixId> path, RequestKeys& keys) const {
    const Count sharable = m_workload->requests()[request].sharableTokens;
    keys.m_own = (PrefixKey{request} + 1) << 32;
    keys.m_shared.clear();
    Count tokens = 0;
    for (const Workload::PrefixId prefix : path) {
        std::uint32_t key = m_firstKeys[prefix];
        if (key == 0)
            break;
        tokens = std::min(tokens + m_workload->pieceTokens(), sharable);
        for (const Count end = keysWithin(tokens); keys.m_shared.size() < end;)
            keys.m_shared.push_back(key++);
    }
}

} // namespace kvatlas
