#include "base/text.h"
#include "figure/inspector/agreement_facts.h"
#include "figure/inspector/describe.h"
#include "figure/map/map_figure.h"
#include "figure/overview/overview.h"
#include "figure/overview/segments_figure.h"
#include "figure/sharing/sharing_figure.h"
#include "figure/strides/strides_figure.h"
#include "figure/wording/cache_use.h"
#include "figure/wording/pool_facts.h"
#include "figure/wording/result_facts.h"
#include "figure/wording/server_facts.h"
#include "pipeline/advice/first_change.h"
#include "report/capacity_parts.h"
#include "report/finding_outline.h"
#include "report/outline.h"
#include "report/replay_outline.h"
#include "report/transfer_outline.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

using Rank = Part::Rank;

TextTable ledgerTable(const Result& result) {
    const Pool& pool = result.map.pool();
    const Budgeted budgeted(pool);
    TextTable table{{{"Category", 32}, {"Size", 21, Align::Right}, {"Share", 15, Align::Right}}};
    const bool isExact = sizeMark(pool).empty();
    if (isExact)
        table.columns.push_back({"Bytes", 32, Align::Right});
    for (const CachePart& part : cacheUseOf(result).parts) {
        table.rows.push_back(
            {part.title, budgeted(part.size), budgeted(percentText(part.size, result.ledger.total()))});
        if (isExact)
            table.rows.back().push_back(grouped(part.size.count()));
    }
    return table;
}

std::vector<Fact> keyPointsOf(const Result& result) {
    std::vector<Fact> points;
    if (const FirstChange change = firstChange(result); !change.title.empty()) {
        std::string text = change.flags.empty() ? change.title : fmt::format("{} ({}).", change.title, change.flags);
        for (const std::string& sentence : {change.gain, change.price})
            text += sentence.empty() ? "" : " " + sentence;
        points.push_back({change.endsFault ? "Change first" : "To hold more", std::move(text)});
    }
    if (std::string waste = largestWasteText(result); !waste.empty())
        points.push_back({"Largest waste", std::move(waste)});
    return points;
}

/// What people look for in the engine's log.
std::vector<Fact> loggedFacts(const Result& result) {
    std::vector<Fact> facts = sizingFacts(result);
    std::erase_if(facts, [](const Fact& fact) { return fact.label != "Blocks" && !fact.label.starts_with("Logged"); });
    return facts;
}

/// What the overview draws, for formats that do not.
void addOverviewInWords(Outline& outline, const Result& result) {
    const Pool& pool = result.map.pool();
    if (const std::optional<ServerState>& server = result.observation.server) {
        outline.parts.push_back({fmt::format("{}, {}", serverTitle, readingText(*server)),
                                 factsTable(serverFacts(*server)), Rank::Lead, true});
    }
    if (result.map.buffers().empty() || result.snapshot)
        return;
    // A transfer's report is not about the cache's size.
    const Rank rank = result.transfer ? Rank::Detail : Rank::Lead;
    outline.parts.push_back(
        {fmt::format("Where the bytes go: {} allocated, {}", Budgeted(pool)(result.ledger.total()), ledgerBasis(pool)),
         LetterBars{{{"", &result}}}, rank});
    const Rank ofTables = std::max(rank, Rank::Main);
    addInWords(outline, "", ledgerTable(result), ofTables);
    addInWords(outline, "Pools", factsTable(poolFacts(pool)), ofTables);
    if (!pool.hasNamedPools())
        addInWords(outline, "The pool", factsTable(loggedFacts(result)), ofTables);
}

} // namespace

Outline outlineOf(const Result& result) {
    if (result.replay && !result.transfer)
        return replayOutline(result);
    Outline outline{result.scenario.modelName, result.plan.model, std::string(titleOf(result.map.provenance())),
                    verdictOf(result), &result};
    if (!result.transfer)
        outline.keyPoints = [&result] { return keyPointsOf(result); };
    std::vector<Part>& parts = outline.parts;
    const bool isDrawn = !result.map.buffers().empty();
    const auto overview = [&result](double width) {
        return overviewFigure(result, {.width = width, .withFindings = false}).whole();
    };
    const bool leadsWithFault = addLeadingCase(outline, result);
    parts.push_back(
        {leadsWithFault ? "The whole cache" : "", Picture{overview}, leadsWithFault ? Rank::Main : Rank::Lead});
    fileUnder(outline, ReportSection::Summary);
    addTransfer(outline, result);
    fileUnder(outline, ReportSection::Transfer);
    addOverviewInWords(outline, result);
    if (result.snapshot)
        addFacts(outline, "PyTorch's allocator", snapshotFacts(*result.snapshot), Rank::Main);
    addFacts(outline, "On real memory", allocationFacts(result), Rank::Lead);
    fileUnder(outline, ReportSection::Summary);
    addFindings(outline, findingsOf(result));
    const Section checks = describeAgreement(result);
    addFacts(outline, checks.title, checks.facts, Rank::Main);
    fileUnder(outline, ReportSection::Findings);
    if (isDrawn) {
        const auto map = [&result](double width) { return MapFigure(result).whole({.width = width}); };
        parts.push_back({"Map", Picture{.draw = map, .isMap = true}, Rank::Main});
        fileUnder(outline, ReportSection::Map);
        parts.push_back({"Strides", Picture{[&result](double width) { return stridesFigure(result, {width}); }}});
        fileUnder(outline, ReportSection::Strides);
        parts.push_back({"Sharing", Picture{[&result](double width) { return sharingFigure(result, width, {}); }}});
        fileUnder(outline, ReportSection::Sharing);
    }
    addCapacity(outline, result);
    fileUnder(outline, ReportSection::Capacity);
    addFacts(outline, "Totals", totalFacts(result));
    if (result.snapshot)
        addFacts(outline, "Segments", segmentFacts(*result.snapshot));
    addFacts(outline, "Groups", groupFacts(result.map.pool()));
    addFacts(outline, "Tables", tableFacts(result.map));
    for (const Section& section : describeDerivations(result))
        addFacts(outline, "Arithmetic: " + section.title, section.facts);
    fileUnder(outline, ReportSection::Arithmetic);
    addAdoption(outline, result, "this layout");
    fileUnder(outline, ReportSection::PyTorch);
    addBullets(outline, "Notes", remarksOn(result));
    fileUnder(outline, ReportSection::Notes);
    addCommands(outline, commandsOf(result));
    return outline;
}

} // namespace kvatlas
