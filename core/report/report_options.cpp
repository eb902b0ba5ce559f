#include "report/report_options.h"

#include "base/scan.h"
#include "base/text.h"
#include "figure/scene/typeset.h"
#include "source/options/options.h"

#include <charconv>
#include <fmt/format.h>

namespace kvatlas {
namespace {

std::string takeAuthorsText(std::vector<std::string>& words, Option option, std::size_t most) {
    const std::string text = takeOption(words, option).value_or("");
    if (textColumns(text) > most)
        throw InputError(fmt::format("{} takes at most {} characters", rowOf(option).name, grouped(most)));
    return std::string(scan::trimmed(text));
}

/// "4096", "0x1000", "1.5 GiB" or "4M"
std::optional<Bytes> zoomOffsetIn(std::string_view given) {
    const std::string text = scan::lowered(scan::trimmed(given));
    if (text.starts_with("0x")) {
        Count count = 0;
        const auto [end, error] = std::from_chars(text.data() + 2, text.data() + text.size(), count, 16);
        return error == std::errc() && *end == '\0' ? std::optional(Bytes(count)) : std::nullopt;
    }
    const std::size_t unitAt = std::min(text.find_first_not_of("0123456789."), text.size());
    const std::optional<double> number = parseFinite(text.substr(0, unitAt));
    const std::string_view unit = scan::trimmed(scan::from(text, unitAt));
    double size = 1;
    for (const std::string_view prefix : {"", "k", "m", "g", "t"}) {
        const bool isUnit = unit == prefix || unit == fmt::format("{}{}", prefix, prefix.empty() ? "b" : "ib");
        if (isUnit && number && *number * size < 1e18)
            return Bytes(static_cast<Count>(*number * size));
        size *= 1024;
    }
    return std::nullopt;
}

ByteRange zoomIn(std::string_view text) {
    const std::size_t dash = text.find('-');
    const std::optional<Bytes> begin = zoomOffsetIn(text.substr(0, dash));
    const std::optional<Bytes> end = zoomOffsetIn(scan::after(text, "-"));
    if (!begin || !end || *begin >= *end)
        throw badOptionValue(Option::Zoom, text, "two offsets into a buffer, the lower first, as in 0-4MiB");
    return {*begin, *end};
}

} // namespace

std::string_view titleOf(ReportSection section) {
    constexpr Names<namesOf(ReportSection()).size()> titles = {
        "Summary", "Findings", "Changes",  "Advice",     "Transfer", "Replay", "Map",
        "Strides", "Sharing",  "Capacity", "Arithmetic", "PyTorch",  "Notes",  "Command"};
    return titles.at(static_cast<std::size_t>(section));
}

std::string sectionsText(const std::vector<ReportSection>& sections, std::string_view separator) {
    std::vector<std::string> names;
    for (const ReportSection section : sections)
        names.emplace_back(nameOf(section));
    return joined(names, separator);
}

ReportOptions takeReportOptions(std::vector<std::string>& words) {
    ReportOptions options;
    options.note = takeAuthorsText(words, Option::Note, longestReportNote);
    options.title = takeAuthorsText(words, Option::Title, longestReportTitle);
    for (const std::string& list : takeOptions(words, Option::Sections)) {
        const std::string closed = scan::lowered(list) + ",";
        for (const std::string_view name : scan::split(closed, ',')) {
            const std::optional<ReportSection> section = fromName<ReportSection>(scan::trimmed(name));
            if (!section) {
                throw badOptionValue(Option::Sections, name,
                                     fmt::format("some of {}", fmt::join(namesOf(ReportSection()), ", ")));
            }
            options.sections.push_back(*section);
        }
    }
    const std::vector<std::string> rules = takeOptions(words, Option::Finding);
    if (rules.size() > 1)
        throw InputError("--finding gives one page on one rule; run the command once for each");
    if (!rules.empty() && rules.front().empty())
        throw badOptionValue(Option::Finding, "", "a rule, such as block-collision");
    options.finding = rules.empty() ? "" : rules.front();
    options.onePage = takeSwitch(words, Option::OnePage);
    options.explain = takeSwitch(words, Option::Explain);
    if (const std::optional<std::string> range = takeOption(words, Option::Zoom))
        options.zoom = zoomIn(*range);
    return options;
}

std::vector<std::string> reportWords(const ReportOptions& options) {
    std::vector<std::string> words;
    const auto add = [&](Option option, std::string_view value) {
        if (!value.empty())
            words.push_back(fmt::format("{}={}", rowOf(option).name, value));
    };
    add(Option::Note, options.note);
    add(Option::Title, options.title);
    add(Option::Sections, sectionsText(options.sections, ","));
    add(Option::Finding, options.finding);
    if (options.zoom)
        add(Option::Zoom, fmt::format("{:#x}-{:#x}", options.zoom->begin.count(), options.zoom->end.count()));
    if (options.onePage)
        words.emplace_back(rowOf(Option::OnePage).name);
    if (options.explain)
        words.emplace_back(rowOf(Option::Explain).name);
    return words;
}

} // namespace kvatlas
