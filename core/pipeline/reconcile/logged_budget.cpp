#include "pipeline/reconcile/logged_budget.h"

#include "engines/engines.h"
#include "pipeline/reconcile/logged_figures.h"

#include <cmath>
#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr double loggedRounding = 0.005;
constexpr double mostLoggedGib = 65536;

/// The figures that grow with the budget, the most precise first.
constexpr std::array byPrecision = {Logged::Blocks, Logged::Tokens, Logged::Concurrency, Logged::LongestThatFits};

/// Which of a scenario's budgets a search moves.
using Budgets = std::initializer_list<std::vector<double> Scenario::*>;

double shifted(double gib, long long steps) {
    return steps == 0 ? gib : (std::round(gib * stepsInGib) + static_cast<double>(steps)) / stepsInGib;
}

double figureIn(const CachePlan& plan, const LoggedFigure& figure) {
    return predictedFigure(figure, plan).value_or(-1);
}

/// Moves the budgets of all stages by the one amount, from `least` to `most` GiB, that gives the most figures, taken in
/// order. Nothing if none gives even the first.
std::optional<Scenario> fitBudgets(const Scenario& given, Budgets moved, const std::vector<LoggedFigure>& figures,
                                   double least, double most) {
    Scenario scenario = given;
    std::optional<Scenario> best;
    std::size_t mostMatched = 0;
    auto low = std::llround(least * stepsInGib);
    auto high = std::llround(most * stepsInGib);
    while (low <= high && mostMatched < figures.size()) {
        const auto middle = low + (high - low) / 2;
        for (const auto budgets : moved) {
            std::ranges::transform(given.*budgets, (scenario.*budgets).begin(),
                                   [&](double gib) { return shifted(gib, middle); });
        }
        const CachePlan plan = planCache(scenario);
        const auto predicted = [&](const LoggedFigure& figure) { return figureIn(plan, figure); };
        const auto off = std::ranges::find_if(
            figures, [&](const LoggedFigure& figure) { return predicted(figure) != figure.value; });
        if (const auto matched = static_cast<std::size_t>(off - figures.begin()); matched > mostMatched) {
            mostMatched = matched;
            best = scenario;
        }
        if (off != figures.end() && predicted(*off) < off->value)
            low = middle + 1;
        else
            high = middle - 1;
    }
    return best;
}

std::optional<Scenario> fitWithinRounding(const Scenario& scenario, const std::vector<LoggedFigure>& figures) {
    return fitBudgets(scenario, {&Scenario::availableGib, &Scenario::loggedGib}, figures, -loggedRounding,
                      loggedRounding);
}

/// An extensible cache fills its last granules with blocks, so it stops short of that only if it reserved no more.
std::optional<Scenario> fitToReservation(Scenario scenario, const std::vector<LoggedFigure>& figures, double most) {
    scenario.availableGib = {mostLoggedGib};
    scenario.loggedGib = {0};
    std::optional<Scenario> fitted = fitBudgets(scenario, {&Scenario::loggedGib}, figures, 0, most);
    if (!fitted)
        return std::nullopt;
    const Count reserved = planCache(*fitted).recipe.pool.numBlocks;
    const Count tooLittle = largestThatFits(static_cast<Count>(mostLoggedGib * stepsInGib), [&](Count steps) {
        fitted->availableGib = {static_cast<double>(steps) / stepsInGib};
        return planCache(*fitted).recipe.pool.numBlocks < reserved;
    });
    fitted->availableGib = {static_cast<double>(tooLittle + 1) / stepsInGib};
    fitted->addRemark("The run's count leaves room in the cache's last granules, so no more is taken to be reserved. "
                      "The layers' offsets may differ from the run's.");
    return fitted;
}

/// For a log whose budget is missing, or is not what the cache kept.
std::optional<Scenario> fitToFigures(Scenario scenario, const std::vector<LoggedFigure>& figures) {
    const double most =
        scenario.availableGib.empty() ? mostLoggedGib : std::ranges::max(scenario.availableGib) + loggedRounding;
    scenario.availableGib = {0};
    const std::optional<Scenario> fitted = fitBudgets(scenario, {&Scenario::availableGib}, figures, 0, most);
    return fitted || !scenario.isBudgetKept ? fitted : fitToReservation(std::move(scenario), figures, most);
}

std::vector<LoggedFigure> budgetFigures(const StartupLog& log, std::optional<Count> rank) {
    std::vector<LoggedFigure> figures;
    for (const Logged name : byPrecision) {
        std::ranges::copy_if(log.figures, std::back_inserter(figures),
                             [&](const LoggedFigure& figure) { return figure.name == name && figure.rank == rank; });
    }
    return figures;
}

