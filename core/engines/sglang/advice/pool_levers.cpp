#include "engines/sglang/advice/pool_levers.h"

#include "base/text.h"
#include "engines/sglang/advice/pool_balance.h"
#include "engines/sglang/mem_cache/allocation_sizing.h"
#include "engines/sglang/mem_cache/mamba_pool.h"
#include "engines/sglang/memory/cuda_graphs.h"
#include "map/occupancy.h"

#include <fmt/format.h>

namespace kvatlas::sglang {
namespace {

constexpr std::string_view windowRatioFlag = "--swa-full-tokens-ratio";
constexpr std::string_view stateRatioFlag = "--mamba-full-memory-ratio";
constexpr std::string_view stateCountFlag = "--max-mamba-cache-size";
constexpr std::string_view requestsFlag = "--max-running-requests";

std::optional<IdSpace> spaceSizedBy(const Pool& pool, std::string_view flag) {
    const auto label = std::ranges::find(pool.labels, flag, &SpaceLabel::sizedBy);
    if (label == pool.labels.end() || pool.arena)
        return std::nullopt;
    return IdSpace{static_cast<std::size_t>(label - pool.labels.begin())};
}

/// Without an exponent, and without zeros at its end.
Setting ratioSetting(std::string_view flag, double ratio) {
    std::string text = fmt::format("{:.7f}", ratio);
    text.erase(text.find_last_not_of('0') + 1);
    return {std::string(flag), text.ends_with('.') ? text.substr(0, text.size() - 1) : text};
}

Move resizePool(std::string_view pool, bool grows, std::string priceOfShrinking, Setting setting) {
    return {grows ? fmt::format("move memory to the {} pool", pool)
                  : fmt::format("move memory from the {} pool to full attention", pool),
            grows ? "Full attention has fewer tokens, for longer requests and for cached prefixes."
                  : std::move(priceOfShrinking),
            1,
            {std::move(setting)}};
}

std::string priceOfFewerStates(const RuntimeContext& context) {
    return fmt::format("Fewer requests can run, however short they are{}.",
                       context.hasRadixCache ? ", and the radix cache keeps fewer states to resume from" : "");
}

Lever balanceWindows(const RuntimeContext& context, const PoolBalance& balance, IdSpace windows, Count requests) {
    const RatioRange range = balance.windowRatios(windows, requests);
    const double present = context.swaFullTokensRatio;
    if (range.holds(present))
        return {};
    const double ratio = range.roundest(present);
    return {resizePool(
        "window", ratio > present,
        fmt::format("Fewer short requests fit{}.",
                    context.hasRadixCache ? ", and a prefix is reused only while its last window is cached" : ""),
        ratioSetting(windowRatioFlag, ratio))};
}

Lever balanceStates(const RuntimeContext& context, const PoolBalance& balance, Count requests) {
    const RatioRange range = balance.stateRatios(requests);
    const double present = context.mambaFullMemoryRatio;
    if (range.holds(present))
        return {};
    const double ratio = range.roundest(present);
    return {resizePool("state", ratio > present, priceOfFewerStates(context), ratioSetting(stateRatioFlag, ratio))};
}

Setting stateCountSetting(const RuntimeContext& context, Count requests) {
    const Count slotCount = checkedProduct(requests, slotsPerRequest(context) * context.args.parallel.attnDpSize);
    return {std::string(stateCountFlag), std::to_string(slotCount)};
}

/// A pure state model stores nothing for a token, but SGLang gives it only one context's worth of them.
std::vector<Lever> pureStateLevers(const Pool& pool) {
    const Count requests = pool.requestSlots.value_or(1);
    const Count tokens = checkedProduct(requests, pool.requestLength + 1);
    const Move index{fmt::format("set max_total_num_tokens to {}", counted(tokens, "token")),
                     "The allocator's free list takes 8 bytes a token, outside the budget.",
                     1,
                     {{"--max-total-tokens", std::to_string(tokens)}}};
    const Move states{"give the state pool nearly all of the budget",
                      "Less of the card stays free.",
                      1,
                      {ratioSetting(stateRatioFlag, 50)}};
    return {{index}, spaceSizedBy(pool, stateRatioFlag) ? Lever{states} : Lever()};
}

/// What the pools hold, were there no cap on requests.
Count uncappedRequests(Pool pool) {
    pool.requestSlots.reset();
    Count requests = UINT64_MAX;
    for (IdSpace space; space.index < pool.spaceCount(); ++space.index) {
        // Scratch for draft tokens grows with the cap.
        const bool isScratch = space != mainSpace && pool.labels.at(space.index).sizedBy.empty();
        if (const auto held =
                pool.arena ? occupancyOf(pool, pool.requestLength) : occupancyIn(pool, space, pool.requestLength);
            held && !isScratch)
            requests = std::min(requests, held->requests);
    }
    return requests == UINT64_MAX ? 0 : requests;
}

/// In steps, since the reserve may not hold the request table of all that the pools have room for.
Lever largerCaps(const RuntimeContext& context, Count present, Count room) {
    Lever lever;
    for (const Count requests : {room / 16, room / 4, room / 2, room}) {
        if (requests > present)
            lever.push_back(runRequests(context, requests));
    }
    return lever;
}

} // namespace

Move runRequests(const RuntimeContext& context, Count requests) {
    const Count total = checkedProduct(requests, context.args.parallel.attnDpSize);
    Move move{fmt::format("let {} run at a time", counted(total, "request")),
              "Each takes a row of the request table, and larger batches decode more slowly.",
              1,
              {{std::string(requestsFlag), std::to_string(total)}}};
    const GraphPhaseArgs& given = context.args.graphs.decode;
    const Count largest = std::max(usualDecodeMaxBs(context), earlyGraphsOf(context).decodeMaxBs);
    if (context.has(Change::GraphsFollowRequests) && requests > largest && !given.maxBs && given.bs.empty()) {
        move.settings.push_back({"--cuda-graph-max-bs-decode", std::to_string(largest)});
        move.price += fmt::format(" Those above {} run without a CUDA graph.", grouped(largest));
    }
    return move;
}

std::vector<Lever> poolLevers(const RuntimeContext& context, const Planned& from) {
    const Pool& pool = from.pool;
    if (pool.groups.empty())
        return {};
    if (pool.groups.front().layers.empty() && context.model.fullLayers.empty())
        return pureStateLevers(pool);
    const PoolBalance balance(pool, pool.requestLength);
    const Count balanced = std::max<Count>(balance.requests(), 1);
    const Count cap =
        requestsPerRank(context).value_or(std::max<Count>(pool.requestSlots.value_or(0), leastEstimatedRequests));
    const Count requests = std::min(balanced, cap);

    // A ratio follows the budget, but a count must fit the low end of an estimate.
    const double share =
        from.plan.range && pool.budget > Bytes() ? from.plan.range->low.budget.toDouble() / pool.budget->toDouble() : 1;
    const Count sure = std::max<Count>(static_cast<Count>(static_cast<double>(balanced) * share), 1);

    Lever resize;
    if (const std::optional<IdSpace> windows = spaceSizedBy(pool, windowRatioFlag))
        resize = balanceWindows(context, balance, *windows, requests);
    else if (spaceSizedBy(pool, stateRatioFlag))
        resize = balanceStates(context, balance, requests);
    else if (const std::optional<IdSpace> states = spaceSizedBy(pool, stateCountFlag))
        resize = {resizePool("state", std::min(sure, cap) * slotsPerRequest(context) >= pool.blocksIn(*states),
                             priceOfFewerStates(context), stateCountSetting(context, std::min(sure, cap)))};
    else if (spaceSizedBy(pool, requestsFlag) && balanced < cap)
        resize = {{fmt::format("size the pools for {}", counted(sure * context.args.parallel.attnDpSize, "request")),
                   "No more than that run, however short they are.", 1, runRequests(context, sure).settings}};

    const Count room = spaceSizedBy(pool, requestsFlag) ? sure : uncappedRequests(pool);
    return {resize, largerCaps(context, pool.requestSlots.value_or(0), room)};
}

std::vector<Lever> poolRepairs(const RuntimeContext& context) {
    Lever lever;
    if (context.model.mamba) {
        for (const Count requests : {4U, 1U})
            lever.push_back({fmt::format("size the state pool for {}",
                                         counted(requests * context.args.parallel.attnDpSize, "request")),
                             "No more than that run, however short they are.",
                             2,
                             {stateCountSetting(context, requests)}});
    } else if (context.isHybridSwa) {
        lever.push_back(resizePool("window", true, "", ratioSetting(windowRatioFlag, 1)));
        lever.back().cost = 1.5; // Leaving a smaller ratio out comes first.
        lever.push_back({"keep all layers in one pool",
                         "The sliding-window layers keep every token.",
                         2,
                         {{"--disable-hybrid-swa-memory", ""}}});
    }
    return {lever};
}

Move sizePoolsFor(const RuntimeContext& context, const Pool& pool, Count requests, Count length) {
    Move move;
    if (context.model.mamba && !context.hasUnifiedMemory) {
        move.settings.push_back(stateCountSetting(context, requests));
        move.price = "The state pool holds no more requests than these.";
        if (context.model.fullLayers.empty())
            move.settings.push_back({"--max-total-tokens", std::to_string(checkedProduct(requests, length + 1))});
    } else if (const std::optional<IdSpace> windows = spaceSizedBy(pool, windowRatioFlag)) {
        const double needed = neededWindowRatio(pool, *windows, requests, length);
        const RatioRange range{needed, std::min(needed * 1.05, 1.0)};
        if (!range.holds(context.swaFullTokensRatio)) {
            move.settings.push_back(ratioSetting(windowRatioFlag, range.roundest(needed)));
            move.price = "The window pool is sized for requests of this length.";
        }
    }
    return move;
}

} // namespace kvatlas::sglang
