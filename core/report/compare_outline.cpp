#include "base/text.h"
#include "figure/compare/causes_figure.h"
#include "figure/compare/compare_figure.h"
#include "figure/compare/compare_wording.h"
#include "figure/compare/lineup_figure.h"
#include "figure/compare/map_pair.h"
#include "report/compare_commands.h"
#include "report/outline.h"
#include "report/replay_outline.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

/// What an A4 page has left beside its title and the commands.
double comparePageRoom(const Comparison& comparison) {
    const std::size_t lines = Code{.texts = comparisonCommands(comparison)}.lines(100).size();
    return 1280 - static_cast<double>(lines) * monoFont.lineHeight();
}

FindingList listedChanges(const Comparison& comparison, const std::vector<FindingChange>& changes) {
    FindingList list;
    for (const FindingChange& change : changes) {
        const auto finding = std::make_shared<const Finding>(toldFinding(comparison, change));
        list.push_back({finding, fmt::format("{} ({})", titleOf(finding->severity), nameOf(change.trend)),
                        sizeText(comparison, change), change.after ? std::optional(change.after->first) : std::nullopt,
                        !change.after});
    }
    return list;
}

TextTable changesTable(std::string title, const SideNames& names, const std::vector<ChangedFigure>& figures,
                       const char* unit = "Change") {
    TextTable table{{{std::move(title), 30},
                     {names.before, 22, Align::Right},
                     {names.after, 22, Align::Right},
                     {unit, 26, Align::Right}}};
    for (const ChangedFigure& figure : figures)
        table.rows.push_back({figure.label, figure.before, figure.after, figure.change});
    return table;
}

TextTable inputsTable(const Comparison& comparison) {
    TextTable table{{{"Input", 34}, {comparison.names.before, 33}, {comparison.names.after, 33}}};
    for (const ChangedFigure& row : inputRows(comparison, 40))
        table.rows.push_back({row.label, row.before, row.after});
    return table;
}

/// It has no rows if nothing changed.
TextTable waterfallTable(const SideNames& names, const Waterfall& waterfall, const EstimateMarks& marks) {
    TextTable table{{{"Cause", 34}, {"Size", 21, Align::Right}}};
    if (!isWorthShowing(waterfall))
        return table;
    const bool isExact = marks.change.empty();
    if (isExact)
        table.columns.push_back({"Bytes", 45, Align::Right});
    const auto add = [&](const std::string& title, const std::string& size, const std::string& bytes) {
        table.rows.push_back(isExact ? std::vector{title, size, bytes} : std::vector{title, size});
    };
    add(names.before, std::string(marks.before) + toText(waterfall.before), grouped(waterfall.before.count()));
    for (const Cause& cause : waterfall.causes) {
        add(cause.title, changeText(cause.change, marks.change),
            (cause.change < 0 ? "-" : "+") + grouped(static_cast<Count>(std::abs(cause.change))));
    }
    add(names.after, std::string(marks.after) + toText(waterfall.after), grouped(waterfall.after.count()));
    return table;
}

TextTable tensorsTable(const Comparison& comparison) {
    TextTable table{{{"Tensor", 24}, {comparison.names.before, 38}, {comparison.names.after, 38}}};
    for (const TensorChange& change : reshapedTensors(comparison)) {
        table.rows.push_back(
            {titleOf(change), formText(*comparison.before, change.before), formText(*comparison.after, change.after)});
    }
    return table;
}

void addComparePage(Outline& outline, const Comparison& comparison) {
    const auto page = [&comparison](double width) {
        return comparePageFigure(comparison, width, comparePageRoom(comparison));
    };
    const auto zoomed = [&comparison](double width, ByteRange zoom) {
        return comparePageFigure(comparison, width, comparePageRoom(comparison), zoom);
    };
    outline.parts.push_back({"", Picture{.draw = page, .drawZoomed = zoomed}, Part::Rank::Lead});
    addInWords(outline, "What changed", changesTable("Figure", comparison.names, headlineChanges(comparison)),
               Part::Rank::Lead);
    if (const std::string basis = runsBasisText(comparison); !basis.empty())
        outline.verdict.details.push_back(basis);
    if (FindingList faults = listedChanges(comparison, faultChanges(comparison)); !faults.empty())
        outline.parts.push_back({"Faults", std::move(faults), Part::Rank::Lead, true});
    addInWords(outline, "Changed inputs", inputsTable(comparison), Part::Rank::Main);
}

void addCompareCauses(Outline& outline, const Comparison& comparison) {
    const SideNames& names = comparison.names;
    const std::size_t count = outline.parts.size();
    addReplayChanges(outline, comparison);
    addInWords(outline, requestsTitle(comparison) + ", by cause",
               changesTable("Cause", names, requestRows(comparison), "Requests"), Part::Rank::Main);
    addInWords(outline, "Where the bytes go", changesTable("Category", names, ledgerChanges(comparison)),
               Part::Rank::Main);
    addInWords(outline, sizesTitle(comparison) + ", by cause",
               waterfallTable(names, comparison.allocated, estimateMarks(comparison)), Part::Rank::Detail);
    addInWords(outline, neededTitle(comparison) + ", by cause",
               waterfallTable(names, comparison.needed.value_or(Waterfall()), {}), Part::Rank::Detail);
    addInWords(outline, "Shapes and strides that changed", tensorsTable(comparison), Part::Rank::Detail);
    if (outline.parts.size() > count)
        outline.parts.push_back({"Why they differ",
                                 Picture{[&comparison](double width) { return causesFigure(comparison, width); }},
                                 Part::Rank::Main});
}

