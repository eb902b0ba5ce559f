#include "pipeline/inspect.h"

#include "analysis/move_rules.h"
#include "base/text.h"
#include "engines/engines.h"
#include "memory/allocate.h"
#include "model/model_memo.h"
#include "pipeline/device_fit.h"
#include "pipeline/predict.h"
#include "pipeline/reconcile/reconcile.h"
#include "pipeline/recorded_copy.h"
#include "pipeline/replay/replay_findings.h"
#include "pipeline/verdict/faults.h"
#include "plan/common_moves.h"
#include "source/arguments.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

/// A proposal that was copied from a recording is planned, like any other.
bool isRecorded(const Scenario& scenario, const Observation& observation) {
    return observation.recording && !scenario.proposal;
}

Result inspectWith(Scenario scenario, const Observation& observation, const RunSteps& run) {
    const bool isInSearch = scenario.memo != nullptr;
    if (!isInSearch)
        scenario.memo = std::make_shared<ModelMemo>();
    const EngineFamily& family = familyOf(scenario.engine);
    if (isRecorded(scenario, observation) && !family.models(Extra::Recordings)) {
        throw InputError(fmt::format("a capture, a snapshot or a proposed layout is not modelled for {}; open its "
                                     "start-up log, its command or the model instead",
                                     family.title()));
    }
    // Another engine's log says nothing of this one.
    const bool isObserved =
        isRecorded(scenario, observation) || (observation.log && &familyOf(observation.log->setup.engine) == &family);
    Result result = isObserved ? reconcile(scenario, observation, run) : predict(scenario, run);
    if (!isInSearch) {
        nameLargerSetups(result);
        result.scenario.memo.reset();
        result.memo = scenario.memo;
    }
    reviewFence(result.review, result.map, scenario.fence);
    addShortestHitFinding(result);
    addVerdictFindings(result);
    return result;
}

/// Such a map was read, so no steps ran for it.
bool isCaptured(const Result& result) {
    return result.map.provenance() == Provenance::Captured;
}

Result withAllocation(Result result, Outcome outcome) {
    result.allocation = std::move(outcome.allocation);
    result.verification = std::move(outcome.verification);
    return result;
}

/// With the steps that it was planned by. A capture has none.
std::pair<Result, Recipe> inspectWithRecipe(const ObservedScenario& asked) {
    Recipe planned;
    Result result = inspectWith(asked.scenario, asked.observation, [&](const Recipe& recipe) {
        planned = recipe;
        return simulate(recipe);
    });
    return {std::move(result), std::move(planned)};
}

std::string largestBudgetText(const ObservedScenario& asked, const CacheSite& site) {
    if (isRecorded(asked.scenario, asked.observation))
        return "A recorded layout has no budget to lower";
    constexpr std::string_view flag = moves::budgetFlag;
    const auto memo = std::make_shared<ModelMemo>();
    const auto withBudget = [&](Count mebibytes) {
        ObservedScenario tried = asked;
        tried.scenario.memo = memo;
        applyArguments(tried.scenario, {std::string(flag), std::to_string((MiB * mebibytes).count())});
        return inspectWithRecipe(tried);
    };
    // What is free moves a little between this run and the next.
    const Bytes free = site.describe().free;
    const Count most = largestThatFits(
        free / MiB * 2, [&](Count mebibytes) { return site.fits(withBudget(mebibytes).second, free - free / 128); });
    const std::optional<Result> result = most == 0 ? std::nullopt : std::optional(withBudget(most).first);
    if (!result || result->map.views().empty())
        return fmt::format("No {} makes it fit", flag);
    return fmt::format("The largest budget that fits is {}{}: add {} {}", toText(MiB * most),
                       result->map.pool().refusal ? ", though the engine would not start with it" : "", flag,
                       (MiB * most).count());
}

} // namespace

Result inspect(const Scenario& scenario, const Observation& observation) {
    return inspectWith(scenario, observation, simulate);
}

Result inspectOn(const ObservedScenario& asked, CacheSite& site, bool verify, const ProgressSink& progress) try {
    const auto run = [&](const Recipe& recipe) { return site.allocate(recipe, verify, progress); };
    Result result = inspectWith(asked.scenario, asked.observation, run);
    if (!isCaptured(result))
        return result;
    Outcome copy = run(verify || !result.map.views().empty() ? recipeOfCopy(result) : recipeOfSizes(result.map));
    return withAllocation(std::move(result), std::move(copy));
} catch (const DoesNotFit& refusal) {
    throw DeviceError(fmt::format("{}. {}", refusal.what(), largestBudgetText(asked, site)));
}

std::string allocatorSettingsOf(const ObservedScenario& asked) {
    return inspectWithRecipe(asked).second.torchAllocatorConfig.value_or("");
}

Recipe recipeToAllocate(const ObservedScenario& asked) {
    const auto [result, planned] = inspectWithRecipe(asked);
    return isCaptured(result) ? recipeOfCopy(result) : planned;
}

Result inspectAllocated(const ObservedScenario& asked, Outcome outcome) {
    if (isRecorded(asked.scenario, asked.observation))
        return withAllocation(inspect(asked.scenario, asked.observation), std::move(outcome));
    return inspectWith(asked.scenario, asked.observation, [&](const Recipe& /*recipe*/) { return std::move(outcome); });
}

} // namespace kvatlas
