#include "base/text.h"
#include "report/letter_bars.h"
#include "report/reports.h"

#include <fmt/core.h>
#include <numeric>

namespace kvatlas {
namespace {

constexpr std::size_t pageWidth = 100;
constexpr std::string_view bold = "1";
constexpr std::string_view faint = "2";

std::string_view styleOf(Severity severity) {
    return severity == Severity::Error ? "1;31" : severity == Severity::Warning ? "1;33" : bold;
}

bool isPresentFault(const ListedFinding& listed) {
    return listed.finding->severity != Severity::Info && !listed.isGone;
}

/// As wide as their cells, if the page allows; else the widest give way, words before numbers.
std::vector<std::size_t> textColumnWidths(const TextTable& table) {
    std::vector<std::size_t> widths;
    for (const TextTable::Column& column : table.columns) {
        std::size_t width = textColumns(column.title);
        for (const std::vector<std::string>& cells : table.rows)
            width = std::max(width, textColumns(cells[widths.size()]));
        widths.push_back(std::clamp<std::size_t>(width, 1, pageWidth) + 2);
    }
    const auto slack = [&](std::size_t index) {
        return widths[index] * (table.columns[index].align == Align::Right ? 2 : 3);
    };
    for (auto total = std::accumulate(widths.begin(), widths.end(), std::size_t()); total > pageWidth; --total) {
        std::size_t widest = 0;
        for (std::size_t index = 1; index < widths.size(); ++index)
            widest = slack(index) > slack(widest) ? index : widest;
        --widths[widest];
    }
    return widths;
}

/// Some lines of the report, and how much they are wanted.
struct Passage {
    /// In the order in which they are given room.
    enum class Want { Always, Fault, Cure, Notes, Lead, Main, Remark, Never };

    Want want = Want::Always;
    std::string text;
    std::optional<std::size_t> after; ///< The passage without which this one makes no sense.
    std::string name;                 ///< For the line that tells what was left out.
};

/// All text enters through wrapToColumns or printable, so none of it can carry an escape.
class Page {
public:
    using Want = Passage::Want;

    Page(const Outline& outline, bool colour) : m_outline(outline), m_colour(colour) {
        addVerdict();
        // The command comes last, where a terminal leaves it in sight.
        for (const bool isCommand : {false, true}) {
            for (const Part& part : outline.parts) {
                if ((part.section == ReportSection::Command) == isCommand)
                    addPart(part);
            }
        }
    }

    /// What must be said is said, however many lines that takes.
    [[nodiscard]] std::string within(std::size_t mostLines) const;
    [[nodiscard]] std::string whole() const {
        std::string text;
        for (const Passage& passage : m_passages)
            text += passage.text;
        return text;
    }

    void operator()(const TextTable& table) {
        const std::vector<std::size_t> widths = textColumnWidths(table);
        std::vector<std::string> titles;
        for (const TextTable::Column& column : table.columns)
            titles.push_back(column.title);
        if (table.hasHeader())
            row(table, widths, titles, true);
        for (const std::vector<std::string>& cells : table.rows)
            row(table, widths, cells, false);
    }
    void operator()(const Bullets& bullets) {
        for (const std::string& item : bullets.items)
            paragraph("  - ", item);
    }
    void operator()(const Code& code) {
        for (const std::string& text : code.lines(pageWidth))
            line(text);
    }
    void operator()(const FindingList& findings);
    void operator()(const LetterBars& bars) {
        const auto coloured = [this](const std::string& letters, std::string_view style) {
            return styled(letters, style);
        };
        for (const std::string& text : letterLines(bars, pageWidth, coloured))
            line(text);
    }
    void operator()(const Picture& /*picture*/) {}

private:
    void addVerdict();
    void addPart(const Part& part);
    void row(const TextTable& table, const std::vector<std::size_t>& widths, const std::vector<std::string>& cells,
             bool isHeader);

