#include "base/text.h"
#include "figure/describe.h"
#include "figure/typeset.h"
#include "pipeline/verdict.h"
#include "report/line_breaks.h"
#include "report/reports.h"
#include "source/arguments.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr std::size_t pageWidth = 100;
constexpr std::string_view bold = "1";
constexpr std::string_view faint = "2";

struct Glyph {
    char symbol;
    std::string_view style;
};

Glyph glyphOf(Category category) {
    constexpr std::array<Glyph, allCategories.size()> glyphs = {
        {{'#', "34"}, {'=', "32"}, {':', "33"}, {'!', "33"}, {'-', "33"}, {'/', "33"}, {'X', "31"}, {'.', faint}}};
    return glyphs.at(static_cast<std::size_t>(category));
}

std::string_view styleOf(Severity severity) {
    return severity == Severity::Error ? "1;31" : severity == Severity::Warning ? "1;33" : bold;
}

/// All text enters through wrapToColumns or printable, so none of it can carry an escape.
class Page {
public:
    explicit Page(bool colour) : m_colour(colour) {}

    [[nodiscard]] std::string styled(std::string_view text, std::string_view style) const {
        return m_colour && !style.empty() ? fmt::format("\x1b[{}m{}\x1b[0m", style, text) : std::string(text);
    }
    void line(std::string_view text) {
        m_text += text;
        m_text += '\n';
    }
    void heading(std::string_view title) {
        line("");
        paragraph("", title, bold);
    }
    /// Later lines are indented as far as the lead reaches.
    void paragraph(std::string lead, std::string_view text, std::string_view style = "") {
        const std::size_t indent = textColumns(lead);
        if (text.empty())
            line(lead.substr(0, lead.find_last_not_of(' ') + 1));
        for (const std::string& part : wrapToColumns(text, pageWidth - indent)) {
            line(lead + styled(part, style));
            lead.assign(indent, ' ');
        }
    }
    void fact(const Fact& fact) {
        constexpr std::size_t valueEnd = 46;
        const std::string label = printable(fact.label);
        const std::string value = printable(fact.value);
        const std::size_t used = 2 + textColumns(label) + textColumns(value);
        if (used < valueEnd) {
            paragraph(fmt::format("  {}{:{}}{}  ", label, "", valueEnd - used, value), fact.note, faint);
            return;
        }
        paragraph("  ", label + "  " + value);
        if (!fact.note.empty())
            paragraph(std::string(valueEnd + 2, ' '), fact.note, faint);
    }
    void facts(std::string_view title, const std::vector<Fact>& facts) {
        if (!facts.empty())
            heading(title);
        for (const Fact& each : facts)
            fact(each);
    }
    [[nodiscard]] std::string take() { return std::move(m_text); }

private:
    bool m_colour;
    std::string m_text;
};

void writeVerdict(Page& page, const Result& result) {
    const Verdict verdict = verdictOf(result);
    page.paragraph("", verdict.headline, styleOf(verdict.severity));
    for (const std::string& caveat : verdict.caveats)
        page.paragraph("! ", caveat, styleOf(Severity::Warning));
    for (const std::string& detail : verdict.details)
        page.paragraph("", detail);
    page.line("");
    page.paragraph("", fmt::format("[{}] {} ({})", titleOf(result.map.provenance()), result.scenario.modelName,
                                   result.plan.model));
    page.paragraph("", verdict.assumptions, faint);
}

void writeLedger(Page& page, const Result& result) {
    constexpr Count cells = pageWidth - 4;
    const Ledger& ledger = result.ledger;
    const Pool& pool = result.map.pool();
    const Budgeted budgeted(pool);
    if (ledger.total().isZero())
        return;
    page.heading(fmt::format("Where the bytes go: {} allocated, {}", budgeted(ledger.total()), ledgerBasis(pool)));
    const Bytes extent = std::max(ledger.total(), pool.budget.value_or(Bytes()));
    const auto cellAt = [&](Bytes offset) { return (scale(offset.count(), 2 * cells, extent.count()) + 1) / 2; };
    std::string bar;
    Bytes reached;
    for (const Category category : allCategories) {
        const Count width = cellAt(reached + ledger[category]) - cellAt(reached);
        reached += ledger[category];
        if (width > 0)
            bar += page.styled(std::string(width, glyphOf(category).symbol), glyphOf(category).style);
    }
    page.line("  [" + bar + std::string(cells - cellAt(reached), ' ') + "]");
    if (pool.budget) {
        const std::string label = "budget " + budgeted(pool.budget);
        const Count column = 3 + cellAt(*pool.budget);
        page.line(column > label.size() + 4 ? fmt::format("{:>{}} ^", label, column - 1)
                                            : fmt::format("{:{}}^ {}", "", column, label));
    }
    for (const Category category : allCategories) {
        const Glyph glyph = glyphOf(category);
        if (!ledger[category].isZero()) {
            page.line(fmt::format("  {} {:<28}{:>14}{:>10}{:>26}", page.styled({&glyph.symbol, 1}, glyph.style),
                                  titleOf(category), budgeted(ledger[category]),
                                  budgeted(percentText(ledger[category], ledger.total())),
                                  budgeted(toExactText(ledger[category]))));
        }
    }
}

void writeFindings(Page& page, const Result& result) {
    page.heading(result.review.findings.empty() ? "No findings" : "Findings");
    for (const Finding& finding : result.review.findings) {
        const std::string size = sizeText(result, finding);
        page.paragraph("  ",
                       fmt::format("{:<8} {}{}{} [{}]", nameOf(finding.severity), finding.title,
                                   size.empty() ? "" : ": ", size, finding.rule),
                       styleOf(finding.severity));
        page.paragraph(std::string(11, ' '), finding.message);
        if (!finding.advice.empty())
            page.paragraph("        -> ", finding.advice);
    }
}

void writeOmissions(Page& page, const Result& result) {
    const std::vector<std::string> remarks = remarksOn(result);
    if (!remarks.empty())
        page.heading("Notes");
    for (const std::string& remark : remarks)
        page.paragraph("  - ", remark);
}

void writeAdoption(Page& page, const PlanReport& plan) {
    if (!plan.adoptionTerms.empty())
        page.heading("What an engine must accept to adopt this layout");
    for (const std::string& term : plan.adoptionTerms)
        page.paragraph("  - ", term);
    if (!plan.torchCode.empty())
        page.heading("Build it in PyTorch");
    for (const std::string& line : pythonLines(plan.torchCode, pageWidth))
        page.line(line);
}

} // namespace

std::string textReport(const Result& result, bool colour) {
    Page page(colour);
    writeVerdict(page, result);
    writeLedger(page, result);
    writeFindings(page, result);
    page.facts("On real memory", allocationFacts(result));
    page.facts("Totals", totalFacts(result));
    page.facts("Groups", groupFacts(result.map.pool()));
    for (const Section& section : describeDerivations(result.plan))
        page.facts("Arithmetic: " + section.title, section.facts);
    writeAdoption(page, result.plan);
    writeOmissions(page, result);
    page.heading("Reproduce");
    for (const std::string& line : shellLines(commandLine(result.scenario), pageWidth - 2))
        page.line(line);
    return page.take();
}

} // namespace kvatlas
