#include "base/scan.h"
#include "base/text.h"
#include "source/workload/trace_builder.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

void splitCsvRow(std::string_view row, char separator, std::vector<std::string_view>& cells) {
    cells.clear();
    bool isQuoted = false;
    std::size_t start = 0;
    for (std::size_t at = 0; at <= row.size(); ++at) {
        isQuoted ^= at < row.size() && row[at] == '"';
        if (at < row.size() && (isQuoted || row[at] != separator))
            continue;
        std::string_view cell = scan::trimmed(row.substr(start, at - start));
        if (cell.size() > 1 && cell.front() == '"' && cell.back() == '"')
            cell = scan::trimmed(cell.substr(1, cell.size() - 2));
        cells.push_back(cell);
        start = at + 1;
    }
}

/// A table that has been through a spreadsheet or a data frame may have 12.0 or 1.2E+01 for 12. 1.000 may be a
/// thousand, and is refused.
std::optional<Count> csvCount(std::string_view cell) {
    if (cell.find_first_of("eE") != std::string_view::npos)
        return exactCount(parseFinite(cell).value_or(-1));
    return parseCount(cell.ends_with(".0") ? cell.substr(0, cell.size() - 2) : cell);
}

} // namespace

bool readCsvTrace(TraceText& text, TraceBuilder& builder) {
    std::string row;
    text.readLine(row);
    // A title, a comment or Excel's hint at the separator may stand above the header.
    const auto isHeader = [&] {
        const std::string words = scan::lowered(row);
        return scan::holds(words, "contexttokens") || scan::holds(words, "generatedtokens");
    };
    for (int above = 0; above < 16 && !isHeader() && text.startRecord(MiB); ++above)
        text.readLine(row);
    const std::size_t mark = row.find_first_of(",;\t");
    const char separator = mark == std::string::npos ? ',' : row[mark];
    std::vector<std::string_view> cells;
    splitCsvRow(row, separator, cells);
    const std::size_t columns = cells.size();
    const auto columnOf = [&](std::string_view name) {
        return static_cast<std::size_t>(std::ranges::find(cells, scan::lowered(name), scan::lowered) - cells.begin());
    };
    constexpr std::string_view promptName = "ContextTokens";
    constexpr std::string_view outputName = "GeneratedTokens";
    const std::size_t prompt = columnOf(promptName);
    const std::size_t output = columnOf(outputName);
    const std::size_t time = columnOf("TIMESTAMP");
    if (prompt == columns && output == columns)
        return false;
    if (prompt == columns || output == columns)
        throw text.faultAt(text.line(),
                           fmt::format("there is no column {}", prompt == columns ? promptName : outputName));

    while (text.startRecord(MiB)) {
        const Count line = text.line();
        text.readLine(row);
        splitCsvRow(row, separator, cells);
        if (std::ranges::all_of(cells, &std::string_view::empty))
            continue;
        const auto isExtra = [&](std::size_t column) { return column < cells.size() && !cells[column].empty(); };
        if (cells.size() <= std::max(prompt, output) || isExtra(columns))
            throw text.faultAt(line,
                               fmt::format("it has {}, and the header {}", counted(cells.size(), "cell"), columns));
        const auto countIn = [&](std::size_t column, std::string_view name) {
            const std::optional<Count> count = csvCount(cells[column]);
            if (!count)
                throw text.faultAt(line, fmt::format("{} should be a whole number, not '{:.40}'", name, cells[column]));
            return *count;
        };
        const TraceRequest request{line, countIn(prompt, promptName), countIn(output, outputName)};
        // A row of totals would pass for a request.
        if (time < std::min(columns, cells.size()) && std::ranges::none_of(cells[time], scan::isDigit))
            throw text.faultAt(line, fmt::format("TIMESTAMP should be a time, not '{:.40}'", cells[time]));
        builder.add(request, "Azure");
    }
    return true;
}

} // namespace kvatlas