    /// The lines that follow belong to it.
    std::size_t begin(Want want, std::optional<std::size_t> after = {}, std::string name = {}) {
        m_passages.push_back({want, "", after, std::move(name)});
        return m_passages.size() - 1;
    }
    void line(std::string_view text) {
        m_passages.back().text.append(text.substr(0, text.find_last_not_of(' ') + 1)) += '\n';
    }
    /// Later lines are indented as far as the lead reaches.
    void paragraph(std::string lead, std::string_view text, std::string_view style = "") {
        const std::size_t indent = textColumns(lead);
        for (const std::string& part : wrapToColumns(text, pageWidth - indent)) {
            line(lead + styled(part, style));
            lead.assign(indent, ' ');
        }
    }
    [[nodiscard]] std::string styled(std::string_view text, std::string_view style) const {
        return m_colour && !style.empty() && !text.empty() ? fmt::format("\x1b[{}m{}\x1b[0m", style, text)
                                                           : std::string(text);
    }

    const Outline& m_outline;
    bool m_colour;
    std::vector<Passage> m_passages;
    std::optional<std::size_t> m_heading; ///< The passage of the last part that had a title.
    std::string m_said;                   ///< The verdict, which a finding need not repeat.
};

void Page::addVerdict() {
    const Verdict& verdict = m_outline.verdict;
    begin(Want::Always);
    paragraph("", m_outline.heading, bold);
    for (const std::string& text : m_outline.note)
        paragraph("", text);
    if (!m_passages.back().text.empty())
        line("");
    paragraph("", verdict.headline, styleOf(verdict.severity));
    for (const std::string& caveat : verdict.caveats)
        paragraph("! ", caveat, styleOf(Severity::Warning));
    // A comparison of distant releases has one for each rule that changed.
    constexpr std::size_t mostDetails = 4;
    for (std::size_t index = 0; index < verdict.details.size(); ++index) {
        if (index >= mostDetails)
            begin(Want::Main, m_passages.size() - 1, "verdict");
        paragraph("- ", verdict.details[index]);
    }
    begin(Want::Always);
    m_said = verdict.headline + joined(verdict.caveats, " ") + joined(verdict.details, " ");
    if (const std::vector<Fact> points = m_outline.keyPoints ? m_outline.keyPoints() : std::vector<Fact>();
        !points.empty()) {
        line("");
        for (const Fact& point : points) {
            paragraph(fmt::format("{:15}", point.label + ":"), point.value);
            m_said += point.value;
        }
    }
    line("");
    paragraph("", fmt::format("[{}] {} ({})", m_outline.badge, m_outline.title, m_outline.subtitle));
    paragraph("", verdict.assumptions, faint);
}

void Page::addPart(const Part& part) {
    if (std::holds_alternative<Picture>(part.content)) {
        m_heading = part.title.empty() ? m_heading : std::nullopt;
        return;
    }
    Want want = part.rank == Part::Rank::Lead ? Want::Lead : part.rank == Part::Rank::Main ? Want::Main : Want::Never;
    const auto* code = std::get_if<Code>(&part.content);
    const bool isCommand = code != nullptr && code->language == Code::Language::Shell;
    const auto* findings = std::get_if<FindingList>(&part.content);
    const bool isNeeded =
        findings != nullptr && (want != Want::Never || std::ranges::any_of(*findings, isPresentFault));
    if (isNeeded || (isCommand && !part.title.empty()))
        want = Want::Always;
    else if (part.section == ReportSection::Notes)
        want = Want::Notes;
    // Flags to add go with the words that announce them.
    if (isCommand && part.title.empty() && m_heading) {
        const std::vector<std::string> lines = code->lines(pageWidth - 4);
        for (const std::string& text : lines)
            line(lines.size() == 1 ? "    " + text : text);
        return;
    }
    const std::size_t passage = begin(want, part.title.empty() ? m_heading : std::nullopt,
                                      part.section ? std::string(nameOf(*part.section)) : "");
    m_heading = part.title.empty() ? m_heading : passage;
    line("");
    paragraph("", part.title, bold);
    std::visit(*this, part.content);
}

void Page::operator()(const FindingList& findings) {
    const Want ofRemarks = std::max(m_passages.back().want, Want::Lead);
    for (const ListedFinding& listed : findings) {
        const Finding& finding = *listed.finding;
        const bool isFault = isPresentFault(listed);
        const std::size_t title = begin(isFault ? Want::Always : ofRemarks, {}, "findings");
        paragraph("  ",
                  fmt::format("{}: {}{}{} [{}]", listed.status, finding.title, listed.size.empty() ? "" : ", ",
                              listed.size, finding.rule),
                  listed.isGone ? faint : styleOf(finding.severity));
        if (listed.isGone)
            continue;
        const auto wantOf = [&](const std::string& text, Want want) {
            return m_said.find(text) == std::string::npos ? want : Want::Never;
        };
        // An error's title says that the layout is wrong. Only a warning's message says how the figures may be.
        const Want message = !isFault ? Want::Remark : finding.severity == Severity::Error ? Want::Fault : Want::Always;
        const std::size_t told = begin(wantOf(finding.message, message), title);
        paragraph("    ", finding.message);
        begin(wantOf(finding.advice, isFault ? Want::Cure : Want::Remark), isFault ? title : told);
        paragraph("    -> ", finding.advice);
    }
}

void Page::row(const TextTable& table, const std::vector<std::size_t>& widths, const std::vector<std::string>& cells,
               bool isHeader) {
    std::vector<std::string> lines;
    std::size_t used = 0;
    for (std::size_t index = 0; index < cells.size(); ++index) {
        const TextTable::Column& column = table.columns[index];
        const std::size_t room = widths[index] - 2;
        std::vector<std::string> parts = wrapToColumns(cells[index], room);
        lines.resize(std::max(lines.size(), parts.size()), std::string(used, ' '));
        parts.resize(lines.size());
        for (std::size_t at = 0; at < lines.size(); ++at) {
            const std::string spare(room - std::min(room, textColumns(parts[at])), ' ');
            const std::string text = styled(parts[at], isHeader || column.isQuiet ? faint : "");
            lines[at] +=
                column.align == Align::Right ? fmt::format("  {}{}", spare, text) : fmt::format("  {}{}", text, spare);
        }
        used += widths[index];
    }
    for (const std::string& text : lines)
        line(text);
}

std::string Page::within(std::size_t mostLines) const {
    std::vector<std::size_t> order(m_passages.size());
    std::iota(order.begin(), order.end(), std::size_t());
    std::ranges::stable_sort(order, {}, [this](std::size_t index) { return m_passages[index].want; });
    std::vector<bool> isShown(m_passages.size());
    std::vector<std::string> cut;
    std::size_t used = 1; // The line on what was left out.
    for (const std::size_t index : order) {
        const Passage& passage = m_passages[index];
        const auto lines = static_cast<std::size_t>(std::ranges::count(passage.text, '\n'));
        // A ranked list must have no gap.
        const bool followsCut = passage.name == "advice" && std::ranges::count(cut, passage.name) > 0;
        isShown[index] = passage.want == Want::Always || (passage.want != Want::Never && used + lines <= mostLines &&
                                                          !followsCut && (!passage.after || isShown[*passage.after]));
        used += isShown[index] ? lines : 0;
        if (!isShown[index] && passage.want != Want::Never && !passage.name.empty() &&
            std::ranges::count(cut, passage.name) == 0)
            cut.push_back(passage.name);
    }
    std::string text;
    for (std::size_t index = 0; index < m_passages.size(); ++index)
        text += isShown[index] ? m_passages[index].text : "";
    if (std::ranges::count(isShown, false) == 0)
        return text;
    cut.resize(std::min<std::size_t>(cut.size(), 4));
    const std::string more = cut.empty() ? "" : fmt::format(" and what was cut ({})", joined(cut, ", "));
    return text + styled(fmt::format("# --explain adds the arithmetic{}.", more), faint) + '\n';
}

} // namespace

std::string textReport(const Outline& outline, bool colour, bool isWhole) {
    const Page page(outline, colour);
    return isWhole ? page.whole() : page.within(mostTextLines);
}

} // namespace kvatlas
