#include "source/launch/open_flags.h"

#include "base/errors.h"
#include "base/scan.h"
#include "base/secrets.h"
#include "base/text.h"
#include "engines/engines.h"
#include "source/across/statements.h"
#include "source/placeholders.h"
#include "source/shell_words.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr std::size_t maxOpenWords = 64;

/// As the engine reads it, with or without a value. Nothing if it has no such flag.
std::optional<std::vector<std::string>> wholeFlag(const std::string& name, const EngineFamily& family) {
    for (const std::vector<std::string>& words : {std::vector{name}, std::vector<std::string>{name, "1"}}) {
        try {
            if (family.flags().parse(words).flags.size() == 1)
                return words;
        } catch (const InputError&) {
            continue;
        }
    }
    return std::nullopt;
}

std::string fullFlagName(const std::string& name, const EngineFamily& family) {
    const std::optional<std::vector<std::string>> words = wholeFlag(name, family);
    return words ? family.flags().parse(*words).flags.front().name : name;
}

bool mayShapeCache(const std::string& name, const Engine& engine) {
    const std::optional<std::vector<std::string>> words = wholeFlag(name, engine.family());
    return !words || touchesPlan(engine, *words);
}

/// Those that may shape the cache, and are not given beside the source.
std::vector<std::string> flagsThatMatter(std::vector<std::string> names, const Scenario& scenario,
                                         const SourceHints& hints) {
    const std::unique_ptr<Engine> engine = findEngine(scenario.engine);
    std::set<std::string> given;
    for (const std::string& name : flagNamesIn(joined(hints.words, " ") + (hints.model ? " --model" : "")))
        given.insert(fullFlagName(name, engine->family()));
    std::erase_if(names, [&](const std::string& name) {
        return given.contains(fullFlagName(name, engine->family())) || !mayShapeCache(name, *engine);
    });
    return names;
}

} // namespace

void fillAssumedValues(Launch& launch, const SourceHints& hints) {
    std::set<std::string> used;
    for (const MissingPart& part : launch.site.missing) {
        const auto value = hints.assumed.find(part.name);
        if (value != hints.assumed.end() && !value->second.empty()) {
            throw InputError(fmt::format("--assume: {} can only be assumed to add nothing, with --assume {}=; give its "
                                         "flags and variables beside the source",
                                         part.what, part.name));
        }
        used.insert(part.name);
    }
    const auto filled = [&](std::string_view text) {
        std::string result;
        for (std::string_view open = findPlaceholder(text); !open.empty(); open = findPlaceholder(text)) {
            const std::string name = assumedName(open);
            const auto value = hints.assumed.find(name);
            const auto before = static_cast<std::size_t>(open.data() - text.data());
            result.append(text.substr(0, before))
                .append(value == hints.assumed.end() ? open : std::string_view(value->second));
            used.insert(name);
            text.remove_prefix(before + open.size());
        }
        return result.append(text);
    };
    std::vector<std::string> words;
    for (const std::string& word : launch.words) {
        const std::string text = filled(word);
        const bool isList = text != word && findPlaceholder(word) == word && (text.empty() || text.starts_with('-'));
        std::ranges::move(isList ? splitWords(text) : std::vector{text}, std::back_inserter(words));
    }
    launch.words = std::move(words);
    launch.site.image = filled(launch.site.image);
    for (auto& [name, value] : launch.environment)
        value = filled(value);
    for (const auto& [name, value] : hints.assumed) {
        if (!used.contains(name))
            throw InputError(fmt::format("--assume: the launch does not leave {:.60} open", name));
    }
}

