#include "report/formats.h"

#include "base/scan.h"
#include "document/advice_document.h"
#include "document/document.h"
#include "report/csv_sheet.h"
#include "report/reports.h"
#include "report/tailoring.h"

#include <nlohmann/json.hpp>

namespace kvatlas {
namespace {

/// A saved file must reopen as the result that it was, so the options add a key and take nothing away.
std::string withReportKey(std::string document, const ReportOptions& options) {
    nlohmann::ordered_json chosen;
    for (const auto& [key, value] :
         {std::pair("title", options.title), std::pair("note", options.note), std::pair("finding", options.finding)}) {
        if (!value.empty())
            chosen[key] = value;
    }
    if (!chosen.empty()) {
        const std::string text = chosen.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
        document.insert(document.rfind("\n}"), ",\n \"report\": " + text);
    }
    return document;
}

/// Adds the author's words in the last column. With a finding, keeps only the verdict and that finding's rows.
std::string tailoredTable(std::string_view table, const ReportOptions& options, PathHider& hider) {
    const std::vector<std::string_view> rows = scan::split(table, '\n');
    std::string kept = std::string(rows.front()) + '\n';
    for (const auto& [name, text] : {std::pair("title", options.title), std::pair("note", options.note)}) {
        if (text.empty())
            continue;
        Sheet last;
        last.row(hider.text(scan::replaced(text, "\n", " ")));
        const auto commas = static_cast<std::size_t>(std::ranges::count(rows.front(), ','));
        kept += fmt::format("report,{}{}{}", name, std::string(commas - 1, ','), last.take());
    }
    for (const std::string_view row : std::span(rows).subspan(1)) {
        if (options.finding.empty() || row.starts_with("verdict,") ||
            row.starts_with("finding," + options.finding + ","))
            kept.append(row) += '\n';
    }
    return kept;
}

std::string dataReport(const Reported& reported, Format format, const ReportOptions& options) {
    requireFinding(reported, options);
    PathHider hider;
    Reported shown = withoutPaths(reported, hider);
    if (format == Format::Json)
        return hider.json(withReportKey(savedText(shown), options));
    const auto* advice = std::get_if<Advice>(&shown);
    auto* comparison = std::get_if<Comparison>(&shown);
    // As in every format, a finding is told of the two sides. The table of all layouts has no row for it.
    if (comparison != nullptr && !options.finding.empty())
        comparison->lineup.clear();
    return tailoredTable(advice != nullptr       ? csvReport(*advice)
                         : comparison != nullptr ? csvReport(*comparison)
                                                 : csvReport(*std::get<0>(shown)),
                         options, hider);
}

} // namespace

const Result& resultIn(const Reported& reported) {
    if (const auto* advice = std::get_if<Advice>(&reported))
        return *advice->result;
    const auto* comparison = std::get_if<Comparison>(&reported);
    return comparison != nullptr ? *comparison->after : *std::get<0>(reported);
}

std::string savedText(const Reported& reported) {
    if (const auto* advice = std::get_if<Advice>(&reported))
        return saveAdvice(*advice);
    const auto* comparison = std::get_if<Comparison>(&reported);
    return comparison != nullptr ? saveComparison(*comparison) : saveResult(*std::get<0>(reported));
}

std::string writeReport(const Reported& reported, Format format, const ReportOptions& options, bool colour) {
    switch (format) {
    case Format::Json:
    case Format::Csv:
        return dataReport(reported, format, options);
    case Format::Text:
        return textReport(outlineOf(reported, options), colour, options.explain || !options.sections.empty());
    case Format::Markdown:
        return markdownReport(outlineOf(reported, options));
    case Format::Html:
        return htmlReport(outlineOf(reported, options));
    case Format::Svg:
        return svgReport(outlineOf(reported, options));
    case Format::Pdf:
    case Format::Png:
        break;
    }
    throw std::logic_error("a painted format needs Qt");
}

ReportFile reportFileAt(const std::filesystem::path& path, const Reported& reported, Format format,
                        const ReportOptions& options) {
    if (format == Format::Markdown && hasRoomBeside(path))
        return markdownWithPictures(outlineOf(reported, options), path.stem().string());
    return {writeReport(reported, format, options)};
}

} // namespace kvatlas
