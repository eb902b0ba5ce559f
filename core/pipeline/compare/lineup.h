#pragma once

#include "pipeline/compare/side_names.h"
#include "pipeline/verdict/verdict.h"

// Several layouts as one table, which says which of them to take.
namespace kvatlas {

inline constexpr std::size_t mostLayouts = 64;

struct LineupRow {
    std::string name;
    std::shared_ptr<const Result> result;
    /// Over all data-parallel engines. None if it does not start, corrupts blocks, or does not tell.
    std::optional<Count> requests;
    Severity severity = Severity::Info;
    std::string fault;   ///< The title of its worst one; empty if it has none.
    bool isBest = false; ///< It has no error, and no other such layout holds more requests of the same length.
};

/// In the order given.
[[nodiscard]] std::vector<LineupRow> lineupRows(std::span<const NamedLayout> layouts);

/// The first row is the baseline.
[[nodiscard]] Verdict lineupVerdict(std::span<const LineupRow> rows);

/// The one to set against the baseline: the best of the others, or else the second.
[[nodiscard]] std::size_t challengerIn(std::span<const NamedLayout> layouts);

} // namespace kvatlas
