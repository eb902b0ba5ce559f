#include "pipeline/device_fit.h"

#include "base/text.h"
#include "engines/engines.h"
#include "map/wording.h"
#include "pipeline/verdict/outlook.h"
#include "source/arguments.h"

#include <bit>
#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr std::string_view deviceTooSmall = "device_too_small";

/// One stage's card with the cache on it.
struct FilledCard {
    const PipelineStage* stage = nullptr;
    double planned = 0; ///< Without the tables, as is the peak.
    double peak = 0;
    double tables = 0;
    Guess free;
};

/// Only the rank shown is allocated, so the others are taken to pass their plans by as much.
std::vector<FilledCard> filledCards(const PlanReport& plan, const Pool& pool, Bytes peak) {
    if (plan.stages.empty() ||
        !std::ranges::all_of(plan.stages, [](const auto& each) { return each.account.has_value(); }))
        return {};
    const auto ratio = [](double part, double whole) { return whole > 0 ? part / whole : 1; };
    // Every stage is taken to have the same tables, whatever its budget turns out to be.
    const Bytes tables = pool.tableBytes();
    const double shown = plan.stages.at(plan.rank / plan.tensorParallel).account->cache.beyond(tables).toDouble();
    const auto share = [&](const EstimateEnd& end) {
        return ratio(static_cast<double>(end.blocks), static_cast<double>(pool.numBlocks));
    };
    std::vector<FilledCard> cards;
    for (const PipelineStage& stage : plan.stages) {
        const DeviceAccount& account = *stage.account;
        const double cache = account.cache.beyond(tables).toDouble();
        FilledCard card{.stage = &stage,
                        .planned = cache * ratio((pool.plannedBytes() - tables).toDouble(), shown),
                        .peak = cache * ratio(peak.beyond(tables).toDouble(), shown),
                        .tables = tables.toDouble()};
        // Where the engine sizes the cache, it is smallest when the rest takes the most: the budget gives way by as
        // much as the rest passes its likely size, but for the driver's part, which the engine does not see.
        const auto freeWith = [&](double taken, const EstimateEnd* end) {
            const double planned = card.planned * (end ? share(*end) : 1);
            const bool fillsBudget = end && (card.planned <= stage.budget.toDouble() || pool.reserve);
            const double beyondBudget = pool.reserve ? std::max(card.planned - stage.budget.toDouble(), 0.0) : 0;
            const double unseen = taken > account.taken.likely ? account.driverSpread : 0;
            const double room = stage.budget.toDouble() + beyondBudget + account.taken.likely - taken + unseen;
            return account.total.toDouble() - taken - card.tables -
                   (fillsBudget ? std::clamp(room, 0.0, planned) : planned) * ratio(card.peak, card.planned);
        };
        const double likely = freeWith(account.taken.likely, nullptr);
        const auto [least, most] =
            std::minmax({freeWith(account.taken.most, plan.range ? &plan.range->low : nullptr), likely,
                         freeWith(account.taken.least, plan.range ? &plan.range->high : nullptr)});
        card.free = {least, likely, most};
        cards.push_back(card);
    }
    return cards;
}

std::optional<Guess> leastFree(const std::vector<FilledCard>& cards) {
    std::optional<Guess> free;
    for (const FilledCard& card : cards)
        free = smallerOf(free.value_or(card.free), card.free);
    return free;
}

Refusal tooSmall(const Result& result, const FilledCard& card, const std::string& supply) {
    const DeviceAccount& account = *card.stage->account;
    const Bytes cache = bytesFrom(card.planned);
    const Bytes rest = account.activations + account.driver;
    std::string need = fmt::format("Weights (~{}), cache ({}{}) and activations take ~{}", toText(account.weights),
                                   sizeMark(result.map.pool()), toText(cache), toText(account.weights + cache + rest));
    if (account.weights > account.total)
        need = fmt::format("The weights alone take ~{}", toText(account.weights));
    else if (cache.isZero())
        need = fmt::format("Weights (~{}) and activations take ~{}", toText(account.weights),
                           toText(account.weights + rest));
    const bool isCacheToBlame = account.weights + rest < account.total;
    const bool isMeasured = !result.scenario.availableGib.empty() && result.plan.device.origin != BudgetOrigin::Fixed;
    std::string advice =
        "Use larger cards or more of them, or quantised weights; `kvatlas advise` tries the flags first.";
    if (isMeasured && !cache.isZero())
        advice =
            "That budget cannot have been logged on this card; name the right one with --accelerator or --device-gib.";
    else if (isCacheToBlame)
        advice = fmt::format("About {} is left for the cache. Lower the flag that fixes its size, or remove it.",
                             toText(account.total - account.weights - rest));
    return {std::string(deviceTooSmall), fmt::format("{} {}.", need, supply), std::move(advice),
            bytesFrom(-card.free.likely)};
}

