#include "pipeline/predict.h"

#include "engines/engines.h"
#include "map/presets.h"
#include "pipeline/device_fit.h"
#include "plan/packed/packed_plan.h"
#include "plan/proposal/proposal_plan.h"
#include "source/placeholders.h"

namespace kvatlas {
namespace {

MemoryMap markedAsProposed(const MemoryMap& map) {
    MemoryMapBuilder builder(map.pool(), Provenance::Proposed);
    for (const MappedBuffer& buffer : map.buffers())
        builder.addBuffer(buffer);
    for (const View& view : map.views())
        builder.addView(view);
    return std::move(builder).build(map.peakBytes());
}

} // namespace

Result predict(const Scenario& scenario, const RunSteps& run) {
    const Scenario ready = readyToPlan(scenario);
    return resultOfPlan(ready, planOf(ready), run);
}

Scenario readyToPlan(Scenario scenario) {
    refusePlaceholders(scenario);
    return scenario.isBudgetFromRun ? std::move(scenario) : withProvenCard(std::move(scenario));
}

CachePlan planOf(const Scenario& scenario) {
    const auto planByStrategy = [](const Scenario& planned) {
        return planned.strategy == Strategy::Packed ? planPacked(*findEngine(planned.engine), planned)
                                                    : planCache(planned);
    };
    return scenario.proposal ? planProposal(*findEngine(scenario.engine), scenario, planByStrategy)
                             : planByStrategy(scenario);
}

Result resultOfPlan(const Scenario& scenario, CachePlan plan, const RunSteps& run) {
    Outcome outcome = run(plan.recipe);
    if (scenario.proposal && outcome.map.provenance() == Provenance::Predicted)
        outcome.map = markedAsProposed(outcome.map);
    Result result{.scenario = scenario,
                  .plan = std::move(plan.report),
                  .map = withPresets(std::move(outcome.map), scenario.accessor, scenario.registered),
                  .torch = outcome.torch,
                  .allocation = std::move(outcome.allocation),
                  .verification = std::move(outcome.verification),
                  .scheduler = std::move(plan.scheduler),
                  .whyNoScheduler = std::move(plan.whyNoScheduler)};
    result.scenario.engine = result.plan.engine;
    result.scenario.accelerator = result.plan.accelerator;
    result.scenario.rank = result.plan.rank;
    if (scenario.notes)
        result.plan.notes.insert(result.plan.notes.begin(), scenario.notes->begin(), scenario.notes->end());
    result.ledger = makeLedger(result.map);
    result.review = reviewMap(result.map, flagNamesOf(result.scenario));
    judgeDeviceFit(result);
    return result;
}

} // namespace kvatlas
