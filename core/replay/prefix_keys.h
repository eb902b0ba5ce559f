#pragma once

#include "replay/scheduler_model.h"

namespace kvatlas {

/// Stands for the hash of a request's first tokens: two are equal just when those tokens are.
using PrefixKey = std::uint64_t;

/// One request's keys, for prefixes of 1, 2, 3... units.
class RequestKeys {
public:
    [[nodiscard]] PrefixKey at(std::size_t units) const {
        return units <= m_shared.size() ? m_shared[units - 1] : m_own + units;
    }

private:
    friend class PrefixKeys;
    std::vector<std::uint32_t> m_shared;
    PrefixKey m_own = 0;
};

/// Numbers a workload's prefixes in place of hashing them. Neighbours get neighbouring keys, so tables of them are
/// walked in order.
class PrefixKeys {
public:
    /// Lower numbers are free for a caller's own marks.
    static constexpr PrefixKey firstKey = 2;

    /// A key covers a multiple of `unit` tokens, and `lookahead` more. No request runs beyond `longest`. Throws
    /// InputError past a limit.
    PrefixKeys(const Workload& workload, Count unit, Count lookahead, Count longest);

    /// Only keys below this belong to more than one request.
    [[nodiscard]] PrefixKey sharedEnd() const { return m_sharedEnd; }
    /// `path` is Workload::pathOf that request.
    void keysOf(RequestIndex request, std::span<const Workload::PrefixId> path, RequestKeys& keys) const;

private:
    /// How many keys the first `tokens` of a request settle.
    [[nodiscard]] Count keysWithin(Count tokens) const;

    const Workload* m_workload;
    Count m_unit;
    Count m_lookahead;
    Count m_longest;
    std::vector<std::uint32_t> m_firstKeys; ///< By prefix; 0 if only one request has it.
    PrefixKey m_sharedEnd = firstKey;
};

} // namespace kvatlas
