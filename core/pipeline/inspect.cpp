#include "pipeline/inspect.h"

#include "engine/packed/packed_plan.h"
#include "engine/planner.h"
#include "map/presets.h"
#include "memory/allocate.h"
#include "pipeline/logged_run.h"
#include "pipeline/recorded.h"
#include "source/placeholders.h"

namespace kvatlas {
namespace {

CachePlan planOf(const Scenario& scenario) {
    refusePlaceholders(scenario);
    CachePlan plan = scenario.strategy == Strategy::Packed ? planPacked(scenario) : planCache(scenario);
    addLogToPlan(scenario, plan);
    return plan;
}

Result assemble(const Scenario& scenario, PlanReport report, Outcome outcome) {
    Result result{.scenario = scenario,
                  .plan = std::move(report),
                  .map = withPresets(std::move(outcome.map), scenario.accessor, scenario.registered),
                  .torch = outcome.torch,
                  .allocation = std::move(outcome.allocation),
                  .verification = std::move(outcome.verification)};
    result.scenario.engine = result.plan.engine;
    result.scenario.accelerator = result.plan.accelerator;
    result.scenario.rank = result.plan.rank;
    if (scenario.notes)
        result.plan.notes.insert(result.plan.notes.begin(), scenario.notes->begin(), scenario.notes->end());
    result.ledger = makeLedger(result.map);
    result.review = reviewMap(result.map);
    result.refusal = refusalOf(result.map);
    checkAgainstLog(result);
    return result;
}

} // namespace

Result inspect(const Scenario& scenario) {
    if (scenario.recording)
        return inspectRecording(scenario);
    const Scenario settled = settledWithLog(scenario);
    CachePlan plan = planOf(settled);
    return assemble(settled, std::move(plan.report), predict(plan.recipe));
}

Result inspectOn(const Scenario& scenario, Device& device, bool verify, const ProgressSink& progress) {
    if (scenario.recording)
        return inspectRecordingOn(scenario, device, verify, progress);
    const Scenario settled = settledWithLog(scenario);
    CachePlan plan = planOf(settled);
    return assemble(settled, std::move(plan.report), allocate(plan.recipe, device, verify, progress));
}

Recipe recipeToAllocate(const Scenario& scenario) {
    std::optional<Recipe> recorded = scenario.recording ? recipeOfRecording(scenario) : std::nullopt;
    return recorded ? std::move(*recorded) : planOf(withoutRecording(scenario)).recipe;
}

Result inspectAllocated(const Scenario& scenario, Outcome outcome) {
    if (!scenario.recording)
        return assemble(scenario, planOf(scenario).report, std::move(outcome));
    Result result = inspect(scenario);
    result.allocation = std::move(outcome.allocation);
    result.verification = std::move(outcome.verification);
    return result;
}

} // namespace kvatlas
