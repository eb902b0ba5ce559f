#pragma once

#include "pipeline/advice/advice.h"
#include "report/outline.h"

namespace kvatlas {

/// Fits 100 columns. `colour` adds terminal escapes.
[[nodiscard]] std::string textReport(const Outline& outline, bool colour);

/// GitHub's flavour, with the detail folded away.
[[nodiscard]] std::string markdownReport(const Outline& outline);

/// One file that needs no network.
[[nodiscard]] std::string htmlReport(const Outline& outline);

/// The main parts as one picture.
[[nodiscard]] std::string svgReport(const Outline& outline);

/// One table, with sizes in bytes.
[[nodiscard]] std::string csvReport(const Result& result);
[[nodiscard]] std::string csvReport(const Comparison& comparison);
[[nodiscard]] std::string csvReport(const Advice& advice);

} // namespace kvatlas
