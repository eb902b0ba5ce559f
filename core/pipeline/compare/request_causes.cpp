#include "pipeline/compare/request_causes.h"

#include "analysis/capacity.h"
#include "analysis/waterfall.h"
#include "base/text.h"
#include "map/occupancy.h"
#include "map/wording.h"

#include <array>
#include <cmath>
#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <utility>

namespace kvatlas {
namespace {

enum class RequestTerm {
    Replicas,
    // The budget, whole or in three parts
    Budget,
    Card,
    Weights,
    Reserve,
    // What one request keeps
    Length,
    TokenBytes,
    TokensKept,
    StateSize,
    StatesHeld,
    PartFilled,
    Padding,
    // Shares of the budget
    Uncharged,
    OutsidePools,
    Passing,
    Stranded,
    Capped,
    // In requests
    Fraction,
};

constexpr std::array<std::pair<std::string_view, std::string_view>, 18> termNames = {{
    {"replicas", "Data-parallel replicas"},
    {"budget", "Budget"},
    {"card", "Card memory"},
    {"weights", "Weights"},
    {"reserve", "Activations and headroom"},
    {"request_length", "Request length"},
    {"token_bytes", "Keys and values of a token"},
    {"tokens_kept", "Share of tokens that is kept"},
    {"state_size", "Size of a state"},
    {"states_held", "States held by a request"},
    {"whole_blocks", "Rounding to whole blocks"},
    {"padding", "Padding in a request's pages"},
    {"uncharged", "Cache beyond the budget"},
    {"outside_pools", "Budget outside the pools"},
    {"passing", "Blocks held in passing"},
    {"stranded", "Room stranded by a full pool"},
    {"request_cap", "Room idle at the request cap"},
    {"whole_requests", "Rounding to whole requests"},
}};

class RequestTerms {
public:
    struct Quantity {
        double value = 0;
        std::string text;
    };

    Quantity& operator[](RequestTerm term) { return m_terms.at(static_cast<std::size_t>(term)); }

    [[nodiscard]] double requests() const {
        using enum RequestTerm;
        const double budget = of(Budget) + of(Card) - of(Weights) - of(Reserve);
        const double held = 1 + of(Uncharged) - of(OutsidePools) - of(Passing) - of(Stranded) - of(Capped);
        const double each = (of(Length) * of(TokenBytes) * of(TokensKept)) + (of(StateSize) * of(StatesHeld)) +
                            of(PartFilled) + of(Padding);
        return of(Replicas) * ((budget * held / std::max(each, 1.0)) - of(Fraction));
    }

private:
    [[nodiscard]] double of(RequestTerm term) const { return m_terms.at(static_cast<std::size_t>(term)).value; }

    std::array<Quantity, termNames.size()> m_terms;
};

RequestTerms::Quantity sizeTerm(double bytes, std::string_view mark = "") {
    const Bytes size = bytesFrom(std::round(std::abs(bytes)));
    return {bytes, size.isZero() ? "none" : fmt::format("{}{}{}", mark, bytes < 0 ? "-" : "", toText(size))};
}

bool followsFromCard(const Result& result) {
    const DeviceBudget& device = result.plan.device;
    return device.weights && device.origin != BudgetOrigin::None && device.origin != BudgetOrigin::Fixed;
}

void setBudgetTerms(RequestTerms& terms, const Result& result, double budget, bool inParts) {
    if (!inParts) {
        terms[RequestTerm::Budget] = sizeTerm(budget, sizeMark(result.map.pool()));
        return;
    }
    const double card = result.plan.device.total.toDouble();
    const double weights = result.plan.device.weights.value_or(Bytes()).toDouble();
    terms[RequestTerm::Card] = sizeTerm(card);
    terms[RequestTerm::Weights] = sizeTerm(weights, "~");
    terms[RequestTerm::Reserve] = sizeTerm(card - weights - budget, "~");
}

/// The caches that grow with tokens. A layer may have several.
std::size_t tokenCachesIn(const Pool& pool) {
    std::size_t count = 0;
    for (const Group& group : pool.groups)
        count += group.kind == GroupKind::Mamba ? 0 : group.layers.size();
    return count;
}

void setRequestTerms(RequestTerms& terms, const MemoryMap& map, bool hasSameCaches) {
    const Pool& pool = map.pool();
    Ledger kept;
    for (const Ledger& ledger : requestLedgers(map, pool.requestLength)) {
        for (const Category category : allCategories)
            kept[category] += ledger[category];
    }
    double tokenBytes = 0;
    double stateSize = 0;
    for (const View& view : map.views()) {
        const Group& group = map.group(view.group);
        const double payload = view.borrowedFrom ? 0 : (view.bytesPerBlock() - view.paddingPerBlock()).toDouble();
        if (group.kind != GroupKind::Mamba)
            tokenBytes += payload / static_cast<double>(group.demand.tokensPerBlock);
        else if (!isDraftState(view.role))
            stateSize += payload;
    }
    const auto length = static_cast<double>(pool.requestLength);
    // A token's whole size compares only between the same caches. Else it is what a request keeps for each token.
    if (!hasSameCaches)
        tokenBytes = kept[Category::Kv].toDouble() / length;
    const double share = tokenBytes > 0 ? kept[Category::Kv].toDouble() / (length * tokenBytes) : 1;
    const double states = stateSize > 0 ? kept[Category::State].toDouble() / stateSize : 0;
    terms[RequestTerm::Length] = {length, grouped(pool.requestLength)};
    terms[RequestTerm::TokenBytes] = sizeTerm(tokenBytes);
    terms[RequestTerm::TokensKept] = {share, fmt::format("{:.1f}%", 100 * share)};
    terms[RequestTerm::StateSize] = sizeTerm(stateSize);
    terms[RequestTerm::StatesHeld] = {states, fmt::format("{:.3g}", states)};
    terms[RequestTerm::PartFilled] = sizeTerm(kept[Category::Unused].toDouble());
    terms[RequestTerm::Padding] = sizeTerm((kept.total() - kept.usable() - kept[Category::Unused]).toDouble());
}

/// The bytes of one id space, or of all those in an arena.
struct PoolRoom {
    double usable = 0;
    double each = 0; ///< What one request keeps.
    double passing = 0;

