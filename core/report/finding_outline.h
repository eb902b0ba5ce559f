#pragma once

#include "report/outline.h"

// One page on one finding: the claim, its picture, before and after, and the command.
namespace kvatlas {

/// "After" is a cure that is planned here. Throws InputError if the result has no such finding.
[[nodiscard]] Outline outlineOfFinding(const Result& result, std::string_view rule);
/// Before and after are the two sides. Throws InputError if neither has such a finding.
[[nodiscard]] Outline outlineOfFinding(const Comparison& comparison, std::string_view rule);

/// For a whole report: the same page as one picture, if the result has a fault with a picture of its own. The cure is
/// planned only if it is drawn. Returns whether it added one.
bool addLeadingCase(Outline& outline, const Result& result);

} // namespace kvatlas