Refusal tablesTooLarge(const Result& result, Bytes shortfall) {
    const Pool& pool = result.map.pool();
    return {"out_of_memory",
            fmt::format("The pools fit, but their tables take {}{} more, and the card has ~{} left for them.",
                        sizeMark(pool), toText(pool.tableBytes()), toText(pool.tableBytes().beyond(shortfall))),
            adviceOnExcess(result.map, result.ledger, flagNamesOf(result.scenario)), shortfall};
}

/// For an engine that sizes its pools to leave a reserve, whatever is to go in it.
Refusal reserveTooSmall(const Result& result, const PipelineStage& stage, Bytes shortfall) {
    const std::string_view flag = flagNamesOf(result.scenario).utilization;
    const Bytes load = stage.account->activations + stage.account->cache.beyond(stage.budget);
    return {"out_of_memory",
            fmt::format("{} {:.3g} leaves ~{} beside the pools, and tables, graphs and activations take ~{}.", flag,
                        result.plan.device.utilization, toText(load.beyond(shortfall)), toText(load)),
            fmt::format("Lower {}; `kvatlas advise` finds a value.", flag), shortfall};
}

Refusal deviceRefusal(const Result& result, const FilledCard& card) {
    const FlagNames& flags = flagNamesOf(result.scenario);
    const PlanReport& plan = result.plan;
    const DeviceAccount& account = *card.stage->account;
    const Bytes shortfall = std::max(bytesFrom(-card.free.likely), Bytes(1));
    const Bytes allowed = bytesFrom(account.total.toDouble() * plan.device.utilization);
    if (plan.range && !result.map.pool().reserve && !card.stage->budget.isZero() &&
        allowed + account.driver > account.total) {
        return {"out_of_memory",
                fmt::format("{} {} asks for {}, and the driver leaves ~{} of the card's {}.", flags.utilization,
                            plan.device.utilization, toText(allowed), toText(account.total.beyond(account.driver)),
                            toText(account.total)),
                fmt::format("Lower {}.", flags.utilization), shortfall};
    }
    if (result.map.pool().reserve && plan.device.origin != BudgetOrigin::Fixed &&
        account.weights + card.stage->budget <= account.total) {
        const bool isByTables = result.ledger[Category::Tables] >= std::max(shortfall, account.activations);
        return isByTables ? tablesTooLarge(result, shortfall) : reserveTooSmall(result, *card.stage, shortfall);
    }
    if (account.weights + account.activations + account.driver + bytesFrom(card.planned) > account.total) {
        const std::string where = plan.pipelineParallel > 1 ? fmt::format("on rank {}", card.stage->firstRank)
                                  : plan.tensorParallel > 1 ? "on each rank"
                                                            : "on one card";
        return tooSmall(result, card,
                        fmt::format("{}, and the {} has {}", where, plan.acceleratorTitle, toText(account.total)));
    }
    if (result.ledger[Category::Tables] >= shortfall)
        return tablesTooLarge(result, shortfall);
    const bool isRounded = result.torch && toText(result.torch->reserved) != toText(result.map.peakBytes()) &&
                           result.torch->reserved > result.map.peakBytes();
    const bool isByDuplicates = result.ledger[Category::Duplicate] >= shortfall;
    return {"out_of_memory",
            fmt::format("{} {}{}{}, and the card has ~{} left for it.",
                        isByDuplicates ? "Duplicate tensors take the cache to"
                                       : "The engine's memory check passes, but allocating the cache takes",
                        sizeMark(result.map.pool()), toText(bytesFrom(card.peak)),
                        isRounded ? " as PyTorch reserves it" : "", toText(bytesFrom(card.peak + card.free.likely))),
            adviceOnExcess(result.map, result.ledger, flags), shortfall};
}

/// Whether the plan of the scenario with these words surely starts.
bool surelyStarts(Scenario scenario, const std::vector<std::string>& words) try {
    applyArguments(scenario, words);
    CachePlan plan = planCache(scenario);
    const Pool& pool = plan.recipe.pool;
    plan.report.device.free = leastFree(filledCards(plan.report, pool, pool.plannedBytes()));
    return !pool.refusal && outlookOf(plan.report, true) == Outlook::Starts;
} catch (const InputError&) {
    return false;
}

std::optional<std::string> largerCard(const Result& result, Bytes needed) {
    Scenario scenario = result.scenario;
    scenario.deviceGib.reset();
    // Each try is a whole plan, so the sizes that are tried grow by a quarter.
    for (const Accelerator& card : cardsOfAtLeast(needed, cardOf(scenario).platform)) {
        if (card.memory < needed)
            continue;
        if (surelyStarts(scenario, {"--accelerator", card.name}))
            return fmt::format("the {} (--accelerator {})", card.title, card.name);
        needed = card.memory + card.memory / 4;
    }
    return std::nullopt;
}

