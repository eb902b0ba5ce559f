#pragma once

#include "pipeline/compare/comparison.h"

namespace kvatlas {

/// The shell commands that give the comparison again, or its table. It is one command where flags are all that differs.
[[nodiscard]] std::vector<std::string> comparisonCommands(const Comparison& comparison);

} // namespace kvatlas
