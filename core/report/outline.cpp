#include "report/outline.h"

#include "base/text.h"
#include "figure/charts/cards.h"
#include "figure/compare/compare_figure.h"
#include "figure/compare/compare_wording.h"
#include "figure/inspector/agreement_facts.h"
#include "figure/inspector/describe.h"
#include "figure/map/map_figure.h"
#include "figure/overview/overview.h"
#include "figure/overview/segments_figure.h"
#include "figure/sharing/sharing_figure.h"
#include "figure/strides/strides_figure.h"
#include "figure/wording/pool_facts.h"
#include "figure/wording/server_facts.h"
#include "pipeline/replay/replay_wording.h"
#include "pipeline/transfer/transfer_wording.h"
#include "report/capacity_parts.h"
#include "report/line_breaks.h"
#include "report/replay_outline.h"
#include "report/transfer_outline.h"
#include "source/shell_words.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

using Rank = Part::Rank;

/// For a table that the picture already shows.
void addInWords(Outline& outline, std::string title, TextTable table) {
    if (!table.rows.empty())
        outline.parts.push_back({std::move(title), std::move(table), Rank::Main, true});
}

TextTable ledgerTable(const Result& result) {
    const Budgeted budgeted(result.map.pool());
    TextTable table{
        {{"Category", 32}, {"Size", 21, Align::Right}, {"Share", 15, Align::Right}, {"Bytes", 32, Align::Right}}};
    for (const Segment& segment : ledgerBar(result).segments) {
        table.rows.push_back({segment.label, segment.value, budgeted(percentText(segment.size, result.ledger.total())),
                              fmt::format("{}{}", sizeMark(result.map.pool()), grouped(segment.size.count()))});
    }
    return table;
}

FindingList findingsOf(const Comparison& comparison) {
    FindingList list;
    for (const FindingChange& change : comparison.findings) {
        const Finding& finding = comparison.findingOf(change);
        list.push_back({&finding, fmt::format("{} ({})", titleOf(finding.severity), nameOf(change.trend)),
                        sizeText(comparison, change), change.after ? std::optional(change.after->first) : std::nullopt,
                        !change.after});
    }
    return list;
}

std::string commandOf(const Result& result) {
    if (result.replay)
        return replayCommand(result);
    return commandLine(result) + (result.allocation ? " --allocate " + quoteWord(result.allocation->device.id) : "") +
           (result.verification ? " --verify" : "");
}

Picture mapPicture(const Result& result) {
    return {[&result](double width) { return MapFigure(result).whole({.width = width}); }};
}

void addAdoption(Outline& outline, const PlanReport& plan, std::string_view layout) {
    addBullets(outline, fmt::format("What an engine must accept to adopt {}", layout), plan.adoptionTerms);
    if (!plan.torchCode.empty())
        outline.parts.push_back(
            {fmt::format("Build {} in PyTorch", layout), Code{Code::Language::Python, {plan.torchCode}}});
}

TextTable changesTable(std::string title, const std::vector<ChangedFigure>& figures, const char* unit = "Change") {
    TextTable table{
        {{std::move(title), 34}, {"A", 21, Align::Right}, {"B", 21, Align::Right}, {unit, 24, Align::Right}}};
    for (const ChangedFigure& figure : figures)
        table.rows.push_back({figure.label, figure.before, figure.after, figure.change});
    return table;
}

TextTable inputsTable(const Comparison& comparison) {
    TextTable table{{{"Input", 34}, {"A", 33}, {"B", 33}}};
    for (const ChangedFigure& row : inputRows(comparison, 40))
        table.rows.push_back({row.label, row.before, row.after});
    return table;
}

TextTable waterfallTable(const Waterfall& waterfall, const EstimateMarks& marks) {
    TextTable table{{{"Cause", 34}, {"Size", 21, Align::Right}, {"Bytes", 45, Align::Right}}};
    const auto addSide = [&](const char* side, Bytes size, std::string_view mark) {
        table.rows.push_back({side, std::string(mark) + toText(size), std::string(mark) + grouped(size.count())});
    };
    addSide("A", waterfall.before, marks.before);
    for (const Cause& cause : waterfall.causes) {
        table.rows.push_back({cause.title, changeText(cause.change, marks.change),
                              fmt::format("{}{}{}", marks.change, cause.change < 0 ? '-' : '+',
                                          grouped(static_cast<Count>(std::abs(cause.change))))});
    }
    addSide("B", waterfall.after, marks.after);
    return table;
}

TextTable tensorsTable(const Comparison& comparison) {
    TextTable table{{{"Tensor", 24}, {"A", 38}, {"B", 38}}};
    for (const TensorChange& change : comparison.tensors) {
        table.rows.push_back(
            {titleOf(change), formText(*comparison.before, change.before), formText(*comparison.after, change.after)});
    }
    return table;
}

} // namespace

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
    for (const Finding& finding : result.review.findings)
        list.push_back({&finding, std::string(titleOf(finding.severity)), sizeText(result, finding), list.size()});
    return list;
}

void addFindings(Outline& outline, FindingList list) {
    outline.parts.push_back({list.empty() ? noFindingsText(*outline.result) : "Findings", std::move(list), Rank::Main});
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
    outline.parts.push_back({"", Picture{draw}, Rank::Main});
}

std::vector<std::string> Code::lines(std::size_t columns) const {
    std::vector<std::string> all;
    for (const std::string& text : texts) {
        for (std::string& line : language == Language::Shell ? shellLines(text, columns) : pythonLines(text, columns))
            all.push_back(std::move(line));
    }
    return all;
}

