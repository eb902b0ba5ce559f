#include "source/open/open_arguments.h"

#include "base/scan.h"
#include "base/secrets.h"
#include "base/text.h"
#include "base/text_file.h"
#include "engines/engines.h"
#include "source/across/carry_over.h"
#include "source/across/foreign_flags.h"
#include "source/arguments.h"
#include "source/launch/flag_file.h"
#include "source/open/draft_source.h"
#include "source/open/model_source.h"
#include "source/options/options.h"
#include "source/server/server_address.h"
#include "source/shell_words.h"

#include <fmt/core.h>
#include <utility>

namespace kvatlas {
namespace {

/// A text that is no source in itself may still be what follows `kvatlas inspect`.
OpenedSource openPasted(const std::string& text, const std::string& origin, const SourceHints& hints) {
    if (std::optional<OpenedSource> opened = openContent(text, origin, {}, hints))
        return std::move(*opened);
    const auto unknown = [&] {
        return InputError(fmt::format("{} is not a config, command that starts {}, start-up log or name of a model",
                                      origin, engineTitles()));
    };
    if (text.size() > 64 * KiB.count())
        throw unknown();
    std::vector<std::string> words = splitWords(text);
    const auto program = std::ranges::find(words, "kvatlas", scan::baseName);
    if (words.end() - program > 1 && scan::isAmong(program[1], {"inspect", "open"}))
        words.erase(program, program + 2);
    if (scan::holds(text, "--command"))
        throw unknown();
    std::vector<std::string> flags = words;
    const std::vector<std::string> names = takeSources(flags);
    // A lone word from the clipboard may be a password, so the Hub is not asked for it.
    std::error_code ignored;
    const bool isName =
        names.size() == 1 && names[0] != "-" &&
        (!flags.empty() || names[0].find_first_of("/:") != scan::nowhere || std::filesystem::exists(names[0], ignored));
    if (!isName && !(names.empty() && scan::holds(text, "--model")))
        throw unknown();
    if (hints.model && isName && serverAddressOf(names[0]))
        words.insert(words.end(), {std::string(rowOf(Option::Model).name), *hints.model});
    else if (hints.model)
        throw InputError(fmt::format("{} is not a launch command, so --model has nothing to replace", origin));
    return openArguments(words, {});
}

/// Before a source has named the engine, the file of flags is the first engine's that can read it.
std::optional<std::string> expandTypedFlagFile(std::vector<std::string>& words, Scenario& typed, bool namesEngine) try {
    return expandFlagFile(words, typed, readTextFile);
} catch (const InputError&) {
    for (const EngineFamily* family : engineFamilies().subspan(namesEngine ? engineFamilies().size() : 1)) {
        try {
            Scenario other{.engine = std::string(family->bareNames().front())};
            return expandFlagFile(words, other, readTextFile);
        } catch (const InputError&) {
            continue;
        }
    }
    throw;
}

/// What the engines' own flags say of the model.
void takeModelHints(const std::vector<std::string>& words, SourceHints& hints) {
    for (const TypedFlag& flag : typedFlags(partWords(words, "").serve)) {
        const std::string value(flag.words.size() > 1 ? flag.words.back() : scan::after(flag.words.front(), "="));
        if (flag.namesModel)
            hints.model = value;
        else if (flag.name == "--revision")
            hints.revision = value;
    }
}

/// A source that was written for another engine gives its model and card, and the flags that have a counterpart.
void switchEngine(OpenedSource& opened, const std::string& engine) {
    const std::string_view former = familyOf(opened.scenario.engine).title();
    CarriedOver carried = carryOver(std::move(opened.scenario), engine);
    opened.scenario = std::move(carried.scenario);
    if (!carried.sentences.empty())
        opened.scenario.addRemark(fmt::format("The source is {}'s. {}", former, joined(carried.sentences, " ")));
    opened.observation.log.reset();
    opened.observation.server.reset();
}

std::vector<LaunchChoice> takeLaunchChoices(std::vector<std::string>& words, std::size_t most,
                                            const std::vector<ServerRole>& roles) {
    std::vector<LaunchChoice> choices;
    for (std::string& name : takeOptions(words, Option::Launch))
        choices.push_back({std::move(name)});
    if (choices.size() > std::min<std::size_t>(most, 2))
        throw InputError("--launch is given once, or once for each side of a comparison or a transfer");
    if (choices.empty())
        std::ranges::transform(roles, std::back_inserter(choices),
                               [](ServerRole role) { return LaunchChoice{.role = role}; });
    return choices;
}

} // namespace

std::vector<OpenedSource> openSources(std::vector<std::string>& words, std::size_t most,
                                      const std::vector<ServerRole>& roles) {
    const std::vector<LaunchChoice> choices = takeLaunchChoices(words, most, roles);
    const std::vector<std::string> commands = takeOptions(words, Option::Command);
    SourceHints hints{.model = takeOption(words, Option::Model)};
    for (const std::string& text : takeOptions(words, Option::Assume)) {
        if (!scan::holds(text, "="))
            throw badOptionValue(Option::Assume, withoutSecrets(text), "NAME=VALUE");
        hints.assumed[text.substr(0, text.find('='))] = scan::after(text, "=");
    }
    std::vector<std::string> copy = words;
    hints.engine = takeOption(copy, Option::Engine).value_or("");
    Scenario typed{.engine = hints.engine.empty() ? Scenario().engine : hints.engine};
    const std::optional<std::string> configured = expandTypedFlagFile(words, typed, !hints.engine.empty());
    std::vector<std::string> names = takeSources(words);
    hints.words = words;
    takeModelHints(words, hints);
    // The flags are checked once a source has named the engine. Here a wrong one may have taken the source for a value.
    if (names.empty() && commands.empty() && !hints.model && !configured)
        applyArguments(typed, words);
    if (names.empty() && commands.empty() && (hints.model || configured))
        names.push_back(std::exchange(hints.model, std::nullopt).value_or(configured.value_or("")));
    if (names.size() + commands.size() > most) {
        throw InputError(commands.empty() ? fmt::format("\"{}\" belongs to no flag, and \"{}\" is the model",
                                                        withoutSecrets(names[most]), withoutSecrets(names[0]))
                                          : "--command stands in place of a source, and there is one too many");
    }

    std::vector<OpenedSource> sources;
    const auto nextHints = [&] {
        const bool isPair = names.size() + commands.size() > 1 && choices.size() > 1;
        hints.launches = isPair ? std::vector{choices[std::min<std::size_t>(sources.size(), 1)]} : choices;
        return hints;
    };
    const auto isReadAlready = [&](const std::string& name) {
        return !sources.empty() && name == names.front() &&
               (choices.size() < 2 || name == "-" || sources.front().kind != SourceKind::Launch);
    };
    for (const std::string& name : names)
        sources.push_back(isReadAlready(name) ? sources.front() : openSource(name, nextHints()));
    for (const std::string& command : commands)
        sources.push_back(openPasted(command, "--command", nextHints()));
    if (sources.size() == 1 && sources.front().peer) {
        sources.push_back(OpenedSource(sources.front()));
        sources.back().scenario = *sources.front().peer;
    }
    if (!choices.empty() && !choices.front().name.empty() &&
        std::ranges::count(sources, SourceKind::Launch, &OpenedSource::kind) == 0)
        throw InputError("--launch picks among the launches of a script or a manifest, and the source is neither");
    const auto takesModel = [](const OpenedSource& opened) {
        return opened.kind == SourceKind::Launch || opened.kind == SourceKind::Log ||
               opened.kind == SourceKind::Server || opened.kind == SourceKind::Recording ||
               opened.kind == SourceKind::Proposal;
    };
    if (hints.model && std::ranges::none_of(sources, takesModel)) {
        throw InputError(fmt::format("--model replaces the model that a command, a log, a server, a capture, a "
                                     "snapshot or a proposal names, but {} holds its own",
                                     sources.front().name));
    }
    for (OpenedSource& opened : sources) {
        for (const Note& note : typed.notes.value_or(std::vector<Note>()))
            opened.scenario.addNote(note);
    }
    return sources;
}

std::optional<std::string> addArguments(OpenedSource& opened, const std::vector<std::string>& words,
                                        const Environment& environment) {
    Scenario& scenario = opened.scenario;
    if (const std::string engine = partWords(words, scenario.engine).engine; !areOneFamily(engine, scenario.engine)) {
        switchEngine(opened, engine);
        opened.saved.reset();
    }
    for (const auto& [name, value] : environment) {
        const auto own = scenario.environment.find(name);
        // A container gets none of the shell's variables, but for one that the command fills in from it.
        const bool isOpen = own == scenario.environment.end()
                                ? !scenario.hasOwnVariables
                                : scan::isAmong(own->second, {"$" + name, "${" + name + "}"});
        if (opened.kind == SourceKind::Sample ||
            (isOpen && (opened.kind == SourceKind::Model || opened.kind == SourceKind::Launch)))
            scenario.environment[name] = value;
    }
    const std::string before = commandLine(scenario, opened.observation);
    std::optional<std::string> model = applyArguments(scenario, words);
    if (commandLine(scenario, opened.observation) != before)
        opened.saved.reset();
    if (!opened.saved) {
        std::erase_if(scenario.environment, [&](const auto& variable) {
            return affectsAnyPlan(variable.first) && !flagsOf(scenario).affectsPlan(variable.first);
        });
        loadDraft(scenario, DraftSearch::FilesAndHub);
    }
    return model;
}

OpenedSource openArguments(std::vector<std::string> words, const Environment& environment) {
    const std::optional<WorkloadSettings> workload = takeWorkload(words);
    std::vector<OpenedSource> sources = openSources(words, 1);
    if (sources.empty()) {
        throw InputError("name a model folder, a config.json, a Hub id, a log, a saved file or a sample ('kvatlas "
                         "samples' lists them), or give --command");
    }
    addArguments(sources.front(), words, environment);
    sources.front().workload = overlaid(sources.front().workload, workload);
    return std::move(sources.front());
}

OpenedSource openText(const std::string& text, const Environment& environment, const SourceHints& hints) {
    OpenedSource opened = openPasted(text, "the pasted text", hints);
    addArguments(opened, {}, environment);
    return opened;
}

} // namespace kvatlas
