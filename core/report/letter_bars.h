#pragma once

#include "report/outline.h"

namespace kvatlas {

/// The bars, their budgets and a legend. `styled` may give letters the terminal's style that it is passed.
[[nodiscard]] std::vector<std::string>
letterLines(const LetterBars& bars, Count columns,
            const std::function<std::string(std::string, std::string_view)>& styled);

} // namespace kvatlas
