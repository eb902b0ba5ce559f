#include "source/arguments.h"

#include "base/scan.h"
#include "base/text.h"
#include "engines/engines.h"
#include "plan/accelerator.h"
#include "plan/guess.h"
#include "source/across/carry_over.h"
#include "source/across/foreign_flags.h"
#include "source/open/draft_source.h"
#include "source/open/model_source.h"
#include "source/options/options.h"
#include "source/samples.h"
#include "source/shell_words.h"
#include "source/workload/length_mix.h"
#include "transfer/pool/pool_trial.h"

#include <algorithm>
#include <filesystem>
#include <fmt/format.h>
#include <unistd.h>
#include <utility>

namespace kvatlas {
namespace {

using Words = std::vector<std::string>;

std::optional<std::pair<std::string, std::string>> asAssignment(std::string_view word) {
    const std::size_t equals = word.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
    if (equals == 0 || equals == std::string_view::npos || word[equals] != '=')
        return std::nullopt;
    return std::pair(std::string(word.substr(0, equals)), std::string(word.substr(equals + 1)));
}

/// Before the command any `NAME=value` is a variable. Later only a known one is, since a flag's value may look alike.
void takeVariables(Words& words, Environment& environment) {
    Words rest;
    for (std::string& word : words) {
        const auto assignment = asAssignment(word);
        if (assignment && affectsAnyPlan(assignment->first))
            environment.insert_or_assign(assignment->first, assignment->second);
        else if (!rest.empty() || (!assignment && word != "export" && word != "$"))
            rest.push_back(std::move(word));
    }
    words = std::move(rest);
}

/// A server's command before its flags names the engine.
void takeServerCommand(Words& words, std::string& engine) {
    const std::size_t first = words.size() > 2 && programIn(words[0]).starts_with("python") && words[1] == "-m" ? 2 : 0;
    for (const EngineFamily* family : engineFamilies()) {
        const auto skipped =
            words.empty() ? std::nullopt : family->launcher().argumentsAt(std::span(words).subspan(first));
        if (!skipped)
            continue;
        words.erase(words.begin(), words.begin() + static_cast<std::ptrdiff_t>(first + *skipped));
        if (&familyOf(engine) != family)
            engine = family->bareNames().front();
        return;
    }
}

std::optional<Count> takeCount(Words& words, Option option, Count least) {
    const std::optional<std::string> text = takeOption(words, option);
    if (!text)
        return std::nullopt;
    const std::optional<Count> value = parseLength(*text);
    if (!value || *value < least || *value > UINT32_MAX)
        throw badOptionValue(option, *text, fmt::format("a whole number from {} to {}", least, grouped(UINT32_MAX)));
    return value;
}

std::vector<double> parseGibs(Option option, std::string_view text) {
    std::vector<double> sizes;
    for (std::size_t begin = 0; begin <= text.size();) {
        const std::size_t end = std::min(text.find(',', begin), text.size());
        const std::optional<double> value = parseFinite(scan::trimmed(text.substr(begin, end - begin)));
        if (!value)
            throw badOptionValue(option, text, "GiB as in 58.11, or one such number for each stage");
        sizes.push_back(*value);
        begin = end + 1;
    }
    return sizes;
}

void takeCard(Words& words, Scenario& scenario) {
    if (const std::optional<std::string> name = takeOption(words, Option::Accelerator))
        nameCard(scenario, *name);
    if (const std::optional<std::string> text = takeOption(words, Option::DeviceGib)) {
        scenario.deviceGib = parseDeviceGib(*text);
        scenario.namesCard = true;
    }
}

void appendCardWords(Words& words, const MeasuredSetup& setup) {
    if (!setup.accelerator.empty())
        words.push_back(optionText(Option::Accelerator, setup.accelerator));
    if (setup.deviceGib)
        words.push_back(optionText(Option::DeviceGib, deviceGibText(setup.deviceGib)));
}

Words variableWords(const Scenario& scenario) {
    Words words;
    for (const auto& [name, value] : scenario.environment) {
        if (affectsAnyPlan(name))
            words.push_back(name + "=" + quoteWord(value));
    }
    return words;
}

void appendFlagWords(Words& words, const Scenario& scenario) {
    std::ranges::transform(scenario.flags, std::back_inserter(words), quoteWord);
    if (!scenario.loggedGib.empty())
        words.push_back(optionText(Option::AvailableGib, fmt::to_string(fmt::join(scenario.loggedGib, ","))));
    if (!scenario.availableGib.empty())
        words.push_back(optionText(scenario.isBudgetKept ? Option::KeptGib : Option::AvailableGib,
                                   fmt::to_string(fmt::join(scenario.availableGib, ","))));
    if (scenario.cardLimit)
        words.push_back(optionText(Option::Cards, fmt::to_string(*scenario.cardLimit)));
    if (scenario.weightsGib)
        words.push_back(optionText(Option::WeightsGib, fmt::to_string(*scenario.weightsGib)));
    if (scenario.strategy != Strategy::Engine)
        words.push_back(optionText(Option::Strategy, nameOf(scenario.strategy)));
    if (scenario.requestLength)
        words.push_back(optionText(Option::RequestLen, fmt::to_string(*scenario.requestLength)));
    if (scenario.decodeTp)
        words.push_back(optionText(Option::DecodeTp, fmt::to_string(*scenario.decodeTp)));
    if (scenario.fence)
        words.push_back(optionText(Option::Fence, nameOf(*scenario.fence)));
    if (scenario.accessor)
        words.push_back(optionText(Option::Accessor, nameOf(*scenario.accessor)));
    if (scenario.registered)
        words.push_back(optionText(Option::Registered, nameOf(*scenario.registered)));
}

void takeBudget(Words& rest, Scenario& scenario) {
    const std::optional<std::string> logged = takeOption(rest, Option::AvailableGib);
    const std::optional<std::string> kept = takeOption(rest, Option::KeptGib);
    if (logged || kept)
        dropMeasuredBudget(scenario);
    if (logged)
        scenario.availableGib = parseGibs(Option::AvailableGib, *logged);
    if (kept) {
        scenario.loggedGib = std::exchange(scenario.availableGib, parseGibs(Option::KeptGib, *kept));
        scenario.isBudgetKept = true;
    }
}

/// Takes all that the engine would not know. Returns the value of --measured-with, which is in that engine's words.
std::optional<std::string> takeOwnWords(Words& rest, Scenario& scenario) {
    std::optional<std::string> setup = takeOption(rest, Option::MeasuredWith);
    takeVariables(rest, scenario.environment);
    takeServerCommand(rest, scenario.engine);
    if (std::optional<std::string> engine = takeOption(rest, Option::Engine)) {
        scenario.engine = std::move(*engine);
        scenario.namesEngine = true;
    }
    takeCard(rest, scenario);
    takeBudget(rest, scenario);
    if (const auto text = takeOption(rest, Option::WeightsGib)) {
        scenario.weightsGib = parseFinite(*text);
        if (!(scenario.weightsGib > 0.0 && scenario.weightsGib <= 1e6))
            throw badOptionValue(Option::WeightsGib, *text, "the size of the whole checkpoint in GiB, as in 131.4");
    }
    scenario.strategy = takeNamed<Strategy>(rest, Option::Strategy).value_or(scenario.strategy);
    if (const auto cards = takeCount(rest, Option::Cards, 1))
        scenario.cardLimit = cards;
    if (const auto rank = takeCount(rest, Option::Rank, 0))
        scenario.rank = rank;
    if (const auto length = takeCount(rest, Option::RequestLen, 1))
        scenario.requestLength = length;
    if (const auto ranks = takeCount(rest, Option::DecodeTp, 1))
        scenario.decodeTp = ranks;
    if (const auto fence = takeNamed<Fence>(rest, Option::Fence))
        scenario.fence = fence;
    if (const auto preset = takeNamed<AddressPreset>(rest, Option::Accessor))
        scenario.accessor = preset;
    if (const auto preset = takeNamed<AddressPreset>(rest, Option::Registered))
        scenario.registered = preset;
    return setup;
}

MeasuredSetup measuredSetupIn(const std::string& text, const std::string& engine) {
    Words words = splitWords(text);
    Scenario then{.engine = engine};
    applyArguments(then, words);
    if (!takeOption(words, Option::Engine))
        then.engine.clear();
    if (!then.engine.empty() && !areOneFamily(then.engine, engine)) {
        throw InputError(fmt::format("--measured-with: a budget that {} measured does not hold for {}",
                                     familyOf(then.engine).title(), familyOf(engine).title()));
    }
    return setupOf(then);
}

/// With the values of flags that only an unknown release may have blanked. Throws InputError if they cannot be parsed.
Words readableFlags(const Words& words, const std::string& engineName) {
    const std::unique_ptr<Engine> engine = findEngine(engineName.empty() ? Scenario().engine : engineName);
    Words blanked = engine->blankUnknownFlags(words);
    try {
        std::ignore = engine->family().flags().parse(blanked);
    } catch (const InputError&) {
        refuseForeignFlags(words, *engine);
        throw;
    }
    if (blanked != words)
        refuseForeignFlags(words, *engine);
    return blanked;
}

/// This runs at each keystroke, so the Hub is not asked.
void takeTypedModel(Scenario& scenario, const std::string& model) {
    if (model == scenario.modelSource)
        return;
    std::error_code ignored;
    if (!model.starts_with(samplePrefix) && !std::filesystem::is_directory(model, ignored) &&
        !std::filesystem::is_regular_file(model, ignored))
        throw InputError(fmt::format("'{}' is neither a flag nor a model's folder or config on this machine", model));
    const std::string source = scenario.source;
    loadModel(scenario, model);
    scenario.source = source;
    scenario.modelSource = model;
}

} // namespace

std::optional<std::string> applyArguments(Scenario& scenario, const std::vector<std::string>& words) {
    Words rest = words;
    if (const std::optional<std::string> setup = takeOwnWords(rest, scenario))
        scenario.measuredWith = measuredSetupIn(*setup, scenario.engine);
    ServeLine line = flagsOf(scenario).split(readableFlags(rest, scenario.engine));
    scenario.flags = flagsOf(scenario).appended(scenario.flags, line.flags);
    return std::move(line.model);
}

void nameCard(Scenario& scenario, const std::string& name) {
    // A size stays with its card, and a run's stays while the card that is named can be the run's.
    const std::optional<std::vector<double>>& sizes = scenario.deviceGib;
    if (sizes && name != scenario.accelerator &&
        (name.empty() || !findAccelerator(name).hasAbout(bytesFrom(gibibytes(sizes->front())))))
        scenario.deviceGib.reset();
    scenario.accelerator = name;
    scenario.namesCard = !name.empty();
}

std::vector<double> parseDeviceGib(std::string_view text) {
    std::vector<double> sizes = parseGibs(Option::DeviceGib, text);
    if (!std::ranges::all_of(sizes, [](double gib) { return gib >= 0.01 && gib <= 16384; }))
        throw badOptionValue(Option::DeviceGib, text, "one card's memory in GiB, from 0.01 to 16384");
    return sizes;
}

std::string deviceGibText(const std::optional<std::vector<double>>& sizes) {
    return sizes ? fmt::to_string(fmt::join(*sizes, ",")) : "";
}

PartedWords partWords(const std::vector<std::string>& words, const std::string& engine) {
    PartedWords parted{.serve = words};
    Scenario named{.engine = engine};
    takeOwnWords(parted.serve, named);
    std::size_t next = 0;
    for (const std::string& word : words) {
        if (next < parted.serve.size() && word == parted.serve[next])
            ++next;
        else
            parted.own.push_back(word);
    }
    parted.engine = std::move(named.engine);
    parted.variables = std::move(named.environment);
    return parted;
}

std::vector<std::string> takeSources(std::vector<std::string>& words) {
    PartedWords parted = partWords(words, "");
    words = std::move(parted.own);
    Words sources;
    for (const TypedFlag& flag : typedFlags(parted.serve))
        std::ranges::copy(flag.words, std::back_inserter(flag.isStray ? sources : words));
    return sources;
}

std::vector<std::string> takeSources(std::vector<std::string>& words, const std::string& engine) {
    PartedWords parted = partWords(words, engine);
    words = std::move(parted.own);
    const Words flags = readableFlags(parted.serve, parted.engine);
    ParsedServeLine line = familyOf(parted.engine).flags().parse(flags);
    for (const ServeFlag& flag : line.flags)
        std::ranges::copy(flag.wordsIn(flags), std::back_inserter(words));
    return std::move(line.positionals);
}

Environment processEnvironment() {
    Environment environment;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        if (auto assignment = asAssignment(*entry); assignment && affectsAnyPlan(assignment->first))
            environment.insert(std::move(*assignment));
    }
    return environment;
}