void judgeOpenWord(std::string_view placeholder, Scenario& scenario, const SourceHints& hints) {
    const OpenValue open(placeholder);
    const std::string name = withoutSecrets(open.name.substr(0, 80));
    if (!open.flags.empty()) {
        const std::string flags = joined(flagsThatMatter(open.flags, scenario, hints), ", ");
        if (flags.empty())
            return;
        throw InputError(fmt::format("{} may or may not add {}, and only running the text would tell; give {} beside "
                                     "it, or --assume {}= for none",
                                     name, flags, scan::holds(flags, ",") ? "those" : "that", name.substr(1)));
    }
    if (open.isTemplate) {
        throw InputError(fmt::format("{} may stand for more flags; render the template first, as in `helm template ... "
                                     "| kvatlas inspect -`",
                                     name));
    }
    if (!open.reason.empty() || placeholder.starts_with("$(") || placeholder.starts_with('`')) {
        throw InputError(fmt::format("{} may stand for more flags, and only running the text would tell{}", name,
                                     open.reason.empty()
                                         ? "; write them in its place"
                                         : fmt::format(" ({}); give --assume {}=FLAGS", open.reason, name.substr(1))));
    }
    const std::string variable = assumedName(placeholder).substr(0, 80);
    if (placeholder.starts_with('$') && !scan::isAmong(variable, {"@", "*"}) && !parseCount(variable)) {
        throw InputError(fmt::format("{0} may stand for more flags, and the text does not set it; give --assume "
                                     "{1}=FLAGS, or --assume {1}= for none",
                                     name, variable));
    }
    // A script's own arguments, like a <placeholder>, are whatever the user gives beside it.
    scenario.addCaveat(
        fmt::format("The command gives {} no certain value, so any flags that it stands for are not counted.", name));
}

void takeOpenFlags(Launch& launch, Scenario& scenario, const SourceHints& hints) {
    std::vector<std::string> kept;
    std::vector<std::string> open;
    for (std::string& word : launch.words) {
        // Right after a flag that takes one, it is that flag's value. A flag that takes a list would swallow the
        // others.
        const bool isWhole = !word.empty() && findPlaceholder(word).size() == word.size();
        const auto isValue = [&] {
            const bool followsFlag = !kept.empty() && kept.back().starts_with('-') && !scan::holds(kept.back(), "=");
            return followsFlag &&
                   wholeFlag(kept.back(), *launch.family).value_or(std::vector<std::string>()).size() > 1;
        };
        const bool isFlags =
            isWhole && (!OpenValue(word).flags.empty() || (OpenValue(word).standsForFlags() && !isValue()));
        (isFlags ? open : kept).push_back(std::move(word));
        if (open.size() > maxOpenWords)
            throw InputError(fmt::format("more than the limit of {} words stand for unknown flags", maxOpenWords));
    }
    launch.words = std::move(kept);
    if (launch.isPython) {
        // All of them at once, so that the user need not ask again for each.
        std::vector<std::string> flags;
        for (const std::string& word : open)
            std::ranges::move(flagsThatMatter(OpenValue(word).flags, scenario, hints), std::back_inserter(flags));
        if (flags.empty())
            return;
        throw InputError(fmt::format("These arguments are not literals in the Python code, so only running it would "
                                     "tell their values; give them beside it: {:.400}",
                                     joined(flags, ", ")));
    }
    if (launch.words.empty() && !open.empty() && launch.site.model.empty()) {
        throw InputError(
            fmt::format("the server's model and flags are all in {:.80}, which the text does not give; give "
                        "those instead",
                        OpenValue(open.front()).name));
    }
    for (const std::string& word : open)
        judgeOpenWord(word, scenario, hints);
}

void judgeDroppedFlags(const Launch& launch, Scenario& scenario, const SourceHints& hints) {
    const std::optional<DroppedFlags>& dropped = launch.site.dropped;
    if (!dropped || dropped->names.empty())
        return;
    const std::string fault =
        fmt::format("would drop {:.400}, because {}", joined(dropped->names, ", "), dropped->cause);
    if (dropped->mayBePasting) {
        scenario.addCaveat(fmt::format("As it is written, a shell {}. They are counted here.", fault));
    } else if (flagsThatMatter(dropped->names, scenario, hints).empty()) {
        scenario.addCaveat(fmt::format("A shell {}.", fault));
    } else {
        throw InputError(fmt::format("a shell {}; mend the command", fault));
    }
}

} // namespace kvatlas