void addEachSide(Outline& outline, const Comparison& comparison) {
    const Result& before = *comparison.before;
    const Result& after = *comparison.after;
    std::vector<FindingChange> remarks = comparison.findings;
    std::erase_if(remarks, [&](const FindingChange& change) {
        return change.trend == Trend::Same || comparison.findingOf(change).severity > Severity::Info;
    });
    if (!remarks.empty())
        outline.parts.push_back({"Remarks that changed", listedChanges(comparison, remarks)});
    fileUnder(outline, ReportSection::Findings);
    if (!before.map.buffers().empty()) {
        // Its subjects would be described as the later side's.
        outline.parts.push_back({"Map of " + comparison.names.before, Picture{[&before](double width) {
                                     return MapFigure(before).whole({.width = width}).withoutSubjects();
                                 }}});
    }
    if (!after.map.buffers().empty()) {
        outline.parts.push_back(
            {"Map of " + comparison.names.after,
             Picture{[&after](double width) { return MapFigure(after).whole({.width = width}); }, true}});
    }
    fileUnder(outline, ReportSection::Map);
    if (before.scenario.proposal)
        addAdoption(outline, before, comparison.names.before);
    addAdoption(outline, after, comparison.names.after);
    fileUnder(outline, ReportSection::PyTorch);
    addBullets(outline, "Notes on " + comparison.names.before, remarksOn(before));
    addBullets(outline, "Notes on " + comparison.names.after, remarksOn(after));
    fileUnder(outline, ReportSection::Notes);
}

TextTable lineupTable(const std::vector<LineupRow>& rows) {
    constexpr std::size_t page = 100;
    const auto widthOf = [](const LineupColumn& column, std::size_t most) {
        std::size_t width = textColumns(column.title);
        for (const std::string& cell : column.cells)
            width = std::max(width, textColumns(cell));
        return std::min(width + 2, most);
    };
    LineupColumn names{"Layout"};
    LineupColumn remarks{"Remark"};
    for (const LineupRow& row : rows) {
        names.cells.push_back(row.name);
        remarks.cells.push_back(remarkOf(row, rows));
    }
    TextTable table{{{names.title, widthOf(names, 30)}}};
    std::size_t used = table.columns.front().width;
    for (const std::string& name : names.cells)
        table.rows.push_back({name});
    const auto add = [&](const LineupColumn& column, std::size_t width, Align align) {
        table.columns.push_back({column.title, width, align});
        used += width;
        for (std::size_t index = 0; index < rows.size(); ++index)
            table.rows[index].push_back(column.cells[index]);
    };
    for (const LineupColumn& column : lineupColumns(rows)) {
        if (const std::size_t width = widthOf(column, 14);
            !column.isOptional || used + width + widthOf(remarks, 38) <= page)
            add(column, width, Align::Right);
    }
    if (std::ranges::count(remarks.cells, "") < std::ssize(rows))
        add(remarks, std::max(page, used + 10) - used, Align::Left);
    return table;
}

/// "a → b" for a pair; for a table, what all share, or else `mixed`.
std::string sharedText(const Comparison& comparison, std::string_view mixed, const auto& textOf) {
    const std::string first(textOf(*comparison.before));
    if (comparison.lineup.empty()) {
        const std::string last(textOf(*comparison.after));
        return first == last ? last : fmt::format("{} → {}", first, last);
    }
    const auto isAlike = [&](const NamedLayout& layout) { return textOf(*layout.result) == first; };
    return std::ranges::all_of(comparison.lineup, isAlike) ? first : std::string(mixed);
}

} // namespace

Outline outlineOf(const Comparison& comparison) {
    Outline outline{
        .title = sharedText(comparison, "Several models", [](const Result& side) { return side.scenario.modelName; }),
        .subtitle = sharedText(comparison, counted(comparison.lineup.size(), "layout"),
                               [](const Result& side) { return side.plan.model; }),
        .badge = sharedText(comparison, "Mixed", [](const Result& side) { return titleOf(side.map.provenance()); }),
        .verdict = verdictOf(comparison),
        .result = comparison.after.get()};
    if (!comparison.lineup.empty()) {
        const std::vector<LineupRow> rows = lineupRows(comparison.lineup);
        outline.verdict = lineupVerdict(rows);
        outline.parts.push_back(
            {"", Picture{[rows](double width) { return lineupFigure(rows, width).scene; }}, Part::Rank::Lead});
        addInWords(outline, "", lineupTable(rows), Part::Rank::Lead);
        fileUnder(outline, ReportSection::Summary);
        addCommands(outline, comparisonCommands(comparison));
        outline.parts.push_back(
            {fmt::format("{} against {}", comparison.names.after, comparison.names.before),
             Picture{[&comparison](double width) { return comparePageFigure(comparison, width, 1000); }}});
        fileUnder(outline, ReportSection::Map);
        return outline;
    }
    addComparePage(outline, comparison);
    fileUnder(outline, ReportSection::Summary);
    addCommands(outline, comparisonCommands(comparison));
    addCompareCauses(outline, comparison);
    fileUnder(outline, ReportSection::Changes);
    addEachSide(outline, comparison);
    return outline;
}

} // namespace kvatlas