std::string flagsText(const Scenario& scenario) {
    Words words = variableWords(scenario);
    appendFlagWords(words, scenario);
    return joined(words, " ");
}

Scenario withFlagsText(Scenario scenario, std::string_view text, const Observation& observation) {
    const Scenario before = scenario;
    scenario.flags.clear();
    scenario.environment.clear();
    dropMeasuredBudget(scenario);
    scenario.weightsGib.reset();
    scenario.cardLimit.reset();
    scenario.strategy = Strategy::Engine;
    scenario.requestLength.reset();
    scenario.decodeTp.reset();
    scenario.fence.reset();
    scenario.accessor.reset();
    scenario.registered.reset();
    const std::optional<std::string> model = applyArguments(scenario, splitWords(text));
    if (model && observation.recording && *model != scenario.source)
        takeTypedModel(scenario, *model);
    else if (model && *model != scenario.source && std::filesystem::path(*model).filename() != scenario.modelName)
        throw InputError(fmt::format("'{}' is neither a flag nor the open model, {}", *model, scenario.modelName));
    if (!scenario.measuredWith && scenario.availableGib == before.availableGib &&
        areOneFamily(scenario.engine, before.engine)) {
        scenario.measuredWith = before.measuredWith;
        scenario.isBudgetFromRun = before.isBudgetFromRun;
    }
    loadDraft(scenario, DraftSearch::Files); // This runs at each keystroke.
    return scenario;
}

