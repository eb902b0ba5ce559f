#pragma once

#include "pipeline/compare/comparison.h"

namespace kvatlas {

/// What the later side gains, and then what it loses: "PR 3404 saves 24 GiB, but its blocks overwrite each other."
[[nodiscard]] std::string changeHeadline(const Comparison& comparison);

/// Whether each view begins in the same buffer and at the same byte on both sides.
[[nodiscard]] bool placesTensorsAlike(const MemoryMap& before, const MemoryMap& after);

/// The names as they stand in a sentence. One of several words that a user chose is in quotes.
[[nodiscard]] SideNames spokenNames(const Comparison& comparison);

/// "a, b and c"
[[nodiscard]] std::string listedWithAnd(std::vector<std::string> parts);

} // namespace kvatlas
