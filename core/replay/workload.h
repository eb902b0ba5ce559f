#pragma once

#include "base/arithmetic.h"

#include <span>
#include <vector>

namespace kvatlas {

inline constexpr Count maxWorkloadRequests = 20'000'000;
inline constexpr Count maxWorkloadPrefixes = 200'000'000;
/// Of one request's prompt, of its output, and of one id.
inline constexpr Count maxRequestTokens = 1'000'000'000;

/// Requests in the order of their arrival. Their text is a tree of prefixes, each `pieceTokens` longer than its parent.
class Workload {
public:
    using PrefixId = std::uint32_t;
    static constexpr PrefixId emptyPrefix = 0;

    struct Request {
        std::uint32_t promptTokens = 0;
        std::uint32_t outputTokens = 0;
        std::uint32_t sharableTokens =
            0; ///< The first tokens, which `prefix` describes. No other request has the rest.
        PrefixId prefix = emptyPrefix;
    };

    /// Throws InputError unless `pieceTokens`, the tokens that one id stands for, is from 1 to maxRequestTokens.
    explicit Workload(Count pieceTokens);

    /// Whether a request's ids go on to describe its output, which a later prompt can then repeat.
    enum class Output { Private, Sharable };

    /// Two requests share tokens as far as their `ids` are equal from the start. Ids beyond the request are ignored,
    /// and it generates at least one token. Throws InputError, without a place, for an empty prompt or past a limit.
    void add(std::span<const std::uint64_t> ids, Count promptTokens, Count outputTokens,
             Output output = Output::Private);

    [[nodiscard]] const std::vector<Request>& requests() const { return m_requests; }
    [[nodiscard]] Count pieceTokens() const { return m_pieceTokens; }
    /// With the empty one. A parent comes before its children.
    [[nodiscard]] std::size_t prefixCount() const { return m_prefixes.size(); }
    [[nodiscard]] PrefixId parentOf(PrefixId prefix) const { return m_prefixes[prefix].parent; }
    /// The request's prefixes, from the shortest that is not empty.
    void pathOf(const Request& request, std::vector<PrefixId>& path) const;

private:
    struct Prefix {
        std::uint64_t id = 0;
        PrefixId parent = emptyPrefix;
    };

    PrefixId childOf(PrefixId parent, std::uint64_t id);
    [[nodiscard]] std::size_t slotOf(PrefixId parent, std::uint64_t id) const;

    Count m_pieceTokens;
    std::vector<Request> m_requests;
    std::vector<Prefix> m_prefixes{1};
    std::vector<PrefixId> m_slots; ///< A hash table of the prefixes that do not directly follow their parent.
    std::size_t m_branches = 0;
};

} // namespace kvatlas
