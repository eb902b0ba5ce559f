#include "pipeline/reconcile/logged_settings.h"

#include "engines/engines.h"
#include "model/model_memo.h"
#include "pipeline/predict.h"
#include "pipeline/reconcile/inferred_rules.h"
#include "pipeline/reconcile/logged_budget.h"
#include "pipeline/reconcile/logged_counts.h"
#include "plan/accelerator.h"
#include "source/arguments.h"

#include <algorithm>
#include <cmath>
#include <fmt/core.h>
#include <span>
#include <utility>

namespace kvatlas {
namespace {

/// The scenario as it was read, without what the user gave beside the log.
Scenario statedRun(const Scenario& scenario, const StartupLog& log) {
    Scenario run{.modelName = scenario.modelName,
                 .config = scenario.config,
                 .flags = log.setup.flags,
                 .environment = log.setup.environment,
                 .engine = log.setup.engine,
                 .accelerator = log.setup.accelerator,
                 .availableGib = log.availableGib,
                 .isBudgetFromRun = true,
                 .checkpointBytes = scenario.checkpointBytes,
                 .memo = scenario.memo ? scenario.memo : std::make_shared<ModelMemo>()};
    run.draft = scenario.draft;
    return run;
}

struct PartedFlags {
    std::vector<std::string> stated; ///< What is left of the log's own.
    std::vector<std::string> added;
};

/// Added flags follow the log's own, and one that is given again has left its old place.
PartedFlags partedFlags(const Scenario& scenario, const MeasuredSetup& stated) {
    const std::vector<std::string>& words = scenario.flags;
    std::span<const std::string> rest = stated.flags;
    for (const ServeFlag& flag : flagsOf(scenario).parse(words).flags) {
        const auto found = std::ranges::search(rest, flag.wordsIn(words));
        if (found.empty()) {
            const auto first = words.begin() + static_cast<std::ptrdiff_t>(flag.firstWord);
            return {{words.begin(), first}, {first, words.end()}};
        }
        rest = {found.end(), rest.end()};
    }
    return {words, {}};
}

std::optional<std::string> variableIn(const Environment& environment, const std::string& name) {
    const auto found = environment.find(name);
    return found == environment.end() ? std::nullopt : std::optional(found->second);
}

/// The scenario as if `run`, and not `stated`, had been read before the user's words were applied.
Scenario rebasedOn(Scenario scenario, const MeasuredSetup& stated, const Scenario& run) {
    if (run.flags != stated.flags) {
        const EngineFlags& flags = flagsOf(scenario);
        const PartedFlags given = partedFlags(scenario, stated);
        const PartedFlags found = partedFlags(run, stated);
        std::vector<std::string> kept;
        for (const ServeFlag& flag : flags.parse(given.stated).flags) {
            const auto words = flag.wordsIn(given.stated);
            if (!std::ranges::search(found.stated, words).empty())
                kept.insert(kept.end(), words.begin(), words.end());
        }
        scenario.flags = flags.appended(flags.appended(kept, found.added), given.added);
    }
    if (scenario.engine == stated.engine)
        scenario.engine = run.engine;
    for (const auto& [name, value] : run.environment) {
        if (variableIn(scenario.environment, name) == variableIn(stated.environment, name))
            scenario.environment[name] = value;
    }
    Scenario card = run;
    if (!scenario.accelerator.empty())
        nameCard(card, scenario.accelerator);
    scenario.accelerator = card.accelerator;
    if (!scenario.deviceGib)
        scenario.deviceGib = card.deviceGib;
    return scenario;
}

bool keepsFlags(const Scenario& scenario, const StartupLog& log) {
    const std::vector<std::string>& flags = scenario.flags;
    const std::vector<ServeFlag> now = flagsOf(scenario).parse(flags).flags;
    const std::vector<ServeFlag> then = familyOf(log.setup.engine).flags().parse(log.setup.flags).flags;
    const auto isKept = [&](const ServeFlag& old) {
        const auto last = std::find_if(now.rbegin(), now.rend(), [&](const ServeFlag& flag) {
            return flag.name == old.name && flag.path == old.path;
        });
        return last != now.rend() &&
               ((last->values == old.values && last->negated == old.negated) || flags == log.setup.flags);
    };
    return std::ranges::all_of(then, isKept) && (now.size() == then.size() || (!log.statesFlags && !log.isSettled));
}

/// What the user gives beside an excerpt is known, and so comes before what its lines suggest. A flag that goes against
/// what they state asks about another run. Returns whether there is such a one.
bool completeExcerpt(Scenario& scenario, StartupLog& log, const LoggedChoices& choices) {
    const EngineFlags& flags = flagsOf(scenario);
    const PartedFlags parted = partedFlags(scenario, log.setup);
    std::vector<std::string> ofRun = parted.stated;
    std::vector<std::string> changes;
    for (const ServeFlag& flag : flags.parse(parted.added).flags) {
        const auto isIt = [&](const LoggedChoice& choice) {
            return choice.setting == flag.name && (flag.values.empty() || flag.values.front() == choice.value);
        };
        const bool isChange = std::ranges::count(choices.resolved, flag.name, &LoggedChoice::setting) > 0 &&
                              std::ranges::none_of(choices.resolved, isIt) &&
                              std::ranges::none_of(choices.guesses, isIt);
        std::ranges::copy(flag.wordsIn(parted.added), std::back_inserter(isChange ? changes : ofRun));
    }
    if (changes.empty()) {
        log.setup.flags = scenario.flags;
        return false;
    }
    log.setup.flags = ofRun;
    scenario.flags = flags.appended(ofRun, changes);
    return true;
}

/// One that is large enough. Another generation may have other pages, which would undo the fit to the log's counts.
Scenario withCardForCounts(Scenario fitted, const StartupLog& log) {
    Scenario proven = withProvenCard(fitted);
    const auto pagesOf = [](const Scenario& scenario) {
        const CachePlan plan = planCache(scenario);
        return std::pair(plan.report.blockSize, plan.report.kvCacheTokens);
    };
    if (proven.accelerator == fitted.accelerator || pagesOf(proven) == pagesOf(fitted))
        return proven;
    fitted.deviceGib = {std::ceil(cardOf(proven).memory.toDouble() / GiB.toDouble())};
    fitted.addRemark(fmt::format("The {} does not name its card; its cache suits a {}. --accelerator names another.",
                                 log.noun(), cardOf(fitted).title));
    return fitted;
}

/// For a scenario that is the logged run.
SettledLog fittedToLog(Scenario scenario, StartupLog log) {
    if (log.leastCard().isZero() && !log.isBudgetImplied) {
        scenario.measuredWith.reset();
        scenario = withProvenCard(std::move(scenario));
    }
    Scenario trial = scenario;
    trial.measuredWith.reset();
    trial.rank.reset();
    if (log.isBudgetImplied) {
        fitToCounts(trial, log);
        if (log.freeAtStart.isZero())
            trial = withCardForCounts(std::move(trial), log);
        scenario.accelerator = trial.accelerator;
        scenario.deviceGib = trial.deviceGib;
    } else {
        const bool hasBudget = !trial.availableGib.empty();
        fitBudget(trial, log);
        // A TPU's budget is that of its whole mesh, and so tells no chip's size.
        if (!hasBudget && !trial.availableGib.empty() && cardOf(trial).platform != Platform::Tpu) {
            trial = withCardForCounts(std::move(trial), log);
            scenario.accelerator = trial.accelerator;
            scenario.deviceGib = trial.deviceGib;
        }
    }
    scenario.notes = trial.notes;
    scenario.isBudgetKept = trial.isBudgetKept;
    scenario.loggedGib = trial.loggedGib;
    log.availableGib = scenario.availableGib = trial.availableGib;
    const PlanReport report = planCache(trial).report;
    log.setup = {scenario.flags, scenario.environment, report.engine, report.accelerator, scenario.deviceGib};
    scenario.measuredWith = scenario.availableGib.empty() ? std::nullopt : std::optional(log.setup);
    log.isSettled = true;
    return {std::move(scenario), std::move(log)};
}

/// The scenario with all that the log states put back.
Scenario asLogged(Scenario scenario, const StartupLog& log) {
    // Of a card that cannot have been the run's, the user asks what would happen on it.
    if (log.statesCard || cardOf(scenario).memory < log.leastCard()) {
        scenario.accelerator = log.setup.accelerator;
        scenario.deviceGib = log.setup.deviceGib;
    }
    if (log.statesEngine)
        scenario.engine = log.setup.engine;
    scenario.flags = log.setup.flags;
    scenario.environment = log.setup.environment;
    scenario.strategy = Strategy::Engine;
    scenario.proposal.reset();
    return scenario;
}

} // namespace

void completeSetup(Scenario& scenario, StartupLog& log) {
    const std::optional<LoggedChoices> choices = std::exchange(log.choices, std::nullopt);
    if (!choices)
        return;
    const bool isExcerpt = !log.statesFlags && !choices->resolved.empty();
    const bool isChanged = isExcerpt && keepsFlags(scenario, log) && completeExcerpt(scenario, log, *choices);
    const bool isCompleted = keepsFlags(scenario, log) && scenario.engine == log.setup.engine;
    const Scenario run = withInferredRules(statedRun(scenario, log), log, *choices, [&](const Scenario& tried) {
        Scenario whole = tried;
        if (isCompleted) {
            const Scenario given = rebasedOn(scenario, log.setup, tried);
            whole.flags = given.flags;
            whole.environment = given.environment;
        }
        if (Scenario named = tried; !scenario.accelerator.empty() && !log.statesCard) {
            nameCard(named, scenario.accelerator);
            if (cardOf(named).memory >= log.leastCard()) {
                whole.accelerator = named.accelerator;
                whole.deviceGib = named.deviceGib;
            }
        }
        return whole;
    });
    log.statesFlags |= isChanged;
    scenario = rebasedOn(std::move(scenario), log.setup, run);
    for (const Note& note : run.notes.value_or(std::vector<Note>()))
        scenario.addNote(note);
    log.setup = setupOf(run);
    // A budget that the user gave in place of the log's was not measured with the log's setup.
    if (scenario.isBudgetFromRun && !scenario.availableGib.empty() && !scenario.measuredWith)
        scenario.measuredWith = log.setup;
}

bool isLoggedRun(const Scenario& scenario, const StartupLog& log) {
    if (scenario.strategy != Strategy::Engine || scenario.proposal)
        return false;
    const std::unique_ptr<Engine> now = findEngine(scenario.engine);
    const std::unique_ptr<Engine> then = findEngine(log.setup.engine);
    if (&now->family() != &then->family())
        return false;
    const Accelerator card = cardOf(scenario);
    const Accelerator runCard =
        cardOf({.engine = log.setup.engine, .accelerator = log.setup.accelerator, .deviceGib = log.setup.deviceGib});
    const bool isLikeCard = card.platform == runCard.platform && runCard.hasAbout(card.memory);
    const bool keepsCard = log.isSettled ? card.name == runCard.name && card.memory == runCard.memory &&
                                               card.stageMemory == runCard.stageMemory
                           : log.statesCard ? isLikeCard
                                            : card.memory >= log.leastCard();
    // A log with no word of its release may not tell its platform either.
    const bool keepsEngine = log.statesEngine || log.isSettled
                                 ? now->name() == then->name()
                                 : now->platforms() == then->platforms() || !log.statesFlags;
    const bool keepsVariables = log.isSettled ? scenario.environment == log.setup.environment
                                              : std::ranges::includes(scenario.environment, log.setup.environment);
    // A budget that is given completes a log that tells none.
    const bool lacksBudget =
        log.availableGib.empty() && !log.isSettled && (!log.isBudgetImplied || log.figures.empty());
    return keepsEngine && keepsCard && keepsVariables && keepsFlags(scenario, log) &&
           (scenario.availableGib == log.availableGib || lacksBudget);
}

SettledLog settleLog(Scenario scenario, StartupLog log) {
    completeSetup(scenario, log);
    scenario = readyToPlan(std::move(scenario));
    if (log.isSettled)
        return {std::move(scenario), std::move(log)};
    if (isLoggedRun(scenario, log))
        return fittedToLog(std::move(scenario), std::move(log));
    // Other settings start from the budget that fits the log's own, as they do once it has been opened.
    Scenario logged = asLogged(scenario, log);
    if (scenario.availableGib != log.availableGib || !log.statesFlags || !isLoggedRun(logged, log))
        return {std::move(scenario), std::move(log)};
    SettledLog fitted = fittedToLog(std::move(logged), std::move(log));
    scenario.availableGib = std::move(fitted.scenario.availableGib);
    scenario.measuredWith = std::move(fitted.scenario.measuredWith);
    scenario.isBudgetKept = fitted.scenario.isBudgetKept;
    scenario.loggedGib = std::move(fitted.scenario.loggedGib);
    return {std::move(scenario), std::move(fitted.log)};
}

} // namespace kvatlas
