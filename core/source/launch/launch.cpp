#include "source/launch/launch.h"

#include "base/scan.h"
#include "base/text.h"
#include "base/text_file.h"
#include "engines/engines.h"
#include "plan/family/engine_settings.h"
#include "source/arguments.h"
#include "source/launch/flag_file.h"
#include "source/launch/launch_choice.h"
#include "source/launch/launch_hardware.h"
#include "source/launch/missing_parts.h"
#include "source/launch/open_flags.h"
#include "source/open/model_source.h"
#include "source/options/options.h"
#include "source/placeholders.h"
#include "source/shell_words.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

std::string readLaunchFile(const std::string& path, const Launch& launch) {
    if (const auto held = launch.site.files.find(std::string(scan::baseName(path))); held != launch.site.files.end())
        return *held->second;
    const std::vector<std::string> places = launch.site.placesOf(path);
    if (places.empty()) {
        throw InputError(fmt::format("{}: {:.200} is not on this machine, and its flags may change the cache; "
                                     "copy it there, or write its flags in the command",
                                     launch.family->launcher().flagFileFlag(), path));
    }
    return readTextFile(places.front());
}

/// The family that has the first of the keys, and the most. --engine settles a tie. Null if there is none.
const EngineFamily* familyOfKeys(const std::vector<std::string>& keys, const SourceHints& hints) {
    const auto rank = [&](const EngineFamily* family) {
        const auto isKey = [&](const std::string& key) { return family->launcher().isFlagFileKey(key); };
        return std::tuple(isKey(keys.front()), std::ranges::count_if(keys, isKey), family == &familyOf(hints.engine));
    };
    const EngineFamily* best = std::ranges::max(engineFamilies(), {}, rank);
    return std::get<0>(rank(best)) ? best : nullptr;
}

/// A YAML file of flags, given by itself.
std::optional<Launch> configFileLaunch(std::string_view text, const SourceHints& hints) {
    if (scan::trimmed(text).starts_with("```")) {
        text = scan::after(scan::trimmed(text), "\n");
        text = text.substr(0, text.find("```"));
    }
    constexpr std::size_t longestKey = 60;
    std::vector<std::string> keys;
    for (const std::string_view line : scan::split(text, '\n')) {
        if (scan::trimmed(line).empty() || line.starts_with('#') || line.starts_with("---"))
            continue;
        if (line.find(':') < longestKey)
            keys.emplace_back(line.substr(0, line.find(':')));
        if (keys.empty() || (keys.size() == 1 && familyOfKeys(keys, hints) == nullptr))
            return std::nullopt;
    }
    const EngineFamily* family = keys.empty() ? nullptr : familyOfKeys(keys, hints);
    if (family == nullptr)
        return std::nullopt;
    return Launch{.family = family,
                  .words = {std::string(family->launcher().flagFileFlag()), "the file"},
                  .site = {.folder = hints.folder, .files = {{"the file", std::make_shared<const std::string>(text)}}}};
}

/// Takes the model out of the words, and with it any variable that stands for more flags.
std::optional<std::string> takeLaunchModel(std::vector<std::string>& words, Scenario& scenario,
                                           const SourceHints& hints) {
    std::optional<std::string> model = takeOption(words, Option::Model);
    std::vector<std::string> strays = takeSources(words, scenario.engine);
    if (std::optional<std::string> flagged = flagsOf(scenario).split(partWords(words, scenario.engine).serve).model)
        model = std::move(flagged);
    // A platform's own mount gives way to a model that is named.
    if (model)
        std::erase(strays, "/mnt/models");
    std::ranges::stable_partition(strays, [](const std::string& word) { return findPlaceholder(word).empty(); });
    for (const std::string& stray : strays) {
        if (const std::string_view open = findPlaceholder(stray); model && !open.empty() && stray != *model) {
            judgeOpenWord(open, scenario, hints);
        } else if (model && !scan::isAmong(stray, {"", "...", "\u2026", *model})) {
            throw InputError(fmt::format("the command has a word that belongs to no flag, beside the model {:.200}; "
                                         "a quote may be missing",
                                         *model));
        } else if (!model && !stray.empty()) {
            model = stray;
        }
    }
    return model;
}

std::vector<std::string> modelNamesOf(const std::optional<std::string>& named, const Site& site) {
    const bool isProvided = !site.model.empty() && (!named || named->starts_with("/mnt/model"));
    if (!isProvided && !named)
        return {};
    std::string model = isProvided ? site.model : *named;
    if (const std::string_view open = findPlaceholder(model); open.starts_with("${") && scan::holds(open, "!"))
        model = OpenValue(open).name;
    std::vector<std::string> names = site.placesOf(model);
    names.push_back(std::move(model));
    return names;
}

