#include "report/capacity_parts.h"

#include "analysis/capacity.h"
#include "base/text.h"
#include "figure/capacity_figure.h"
#include "figure/capacity_wording.h"
#include "figure/overview.h"
#include "pipeline/outlook.h"

#include <bit>
#include <cmath>
#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr std::size_t mostLayoutRows = 16;
constexpr std::size_t mostRefusedRows = 4;

std::string sizeOrDash(Bytes size) {
    return size.isZero() ? std::string(unknownText) : toText(size);
}

std::string perTokenText(double bytes) {
    return sizeOrDash(Bytes(static_cast<Count>(std::llround(bytes))));
}

TextTable lengthsTable(const Result& result) {
    const Pool& pool = result.map.pool();
    const Budgeted budgeted(pool);
    TextTable table{{{"Tokens in a request", 22, Align::Right},
                     {"At the prefill peak", 22, Align::Right},
                     {"While decoding", 18, Align::Right},
                     {"Tokens held", 18, Align::Right},
                     {"Their pages used", 20, Align::Right}}};
    const std::vector<Count> stops = lengthStops(result, 1);
    for (const Count length : stops) {
        const bool isPowerOfFour = std::has_single_bit(length) && std::countr_zero(length) % 2 == 0;
        if (!isPowerOfFour && length != pool.requestLength && length != stops.back())
            continue;
        Bytes usable;
        Bytes held;
        for (const Ledger& ledger : requestLedgers(result.map, length)) {
            usable += ledger.usable();
            held += ledger.total();
        }
        const Capacity capacity = capacityOf(pool, length).value();
        table.rows.push_back({grouped(length), budgeted(grouped(capacity.atPeak)), budgeted(grouped(capacity.decoding)),
                              budgeted(grouped(capacity.tokens)), percentText(usable, held)});
    }
    return table;
}

Picture capacityPicture(const Result& result, std::vector<Alternative> alternatives = {}) {
    return {[&result, others = std::move(alternatives)](double width) {
        const CapacityOptions options{.width = width, .length = result.map.pool().requestLength, .withWords = false};
        return capacityFigure(result, capacityChart(result, others), options).scene;
    }};
}

void addCapacityWords(Outline& outline, const Result& result, Part::Rank rank) {
    const Count length = result.map.pool().requestLength;
    std::vector<std::string> items = capacityNotes(result, length);
    items.insert(items.begin(), capacityHeadline(result, length));
    outline.parts.push_back({"Capacity", Bullets{std::move(items)}, rank});
}

void addHostCache(Outline& outline, const Result& result) {
    if (result.plan.host)
        outline.parts.push_back({"Offloaded to the host", hostTable(result), Part::Rank::Main});
}

Scene verdictPicture(const Verdict& verdict, double width) {
    Scene card(width);
    Rect text{margin + 16, 8, width - 2 * margin - 32};
    text.y = card.paragraph(text, verdict.headline, {largeFont});
    for (const std::vector<std::string>* lines : {&verdict.caveats, &verdict.details}) {
        const TextStyle style = lines == &verdict.caveats ? TextStyle{boldFont, Ink::Warning} : TextStyle{bodyFont};
        for (const std::string& line : *lines)
            text.y = card.paragraph(text, line, style) + 2;
    }
    card.setHeight(card.paragraph(text, verdict.assumptions, {smallFont, Ink::Muted}) + 8);
    Scene scene(width);
    scene.setHeight(placeCard(scene, 12, card, verdict.severity));
    return scene;
}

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
        {fmt::format("{}. {}", index + 1, suggestion.title), Bullets{std::move(items)}, Part::Rank::Main});
    if (!added.empty())
        outline.parts.push_back({"", Code{.texts = {added}}, Part::Rank::Main});
}

} // namespace

