#include "pipeline/advice/edit.h"

#include "base/text.h"
#include "engines/engines.h"
#include "source/arguments.h"
#include "source/options/options.h"
#include "source/shell_words.h"

#include <algorithm>
#include <fmt/core.h>
#include <iterator>
#include <utility>

namespace kvatlas {
namespace {

std::string spellingOf(const std::vector<std::string>& words, const ServeFlag& flag) {
    const std::string& word = words[flag.firstWord];
    return word.substr(0, word.find('='));
}

} // namespace

Scenario edited(Scenario scenario, const CommandEdit& edit) {
    const std::vector<std::string> words = std::exchange(scenario.flags, {});
    for (const ServeFlag& flag : flagsOf(scenario).parse(words).flags) {
        if (std::ranges::count(edit.remove, spellingOf(words, flag)) == 0)
            std::ranges::copy(flag.wordsIn(words), std::back_inserter(scenario.flags));
    }
    for (const std::string& name : edit.remove)
        scenario.environment.erase(name);
    for (const auto& [name, value] : edit.environment)
        scenario.environment.insert_or_assign(name, value);
    applyArguments(scenario, edit.flags);
    return scenario;
}

std::string addedText(const CommandEdit& edit) {
    std::vector<std::string> flags = edit.flags;
    for (const Option own : {Option::MeasuredWith, Option::DeviceGib, Option::Rank, Option::RequestLen})
        takeOptions(flags, own);
    std::vector<std::string> words;
    for (const auto& [name, value] : edit.environment)
        words.push_back(name + "=" + quoteWord(value));
    std::ranges::transform(flags, std::back_inserter(words), quoteWord);
    return joined(words, " ");
}

std::string editText(const CommandEdit& edit, std::string_view removal) {
    const std::string added = addedText(edit);
    const std::string removed = joined(edit.remove, " and ");
    if (added.empty())
        return fmt::format("{} {}", removal, removed);
    return removed.empty() ? added : fmt::format("{} without {}", added, removed);
}

std::vector<std::string> spellingsOf(const Scenario& scenario, std::string_view name) {
    const std::vector<std::string>& words = scenario.flags;
    std::vector<std::string> spellings;
    for (const ServeFlag& flag : flagsOf(scenario).parse(words).flags) {
        if (flag.name == name && std::ranges::count(spellings, spellingOf(words, flag)) == 0)
            spellings.push_back(spellingOf(words, flag));
    }
    return spellings;
}

} // namespace kvatlas
