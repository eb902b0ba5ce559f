#pragma once

#include "pipeline/compare/comparison.h"
#include "source/open/saved_file.h"

namespace kvatlas {

/// The text of `--format json`, which is also the saved file.
[[nodiscard]] std::string saveResult(const Result& result);
/// Both results, and the explanation beside them.
[[nodiscard]] std::string saveComparison(const Comparison& comparison);

/// As it was saved, whatever the rules would give today. Throws InputError.
[[nodiscard]] Result readSavedResult(const SavedResult& saved);

/// The layouts of a saved comparison, the baseline first, each with the name that it was given.
struct SavedLayouts {
    std::vector<std::pair<std::string, SavedResult>> layouts;
    std::size_t picked = 0; ///< The file's later side.
};

/// Of the comparison that this is a side of. Both throw InputError.
[[nodiscard]] SavedLayouts savedLayoutsIn(const SavedResult& side);
[[nodiscard]] std::vector<NamedLayout> readSavedLayouts(const SavedLayouts& saved);

} // namespace kvatlas