Outline outlineOf(const Result& result) {
    if (result.replay && !result.transfer)
        return replayOutline(result);
    Outline outline{result.scenario.modelName, result.plan.model, std::string(titleOf(result.map.provenance())),
                    verdictOf(result), &result};
    std::vector<Part>& parts = outline.parts;
    const bool isDrawn = !result.map.buffers().empty();
    const auto overview = [&result](double width) {
        return overviewFigure(result, {.width = width, .withFindings = false}).whole();
    };
    parts.push_back({"", Picture{overview}, Rank::Main});
    addTransfer(outline, result);
    if (isDrawn && !result.snapshot) {
        parts.push_back(
            {fmt::format("Where the bytes go: {} allocated, {}", Budgeted(result.map.pool())(result.ledger.total()),
                         ledgerBasis(result.map.pool())),
             LetterBars{{{"", &result}}}, Rank::Main});
        addInWords(outline, "", ledgerTable(result));
        addInWords(outline, "Pools", factsTable(poolFacts(result.map.pool())));
    }
    if (const std::optional<ServerState>& server = result.observation.server)
        addInWords(outline, fmt::format("{}, {}", serverTitle, readingText(*server)), factsTable(serverFacts(*server)));
    addFindings(outline, findingsOf(result));
    const Section checks = describeAgreement(result);
    addFacts(outline, checks.title, checks.facts);
    if (isDrawn) {
        parts.push_back({"Map", Picture{mapPicture(result).draw, true}, Rank::Main});
        parts.push_back({"Strides", Picture{[&result](double width) { return stridesFigure(result, {width}); }}});
        parts.push_back({"Sharing", Picture{[&result](double width) { return sharingFigure(result, width, {}); }}});
    }
    addCapacity(outline, result);
    addFacts(outline, "On real memory", allocationFacts(result), Rank::Main);
    addFacts(outline, "Totals", totalFacts(result));
    if (result.snapshot) {
        addFacts(outline, "PyTorch's allocator", snapshotFacts(*result.snapshot));
        addFacts(outline, "Segments", segmentFacts(*result.snapshot));
    }
    addFacts(outline, "Groups", groupFacts(result.map.pool()));
    addFacts(outline, "Tables", tableFacts(result.map));
    for (const Section& section : describeDerivations(result))
        addFacts(outline, "Arithmetic: " + section.title, section.facts);
    addAdoption(outline, result.plan, "this layout");
    addBullets(outline, "Notes", remarksOn(result));
    parts.push_back({"Reproduce",
                     Code{.texts = result.transfer ? transferCommands(result) : std::vector{commandOf(result)}},
                     Rank::Main});
    return outline;
}

Outline outlineOf(const Comparison& comparison) {
    const Result& before = *comparison.before;
    const Result& after = *comparison.after;
    const auto both = [](std::string_view old, std::string_view now) {
        return old == now ? std::string(now) : fmt::format("{} → {}", old, now);
    };
    Outline outline{
        both(before.scenario.modelName, after.scenario.modelName), both(before.plan.model, after.plan.model),
        both(titleOf(before.map.provenance()), titleOf(after.map.provenance())), verdictOf(comparison), &after};
    std::vector<Part>& parts = outline.parts;
    parts.push_back(
        {"", Picture{[&comparison](double width) { return compareFigure(comparison, width, false); }}, Rank::Main});
    addInWords(outline, "Changed inputs", inputsTable(comparison));
    addReplayChanges(outline, comparison);
    addInWords(outline, "Figures", changesTable("Figure", headlineChanges(comparison)));
    addInWords(outline, requestsTitle(comparison) + ", by cause",
               changesTable("Cause", requestRows(comparison), "Requests"));
    if (!before.map.buffers().empty() || !after.map.buffers().empty())
        parts.push_back({"Where the bytes go", LetterBars{{{"A", &before}, {"B", &after}}}, Rank::Main});
    addInWords(outline, "", changesTable("Category", ledgerChanges(comparison)));
    if (comparison.sizeBasis() != SizeBasis::Unknown)
        addInWords(outline, sizesTitle(comparison) + ", by cause",
                   waterfallTable(comparison.allocated, estimateMarks(comparison)));
    if (comparison.needed)
        addInWords(outline, neededTitle(comparison) + ", by cause", waterfallTable(*comparison.needed, {}));
    const std::string equal = equalTensorsText(comparison);
    addInWords(outline, equal.empty() ? "Tensors that changed" : fmt::format("Tensors that changed ({})", equal),
               tensorsTable(comparison));
    addFindings(outline, findingsOf(comparison));
    if (!before.map.buffers().empty()) {
        // A subject of A would be described as one of B.
        parts.push_back({"Map of A", Picture{[&before](double width) {
                             return mapPicture(before).draw(width).withoutSubjects();
                         }}});
    }
    if (!after.map.buffers().empty())
        parts.push_back({"Map of B", Picture{mapPicture(after).draw, true}});
    addAdoption(outline, after.plan, "B");
    addBullets(outline, "Notes on A", remarksOn(before));
    addBullets(outline, "Notes on B", remarksOn(after));
    parts.push_back({"Reproduce",
                     Code{.texts = {commandOf(before) + " -o a.json", commandOf(after) + " -o b.json",
                                    "kvatlas compare a.json b.json"}},
                     Rank::Main});
    return outline;
}

} // namespace kvatlas
