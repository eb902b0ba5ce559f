#pragma once

#include "replay/workload.h"

#include <algorithm>

namespace kvatlas {

/// Every prefix that any request has had, to the token. A `path` is Workload::pathOf the request.
class SeenPrefixes {
public:
    explicit SeenPrefixes(const Workload& workload)
        : m_pieceTokens(workload.pieceTokens()), m_tokens(workload.prefixCount()) {}

    /// How many of the request's first `most` tokens were seen.
    [[nodiscard]] Count longest(std::span<const Workload::PrefixId> path, Count most) const {
        // Only a whole piece has children that were seen.
        const auto isWhole = [this](Workload::PrefixId prefix) { return m_tokens[prefix] == m_pieceTokens; };
        const auto end = std::ranges::partition_point(path, isWhole);
        const auto whole = static_cast<Count>(end - path.begin());
        return std::min(most, whole * m_pieceTokens + (end == path.end() ? 0 : m_tokens[*end]));
    }

    /// `tokens` must be within the request's sharable ones.
    void add(std::span<const Workload::PrefixId> path, Count tokens) {
        for (Count depth = ceilDiv(tokens, m_pieceTokens); depth-- > 0;) {
            std::uint32_t& seen = m_tokens[path[depth]];
            const bool wasBegun = seen > 0;
            seen = std::max(seen, static_cast<std::uint32_t>(std::min(m_pieceTokens, tokens - depth * m_pieceTokens)));
            if (wasBegun)
                break;
        }
    }

private:
    Count m_pieceTokens;
    std::vector<std::uint32_t> m_tokens; ///< Of each prefix's last piece.
};

} // namespace kvatlas