    [[nodiscard]] double holds() const { return (usable - passing) / each; }
};

/// Those that requests draw on.
std::vector<PoolRoom> roomsOf(const Pool& pool, Count requests) {
    std::vector<PoolRoom> rooms(pool.spaceCount());
    for (const Group& group : pool.groups) {
        const bool isShared = pool.isInArena(group.space);
        const double id = idBytes(pool, group).toDouble();
        PoolRoom& room = rooms.at(isShared ? mainSpace.index : group.space.index);
        room.usable = isShared ? pool.arenaRoom().toDouble()
                               : id * static_cast<double>(usableBlocks(pool, pool.blocksIn(group.space), 0));
        room.each += id * static_cast<double>(keptBy(pool, group, pool.requestLength).blocks);
        room.passing += id * static_cast<double>(passingBlocksOf(pool, group, pool.requestLength, requests));
    }
    std::erase_if(rooms, [](const PoolRoom& room) { return room.each == 0; });
    return rooms;
}

void setPoolTerms(RequestTerms& terms, const Pool& pool, const Occupancy& fitting, double budget) {
    const std::vector<PoolRoom> rooms = roomsOf(pool, fitting.requests);
    const auto fullest = std::ranges::min_element(rooms, {}, &PoolRoom::holds);
    const auto requests = static_cast<double>(fitting.requests);
    const double fraction = fitting.limitedBy ? std::clamp(fullest->holds() - requests, 0.0, 1.0) : 0;
    double usable = 0;
    double passing = 0;
    double idle = 0;
    for (auto room = rooms.begin(); room != rooms.end(); ++room) {
        const double left = room->usable - ((requests + fraction) * room->each);
        // What the fullest pool has beyond a whole request, admission keeps free.
        const double busy = fitting.limitedBy && room == fullest ? left : std::min(left, room->passing);
        usable += room->usable;
        passing += busy;
        idle += left - busy;
    }
    double uncharged = 0;
    for (const Uncharged& part : pool.uncharged)
        uncharged += part.size.toDouble();
    const auto share = [&](double bytes) {
        return RequestTerms::Quantity{bytes / budget, sizeTerm(bytes, sizeMark(pool)).text};
    };
    terms[RequestTerm::Uncharged] = share(uncharged);
    terms[RequestTerm::OutsidePools] = share(budget + uncharged - usable);
    terms[RequestTerm::Passing] = share(passing);
    terms[RequestTerm::Stranded] = share(fitting.limitedBy ? idle : 0);
    terms[RequestTerm::Capped] = share(fitting.limitedBy ? 0 : idle);
    terms[RequestTerm::Fraction] = {fraction, fmt::format("{:.2f} left", fraction)};
}

std::optional<RequestTerms> termsOf(const Result& result, const Result& other) {
    const Pool& pool = result.map.pool();
    if (!pool.known.use() || result.map.views().empty())
        return std::nullopt;
    const std::optional<Occupancy> fitting = occupancyOf(pool, pool.requestLength);
    const double budget = pool.budget.value_or(pool.plannedBytes()).toDouble();
    if (!fitting || budget == 0 || roomsOf(pool, 0).empty())
        return std::nullopt;
    RequestTerms terms;
    const Count replicas = result.plan.dataParallel.value_or(1);
    terms[RequestTerm::Replicas] = {static_cast<double>(replicas), grouped(replicas)};
    setBudgetTerms(terms, result, budget, followsFromCard(result) && followsFromCard(other));
    setRequestTerms(terms, result.map, tokenCachesIn(pool) == tokenCachesIn(other.map.pool()));
    setPoolTerms(terms, pool, *fitting, budget);
    return terms;
}

Count requestsOfAllReplicas(const Result& result) {
    return checkedProduct(requestsThatFit(result.map.pool()).value_or(0), result.plan.dataParallel.value_or(1));
}

} // namespace

std::optional<RequestWaterfall> requestWaterfall(const Result& before, const Result& after) {
    std::optional<RequestTerms> terms = termsOf(before, after);
    std::optional<RequestTerms> later = termsOf(after, before);
    if (!terms || !later || *before.scenario.config.values != *after.scenario.config.values)
        return std::nullopt;
    RequestWaterfall waterfall{requestsOfAllReplicas(before), requestsOfAllReplicas(after)};
    for (std::size_t index = 0; index < termNames.size(); ++index) {
        const auto term = static_cast<RequestTerm>(index);
        const double was = terms->requests();
        const RequestTerms::Quantity old = std::exchange((*terms)[term], (*later)[term]);
        const auto& [name, title] = termNames.at(index);
        if (const double change = terms->requests() - was; std::abs(change) > 1e-9)
            waterfall.causes.push_back({std::string(name), std::string(title), old.text, (*later)[term].text, change});
    }
    return waterfall;
}

std::string changeText(const RequestCause& cause, std::string_view estimateMark) {
    const auto tenths = static_cast<Count>(std::llround(10 * std::abs(cause.change)));
    return fmt::format("{}{}.{}", changeLead(cause.change > 0, estimateMark), grouped(tenths / 10), tenths % 10);
}

bool isVisible(const RequestCause& cause) {
    return std::abs(cause.change) >= 0.05;
}

} // namespace kvatlas