std::string measuredWithText(const MeasuredSetup& setup) {
    Words words = variableWords({.environment = setup.environment});
    std::ranges::transform(setup.flags, std::back_inserter(words), quoteWord);
    if (!setup.engine.empty())
        words.push_back(optionText(Option::Engine, setup.engine));
    appendCardWords(words, setup);
    return joined(words, " ");
}

std::string commandLine(const Scenario& scenario, const Observation& observation, std::string_view command) {
    Words words = variableWords(scenario);
    words.push_back(fmt::format("kvatlas {} {}", command,
                                quoteWord(scenario.proposal ? scenario.proposal->name : scenario.source)));
    if (scenario.modelSource)
        words.push_back(optionText(Option::Model, *scenario.modelSource));
    // A capture's or a server's budget is read from it again; typed, it would lose what the run proves.
    Scenario typed = scenario;
    if (scenario.isBudgetFromRun && (observation.recording || (observation.log && observation.log->isServed)))
        dropMeasuredBudget(typed);
    appendFlagWords(words, typed);
    if (typed.measuredWith && *typed.measuredWith != setupOf(scenario))
        words.push_back(optionText(Option::MeasuredWith, measuredWithText(*typed.measuredWith)));
    words.push_back(optionText(Option::Engine, scenario.engine));
    appendCardWords(words, setupOf(scenario));
    if (scenario.rank.value_or(0) != 0)
        words.push_back(optionText(Option::Rank, fmt::to_string(*scenario.rank)));
    return joined(words, " ");
}

} // namespace kvatlas