void fitEachRank(Scenario& scenario, StartupLog& log) {
    const std::vector<double> logged = scenario.availableGib;
    std::vector<double> stages(logged.size(), HUGE_VAL);
    const Count inStage = planCache(scenario).report.tensorParallel;
    for (LoggedRank& rank : log.ranks) {
        const std::vector<LoggedFigure> own = budgetFigures(log, rank.memory.rank);
        if (own.empty() || !rank.budgetGib)
            continue;
        const std::size_t stage = rank.memory.rank / inStage;
        const bool isPoorest = stage < logged.size() && rank.budgetGib == logged[stage];
        if (const auto fitted = fitWithinRounding(rankAlone(scenario, log, rank.memory.rank), own))
            rank.budgetGib = fitted->availableGib.front();
        if (isPoorest)
            stages[stage] = std::min(stages[stage], *rank.budgetGib);
    }
    for (std::size_t stage = 0; stage < stages.size(); ++stage)
        scenario.availableGib[stage] = stages[stage] == HUGE_VAL ? logged[stage] : stages[stage];
}

bool isCount(const LoggedFigure& figure) {
    return figure.name == Logged::Blocks || figure.name == Logged::Tokens;
}

/// A figure without a rank is one stage's, and the log does not say whose.
bool someStageGives(Scenario scenario, const LoggedFigure& figure) {
    const CachePlan plan = planCache(scenario);
    const std::vector<PipelineStage>& stages = plan.report.stages;
    return figureIn(plan, figure) == figure.value ||
           (stages.size() > 1 && std::ranges::any_of(stages, [&](const PipelineStage& stage) {
                scenario.rank = stage.firstRank;
                return figureIn(planCache(scenario), figure) == figure.value;
            }));
}

/// The figure has set the budget, so it cannot check it.
void spendFigure(Scenario& scenario, StartupLog& log, const LoggedFigure& spent, std::string_view why) {
    scenario.addRemark(fmt::format("{}, so the budget is one that gives {}, so that figure checks nothing.", why,
                                   spent.line == 0 ? "its count" : fmt::format("the count on line {}", spent.line)));
    std::erase_if(log.figures, [&](const LoggedFigure& figure) { return figure.name == spent.name; });
}

/// The engine takes the least budget of all ranks, and later releases log only the first's.
bool fitToPoorerRank(Scenario& scenario, StartupLog& log, const std::vector<LoggedFigure>& figures) {
    if (!lacksSomeBudgets(log, planCache(scenario).report))
        return false;
    // Ranks differ by buffers and graphs. A wider gap is likelier of another model or another cache format.
    const double logged = std::ranges::min(scenario.availableGib);
    const double gap = std::max(logged * 0.15, std::min(logged * 0.4, 1.0));
    // The engine's refusal names the budget less the null block, which for a hybrid is large.
    const std::optional<Scenario> fitted =
        fitBudgets(scenario, {&Scenario::availableGib, &Scenario::loggedGib}, figures, -gap, log.failure ? 0.5 : 0);
    if (!fitted)
        return false;
    scenario = *fitted;
    const double now = std::ranges::min(scenario.availableGib);
    spendFigure(scenario, log, figures.front(),
                now < logged ? fmt::format("A rank whose budget is not logged had {:.2f} GiB less", logged - now)
                             : "The engine's message leaves the null block out");
    return true;
}

/// The most blocks whose figure is no more than the logged one. Nothing if the plan has no such figure.
std::optional<Count> blocksBehind(const Scenario& scenario, const LoggedFigure& count) {
    if (count.name == Logged::Blocks)
        return count.value >= 1 ? std::optional(static_cast<Count>(count.value)) : std::nullopt;
    const std::unique_ptr<Engine> engine = findEngine(scenario.engine);
    const Count blocks = largestThatFits(Count{1} << 28U, [&](Count tried) {
        const double figure = figureIn(planCache(engine->withBlockCount(scenario, std::max<Count>(tried, 1))), count);
        return figure >= 0 && figure <= count.value;
    });
    return blocks > 0 ? std::optional(blocks) : std::nullopt;
}

/// The count is the pool, though the rules do not give it with the log's budget, or not exactly with any.
void overruleBudget(Scenario& scenario, StartupLog& log, const std::vector<LoggedFigure>& figures) {
    Scenario moved = scenario;
    moved.loggedGib.clear();
    if (moved.availableGib.empty())
        moved.availableGib = {0};
    const std::vector<double> stated = moved.availableGib;
    const double least = -std::ranges::min(stated);
    const double most = mostLoggedGib - std::ranges::max(stated);
    if (figureIn(planCache(moved), figures.front()) < 0 && !scenario.availableGib.empty())
        return;
    if (std::optional<Scenario> fitted = fitBudgets(moved, {&Scenario::availableGib}, figures, least, most)) {
        moved = std::move(*fitted);
    } else {
        const auto moveBy = [&](Count steps) {
            std::ranges::transform(stated, moved.availableGib.begin(), [&](double gib) {
                return shifted(gib, std::llround(least * stepsInGib) + static_cast<long long>(steps));
            });
            return figureIn(planCache(moved), figures.front());
        };
        const auto steps = static_cast<Count>(std::max(most - least, 0.0) * stepsInGib);
        const Count below = largestThatFits(steps, [&](Count each) { return moveBy(each) <= figures.front().value; });
        if (moveBy(below) < 0 || below == steps)
            return;
        if (figures.front().name == Logged::Blocks)
            log.pinnedBlocks = blocksBehind(moved, figures.front());
    }
    log.statedGib = scenario.availableGib;
    scenario = std::move(moved);
}

