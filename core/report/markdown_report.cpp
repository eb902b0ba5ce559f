#include "base/text.h"
#include "report/letter_bars.h"
#include "report/reports.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr std::size_t codeColumns = 88;

/// Text that no renderer takes for markup. Every use follows something on its line, so it cannot open a block either.
std::string escaped(std::string_view text) {
    std::string safe;
    for (const char character : printable(text)) {
        if (character == '<' || character == '>' || character == '&') {
            safe += character == '<' ? "&lt;" : character == '>' ? "&gt;" : "&amp;";
            continue;
        }
        if (std::string_view("\\`*_[]|~$#").find(character) != std::string_view::npos)
            safe += '\\';
        safe += character;
        // A backslash does not stop GitHub from notifying whoever is named.
        if (character == '@')
            safe += "&#8288;";
    }
    return safe;
}

/// A list item's text may itself look like the start of a list.
std::string bullet(std::string_view text) {
    const std::size_t marker = text.find_first_not_of(" 0123456789");
    const bool opensBlock =
        marker != std::string_view::npos && std::string_view("-+.)").find(text[marker]) != std::string_view::npos;
    return fmt::format("- {}{}\n", opensBlock || text.starts_with(' ') ? "&#8288;" : "", escaped(text));
}

std::string fenced(std::string_view language, const std::vector<std::string>& lines) {
    const std::string body = joined(lines, "\n");
    std::string fence = "```";
    while (body.find(fence) != std::string::npos)
        fence += '`';
    return fmt::format("{0}{1}\n{2}\n{0}\n", fence, language, body);
}

std::string markdownOf(const TextTable& table) {
    std::string text = "|";
    std::string rule = "|";
    for (const TextTable::Column& column : table.columns) {
        // A table without a header row is no table in Markdown.
        const char* stated = column.isQuiet ? "Working" : column.align == Align::Right ? "Value" : "Figure";
        text += fmt::format(" {} |", table.hasHeader() ? escaped(column.title) : stated);
        rule += column.align == Align::Right ? " ---: |" : " --- |";
    }
    text += fmt::format("\n{}\n", rule);
    for (const std::vector<std::string>& row : table.rows) {
        for (const std::string& cell : row)
            text += fmt::format("| {} ", escaped(cell));
        text += "|\n";
    }
    return text;
}

std::string markdownOf(const Bullets& bullets) {
    std::string text;
    for (const std::string& item : bullets.items)
        text += bullet(item);
    return text;
}

std::string markdownOf(const Code& code) {
    return fenced(code.language == Code::Language::Shell ? "sh" : "python", code.lines(codeColumns));
}

std::string markdownOf(const FindingList& findings) {
    std::string text;
    for (const ListedFinding& listed : findings) {
        const Finding& finding = *listed.finding;
        text += fmt::format("- **{}:** {}{}{} ({}).", listed.status, escaped(finding.title),
                            listed.size.empty() ? "" : ", ", escaped(listed.size), escaped(finding.rule));
        if (!listed.isGone)
            text += " " + escaped(finding.message);
        if (!listed.isGone && !finding.advice.empty())
            text += "\\\n  *Advice:* " + escaped(finding.advice);
        text += '\n';
    }
    return text;
}

std::string markdownOf(const LetterBars& bars) {
    return fenced("text", letterLines(bars, codeColumns, [](std::string letters, Category) { return letters; }));
}

std::string markdownOf(const Picture& /*picture*/) {
    return "";
}

std::string partsOf(const Outline& outline, Part::Rank rank) {
    std::string text;
    for (const Part& part : outline.parts) {
        if (std::max(part.rank, Part::Rank::Main) != rank || std::holds_alternative<Picture>(part.content))
            continue;
        if (!part.title.empty())
            text += fmt::format("\n#### {}\n", escaped(part.title));
        text += '\n';
        text += std::visit([](const auto& content) { return markdownOf(content); }, part.content);
    }
    return text;
}

} // namespace

std::string markdownReport(const Outline& outline) {
    const Verdict& verdict = outline.verdict;
    std::string text = fmt::format("### {}\n\n", escaped(verdict.headline));
    for (const std::string& caveat : verdict.caveats)
        text += fmt::format("> **Warning:** {}\n\n", escaped(caveat));
    for (const std::string& detail : verdict.details)
        text += bullet(detail);
    text += bullet(fmt::format("{}: {} ({})", outline.badge, outline.title, outline.subtitle));
    text += bullet(verdict.assumptions);
    text += partsOf(outline, Part::Rank::Main);
    if (const std::string detail = partsOf(outline, Part::Rank::Detail); !detail.empty())
        text += fmt::format("\n<details><summary>Details</summary>\n{}\n</details>\n", detail);
    return fmt::format("{}\n<sub>{}</sub>\n", text, reportFooter);
}

} // namespace kvatlas
