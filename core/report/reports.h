#pragma once

#include "pipeline/advice/advice.h"
#include "report/outline.h"
#include "report/report_file.h"

namespace kvatlas {

inline constexpr std::size_t mostTextLines = 45;

/// Fits 100 columns, and unless it is whole, mostTextLines. `colour` adds terminal escapes.
[[nodiscard]] std::string textReport(const Outline& outline, bool colour, bool isWhole = false);

/// GitHub's flavour, with the detail folded away.
[[nodiscard]] std::string markdownReport(const Outline& outline);
/// The same with links to SVG files, whose names start with `stem`.
[[nodiscard]] ReportFile markdownWithPictures(const Outline& outline, std::string_view stem);

/// One file that needs no network.
[[nodiscard]] std::string htmlReport(const Outline& outline);

/// The main parts as one picture.
[[nodiscard]] std::string svgReport(const Outline& outline);

/// One table, with sizes in bytes.
[[nodiscard]] std::string csvReport(const Result& result);
[[nodiscard]] std::string csvReport(const Comparison& comparison);
[[nodiscard]] std::string csvReport(const Advice& advice);

} // namespace kvatlas
