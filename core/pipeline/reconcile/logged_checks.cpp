#include "pipeline/reconcile/logged_checks.h"

#include "engines/engines.h"
#include "pipeline/reconcile/logged_budget.h"
#include "pipeline/reconcile/logged_figures.h"

namespace kvatlas {
namespace {

Check checkOfFigure(const LoggedFigure& figure, Scenario scenario, const CachePlan& shown, const StartupLog& log) {
    if (!figure.rank && shown.report.pipelineParallel == 1)
        return checkFigure(figure, shown);
    if (figure.rank && figure.name != Logged::RegisteredBytes)
        scenario = rankAlone(scenario, log, *figure.rank);
    // A figure without a rank is one stage's, and the log does not say whose.
    scenario.rank = figure.rank.value_or(shown.report.limitingRank);
    Check check = checkFigure(figure, planCache(scenario));
    for (Count stage = 0; !check.agrees && !figure.rank && stage < shown.report.stages.size(); ++stage) {
        scenario.rank = shown.report.stages[stage].firstRank;
        if (Check other = checkFigure(figure, planCache(scenario)); other.agrees)
            check = std::move(other);
    }
    return check;
}

} // namespace

std::vector<CheckedFigure> checkFigures(const Scenario& fitted, const StartupLog& log) {
    const Scenario scenario = withStatedBudget(fitted, log);
    const CachePlan plan = planCache(scenario);
    std::vector<CheckedFigure> checked;
    for (const LoggedFigure& figure : log.figures) {
        // Later releases count these for the whole model, which no stage's plan shows.
        if (figure.name == Logged::PaddingLayers && plan.report.pipelineParallel > 1)
            continue;
        if (!plan.recipe.pool.budgetIsEstimate ||
            (!growsWithBudget(figure.name) && !log.isBudgetImplied && figure.name != Logged::RegisteredBytes))
            checked.push_back({figure, checkOfFigure(figure, scenario, plan, log)});
    }
    return checked;
}

void preferLoggedFigures(PlanReport& report, const std::vector<CheckedFigure>& checked) {
    for (const auto& [figure, check] : checked) {
        if (check.agrees || figure.rank)
            continue;
        if (figure.name == Logged::Tokens)
            report.kvCacheTokens = static_cast<Count>(figure.value);
        else if (figure.name == Logged::Concurrency)
            report.maxConcurrency = figure.value;
        else if (figure.name == Logged::LongestThatFits)
            report.maxModelLenThatFits = static_cast<Count>(figure.value);
        else if (figure.name == Logged::NeededGib)
            report.neededBytes = bytesFrom(gibibytes(figure.value));
    }
}

} // namespace kvatlas
