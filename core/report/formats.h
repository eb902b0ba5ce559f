#pragma once

#include "pipeline/advice/advice.h"
#include "pipeline/compare/comparison.h"
#include "report/report_file.h"
#include "report/report_options.h"

#include <variant>

namespace kvatlas {

enum class Format { Json, Html, Pdf, Markdown, Text, Csv, Svg, Png };

constexpr Names<8> namesOf(Format /*tag*/) {
    return {"json", "html", "pdf", "md", "text", "csv", "svg", "png"};
}

/// What a report can be about.
using Reported = std::variant<std::shared_ptr<const Result>, Comparison, Advice>;

/// The one that names it: a comparison's later side.
[[nodiscard]] const Result& resultIn(const Reported& reported);

/// These are painted with Qt's fonts, so only the window's program can write them.
[[nodiscard]] constexpr bool isPainted(Format format) {
    return format == Format::Pdf || format == Format::Png;
}

/// In any format that is not painted, and with no absolute path. `colour` is for text. Throws InputError if the options
/// ask for what it does not have.
[[nodiscard]] std::string writeReport(const Reported& reported, Format format, const ReportOptions& options = {},
                                      bool colour = false);

/// The same for a file at that path, beside which Markdown has its pictures.
[[nodiscard]] ReportFile reportFileAt(const std::filesystem::path& path, const Reported& reported, Format format,
                                      const ReportOptions& options);

/// The JSON with its paths as they are, for another program of ours.
[[nodiscard]] std::string savedText(const Reported& reported);

} // namespace kvatlas
