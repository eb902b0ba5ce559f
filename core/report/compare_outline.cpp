#include "base/text.h"
#include "figure/compare/compare_figure.h"
#include "figure/compare/compare_wording.h"
#include "figure/map/map_figure.h"
#include "report/outline.h"
#include "report/replay_outline.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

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
    parts.push_back({"", Picture{[&comparison](double width) { return compareFigure(comparison, width, false); }},
                     Part::Rank::Main});
    addInWords(outline, "Changed inputs", inputsTable(comparison));
    addReplayChanges(outline, comparison);
    addInWords(outline, "Figures", changesTable("Figure", headlineChanges(comparison)));
    addInWords(outline, requestsTitle(comparison) + ", by cause",
               changesTable("Cause", requestRows(comparison), "Requests"));
    if (!before.map.buffers().empty() || !after.map.buffers().empty())
        parts.push_back({"Where the bytes go", LetterBars{{{"A", &before}, {"B", &after}}}, Part::Rank::Main});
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
                             return MapFigure(before).whole({.width = width}).withoutSubjects();
                         }}});
    }
    if (!after.map.buffers().empty())
        parts.push_back(
            {"Map of B", Picture{[&after](double width) { return MapFigure(after).whole({.width = width}); }, true}});
    addAdoption(outline, after.plan, "B");
    addBullets(outline, "Notes on A", remarksOn(before));
    addBullets(outline, "Notes on B", remarksOn(after));
    parts.push_back({"Reproduce",
                     Code{.texts = {commandOf(before) + " -o a.json", commandOf(after) + " -o b.json",
                                    "kvatlas compare a.json b.json"}},
                     Part::Rank::Main});
    return outline;
}

} // namespace kvatlas
