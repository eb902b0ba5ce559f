#pragma once

#include "plan/proposal/vocabulary.h"

// Finds the shortest formula that gives an engine's numbers. The engines' steps hold numbers alone, and working their
// rules out from them serves every engine and release alike.
namespace kvatlas::proposal {

/// A step of the engine in one plan, and the number that it has there.
struct Sighting {
    const Vocabulary* vocabulary = nullptr;
    Scope scope;
    Count number = 0;
};

using Sightings = std::vector<Sighting>;

/// The first that gives the number of every sighting.
[[nodiscard]] std::optional<std::string> firstThatFits(const std::vector<std::string>& formulas,
                                                       const Sightings& sightings);

/// One or two terms, each a size of `units` times counts of the plan.
[[nodiscard]] std::optional<std::string> findSum(const std::vector<std::string>& units, const Sightings& sightings);

/// One or two of the `tests` that hold just where the number is not 0. Empty if that is everywhere.
[[nodiscard]] std::optional<std::string> findCondition(const std::vector<std::string>& tests,
                                                       const Sightings& sightings);

} // namespace kvatlas::proposal
