#include "pipeline/reconcile/logged_counts.h"

#include "base/errors.h"
#include "base/text.h"
#include "engines/engines.h"
#include "pipeline/reconcile/logged_budget.h"
#include "pipeline/reconcile/logged_figures.h"

#include <array>
#include <cmath>
#include <fmt/core.h>

namespace kvatlas {
namespace {

/// Pinned counts do not depend on the budget.
constexpr double anyGib = 64;

struct PinnableCount {
    Logged name;
    std::optional<Count> PoolCounts::* field;
    std::string_view noun;
};

constexpr std::array<PinnableCount, 4> pinnableCounts = {{
    {Logged::Tokens, &PoolCounts::tokens, "token"},
    {Logged::WindowTokens, &PoolCounts::windowTokens, "window token"},
    {Logged::StateSlots, &PoolCounts::stateSlots, "state slot"},
    {Logged::RunningRequests, &PoolCounts::requests, "running request"},
}};

const LoggedFigure* figureNamed(const StartupLog& log, Logged name) {
    const auto found = std::ranges::find(log.figures, name, &LoggedFigure::name);
    return found == log.figures.end() ? nullptr : &*found;
}

CachePlan planWithBudget(Scenario scenario, double gib) {
    scenario.availableGib = {gib};
    return planCache(scenario);
}

/// The least that is enough, up to 1,000 GiB. Nothing if none is.
std::optional<double> leastGibThat(const Scenario& scenario, const auto& isEnough) {
    constexpr Count mostSteps = 1'000'000'000;
    const Count tooFew = largestThatFits(mostSteps, [&](Count steps) {
        return !isEnough(planWithBudget(scenario, static_cast<double>(steps) / stepsInGib));
    });
    return tooFew == mostSteps ? std::nullopt : std::optional(static_cast<double>(tooFew + 1) / stepsInGib);
}

/// Those that tell the budget. The tokens fall a little whenever there is one more state slot, so the slots come first.
std::vector<LoggedFigure> sizingFigures(const StartupLog& log) {
    std::vector<LoggedFigure> figures;
    if (const LoggedFigure* stateSlots = figureNamed(log, Logged::StateSlots))
        figures.push_back(*stateSlots);
    // The earliest logs give only the pool's size before their summary.
    for (const Logged name : {Logged::Tokens, Logged::WindowTokens, Logged::KvGib}) {
        if (const LoggedFigure* figure = figureNamed(log, name)) {
            figures.push_back(*figure);
            break;
        }
    }
    return figures;
}

std::optional<double> budgetThatGives(const std::vector<LoggedFigure>& figures, const Scenario& scenario) {
    const auto firstOff = [&](const CachePlan& plan) {
        return std::ranges::find_if(
            figures, [&](const LoggedFigure& figure) { return !agreesWith(figure, predictedFigure(figure, plan)); });
    };
    if (!scenario.availableGib.empty() && firstOff(planCache(scenario)) == figures.end())
        return scenario.availableGib.front();
    const std::optional<double> least = leastGibThat(scenario, [&](const CachePlan& plan) {
        const auto off = firstOff(plan);
        return off == figures.end() || predictedFigure(*off, plan) > off->value;
    });
    return least && firstOff(planWithBudget(scenario, *least)) == figures.end() ? least : std::nullopt;
}

PoolCounts countsIn(const StartupLog& log) {
    PoolCounts counts;
    for (const PinnableCount& count : pinnableCounts) {
        if (const LoggedFigure* figure = figureNamed(log, count.name))
            counts.*count.field = static_cast<Count>(figure->value);
    }
    return counts;
}

CachePlan planWithCounts(Scenario scenario, const PoolCounts& counts) {
    scenario.engine = findEngine(scenario.engine)->name();
    scenario.measuredWith = setupOf(scenario);
    scenario.runCounts = counts;
    return planCache(scenario);
}

/// One at which the engine's own division takes as many bytes as the logged pools do.
double budgetThatPaysFor(const PoolCounts& counts, Scenario scenario) {
    const auto cacheBytes = [](const CachePlan& plan) {
        return plan.recipe.pool.plannedBytes() - plan.recipe.pool.tableBytes();
    };
    const double implied = scenario.availableGib.empty() ? 0 : scenario.availableGib.front();
    scenario.availableGib = {anyGib};
    const Bytes logged = cacheBytes(planWithCounts(scenario, counts));
    return leastGibThat(scenario, [&](const CachePlan& plan) { return cacheBytes(plan) >= logged; })
        .value_or(std::max(implied, logged.toDouble() / GiB.toDouble()));
}

/// Pins the counts, if the budget does not give them all.
void pinCountsThatDiffer(Scenario& scenario, StartupLog& log) {
    const CachePlan own = planCache(scenario);
    const PoolCounts counts = countsIn(log);
    const CachePlan pinned = planWithCounts(scenario, counts);
    std::vector<std::string> logged;
    std::vector<std::string> ours;
    for (const PinnableCount& count : pinnableCounts) {
        const LoggedFigure* figure = figureNamed(log, count.name);
        const std::optional<double> byRule = figure != nullptr ? predictedFigure(*figure, own) : std::nullopt;
        if (figure == nullptr || agreesWith(*figure, byRule) || !agreesWith(*figure, predictedFigure(*figure, pinned)))
            continue;
        logged.push_back(counted(*(counts.*count.field), count.noun));
        ours.push_back(grouped(static_cast<Count>(byRule.value_or(0))));
        std::erase_if(log.figures, [&](const LoggedFigure& each) { return each.name == count.name; });
    }
    if (logged.empty())
        return;
    log.pinned = counts;
    scenario.addRemark(fmt::format(
        "The {}'s {} are shown, though the rules of {} give {}{}. Once a flag changes, those rules are used.",
        log.noun(), joined(logged, logged.size() > 2 ? ", " : " and "), own.report.engine,
        joined(ours, ours.size() > 2 ? ", " : " and "), log.statesFlags ? "" : " with the flags that are known"));
}

/// Other processes and lazily loaded kernels move free memory between two lines of a log, but not by this much.
bool isFarFrom(double budget, double implied) {
    return std::abs(budget - implied) > 0.5 + 0.02 * std::abs(implied);
}

void noteFittedBudget(Scenario& scenario, const StartupLog& log, const LoggedFigure& fitted,
                      std::optional<double> implied) {
    const std::string text =
        fmt::format("The budget is one that gives {}, so that figure checks nothing",
                    log.isServed ? "the server's count" : fmt::format("the figure on line {}", fitted.line));
    const bool hasSizes = std::ranges::any_of(
        log.figures, [&](const LoggedFigure& figure) { return isPoolSize(figure.name) && figure.name != fitted.name; });
    const double budget = scenario.availableGib.front();
    // Without a pool's size, only free memory can show that the model or the flags are not the run's.
    if (!hasSizes && !log.isServed && (!implied || isFarFrom(budget, *implied))) {
        scenario.addCaveat(
            fmt::format("{}; {}. Check that the model and the flags are the run's.", text,
                        implied ? fmt::format("the lines of free memory imply {:.2f} GiB, not {:.2f}", *implied, budget)
                                : "nothing in the log confirms its size"));
    } else {
        scenario.addRemark(implied ? fmt::format("{}; the lines of free memory imply {:.2f} GiB.", text, *implied)
                                   : text + '.');
    }
}

} // namespace

bool givesPoolSizes(Scenario scenario, const StartupLog& log) try {
    const PoolCounts counts = countsIn(log);
    if (!counts.tokens && !counts.stateSlots)
        return true;
    scenario.availableGib = {anyGib};
    const CachePlan plan = planWithCounts(std::move(scenario), counts);
    return std::ranges::all_of(log.figures, [&](const LoggedFigure& figure) {
        return !isPoolSize(figure.name) || agreesWith(figure, predictedFigure(figure, plan));
    });
} catch (const InputError&) {
    return false;
}

void fitToCounts(Scenario& scenario, StartupLog& log) {
    const std::vector<LoggedFigure> sizing = sizingFigures(log);
    if (sizing.empty() || findEngine(scenario.engine)->summarize(scenario.flags).fixesCacheSize())
        return;
    const PoolCounts counts = countsIn(log);
    if (const Count page = planWithBudget(scenario, 1).report.blockSize.value_or(1);
        counts.tokens.value_or(0) % page != 0) {
        throw InputError(fmt::format("the {}'s {} are not a whole number of the pages of {} that these settings have; "
                                     "give the run's card and flags beside it",
                                     log.noun(), counted(*counts.tokens, "token"), page));
    }
    const std::optional<double> implied =
        scenario.availableGib.empty() ? std::nullopt : std::optional(scenario.availableGib.front());
    const std::optional<double> found = budgetThatGives(sizing, scenario);
    const double budget = found ? *found : budgetThatPaysFor(counts, scenario);
    scenario.availableGib = {budget};
    for (LoggedRank& rank : log.ranks)
        rank.memory.budget = bytesFrom(gibibytes(std::max(budget, 0.0)));
    pinCountsThatDiffer(scenario, log);
    if (budget != implied) {
        noteFittedBudget(scenario, log, sizing.back(), implied);
        if (found)
            std::erase_if(log.figures, [&](const LoggedFigure& figure) { return figure.name == sizing.back().name; });
    }
}

} // namespace kvatlas
