#include "report/capacity_parts.h"

#include "analysis/capacity.h"
#include "base/text.h"
#include "figure/capacity/capacity_wording.h"

#include <bit>
#include <cmath>
#include <fmt/core.h>

namespace kvatlas {
namespace {

std::string sizeOrNone(Bytes size) {
    return size.isZero() ? "none" : toText(size);
}

std::string perTokenText(double bytes) {
    return sizeOrNone(Bytes(static_cast<Count>(std::llround(bytes))));
}

TextTable lengthsTable(const Result& result) {
    const Pool& pool = result.map.pool();
    const Budgeted budgeted(pool);
    TextTable table{{{"Tokens in a request", 22, Align::Right},
                     {"Requests that fit", 20, Align::Right},
                     {"All at their peak", 20, Align::Right},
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
        table.rows.push_back({grouped(length), budgeted(grouped(capacity.requests)), budgeted(grouped(capacity.atPeak)),
                              budgeted(grouped(capacity.tokens)), percentText(usable, held)});
    }
    return table;
}

} // namespace

TextTable costTable(const Pool& pool, Count length) {
    TextTable table{{{"Groups", 26},
                     {"Fixed", 12, Align::Right},
                     {"Each token", 12, Align::Right},
                     {"Up to token", 13, Align::Right},
                     {"Blocks kept", 13, Align::Right},
                     {"At its peak", 12, Align::Right},
                     {"Slots used", 12, Align::Right}}};
    if (pool.hasNamedPools()) {
        table = {{{"Groups", 21},
                  {"Fixed", 12, Align::Right},
                  {"Each token", 12, Align::Right},
                  {"Up to", 9, Align::Right},
                  {"Kept", 19, Align::Right},
                  {"At its peak", 19, Align::Right},
                  {"Used", 8, Align::Right}}};
    }
    // The ids of named pools are of different kinds, so they have no sum.
    const auto idsText = [&](const Group* group, Count ids) {
        return !pool.hasNamedPools() ? grouped(ids) : group != nullptr ? roomText(pool, group->space, ids) : "";
    };
    const auto markedSize = [&](const std::string& text) {
        return text.ends_with('B') ? std::string(pageMark(pool)) + text : text;
    };
    const auto cellsOf = [&](const GroupCost& cost, const Group* group) -> std::vector<std::string> {
        return {"",
                markedSize(sizeOrNone(cost.fixed)),
                markedSize(perTokenText(cost.bytesPerToken)),
                cost.growsUntil ? grouped(*cost.growsUntil) : "",
                idsText(group, cost.keptBlocks),
                idsText(group, cost.peakBlocks),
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
        sum.keptBlocks += cost.keptBlocks;
        alike.push_back(static_cast<int>(index));
        std::vector<std::string> cells = cellsOf(cost, &group);
        if (index + 1 < pool.groups.size() && groupText(pool, pool.groups[index + 1]) == groupText(pool, group) &&
            cellsOf(costOf(pool, pool.groups[index + 1], length), &group) == cells)
            continue;
        cells.front() =
            fmt::format("{}: {}{}", rangesText(alike), groupText(pool, group), alike.size() > 1 ? ", each" : "");
        table.rows.push_back(std::move(cells));
        alike.clear();
    }
    if (pool.groups.size() > 1)
        table.rows.emplace_back(cellsOf(sum, nullptr)).front() = "All";
    return table;
}

void addCapacityPicture(Outline& outline, const Result& result, std::vector<Alternative> alternatives,
                        Part::Rank rank) {
    const Count length = result.map.pool().requestLength;
    std::vector<std::string> items = capacityNotes(result, length);
    items.insert(items.begin(), capacityHeadline(result, length));
    outline.parts.push_back({"Capacity", Bullets{std::move(items)}, rank});
    const auto draw = [&result, length, others = std::move(alternatives)](double width) {
        const CapacityOptions options{.width = width, .length = length, .withWords = false};
        return capacityFigure(result, capacityChart(result, others), options).scene;
    };
    outline.parts.push_back({"", Picture{draw}, rank});
}

void addHostCache(Outline& outline, const Result& result) {
    addFacts(outline, "Offloaded to the host", hostFacts(result), Part::Rank::Main);
}

void addCapacity(Outline& outline, const Result& result) {
    if (whyNoCapacity(result))
        return;
    const Pool& pool = result.map.pool();
    addCapacityPicture(outline, result, {}, Part::Rank::Detail);
    outline.parts.push_back({"Requests that fit, by length", lengthsTable(result)});
    outline.parts.push_back({fmt::format("What a request of {} takes from the pool{}",
                                         counted(pool.requestLength, "token"), pool.labels.size() > 1 ? "s" : ""),
                             costTable(pool, pool.requestLength)});
    addHostCache(outline, result);
}

} // namespace kvatlas
