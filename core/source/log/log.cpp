#include "source/log/log.h"

#include "base/scan.h"
#include "base/secrets.h"
#include "base/text.h"
#include "engines/engines.h"
#include "source/across/foreign_flags.h"
#include "source/arguments.h"
#include "source/launch/launch.h"
#include "source/log/log_lines.h"
#include "source/log/wrapped_messages.h"
#include "source/open/draft_source.h"
#include "source/open/model_source.h"
#include "source/placeholders.h"

#include <fmt/core.h>
#include <tuple>

namespace kvatlas {
namespace {

/// A bug report may have the command above a few lines of its log. What the log states wins.
void takeCommandBeside(LoggedLaunch& launch, std::string_view text, const std::string& origin,
                       const SourceHints& hints) try {
    SourceHints ofRun = hints;
    ofRun.engine = launch.scenario.engine;
    std::optional<ReadLaunch> command = readLaunch(text, origin, ofRun);
    if (!command)
        return;
    Scenario& scenario = launch.scenario;
    scenario.environment = command->scenario.environment;
    if (launch.statesFlags)
        return;
    refusePlaceholders(command->scenario);
    applyArguments(command->scenario, scenario.flags);
    const std::unique_ptr<Engine> engine = findEngine(scenario.engine);
    std::ignore = engine->summarize(command->scenario.flags);        // It throws for a bad value.
    scenario.flags = engine->acceptedFlags(command->scenario.flags); // The run got past its parser.
    if (launch.model.empty() && !command->modelNames.empty())
        launch.model = command->modelNames.front();
} catch (const InputError& error) {
    launch.scenario.environment.clear();
    if (!launch.statesFlags)
        launch.scenario.addRemark(
            fmt::format("A command in the log is not read: {:.300}.", withoutSecrets(error.what())));
}

bool tellsCount(const StartupLog& log) {
    return std::ranges::any_of(log.figures, [](const LoggedFigure& figure) {
        return figure.name == Logged::Blocks || figure.name == Logged::Tokens;
    });
}

/// Without the run's count or its failure, the whole answer would be that of the format that stands in.
void refuseUncountedFormat(const Scenario& scenario, const StartupLog& log, const std::string& origin,
                           const SourceHints& hints) {
    const std::string_view flag = flagNamesOf(scenario).cacheDtype;
    if (log.ownCacheFormat.empty() || log.failure || tellsCount(log) ||
        scan::holds(scan::replaced(joined(hints.words, " "), "_", "-"), flag))
        return;
    throw InputError(fmt::format("{}: the run's cache format, {}, is not one of {}, and the log lacks the count of its "
                                 "cache; give the rest of the log, or the nearest format with {}",
                                 origin, log.ownCacheFormat, scenario.engine, flag));
}

/// Where the budget of a run must be estimated, its own weights outrank our count of them.
void takeLoggedWeights(Scenario& scenario, const StartupLog& log, Count ranks) {
    if (log.failure || log.isBudgetImplied || tellsCount(log) || !log.availableGib.empty() || log.ranks.empty())
        return;
    if (const std::optional<Bytes>& weights = log.ranks.front().memory.weights;
        weights >= MiB * 16 && weights < GiB * 512)
        scenario.weightsGib = weights->toDouble() / GiB.toDouble() * static_cast<double>(ranks);
}

ObservedScenario readStart(const LogStart& start, const EngineLog& engine, std::string_view text,
                           const std::string& origin, const SourceHints& hints) {
    LoggedLaunch launch = engine.launchIn(start.lines, &familyOf(hints.engine).log() == &engine ? hints.engine : "");
    Scenario& scenario = launch.scenario;
    takeCommandBeside(launch, text, origin, hints);
    if (start.starts > 1) {
        scenario.addRemark(fmt::format("The log has {} starts; this is the last{}, from line {} on.", start.starts,
                                       start.isLast ? "" : " that tells of memory", start.lines.front().number));
    }
    if (start.isCut)
        scenario.addCaveat(
            fmt::format("This start is too long, so what follows line {} is not read.", start.lines.back().number));
    LoggedMemory memory = engine.memoryIn(start.lines, scenario);
    for (Note& note : memory.notes)
        scenario.addNote(std::move(note));
    StartupLog& observation = memory.log;
    observation.ownCacheFormat = launch.ownCacheFormat;
    refuseUncountedFormat(scenario, observation, origin, hints);
    const FlagSummary flags = findEngine(scenario.engine)->summarize(scenario.flags);
    if (!flags.fixedBudget)
        scenario.availableGib = observation.availableGib;
    if (flags.split.pipeline == 1)
        takeLoggedWeights(scenario, observation, flags.split.tensor);

    std::error_code ignored;
    const bool isBeside = !launch.model.empty() && std::filesystem::exists(hints.folder / launch.model, ignored);
    try {
        loadNamedModel(scenario, isBeside ? (hints.folder / launch.model).string() : launch.model, origin, hints);
    } catch (const MissingModel& error) {
        // A pasted error can be advised on by its own numbers.
        if (!observation.failure)
            throw;
        throw MissingModel(fmt::format("{}. The start failed: {} {}", error.what(), observation.failure->message,
                                       observation.failure->advice));
    }
    findLoggedDraft(scenario, launch.draftFlagPrefix, hints);
    scenario.isBudgetFromRun = true;
    observation.setup = setupOf(scenario);
    observation.setup.accelerator = launch.accelerator;
    observation.choices = engine.choicesIn(start.lines, scenario);
    std::ranges::move(launch.guesses, std::back_inserter(observation.choices->guesses));
    observation.choices->releases = std::move(launch.releases);
    observation.foreignPlatform = launch.foreignPlatform;
    observation.availableGib = scenario.availableGib;
    observation.statesFlags = launch.statesFlags;
    observation.statesEngine = launch.statesEngine;
    observation.statesCard =
        std::ranges::any_of(observation.ranks, [](const auto& rank) { return rank.memory.total.has_value(); });
    return ObservedScenario{std::move(scenario), {.log = std::move(observation)}};
}

/// A report may set the logs of two engines side by side, so the one that is asked for comes first.
std::vector<const EngineFamily*> familiesFor(const SourceHints& hints) {
    std::vector<const EngineFamily*> families(engineFamilies().begin(), engineFamilies().end());
    std::ranges::stable_partition(families, [&](const auto* family) { return family == &familyOf(hints.engine); });
    return families;
}

} // namespace

void findLoggedDraft(Scenario& scenario, std::string_view flagPrefix, const SourceHints& hints) {
    const EngineFlags& flags = flagsOf(scenario);
    const std::optional<ModelReference> logged = flags.draftModel(scenario.flags);
    if (!logged || flagPrefix.empty())
        return;
    Scenario found = scenario;
    loadDraft(found, DraftSearch::FilesAndHub);
    if (found.draft) {
        scenario.draft = std::move(found.draft);
        return;
    }
    // Flags beside the log may be meant for another engine.
    for (const TypedFlag& flag : typedFlags(partWords(hints.words, "").serve)) {
        if (fitOf(flag.words, *findEngine(scenario.engine)) != FlagFit::Unknown)
            applyArguments(found, flag.words);
    }
    if (const std::optional<ModelReference> given = flags.draftModel(found.flags);
        given && given->name != logged->name) {
        std::ranges::replace(scenario.flags, logged->name, given->name);
        loadDraft(scenario, DraftSearch::FilesAndHub);
        return;
    }
    std::vector<std::string> kept;
    std::string naming;
    for (const ServeFlag& flag : flags.parse(scenario.flags).flags) {
        if (!flag.name.starts_with(flagPrefix))
            std::ranges::copy(flag.wordsIn(scenario.flags), std::back_inserter(kept));
        else if (std::ranges::count(flag.values, logged->name) > 0)
            naming = flag.name;
    }
    scenario.flags = std::move(kept);
    scenario.addCaveat(fmt::format("The config of the draft {:.200} was not found, so its pool and its scratch memory "
                                   "are left out. Give its folder beside the source with {}.",
                                   withoutSecrets(logged->name), naming));
}

std::optional<ObservedScenario> openLog(std::string_view text, const std::string& origin, const SourceHints& hints) {
    // What was copied from a web page is short, and may have spaces that do not break.
    const bool isShort = Bytes(text.size()) <= maxLaunchSize;
    const std::string retyped = isShort ? scan::replaced(text, "\u00A0", " ") : "";
    for (const EngineFamily* family : familiesFor(hints)) {
        LogScanner scanner(family->log());
        scanner.read(isShort ? retyped : text,
                     isShort ? wrappedMessages(retyped, family->log()) : std::vector<MatchedLine>());
        if (const std::optional<LogStart> start = std::move(scanner).chosen())
            return readStart(*start, family->log(), text, origin, hints);
    }
    return std::nullopt;
}

std::optional<ObservedScenario> openLog(const std::function<std::string_view()>& nextLines, const std::string& origin,
                                        const SourceHints& hints) {
    const std::vector<const EngineFamily*> families = familiesFor(hints);
    std::vector<LogScanner> scanners;
    for (const EngineFamily* family : families)
        scanners.emplace_back(family->log());
    for (std::string_view lines = nextLines(); !lines.empty(); lines = nextLines()) {
        for (LogScanner& scanner : scanners) {
            scanner.read(lines);
            if (scanner.hasSeenMemory()) // Then the later engines are not asked.
                break;
        }
    }
    for (std::size_t index = 0; index < families.size(); ++index) {
        if (const std::optional<LogStart> start = std::move(scanners[index]).chosen())
            return readStart(*start, families[index]->log(), "", origin, hints);
    }
    return std::nullopt;
}

} // namespace kvatlas
