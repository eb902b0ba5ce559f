#pragma once

#include "report/outline.h"

namespace kvatlas {

/// The bars, their budgets and a legend. `styled` may colour the letters of a category.
[[nodiscard]] std::vector<std::string> letterLines(const LetterBars& bars, Count columns,
                                                   const std::function<std::string(std::string, Category)>& styled);

} // namespace kvatlas
