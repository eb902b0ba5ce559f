#include "report/outline.h"

#include "figure/charts/cards.h"
#include "pipeline/replay/replay_wording.h"
#include "pipeline/transfer/transfer_wording.h"
#include "pipeline/verdict/causes.h"
#include "report/line_breaks.h"
#include "source/shell_words.h"

#include <fmt/core.h>

namespace kvatlas {

void addInWords(Outline& outline, std::string title, TextTable table, Part::Rank rank) {
    if (!table.rows.empty())
        outline.parts.push_back({std::move(title), std::move(table), rank, true});
}

std::string commandOf(const Result& result) {
    if (result.replay)
        return replayCommand(result);
    return commandLine(result) + (result.allocation ? " --allocate " + quoteWord(result.allocation->device.id) : "") +
           (result.verification ? " --verify" : "");
}

std::vector<std::string> commandsOf(const Result& result) {
    return result.transfer ? transferCommands(result) : std::vector{commandOf(result)};
}

void addAdoption(Outline& outline, const Result& result, std::string_view layout) {
    const PlanReport& plan = result.plan;
    if (const std::optional<Proposal>& proposal = result.scenario.proposal)
        outline.parts.push_back(
            {fmt::format("The steps of {}", layout), Code{Code::Language::Proposal, {proposal->text}}});
    addBullets(outline, fmt::format("What an engine must accept to adopt {}", layout), plan.adoptionTerms);
    if (!plan.torchCode.empty())
        outline.parts.push_back(
            {fmt::format("Build {} in PyTorch", layout), Code{Code::Language::Python, {plan.torchCode}}});
}

TextTable factsTable(const std::vector<Fact>& facts) {
    TextTable table{{{"", 34}, {"", 21, Align::Right}, {"", 45, Align::Left, true}}};
    for (const Fact& fact : facts)
        table.rows.push_back({fact.label, fact.value, fact.note});
    return table;
}

void addFacts(Outline& outline, std::string title, const std::vector<Fact>& facts, Part::Rank rank) {
    if (!facts.empty())
        outline.parts.push_back({std::move(title), factsTable(facts), rank});
}

FindingList findingsOf(const Result& result) {
    FindingList list;
    for (RootCause& cause : causesIn(result)) {
        const auto finding = std::make_shared<const Finding>(std::move(cause.finding));
        list.push_back({finding, std::string(titleOf(finding->severity)), sizeText(result, *finding), cause.index});
    }
    return list;
}

void addFindings(Outline& outline, FindingList list) {
    std::string title = list.empty() ? noFindingsText(*outline.result) : "Findings";
    outline.parts.push_back({std::move(title), std::move(list), Part::Rank::Lead, false, ReportSection::Findings});
}

void addBullets(Outline& outline, std::string title, std::vector<std::string> items) {
    if (!items.empty())
        outline.parts.push_back({std::move(title), Bullets{std::move(items)}});
}

void addVerdictPicture(Outline& outline) {
    const auto draw = [verdict = outline.verdict](double width) {
        Scene scene(width);
        scene.setHeight(drawVerdictCard(scene, 12, verdict));
        return scene;
    };
    outline.parts.push_back({"", Picture{.draw = draw, .isVerdict = true}, Part::Rank::Lead});
}

void addCommands(Outline& outline, std::vector<std::string> commands) {
    outline.parts.push_back(
        {"Reproduce", Code{.texts = std::move(commands)}, Part::Rank::Lead, false, ReportSection::Command});
}

std::vector<const Part*> leadingFirst(const Outline& outline) {
    std::vector<const Part*> parts;
    for (const Part& part : outline.parts)
        parts.push_back(&part);
    std::ranges::stable_partition(parts, [](const Part* part) { return part->rank == Part::Rank::Lead; });
    return parts;
}

std::vector<std::string> Code::lines(std::size_t columns) const {
    std::vector<std::string> all;
    for (const std::string& line : wrapToColumns(comment, columns - 2))
        all.push_back("# " + line);
    for (const std::string& text : texts) {
        const auto breaker = language == Language::Shell    ? shellLines
                             : language == Language::Python ? pythonLines
                                                            : jsonLines;
        for (std::string& line : breaker(text, columns))
            all.push_back(std::move(line));
    }
    return all;
}

} // namespace kvatlas