ReadLaunch readChosen(Launch launch, const std::string& origin, const SourceHints& hints) try {
    if (!launch.obstacle.empty())
        throw InputError(launch.obstacle);
    if (!hints.assumed.empty())
        fillAssumedValues(launch, hints);
    ReadLaunch read{.scenario = scenarioOnHardware(launch, hints)};
    Scenario& scenario = read.scenario;
    for (const auto& [name, value] : launch.environment) {
        if (launch.family->flags().affectsPlan(name))
            scenario.environment[name] = value;
    }
    for (Note& note : launch.site.notes)
        scenario.addNote(std::move(note));
    if (const std::set<std::string>& names = launch.site.defaulted; !names.empty()) {
        scenario.addRemark(fmt::format("Variables that the command does not set take their defaults: {:.300}.",
                                       joined(std::vector(names.begin(), names.end()), ", ")));
    }
    judgeMissingFlags(launch.site, scenario);
    judgeDroppedFlags(launch, scenario, hints);
    takeOpenFlags(launch, scenario, hints);

    std::vector<std::string>& words = launch.words;
    for (std::string& word : words) {
        word = scan::replaced(word, "!}", "}"); // A placeholder without a reason is written as people write it.
        const std::size_t json = word.find('{');
        if (json != scan::nowhere && scan::holds(word, "\":"))
            word = word.substr(0, json) + quotePlaceholders(word.substr(json));
    }
    const std::optional<std::string> configured =
        expandFlagFile(words, scenario, [&](const std::string& path) { return readLaunchFile(path, launch); });
    // The file's flags may tell of other nodes too.
    if (launch.family->launcher().factsOf(words, {}).spansNodes)
        scenario.cardLimit.reset();
    const std::optional<std::string> named = takeLaunchModel(words, scenario, hints);
    applyArguments(scenario, words);
    read.modelNames = modelNamesOf(named ? named : configured, launch.site);
    return read;
} catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", origin, error.what()));
}

std::vector<Launch> launchesMeant(std::string_view text, const std::string& origin, const SourceHints& hints) {
    if (Bytes(text.size()) > maxLaunchSize)
        return {};
    const std::string plain = scan::replaced(scan::replaced(withoutTypesetting(text), "\r\n", "\n"), "\r", "\n");
    std::optional<Launch> file = configFileLaunch(plain, hints);
    return chooseLaunches(file ? FoundLaunches{.launches = {std::move(*file)}} : findLaunches(plain, origin, hints),
                          origin, hints);
}

/// What only a plan can tell. The count of cards stays only if it is too small, so that other splits can be tried.
void settleByPlan(Scenario& scenario, bool isPython, const SourceHints& hints) try {
    if (!scenario.cardLimit && !isPython)
        return;
    Scenario typed = scenario;
    applyArguments(typed, hints.words);
    refusePlaceholders(typed);
    const PlanReport plan = planCache(typed).report;
    if (scenario.cardLimit >= cardsOf(plan))
        scenario.cardLimit.reset();

    const EngineFamily& family = familyOf(scenario.engine);
    const std::string flag(family.settings().nameFor(CommonSetting::BatchedTokens));
    const std::optional<Count> usual = isPython ? family.launcher().pythonBatch(cardOf(typed)) : std::nullopt;
    if (!usual || !plan.batchedTokens || !plan.maxSequences || !plan.maxModelLen ||
        std::ranges::count(flagsOf(typed).parse(typed.flags).flags, flag, &ServeFlag::name) > 0)
        return;
    const Count tokens = std::min(*usual, std::min(*usual, *plan.maxSequences) * *plan.maxModelLen);
    if (tokens > *plan.batchedTokens) {
        applyArguments(scenario, {flag, std::to_string(tokens)});
        scenario.addRemark(fmt::format("{} {} is the default in Python, where the server's is less.", flag, tokens));
    }
} catch (const InputError&) { // NOLINT(bugprone-empty-catch): it is reported when the scenario is planned
}

} // namespace

std::optional<ReadLaunch> readLaunch(std::string_view text, const std::string& origin, const SourceHints& hints) {
    std::vector<Launch> launches = launchesMeant(text, origin, hints);
    return launches.empty() ? std::nullopt : std::optional(readChosen(std::move(launches.front()), origin, hints));
}

std::vector<Scenario> openLaunches(std::string_view text, const std::string& origin, const SourceHints& hints) {
    std::vector<Scenario> scenarios;
    for (const Launch& launch : launchesMeant(text, origin, hints)) {
        ReadLaunch read = readChosen(launch, origin, hints);
        loadNamedModel(read.scenario, read.modelNames.empty() ? "" : read.modelNames.front(), origin, hints);
        judgeMissingVariables(launch.site, read.scenario, origin, hints);
        settleByPlan(read.scenario, launch.isPython, hints);
        scenarios.push_back(std::move(read.scenario));
    }
    return scenarios;
}

} // namespace kvatlas
