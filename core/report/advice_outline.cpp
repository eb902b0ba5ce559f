#include "report/advice_outline.h"

#include "base/text.h"
#include "figure/capacity/capacity_wording.h"
#include "pipeline/verdict/outlook.h"
#include "report/capacity_parts.h"
#include "report/replay_outline.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr std::size_t mostLayoutRows = 16;
constexpr std::size_t mostRefusedRows = 4;

void addSuggestion(Outline& outline, const Advice& advice, std::size_t index) {
    const Suggestion& suggestion = advice.suggestions[index];
    std::vector<std::string> items = {gainText(advice, suggestion)};
    for (const std::string& fault : suggestion.mends)
        items.push_back("Ends the fault: " + fault + ".");
    items.push_back("The price: " + suggestion.price);
    for (const std::string& caveat : suggestion.caveats)
        items.push_back("Warning: " + caveat);
    const std::string added = addedText(suggestion.edit);
    if (!suggestion.edit.remove.empty())
        items.push_back("Remove " + joined(suggestion.edit.remove, " and ") + (added.empty() ? "." : ", and add:"));
    outline.parts.push_back(
        {fmt::format("{}. {}", index + 1, suggestion.title), Bullets{std::move(items)}, Part::Rank::Lead});
    if (!added.empty())
        outline.parts.push_back({"", Code{.texts = {added}}, Part::Rank::Lead});
}

} // namespace

std::string layoutsTitle(const Advice& advice) {
    return fmt::format("Layouts of {}, for requests of {}", counted(cardsOf(advice.result->plan), "card"),
                       counted(advice.result->map.pool().requestLength, "token"));
}

TextTable layoutsTable(const Advice& advice) {
    TextTable table{{{"Layout", 29},
                     {"Least budget", 14, Align::Right},
                     {"Requests", 19, Align::Right},
                     {"Distinct tokens", 17, Align::Right},
                     {"Copies", 8, Align::Right},
                     {"Duplicated", 13, Align::Right}}};
    std::size_t refused = 0;
    for (const ParallelLayout& layout : advice.layouts) {
        const Result& result = *layout.result;
        refused += outlookOf(result) == Outlook::DoesNotStart ? 1 : 0;
        if ((table.rows.size() >= mostLayoutRows || refused > mostRefusedRows) && !layout.isPresent)
            continue;
        const Budgeted budgeted(result.map.pool());
        const std::optional<Bytes> budget = leastBudget(result);
        const std::optional<Load> load = loadOf(result);
        std::string requests = load ? budgeted(grouped(load->requests)) : "does not start";
        if (outlookOf(result) == Outlook::TooCloseToCall)
            requests = "too close to call";
        table.rows.push_back(
            {toText(layout.split) + (layout.isPresent ? " (now)" : ""),
             budget == Bytes() ? "none left" : budgeted(budget), std::move(requests),
             budgeted(load ? std::optional(load->tokens) : std::nullopt), grouped(layout.copies),
             load && layout.copies == 1 ? "none" : budgeted(load ? std::optional(layout.duplicated) : std::nullopt)});
    }
    if (const std::size_t left = advice.layouts.size() - table.rows.size(); left > 0)
        table.rows.push_back({fmt::format("and {} more", left), "", "", "", "", ""});
    return table;
}

Outline outlineOf(const Advice& advice) {
    const Result& result = *advice.result;
    Outline outline{result.scenario.modelName, result.plan.model, "Advice", verdictOf(advice), &result};
    addVerdictPicture(outline);
    for (std::size_t index = 0; index < advice.suggestions.size(); ++index)
        addSuggestion(outline, advice, index);
    fileUnder(outline, ReportSection::Advice);
    const bool countsRequests = advice.goal != Advice::Goal::MoreHits;
    if (!countsRequests)
        addMissesAndCurve(outline, result, Part::Rank::Main);
    if (countsRequests && advice.layouts.size() > 1 && advice.result->map.pool().blocksPerRequest(1) > 0)
        outline.parts.push_back({layoutsTitle(advice), layoutsTable(advice), Part::Rank::Main});
    if (countsRequests && !whyNoCapacity(result))
        addCapacityPicture(outline, result, alternativesOf(advice), Part::Rank::Main);
    addHostCache(outline, result);
    fileUnder(outline, ReportSection::Capacity);
    addCommands(outline, {commandLine(advice)});
    return outline;
}

} // namespace kvatlas
