#pragma once

#include "report/outline.h"

// One page on one finding: the claim, its picture, before and after, and the command.
namespace kvatlas {

/// "After" is a cure that is planned here. Throws InputError if the result has no such finding.
[[nodiscard]] Outline outlineOfFinding(const Result& result, std::string_view rule);
/// Before and after are the two sides. Throws InputError if neither has such a finding.
[[nodiscard]] Outline outlineOfFinding(const Comparison& comparison, std::string_view rule);

} // namespace kvatlas
