#pragma once

#include "figure/finding/exhibit.h"

// A finding's case in words.
namespace kvatlas {

/// One sentence, with the figure that matters.
[[nodiscard]] std::string claimOf(const Result& result, const Finding& finding);

/// One sentence on what a side's picture shows.
[[nodiscard]] std::string captionOf(const Exhibit& exhibit, const Result& side);

struct CaseFigure {
    std::string label;
    std::string before;
    std::string after;
};

/// The finding's own measure, the requests that fit, and what else changed of the allocation and the errors.
[[nodiscard]] std::vector<CaseFigure> caseFigures(const Exhibit& exhibit, const Result& before, const Result& after);

} // namespace kvatlas
