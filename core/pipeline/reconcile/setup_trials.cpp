#include "pipeline/reconcile/setup_trials.h"

#include "base/errors.h"
#include "base/text.h"
#include "engines/engines.h"
#include "pipeline/reconcile/logged_counts.h"
#include "pipeline/reconcile/resolved_settings.h"
#include "plan/accelerator.h"

#include <algorithm>
#include <cmath>
#include <fmt/core.h>

namespace kvatlas {
namespace {

/// Nothing if the scenario is bad input, or if the engine would not get as far as memory.
std::optional<PlanReport> trialReport(const Scenario& scenario) try {
    CachePlan plan = planCache(scenario);
    const std::optional<Refusal>& refusal = plan.recipe.pool.refusal;
    return refusal && refusal->shortfall.isZero() ? std::nullopt : std::optional(std::move(plan.report));
} catch (const InputError&) {
    return std::nullopt;
}

/// The least of each pipeline stage, or one for all where they are alike or a stage is missing.
std::optional<std::vector<double>> loggedTotals(const StartupLog& log, ParallelSplit split) {
    std::vector<double> totals(split.pipeline, HUGE_VAL);
    for (const LoggedRank& rank : log.ranks) {
        double& least = totals.at(rank.memory.rank / split.tensor);
        if (rank.memory.total >= MiB * 16)
            least = std::min(least, std::round(rank.memory.total->toDouble() / GiB.toDouble() * 1e6) / 1e6);
    }
    const auto [smallest, largest] = std::ranges::minmax(totals);
    if (smallest == HUGE_VAL)
        return std::nullopt;
    return largest == HUGE_VAL || largest == smallest ? std::vector{smallest} : totals;
}

/// No log names its card. Some give its memory, and most a floor: the weights and the budget.
Scenario withLoggedCard(Scenario scenario, const StartupLog& log) {
    const FlagSummary flags = findEngine(scenario.engine)->summarize(scenario.flags);
    const std::optional<std::vector<double>> totals = loggedTotals(log, flags.split);
    Bytes floor = log.leastCard();
    for (const LoggedRank& rank : log.ranks) {
        if (rank.memory.weights && flags.fixedBudget && log.started)
            floor = std::max(floor, *rank.memory.weights + *flags.fixedBudget);
    }
    const std::optional<PlanReport> usual = trialReport(scenario);
    const Accelerator assumed = cardOf(scenario);
    const double utilization = flags.fixedBudget ? 1 : usual ? usual->device.utilization : 0.9;
    // The profile run takes some memory too, however little.
    const Bytes size = bytesFrom(totals ? gibibytes(totals->front()) : (floor + floor / 64).toDouble() / utilization);
    const bool isPlausible = size <= assumed.memory && (size > assumed.memory / 10 * 7 || flags.fixedBudget);
    if (!totals && usual && (isPlausible || floor.isZero() || (!log.foreignPlatform.empty() && size <= assumed.memory)))
        return scenario;

    scenario.deviceGib = totals;
    std::vector<Accelerator> cards = cardsOfAtLeast(totals ? Bytes() : size, assumed.platform);
    if (cards.empty()) {
        cards = {assumed};
        scenario.deviceGib = {std::ceil(size.toDouble() / GiB.toDouble())};
    }
    // Cards of nearly one size cannot be told apart, and the table has the usual ones first.
    std::ranges::stable_sort(cards, {}, [&](const Accelerator& card) {
        return std::pair(totals ? card.memory.distanceTo(size) / (GiB / 2) : card.memory / (GiB * 2),
                         std::ranges::find(accelerators(), card.name, &Accelerator::name));
    });
    const auto suits = [&](const Accelerator& card) {
        Scenario trial = scenario;
        trial.accelerator = card.name;
        return trialReport(trial).has_value();
    };
    const auto card = std::ranges::find_if(cards, suits);
    if (card == cards.end())
        return scenario;
    scenario.accelerator = card->name;
    scenario.addRemark(
        fmt::format("The {} does not name its card; its memory suits the {}. --accelerator names another.", log.noun(),
                    cardOf(scenario).title));
    return scenario;
}

/// Whether the run can have been on the scenario's card, by its backend and by the pages that its tokens fill.
bool suitsCard(const Scenario& scenario, const StartupLog& log, const std::optional<LoggedChoice>& backend) {
    const std::optional<PlanReport> report =
        trialReport(backend ? withChoice(scenario, *backend).value_or(scenario) : scenario);
    const auto tokens = std::ranges::find(log.figures, Logged::Tokens, &LoggedFigure::name);
    return report && (log.statesFlags || tokens == log.figures.end() ||
                      static_cast<Count>(tokens->value) % report->blockSize.value_or(1) == 0);
}

/// The smallest that suits and had so much free. Of cards of nearly one size, one whose default backend the log shows.
std::optional<Accelerator> cardOfFreeMemory(Scenario scenario, const StartupLog& log,
                                            const std::optional<LoggedChoice>& backend) {
    std::vector<std::pair<bool, Accelerator>> suiting;
    for (const Accelerator& card : cardsOfAtLeast(log.freeAtStart, cardOf(scenario).platform)) {
        if (!suiting.empty() && !suiting.front().second.hasAbout(card.memory))
            continue;
        scenario.accelerator = card.name;
        if (!suitsCard(scenario, log, backend))
            continue;
        const std::optional<PlanReport> usual = backend ? trialReport(scenario) : std::nullopt;
        suiting.emplace_back(usual && usual->backend == backend->value, card);
    }
    const auto best = std::ranges::min_element(suiting, {}, [](const auto& each) {
        return std::pair(!each.first, std::ranges::find(accelerators(), each.second.name, &Accelerator::name));
    });
    return best == suiting.end() ? std::nullopt : std::optional(best->second);
}

Scenario withCardOfFreeMemory(Scenario scenario, const StartupLog& log, const LoggedChoices& choices) {
    // Whether the weights fit is no evidence, as an excerpt may not tell over how many ranks they are spread.
    Scenario trial = scenario;
    trial.availableGib = {ampleGib};
    for (const LoggedChoice& choice : choices.resolved) {
        if (!choice.setting.starts_with('-'))
            trial.environment.emplace(choice.setting, choice.value);
    }
    std::optional<Accelerator> card = cardOfFreeMemory(trial, log, choices.backend);
    if (!card && choices.backend)
        card = cardOfFreeMemory(trial, log, std::nullopt);
    const double free = log.freeAtStart.toDouble() / GiB.toDouble();
    if (card)
        scenario.accelerator = card->name;
    else
        scenario.deviceGib = {std::max(std::ceil(free), 1.0)};
    scenario.addRemark(fmt::format(
        "The log does not name its card; its {:.2f} GiB of free memory suit the {}. --accelerator names another.", free,
        cardOf(scenario).title));
    return scenario;
}

/// With the first of the guesses, if any, that is needed for the pools to have the logged sizes.
Scenario withSettingsOfPools(const Scenario& stated, const StartupLog& log, const LoggedChoices& choices) {
    Scenario run = withResolvedSettings(stated, choices.resolved);
    if (choices.guesses.empty() || givesPoolSizes(run, log))
        return run;
    for (const LoggedChoice& guess : choices.guesses) {
        const std::optional<Scenario> guessed = withChoice(stated, guess);
        if (!guessed)
            continue;
        if (Scenario other = withResolvedSettings(*guessed, choices.resolved); givesPoolSizes(other, log)) {
            other.addCaveat(fmt::format("{} is assumed, as it gives the pools their logged sizes. Flags given beside "
                                        "the log come first.",
                                        choiceText(guess)));
            return other;
        }
    }
    return run;
}

Scenario withLoggedBatch(Scenario scenario, const std::optional<LoggedChoice>& batch) {
    if (!batch || std::ranges::count(scenario.flags, batch->setting) > 0)
        return scenario;
    const std::optional<PlanReport> usual = trialReport(scenario);
    if (usual && usual->batchedTokens != parseCount(batch->value))
        scenario.flags = flagsOf(scenario).appended(scenario.flags, {batch->setting, batch->value});
    return scenario;
}

/// Gives the flag or variable the logged value, if that changes what the plan has `chosen`.
Scenario withLoggedChoice(Scenario scenario, const std::optional<LoggedChoice>& choice,
                          std::string PlanReport::* chosen) {
    if (!choice)
        return scenario;
    Scenario trial = scenario;
    if (choice->setting.starts_with('-'))
        trial.flags = flagsOf(trial).appended(trial.flags, {fmt::format("{}={}", choice->setting, choice->value)});
    else
        trial.environment[choice->setting] = choice->value;
    const std::optional<PlanReport> usual = trialReport(scenario);
    const std::optional<PlanReport> logged = trialReport(trial);
    if (logged && (!usual || (*usual).*chosen != (*logged).*chosen))
        return trial;
    if (usual && !logged) {
        scenario.addCaveat(
            fmt::format("The log uses {:.60}, which these rules do not allow on this card; they take {}.",
                        choice->value, (*usual).*chosen));
    }
    return scenario;
}

} // namespace

Scenario withTriedCard(Scenario stated, const StartupLog& log, const LoggedChoices& choices) {
    if (log.isServed) // It tells no memory, so the card follows from its count.
        return stated;
    if (!log.freeAtStart.isZero() && !log.statesCard)
        return withCardOfFreeMemory(std::move(stated), log, choices);
    // Or else it follows from the fitted budget.
    if (log.statesCard || !log.isBudgetImplied || log.figures.empty())
        return withLoggedCard(std::move(stated), log);
    return stated;
}

Scenario withTriedChoices(Scenario run, const StartupLog& log, const LoggedChoices& choices) {
    if (!choices.resolved.empty())
        return withSettingsOfPools(run, log, choices);
    // Each default depends on what comes before it.
    run = withLoggedBatch(std::move(run), choices.batch);
    run = withLoggedChoice(std::move(run), choices.backend, &PlanReport::backend);
    return withLoggedChoice(std::move(run), choices.layout, &PlanReport::layout);
}

} // namespace kvatlas
