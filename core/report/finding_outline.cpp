#include "report/finding_outline.h"

#include "base/text.h"
#include "figure/finding/case_figure.h"
#include "figure/inspector/agreement_facts.h"
#include "pipeline/transfer/transfer_wording.h"
#include "report/compare_commands.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas {
namespace {

/// A source that is itself a layout would give that layout again, and not the cure.
bool hasCommandOfItsOwn(const Result& cured, const Result& result) {
    return cured.scenario.proposal.has_value() == result.scenario.proposal.has_value() &&
           (cured.observation.recording == nullptr) == (result.observation.recording == nullptr);
}

Outline outlineOfCase(const Result& result, FindingCase made) {
    const auto found = std::make_shared<const FindingCase>(std::move(made));
    Outline outline{result.scenario.modelName, result.plan.model, std::string(titleOf(result.map.provenance())),
                    found->claim, &result};
    outline.isOnePage = true;
    std::vector<Part>& parts = outline.parts;
    parts.push_back({"", Picture{[found](double width) { return caseFigure(*found, width); }}, Part::Rank::Lead});
    if (!found->cureTitle.empty())
        parts.push_back({found->cureTitle, Bullets{found->cureDetails}, Part::Rank::Lead, true});
    Bullets sides;
    for (const FindingCase::Side& side : found->sides)
        sides.items.push_back(fmt::format("{} ({}): {}", side.stage, side.name, side.caption));
    if (found->sides.size() > 1)
        parts.push_back({"Before and after", std::move(sides), Part::Rank::Lead, true});
    TextTable table{{{"Figure", 36}, {"Before", 32}, {"After", 32}}};
    for (const CaseFigure& figure : found->figures)
        table.rows.push_back({figure.label, figure.before, figure.after});
    addInWords(outline, "", std::move(table), Part::Rank::Lead);
    fileUnder(outline, ReportSection::Findings);
    return outline;
}

InputError noSuchFinding(std::string_view rule) {
    return InputError(fmt::format("there is no finding '{:.60}' to report on", rule));
}

ReportSection sectionOfFault(std::string_view rule) {
    return rule == "stale-blocks" || rule == "fragmented-transfer" ? ReportSection::Transfer : ReportSection::Findings;
}

} // namespace

Outline outlineOfFinding(const Result& result, std::string_view rule) {
    const Finding* finding = firstFinding(result, rule);
    if (finding == nullptr)
        throw noSuchFinding(rule);
    if (result.transfer && isOnDecodeSide(*finding)) {
        Outline outline = outlineOfFinding(result.transfer->decode, rule);
        outline.subtitle += "; the decode server of a transfer";
        return outline;
    }
    FindingCase found = caseOf(result, *finding);
    const std::optional<Remedy> cure = found.remedies.cure;
    Outline outline = outlineOfCase(result, std::move(found));
    if (rule == "prediction-mismatch") {
        const Section checks = describeAgreement(result);
        addFacts(outline, checks.title, checks.facts, Part::Rank::Lead);
        fileUnder(outline, ReportSection::Findings);
    }
    std::vector<std::string> commands = commandsOf(result);
    commands.back() += fmt::format(" --finding {}", rule);
    const bool showsCure = cure && hasCommandOfItsOwn(*cure->result, result);
    if (showsCure)
        std::ranges::move(commandsOf(*cure->result), std::back_inserter(commands));
    outline.parts.push_back({showsCure ? "Reproduce this page, then the cure" : "Reproduce",
                             Code{.texts = std::move(commands)}, Part::Rank::Lead});
    fileUnder(outline, ReportSection::Command);
    return outline;
}

Outline outlineOfFinding(const Comparison& comparison, std::string_view rule) {
    if (firstFinding(*comparison.before, rule) == nullptr && firstFinding(*comparison.after, rule) == nullptr)
        throw noSuchFinding(rule);
    Outline outline = outlineOfCase(*comparison.after, caseOf(comparison, rule));
    if (const Result& before = *comparison.before; before.scenario.modelName != outline.title) {
        outline.title = fmt::format("{} → {}", before.scenario.modelName, outline.title);
        outline.subtitle = fmt::format("{} → {}", before.plan.model, outline.subtitle);
    }
    if (const std::string_view badge = titleOf(comparison.before->map.provenance()); badge != outline.badge)
        outline.badge = fmt::format("{} → {}", badge, outline.badge);
    std::vector<std::string> commands = comparisonCommands(comparison);
    commands.back() += fmt::format(" --finding {}", rule);
    addCommands(outline, std::move(commands));
    return outline;
}

bool addLeadingCase(Outline& outline, const Result& result) {
    const Finding* fault = leadingFault(result);
    if (fault == nullptr)
        return false;
    const auto draw = [&result, fault](double width) { return caseFigure(caseOf(result, *fault), width); };
    outline.parts.push_back({"", Picture{draw}, Part::Rank::Lead, false, sectionOfFault(fault->rule)});
    return true;
}

} // namespace kvatlas