/// Each try is a whole plan, so it tries only the likeliest few; `advise` tries them all.
std::optional<std::string> moreCards(const Result& result, const DeviceAccount& account, Bytes cache) {
    constexpr Count mostCards = 256;
    const PlanReport& plan = result.plan;
    const Bytes room = account.total.beyond(cache + account.driver);
    if (room.isZero())
        return std::nullopt;
    Scenario scenario = result.scenario;
    const FlagNames& flags = flagNamesOf(scenario);
    scenario.environment.erase(std::string(flags.layerPartition));
    if (scenario.deviceGib)
        scenario.deviceGib = {std::ranges::min(*scenario.deviceGib)};
    const Count ranks = plan.tensorParallel * plan.pipelineParallel;
    const Count least = std::bit_ceil(std::clamp<Count>(account.weights / room + 1, 2, mostCards));
    for (Count times = least; times <= 4 * least && ranks * times <= mostCards; times *= 2) {
        const std::vector<ParallelSplit> splits = widerSplits({plan.tensorParallel, plan.pipelineParallel}, times);
        for (const ParallelSplit split : std::span(splits).first(2)) {
            if (split.tensor > std::max(plan.tensorParallel, cardsInNode))
                break;
            std::vector<std::string> words = {std::string(flags.tensorParallelShort), std::to_string(split.tensor)};
            if (split.pipeline > 1)
                words.insert(words.end(), {std::string(flags.pipelineParallelShort), std::to_string(split.pipeline)});
            if (surelyStarts(scenario, words))
                return fmt::format("{} of these cards ({})", cardsOf(plan) * times, joined(words, " "));
        }
    }
    return std::nullopt;
}

} // namespace

void judgeDeviceFit(Result& result) {
    const MemoryMap& map = result.map;
    const std::vector<FilledCard> cards = filledCards(
        result.plan, map.pool(), std::max(map.peakBytes(), result.torch ? result.torch->reserved : Bytes()));
    result.plan.device.free = leastFree(cards);
    result.refusal = map.pool().refusal;
    // The engine counts its cards before it measures their memory.
    const bool isRefusedEarlier = result.refusal && result.refusal->shortfall.isZero();
    if (const std::optional<Count> given = result.scenario.cardLimit;
        !isRefusedEarlier && given && *given < cardsOf(result.plan)) {
        result.refusal = {"too_few_cards",
                          fmt::format("The ranks need {}, and the server is given {}.",
                                      counted(cardsOf(result.plan), "card"), *given),
                          fmt::format("Give the server more cards (--cards {} previews that), or lower {}.",
                                      cardsOf(result.plan), flagNamesOf(result.scenario).tensorParallel)};
        result.review.addFirst(refusalFinding(*result.refusal, "There are too few cards"));
    }
    if (result.refusal || cards.empty() || result.plan.device.free->likely >= 0)
        return;
    result.refusal =
        deviceRefusal(result, std::ranges::min(cards, {}, [](const auto& card) { return card.free.likely; }));
    const bool isTooSmall = result.refusal->name == deviceTooSmall;
    result.review.addFirst(
        refusalFinding(*result.refusal, isTooSmall ? "The card is too small" : "Start-up runs out of memory"));
}

void nameLargerSetups(Result& result) {
    if (!result.refusal || result.refusal->name != deviceTooSmall)
        return;
    const PlanReport& plan = result.plan;
    const std::vector<FilledCard> cards = filledCards(plan, result.map.pool(), result.map.pool().plannedBytes());
    const FilledCard fullest = std::ranges::min(cards, {}, [](const FilledCard& card) { return card.free.likely; });
    const DeviceAccount& account = *fullest.stage->account;
    const Bytes planned = bytesFrom(fullest.planned);
    const Bytes cache = planned.isZero() ? plan.neededBytes.value_or(Bytes()) : planned;

    std::vector<std::string> ways;
    if (auto card = largerCard(result, bytesFrom(account.taken.likely) + cache))
        ways.push_back(std::move(*card));
    // A budget that was measured says nothing of another split.
    if (auto split = result.scenario.availableGib.empty() ? moreCards(result, account, planned) : std::nullopt)
        ways.push_back(std::move(*split));
    if (ways.empty())
        return;
    result.refusal->message += fmt::format(" With these flags it starts on {}.", joined(ways, ", or on "));
    result.review.findings.front().message = result.refusal->message;
}

} // namespace kvatlas
