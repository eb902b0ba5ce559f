#include "report/finding_outline.h"

#include <algorithm>

namespace kvatlas {

Outline outlineOfFinding(const Result& result, std::string_view rule) {
    const auto found = std::ranges::find(result.review.findings, rule, &Finding::rule);
    if (found == result.review.findings.end())
        throw InputError("there is no finding " + std::string(rule));
    Outline outline{result.scenario.modelName, result.plan.model, std::string(titleOf(result.map.provenance())),
                    Verdict{found->severity, found->title, {found->message, found->advice}}, &result};
    outline.isOnePage = true;
    addVerdictPicture(outline);
    outline.parts.push_back({"Reproduce", Code{.texts = {commandLine(result)}}, Part::Rank::Lead});
    return outline;
}

Outline outlineOfFinding(const Comparison& comparison, std::string_view rule) {
    const bool remains = std::ranges::count(comparison.after->review.findings, rule, &Finding::rule) > 0;
    return outlineOfFinding(remains ? *comparison.after : *comparison.before, rule);
}

} // namespace kvatlas
