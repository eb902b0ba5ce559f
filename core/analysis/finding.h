#pragma once

#include "map/collisions.h"
#include "map/flag_names.h"

#include <map>
#include <string>

namespace kvatlas {

enum class Severity { Info, Warning, Error };

constexpr Names<3> namesOf(Severity /*tag*/) {
    return {"info", "warning", "error"};
}

/// Bytes that a finding is about.
struct Place {
    BufferId buffer;
    ByteRange bytes;
};

struct Finding {
    std::string rule; ///< "page-padding"
    Severity severity = Severity::Info;
    Bytes bytes;       ///< Zero when the fault has no size.
    std::string title; ///< A few words: "State pages are padded"
    std::string message;
    std::string advice;
    std::vector<BufferId> buffers;        ///< All that it concerns.
    std::vector<ViewId> views;            ///< All that it concerns; none when it is about whole buffers.
    std::optional<Place> focus;           ///< A first example, to zoom to.
    std::map<std::string, Count> figures; ///< The message's numbers, for programs: "first_block".
    std::vector<Collision> collisions;    ///< The first pairs, for block-collision.
};

struct SkippedRule {
    std::string rule;
    std::string reason;
};

struct Review {
    std::vector<Finding> findings;    ///< The most severe first; among remarks, the largest.
    std::vector<SkippedRule> skipped; ///< Those that could not run for lack of facts.

    /// After the findings of its own severity.
    void add(Finding finding);
    /// Before those.
    void addFirst(Finding finding);
};

class Ledger;

[[nodiscard]] Finding refusalFinding(const Refusal& refusal, std::string title);

/// What to do about memory beyond the budget, by what takes the most of it. The pool must have a budget.
[[nodiscard]] std::string adviceOnExcess(const MemoryMap& map, const Ledger& ledger, const FlagNames& flags);

/// Runs every rule. Rules see the map alone.
[[nodiscard]] Review reviewMap(const MemoryMap& map, const FlagNames& flags);

} // namespace kvatlas
