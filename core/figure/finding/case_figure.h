#pragma once

#include "figure/finding/case_wording.h"
#include "pipeline/cure/remedy.h"
#include "pipeline/verdict/verdict.h"

namespace kvatlas {

/// All that one page says of a finding. It refers to the results that it is made from, and owns those that it planned.
struct FindingCase {
    struct Side {
        std::string stage; ///< "Before"
        std::string name;
        const Result* result = nullptr;
        Exhibit exhibit; ///< A false cure is drawn for the fault that it brings.
        std::string caption;
    };

    Verdict claim;
    std::string cureTitle; ///< Empty in a comparison.
    std::vector<std::string> cureDetails;
    Remedies remedies;
    std::vector<Side> sides; ///< From before to after. Without a cure there is no after.
    std::vector<CaseFigure> figures;
};

struct Comparison;

/// Plans the cure.
[[nodiscard]] FindingCase caseOf(const Result& result, const Finding& finding);
/// One of the two sides must have a finding of the rule.
[[nodiscard]] FindingCase caseOf(const Comparison& comparison, std::string_view rule);

/// The claim, the cure, each side's picture and the figures.
[[nodiscard]] Scene caseFigure(const FindingCase& found, double width);

/// Both sides of a change that two maps do not show: the runs of two stride orders, a kernel's scratch, or alignment.
/// Empty if there is none.
[[nodiscard]] Scene unseenChangeFigure(const Comparison& comparison, double width);

/// The fault that a report should open with, if there is one with a picture of its own.
[[nodiscard]] const Finding* leadingFault(const Result& result);

} // namespace kvatlas
