#include "pipeline/reconcile/served_run.h"

#include "base/errors.h"
#include "base/text.h"
#include "engines/engines.h"
#include "pipeline/reconcile/logged_figures.h"
#include "pipeline/reconcile/logged_run.h"
#include "pipeline/reconcile/logged_settings.h"
#include "pipeline/reconcile/resolved_settings.h"

#include <fmt/core.h>
#include <set>
#include <utility>

namespace kvatlas {
namespace {

bool hasToldValue(const ServeFlag& flag, const std::string& told) {
    if (flag.values.empty())
        return told.empty() ? flag.negated : told == (flag.negated ? "false" : "true");
    const std::optional<double> number = parseFinite(told);
    return flag.values.front() == told || (number && number == parseFinite(flag.values.front()));
}

void takeFlagsAsTheRuns(const Scenario& scenario, StartupLog& log, const ServerState& server) {
    const EngineFlags& flags = flagsOf(scenario);
    std::vector<std::string> ofRun;
    for (const ServeFlag& flag : flags.parse(scenario.flags).flags) {
        const std::span<const std::string> words = flag.wordsIn(scenario.flags);
        const auto told = std::ranges::find(server.told, flag.name, &LoggedChoice::setting);
        if (std::ranges::search(log.setup.flags, words).empty() &&
            (told == server.told.end() || hasToldValue(flag, told->value)))
            ofRun.insert(ofRun.end(), words.begin(), words.end());
    }
    log.setup.flags = flags.appended(log.setup.flags, ofRun);
}

/// The first is the plan's block size or its least, and any other is some group's.
bool hasServedBlocks(const Scenario& run, const std::vector<Count>& sizes) try {
    const CachePlan plan = planCache(run);
    std::set<Count> ours = {plan.report.blockSize.value_or(sizes.front())};
    for (const Group& group : plan.recipe.pool.groups)
        ours.insert(group.demand.tokensPerBlock);
    return (sizes.size() > 1 || plan.report.blockSize == sizes.front() || *ours.begin() == sizes.front()) &&
           std::ranges::all_of(sizes, [&](Count size) { return ours.contains(size); });
} catch (const InputError&) {
    return false;
}

/// The server's own settings, with a budget that refuses nothing.
Scenario servedTrial(Scenario scenario, const StartupLog& log) {
    dropMeasuredBudget(scenario);
    scenario.flags = log.setup.flags;
    scenario.environment = log.setup.environment;
    scenario.engine = log.statesEngine ? log.setup.engine : scenario.engine;
    scenario.strategy = Strategy::Engine;
    scenario.proposal.reset();
    scenario.availableGib = {ampleGib};
    return scenario;
}

/// Gives the run a block size of its own, if the server's is not the one that the rules choose.
void takeServedBlockSize(Scenario& scenario, StartupLog& log, const ServedBlockSizes& served) {
    const Scenario run = servedTrial(scenario, log);
    if (served.sizes.empty() || hasServedBlocks(run, served.sizes))
        return;
    std::vector<LoggedChoice> choices;
    for (const Count size : served.sizes)
        choices.push_back({served.flag, std::to_string(size)});
    if (served.areFinal)
        choices.insert(choices.end(), served.guesses.begin(), served.guesses.end());
    for (const LoggedChoice& choice : choices) {
        const std::optional<Scenario> sized = withChoice(run, choice);
        if (!sized || !hasServedBlocks(*sized, served.sizes))
            continue;
        log.setup.flags = sized->flags;
        scenario = withChoice(scenario, choice).value_or(scenario);
        if (choice.setting != served.flag) {
            scenario.addCaveat(fmt::format("{} is assumed, as it gives the server's blocks of {}.", choiceText(choice),
                                           counted(served.sizes.front(), "token")));
        }
        return;
    }
    const std::optional<Count> planned = planCache(run).report.blockSize;
    if (planned && (served.areFinal || *planned < served.sizes.front())) {
        throw InputError(fmt::format("the server has blocks of {}, but this model and these flags give {}; check the "
                                     "model, and give the server's flags and card beside it",
                                     counted(served.sizes.front(), "token"), grouped(*planned)));
    }
}

/// Whether the server's blocks would be reported as its tokens. They are if it lacks either.
bool givesServedTokens(const Scenario& run, const StartupLog& log) try {
    const auto blocks = std::ranges::find(log.figures, Logged::Blocks, &LoggedFigure::name);
    const auto tokens = std::ranges::find(log.figures, Logged::Tokens, &LoggedFigure::name);
    if (blocks == log.figures.end() || tokens == log.figures.end())
        return true;
    const CachePlan plan = planCache(findEngine(run.engine)->withBlockCount(run, static_cast<Count>(blocks->value)));
    return !plan.recipe.pool.refusal && agreesWith(*tokens, predictedFigure(*tokens, plan));
} catch (const InputError&) {
    return false;
}

void takeServedGuess(Scenario& scenario, StartupLog& log, const std::vector<LoggedChoice>& guesses) {
    const Scenario run = servedTrial(scenario, log);
    if (guesses.empty() || givesServedTokens(run, log))
        return;
    for (const LoggedChoice& guess : guesses) {
        if (const std::optional<Scenario> guessed = withChoice(run, guess);
            guessed && givesServedTokens(*guessed, log)) {
            log.setup.flags = guessed->flags;
            scenario = withChoice(scenario, guess).value_or(scenario);
            scenario.addRemark(
                fmt::format("{} is assumed, as it gives the server's count of tokens, so that figure checks nothing.",
                            choiceText(guess)));
            return;
        }
    }
}

void dropKnownFlags(std::vector<UntoldFlag>& untold, const Scenario& scenario, const StartupLog& log) {
    const std::vector<ServeFlag> known = flagsOf(scenario).parse(log.setup.flags).flags;
    std::erase_if(untold,
                  [&](const UntoldFlag& flag) { return std::ranges::count(known, flag.name, &ServeFlag::name) > 0; });
}

/// The flags that mark the sizes as estimates, or that may well be wrong, make a caveat. The others make a remark.
void noteUntoldFlags(Result& result, const std::vector<UntoldFlag>& untold) {
    std::vector<std::string> weighty;
    std::vector<std::string> others;
    for (const UntoldFlag& flag : untold)
        (flag.isWeighty || flag.setsSizes ? weighty : others).push_back(flag.name);
    std::vector<Note>& notes = result.plan.notes;
    if (!others.empty()) {
        notes.insert(notes.begin(),
                     {NoteKind::Remark, fmt::format("The defaults are assumed for {}, which the server does not tell.",
                                                    joined(others, ", "))});
    }
    if (weighty.empty())
        return;
    notes.insert(
        notes.begin(),
        {std::ranges::any_of(untold, &UntoldFlag::isWeighty) ? NoteKind::Unmodelled : NoteKind::Remark,
         fmt::format(
             "The server does not tell {}, so the defaults are assumed{}. Flags given beside it count as its own.",
             joined(weighty, ", "),
             std::ranges::any_of(untold, &UntoldFlag::setsSizes) ? " and sizes in bytes are estimates" : "")});
}

} // namespace

void completeServedSetup(Scenario& scenario, StartupLog& log, const ServerState& server) {
    if (server.isOpen && !log.isSettled)
        takeFlagsAsTheRuns(scenario, log, server);
    if (!log.choices)
        return;
    // They can be judged only once the block size is the server's.
    const std::vector<LoggedChoice> guesses = std::exchange(log.choices->guesses, {});
    completeSetup(scenario, log);
    takeServedBlockSize(scenario, log, server.blockSizes);
    takeServedGuess(scenario, log, guesses);
}

Result reconcileServer(Scenario scenario, StartupLog log, ServerState server, const RunSteps& run) {
    completeServedSetup(scenario, log, server);
    dropKnownFlags(server.untold, scenario, log);
    Result result = reconcileLog(scenario, log, run, std::ranges::any_of(server.untold, &UntoldFlag::setsSizes));
    const StartupLog& settled = result.observation.log.value();
    if (result.refusal && isLoggedRun(result.scenario, settled)) {
        throw InputError(
            fmt::format("the server is running, but with this model and these flags it would not start: {} "
                        "Check the model, and give the server's flags and card beside it",
                        result.refusal->message));
    }
    dropKnownFlags(server.untold, scenario, settled);
    noteUntoldFlags(result, server.untold);
    result.observation.server = std::move(server);
    return result;
}

} // namespace kvatlas
