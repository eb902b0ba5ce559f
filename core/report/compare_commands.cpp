#include "report/compare_commands.h"

#include "base/text.h"
#include "engines/engines.h"
#include "report/outline.h"
#include "source/across/carry_over.h"
#include "source/options/options.h"
#include "source/shell_words.h"

#include <cctype>
#include <fmt/core.h>
#include <set>

namespace kvatlas {
namespace {

/// A measured budget means something else beside a second side, and the rest takes more than flags.
bool followsFromFlags(const Result& result) {
    const Observation& seen = result.observation;
    return result.scenario.availableGib.empty() && !result.scenario.proposal && !result.scenario.modelSource &&
           !result.allocation && !result.replay && !seen.log && !seen.recording && !seen.server;
}

bool repeatsAFlag(const Scenario& scenario) {
    std::set<std::string> names;
    return !std::ranges::all_of(flagsOf(scenario).parse(scenario.flags).flags,
                                [&](const ServeFlag& flag) { return names.insert(flag.name).second; });
}

/// An inspect command in pieces: each variable, and each flag with its values.
struct CommandPieces {
    std::string source;
    std::vector<std::string> pieces;

    explicit CommandPieces(const Result& result) {
        const std::vector<std::string> words = splitWords(commandLine(result));
        const auto program = std::ranges::find(words, "kvatlas");
        source = quoteWord(words.at(static_cast<std::size_t>(program - words.begin()) + 2));
        std::transform(words.begin(), program, std::back_inserter(pieces), quoteWord);
        for (auto word = program + 3; word < words.end(); ++word) {
            const bool isFlag =
                word->size() > 1 && word->front() == '-' && std::isdigit(static_cast<unsigned char>((*word)[1])) == 0;
            if (isFlag || pieces.empty())
                pieces.push_back(quoteWord(*word));
            else
                pieces.back() += " " + quoteWord(*word);
        }
    }
};

std::optional<std::string> oneCompareCommand(const std::vector<NamedLayout>& layouts) try {
    std::vector<CommandPieces> commands;
    bool mayShare = true;
    for (const NamedLayout& layout : layouts) {
        const Scenario& scenario = layout.result->scenario;
        if (!followsFromFlags(*layout.result))
            return std::nullopt;
        commands.emplace_back(*layout.result);
        if (commands.back().source != commands.front().source)
            return std::nullopt;
        // Shared flags come first, and of a repeated flag the last counts.
        mayShare = mayShare && !repeatsAFlag(scenario) &&
                   areOneFamily(scenario.engine, layouts.front().result->scenario.engine);
    }
    const auto isShared = [&](const std::string& piece) {
        return mayShare && std::ranges::all_of(commands, [&](const CommandPieces& each) {
                   return std::ranges::count(each.pieces, piece) > 0;
               });
    };
    std::vector<std::string> words = {"kvatlas compare", commands.front().source};
    std::ranges::copy_if(commands.front().pieces, std::back_inserter(words), isShared);
    for (std::size_t index = 0; index < layouts.size(); ++index) {
        std::vector<std::string> own = commands[index].pieces;
        std::erase_if(own, isShared);
        if (!layouts[index].name.empty())
            own.push_back(optionText(Option::Name, layouts[index].name));
        if (index > 0 || !own.empty())
            words.push_back(optionText(index == 0 ? Option::Before : Option::After, joined(own, " ")));
    }
    return joined(words, " ");
} catch (const InputError&) { // A saved file can hold flags that are unknown here.
    return std::nullopt;
}

/// "pr-3404"
std::string fileStemOf(const std::string& name) {
    std::string stem;
    for (const char letter : name) {
        if (const auto code = static_cast<unsigned char>(letter);
            code < 128 && (std::isalnum(code) != 0 || (letter == '.' && !stem.empty())))
            stem += static_cast<char>(std::tolower(code));
        else if (!stem.empty() && stem.back() != '-')
            stem += '-';
    }
    return stem.empty() ? "layout" : stem.substr(0, stem.find_last_not_of('-') + 1);
}

} // namespace

std::vector<std::string> comparisonCommands(const Comparison& comparison) {
    const std::vector<NamedLayout> layouts =
        comparison.lineup.empty() ? std::vector<NamedLayout>{{comparison.givenNames.before, comparison.before},
                                                             {comparison.givenNames.after, comparison.after}}
                                  : comparison.lineup;
    if (std::optional<std::string> command = oneCompareCommand(layouts))
        return {std::move(*command)};
    const std::vector<std::string> names = layoutNames(layouts);
    std::vector<std::string> commands;
    std::string last = "kvatlas compare";
    std::set<std::string> files;
    for (std::size_t index = 0; index < layouts.size(); ++index) {
        // The second part keeps it from replacing a layout file of that name.
        std::string file = fileStemOf(names[index]) + ".result.json";
        if (!files.insert(file).second)
            file = fmt::format("{}_{}.result.json", fileStemOf(names[index]), index + 1);
        commands.push_back(fmt::format("{} -o {}", commandOf(*layouts[index].result), file));
        last += " " + file;
    }
    const bool areNamed = std::ranges::any_of(layouts, [](const NamedLayout& each) { return !each.name.empty(); });
    for (const std::string& name : areNamed ? names : std::vector<std::string>())
        last += " " + optionText(Option::Name, name);
    commands.push_back(std::move(last));
    return commands;
}

} // namespace kvatlas