TextTable costTable(const Pool& pool, Count length) {
    TextTable table{{{"Groups", 27},
                     {"Fixed", 13, Align::Right},
                     {"Each token", 13, Align::Right},
                     {"Up to", 11, Align::Right},
                     {"Peak blocks", 13, Align::Right},
                     {"Decoding", 11, Align::Right},
                     {"Slots used", 12, Align::Right}}};
    const auto cellsOf = [](const GroupCost& cost) -> std::vector<std::string> {
        return {"",
                sizeOrDash(cost.fixed),
                perTokenText(cost.bytesPerToken),
                cost.growsUntil ? grouped(*cost.growsUntil) : "",
                grouped(cost.peakBlocks),
                grouped(cost.decodingBlocks),
                cost.fill ? fmt::format("{:.1f}%", 100 * *cost.fill) : ""};
    };
    GroupCost sum;
    std::vector<int> alike;
    for (std::size_t index = 0; index < pool.groups.size(); ++index) {
        const Group& group = pool.groups[index];
        const GroupCost cost = costOf(pool, group, length);
        sum.fixed += cost.fixed;
        sum.bytesPerToken += cost.bytesPerToken;
        sum.peakBlocks += cost.peakBlocks;
        sum.decodingBlocks += cost.decodingBlocks;
        alike.push_back(static_cast<int>(index));
        std::vector<std::string> cells = cellsOf(cost);
        if (index + 1 < pool.groups.size() && pool.groups[index + 1].kind == group.kind &&
            cellsOf(costOf(pool, pool.groups[index + 1], length)) == cells)
            continue;
        cells.front() =
            fmt::format("{}: {}{}", rangesText(alike), kindText(group.kind), alike.size() > 1 ? ", each" : "");
        table.rows.push_back(std::move(cells));
        alike.clear();
    }
    if (pool.groups.size() > 1)
        table.rows.emplace_back(cellsOf(sum)).front() = "All";
    return table;
}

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
        const std::optional<Load> load = loadOf(result);
        std::string requests = load ? budgeted(grouped(load->requests)) : "does not start";
        if (outlookOf(result) == Outlook::TooCloseToCall)
            requests = "too close to call";
        table.rows.push_back(
            {toText(layout.split) + (layout.isPresent ? " (now)" : ""), budgeted(leastBudget(result)),
             std::move(requests), budgeted(load ? std::optional(load->tokens) : std::nullopt), grouped(layout.copies),
             load && layout.copies == 1 ? "none" : budgeted(load ? std::optional(layout.duplicated) : std::nullopt)});
    }
    if (const std::size_t left = advice.layouts.size() - table.rows.size(); left > 0)
        table.rows.push_back({fmt::format("and {} more", left), "", "", "", "", ""});
    return table;
}

TextTable hostTable(const Result& result) {
    TextTable table{{{"", 32}, {"", 21, Align::Right}, {"", 47, Align::Left, true}}};
    for (const Fact& fact : hostFacts(result))
        table.rows.push_back({fact.label, fact.value, fact.note});
    return table;
}

void addCapacity(Outline& outline, const Result& result) {
    if (whyNoCapacity(result))
        return;
    const Pool& pool = result.map.pool();
    addCapacityWords(outline, result, Part::Rank::Detail);
    outline.parts.push_back({"", capacityPicture(result)});
    outline.parts.push_back({"Requests that fit, by length", lengthsTable(result)});
    outline.parts.push_back(
        {fmt::format("What a request of {} takes from the pool", counted(pool.requestLength, "token")),
         costTable(pool, pool.requestLength)});
    addHostCache(outline, result);
}

Outline outlineOf(const Advice& advice) {
    const Result& result = *advice.result;
    Outline outline{result.scenario.modelName, result.plan.model, "Advice", verdictOf(advice), &result};
    outline.parts.push_back(
        {"", Picture{[verdict = outline.verdict](double width) { return verdictPicture(verdict, width); }},
         Part::Rank::Main});
    for (std::size_t index = 0; index < advice.suggestions.size(); ++index)
        addSuggestion(outline, advice, index);
    if (advice.layouts.size() > 1 && advice.result->map.pool().blocksPerRequest(1) > 0)
        outline.parts.push_back({layoutsTitle(advice), layoutsTable(advice), Part::Rank::Main});
    if (!whyNoCapacity(result)) {
        addCapacityWords(outline, result, Part::Rank::Main);
        outline.parts.push_back({"", capacityPicture(result, alternativesOf(advice)), Part::Rank::Main});
    }
    addHostCache(outline, result);
    outline.parts.push_back({"Reproduce", Code{.texts = {commandLine(advice)}}, Part::Rank::Main});
    return outline;
}

} // namespace kvatlas