/// For a budget that is missing, or is not what the cache kept. Returns whether one gives the first figure.
bool replaceBudget(Scenario& scenario, StartupLog& log, const std::vector<LoggedFigure>& figures) {
    std::optional<Scenario> fitted = fitToFigures(scenario, figures);
    if (!fitted)
        return false;
    // Warm-up and the margin take a few GiB. Far more is missing only if each token costs more than we count.
    const double logged = scenario.availableGib.empty() ? 0 : std::ranges::min(scenario.availableGib);
    const double kept = fitted->availableGib.front();
    if (logged - kept > std::max(6.0, logged * 0.3)) {
        fitted->addCaveat(fmt::format("The log's count takes only {:.2f} GiB of its {:.2f}. Check that the model and "
                                      "the flags are the run's.",
                                      kept, logged));
    }
    scenario = std::move(*fitted);
    spendFigure(scenario, log, figures.front(),
                log.isMeasuredAgain        ? "The engine measured its memory again after warm-up"
                : figures.front().line > 0 ? "The log has no budget"
                                           : "The run tells no budget");
    return true;
}

} // namespace

bool lacksSomeBudgets(const StartupLog& log, const PlanReport& plan) {
    const auto logged = std::ranges::count_if(log.ranks, [](const auto& rank) { return rank.budgetGib.has_value(); });
    return static_cast<Count>(logged) < plan.tensorParallel * plan.pipelineParallel;
}

Scenario withStatedBudget(Scenario scenario, const StartupLog& log) {
    if (!log.statedGib.empty()) {
        scenario.availableGib = log.statedGib;
        scenario.loggedGib = scenario.isBudgetKept ? log.statedGib : std::vector<double>();
    }
    return scenario;
}

bool growsWithBudget(Logged name) {
    return std::ranges::count(byPrecision, name) > 0;
}

Scenario rankAlone(Scenario scenario, const StartupLog& log, Count rank) {
    scenario.rank = rank;
    for (const LoggedRank& logged : log.ranks) {
        if (logged.memory.rank == rank && logged.budgetGib && !scenario.availableGib.empty())
            scenario.availableGib = {*logged.budgetGib};
    }
    return scenario;
}

void fitBudget(Scenario& scenario, StartupLog& log) {
    const std::vector<LoggedFigure> figures = budgetFigures(log, std::nullopt);
    const bool isCounted = !figures.empty() && isCount(figures.front());
    log.hasCount = std::ranges::any_of(log.figures, isCount);
    if (findEngine(scenario.engine)->summarize(scenario.flags).fixesCacheSize()) {
        if (isCounted && !someStageGives(scenario, figures.front()))
            log.pinnedBlocks = blocksBehind(scenario, figures.front());
        return;
    }
    // An extensible cache logs its budget before warm-up, and its counts after.
    Scenario probe = scenario;
    probe.availableGib = {1};
    const bool isExtensible = planCache(probe).recipe.pool.budgetIsEstimate;
    scenario.isBudgetKept = isExtensible && !figures.empty() && (isCounted || log.failure);
    if (scenario.isBudgetKept)
        scenario.loggedGib = scenario.availableGib;
    log.isMeasuredAgain |= !scenario.loggedGib.empty() && !fitWithinRounding(scenario, figures);
    if ((isCounted && scenario.availableGib.empty()) || (log.isMeasuredAgain && !figures.empty())) {
        if (replaceBudget(scenario, log, figures))
            return;
    } else if (!scenario.availableGib.empty() && log.isRounded) {
        if (std::ranges::any_of(log.figures, [](const LoggedFigure& figure) { return figure.rank.has_value(); }))
            fitEachRank(scenario, log);
        if (scenario.availableGib == log.availableGib || log.availableGib.empty())
            scenario = fitWithinRounding(scenario, figures).value_or(scenario);
    }
    if (figures.empty())
        return;
    if (!scenario.availableGib.empty() &&
        (someStageGives(scenario, figures.front()) || fitToPoorerRank(scenario, log, figures)))
        return;
    if (isCounted)
        overruleBudget(scenario, log, figures);
}

} // namespace kvatlas
