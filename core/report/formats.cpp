#include "report/formats.h"

#include "document/advice_document.h"
#include "document/document.h"
#include "report/advice_outline.h"
#include "report/reports.h"

namespace kvatlas {

Outline outlineOf(const Reported& reported) {
    if (const auto* advice = std::get_if<Advice>(&reported))
        return outlineOf(*advice);
    const auto* comparison = std::get_if<Comparison>(&reported);
    return comparison != nullptr ? outlineOf(*comparison) : outlineOf(*std::get<0>(reported));
}

std::string writeReport(const Reported& reported, Format format, bool colour) {
    if (const auto* advice = std::get_if<Advice>(&reported);
        advice && (format == Format::Json || format == Format::Csv))
        return format == Format::Json ? saveAdvice(*advice) : csvReport(*advice);
    const auto* comparison = std::get_if<Comparison>(&reported);
    switch (format) {
    case Format::Json:
        return comparison != nullptr ? saveComparison(*comparison) : saveResult(*std::get<0>(reported));
    case Format::Csv:
        return comparison != nullptr ? csvReport(*comparison) : csvReport(*std::get<0>(reported));
    case Format::Text:
        return textReport(outlineOf(reported), colour);
    case Format::Markdown:
        return markdownReport(outlineOf(reported));
    case Format::Html:
        return htmlReport(outlineOf(reported));
    case Format::Svg:
        return svgReport(outlineOf(reported));
    case Format::Pdf:
    case Format::Png:
        break;
    }
    throw std::logic_error("a painted format needs Qt");
}

} // namespace kvatlas
