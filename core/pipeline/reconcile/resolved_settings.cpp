#include "pipeline/reconcile/resolved_settings.h"

#include "base/errors.h"
#include "base/secrets.h"
#include "engines/engines.h"

#include <algorithm>
#include <fmt/core.h>
#include <tuple>
#include <utility>

namespace kvatlas {
namespace {

struct SettingsTrial {
    std::optional<CachePlan> plan; ///< None if the settings are bad input, or refused whatever the memory.
    std::string objection;
};

SettingsTrial tryWithAmpleBudget(Scenario scenario) try {
    scenario.availableGib = {ampleGib};
    CachePlan plan = planCache(scenario);
    if (const std::optional<Refusal>& refusal = plan.recipe.pool.refusal)
        return {.objection = refusal->message};
    return {.plan = std::move(plan)};
} catch (const InputError& error) {
    return {.objection = withoutSecrets(error.what()) + '.'};
}

auto outlineOf(const CachePlan& plan) {
    const PlanReport& report = plan.report;
    const Pool& pool = plan.recipe.pool;
    return std::tuple(report.backend, report.layout, report.tensorParallel, report.pipelineParallel,
                      report.dataParallel, report.blockSize, report.batchedTokens, report.device.utilization,
                      report.device.weights, report.neededBytes, pool.numBlocks, pool.otherSpaces, pool.requestSlots,
                      pool.plannedBytes());
}

bool isAlike(const SettingsTrial& one, const SettingsTrial& other) {
    return one.plan && other.plan && outlineOf(*one.plan) == outlineOf(*other.plan);
}

std::string caveatWithout(const LoggedChoice& choice, std::string objection, const std::string& engine) {
    // The parser would list every value that it takes.
    if (objection.starts_with(choice.setting + ": expected one of"))
        objection = fmt::format("{} has no such value.", engine);
    return fmt::format("kvatlas plans the run without {}: {:.300}", choiceText(choice), objection);
}

} // namespace

std::string choiceText(const LoggedChoice& choice) {
    return choice.value.empty() ? choice.setting : choice.setting + ' ' + withoutSecrets(choice.value);
}

std::optional<Scenario> withChoice(Scenario scenario, const LoggedChoice& choice) {
    if (!choice.setting.starts_with('-'))
        return scenario.environment.emplace(choice.setting, choice.value).second ? std::optional(scenario)
                                                                                 : std::nullopt;
    const EngineFlags& flags = flagsOf(scenario);
    if (std::ranges::count(flags.parse(scenario.flags).flags, choice.setting, &ServeFlag::name) > 0)
        return std::nullopt;
    scenario.flags.push_back(choice.setting);
    if (!choice.value.empty())
        scenario.flags.push_back(withoutSecrets(choice.value));
    return scenario;
}

Scenario withResolvedSettings(Scenario stated, const std::vector<LoggedChoice>& resolved) {
    const auto withAll = [&](const std::vector<LoggedChoice>& choices) {
        Scenario run = stated;
        for (const LoggedChoice& choice : choices)
            run = withChoice(run, choice).value_or(run);
        return run;
    };
    SettingsTrial present = tryWithAmpleBudget(stated);
    std::vector<LoggedChoice> taken;
    // Two settings may matter, or be allowed, only together, so the others get a second try.
    std::vector<LoggedChoice> waiting = resolved;
    for (const bool isLastTry : {false, true}) {
        for (const LoggedChoice& choice : std::exchange(waiting, {})) {
            const std::optional<Scenario> changed = withChoice(withAll(taken), choice);
            if (!changed)
                continue;
            SettingsTrial trial = tryWithAmpleBudget(*changed);
            if (trial.plan && !isAlike(trial, present)) {
                taken.push_back(choice);
                present = std::move(trial);
            } else if (!isLastTry) {
                waiting.push_back(choice);
            } else if (!trial.plan && trial.objection != present.objection) {
                stated.addCaveat(caveatWithout(choice, trial.objection, stated.engine));
            }
        }
    }
    // A later one may have undone all that an earlier one did.
    for (std::size_t index = 0; index < taken.size();) {
        std::vector<LoggedChoice> others = taken;
        others.erase(others.begin() + static_cast<std::ptrdiff_t>(index));
        if (isAlike(tryWithAmpleBudget(withAll(others)), present))
            taken = std::move(others);
        else
            ++index;
    }
    return withAll(taken);
}

} // namespace kvatlas
