#include "base/scan.h"
#include "base/text.h"
#include "report/letter_bars.h"
#include "report/reports.h"
#include "report/sheets.h"
#include "report/svg.h"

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

/// For the start of a line, where the text may look like the start of a list or the rule under a heading.
std::string blockText(std::string_view text) {
    const std::size_t marker = text.find_first_not_of(" 0123456789");
    const bool opensBlock =
        marker != std::string_view::npos && std::string_view("-+.)=").find(text[marker]) != std::string_view::npos;
    return fmt::format("{}{}\n", opensBlock || text.starts_with(' ') ? "&#8288;" : "", escaped(text));
}

std::string bullet(std::string_view text) {
    return "- " + blockText(text);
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
    constexpr Names<3> languages = {"sh", "python", "jsonc"};
    return fenced(languages.at(static_cast<std::size_t>(code.language)), code.lines(codeColumns));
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
    return fenced("text",
                  letterLines(bars, codeColumns, [](std::string letters, std::string_view) { return letters; }));
}

std::string markdownOf(const Picture& /*picture*/) {
    return "";
}

/// Letters, digits and hyphens, which need no escape in a link or a shell.
std::string plainFileName(std::string_view text) {
    std::string name;
    for (const char letter : text) {
        if (scan::isNameLetter(letter))
            name += letter;
        else if (!name.empty() && name.back() != '-')
            name += '-';
    }
    return name.substr(0, std::min<std::size_t>(name.find_last_not_of('-') + 1, 32));
}

std::string linkTarget(std::string_view name) {
    std::string target;
    for (const char letter : name) {
        const bool isPlain = scan::isNameLetter(letter) || letter == '-' || letter == '.';
        target += isPlain ? std::string(1, letter) : fmt::format("%{:02X}", static_cast<unsigned char>(letter));
    }
    return target;
}

class MarkdownWriter {
public:
    /// Without a stem it has no pictures.
    MarkdownWriter(const Outline& outline, std::optional<std::string_view> stem) : m_outline(outline), m_stem(stem) {}

    ReportFile write() {
        std::string shown = opening();
        std::string folded;
        std::string title; // That of a bar of letters passes to the table under it.
        for (const Part& part : m_outline.parts) {
            title = part.title.empty() && part.isInPicture ? title : part.title;
            const auto* picture = std::get_if<Picture>(&part.content);
            if (picture != nullptr ? !m_stem || picture->isVerdict
                                   : m_stem && std::holds_alternative<LetterBars>(part.content))
                continue;
            const bool isFolded =
                (m_stem && part.isInPicture) || (part.rank == Part::Rank::Detail && !m_outline.isOnePage);
            std::string& text = isFolded ? folded : shown;
            if (!title.empty())
                text += fmt::format("\n#### {}\n", escaped(title));
            title.clear();
            text += '\n';
            text += picture != nullptr ? link(part, *picture)
                                       : std::visit([](const auto& each) { return markdownOf(each); }, part.content);
        }
        if (!folded.empty())
            shown += fmt::format("\n<details><summary>Details</summary>\n{}\n</details>\n", folded);
        return {fmt::format("{}\n<sub>{}</sub>\n", shown, reportFooter), std::move(m_pictures)};
    }

private:
    [[nodiscard]] std::string opening() const {
        const Verdict& verdict = m_outline.verdict;
        std::string text = m_outline.heading.empty() ? "" : fmt::format("## {}\n\n", escaped(m_outline.heading));
        for (const std::string& paragraph : m_outline.note)
            text += blockText(paragraph) + '\n';
        text += fmt::format("### {}\n\n", escaped(verdict.headline));
        for (const std::string& caveat : verdict.caveats)
            text += fmt::format("> **Warning:** {}\n\n", escaped(caveat));
        for (const std::string& detail : verdict.details)
            text += bullet(detail);
        for (const Fact& point : m_outline.keyPoints ? m_outline.keyPoints() : std::vector<Fact>())
            text += fmt::format("- **{}:** {}\n", escaped(point.label), escaped(point.value));
        text += bullet(fmt::format("{}: {} ({})", m_outline.badge, m_outline.title, m_outline.subtitle));
        return verdict.assumptions.empty() ? text : text + bullet(verdict.assumptions);
    }

    std::string link(const Part& part, const Picture& picture) {
        const std::string topic = !part.title.empty() ? scan::lowered(plainFileName(part.title))
                                  : part.section      ? std::string(nameOf(*part.section))
                                                      : "picture";
        std::string name = fmt::format("{}.{}.svg", *m_stem, topic);
        for (int number = 2; std::ranges::count(m_pictures, name, &ReportFile::Beside::name) > 0; ++number)
            name = fmt::format("{}.{}-{}.svg", *m_stem, topic, number);
        // An image has no tooltips.
        m_pictures.push_back(
            {name, svgFile(picture.draw(reportWidth).withoutSubjects(), *m_outline.result, Theme(), linkedPictureId)});
        return fmt::format("![{}]({})\n", escaped(part.title.empty() ? m_outline.verdict.headline : part.title),
                           linkTarget(name));
    }

    const Outline& m_outline;
    std::optional<std::string_view> m_stem;
    std::vector<ReportFile::Beside> m_pictures;
};

} // namespace

std::string markdownReport(const Outline& outline) {
    return MarkdownWriter(outline, std::nullopt).write().content;
}

ReportFile markdownWithPictures(const Outline& outline, std::string_view stem) {
    return MarkdownWriter(outline, stem).write();
}

} // namespace kvatlas
