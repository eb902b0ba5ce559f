#include "source/options/options.h"

#include "base/scan.h"
#include "source/shell_words.h"

#include <algorithm>
#include <fmt/format.h>
#include <iterator>

namespace kvatlas {
namespace {

std::string optionNameIn(const std::string& word) {
    return scan::replaced(word.substr(0, word.find('=')), "_", "-");
}

std::string listedWith(std::span<const std::string_view> names, std::string_view lastLink) {
    if (names.size() < 2)
        return fmt::to_string(fmt::join(names, ""));
    return fmt::format("{} {} {}", fmt::join(names.first(names.size() - 1), ", "), lastLink, names.back());
}

} // namespace

std::vector<std::string> takeValues(std::vector<std::string>& words, std::string_view name, OptionValue kind) {
    std::vector<std::string> values;
    std::vector<std::string> rest;
    for (std::size_t index = 0; index < words.size(); ++index) {
        const std::size_t equals = words[index].find('=');
        if (optionNameIn(words[index]) != name)
            rest.push_back(words[index]);
        else if (equals != std::string::npos)
            values.push_back(words[index].substr(equals + 1));
        else if (index + 1 < words.size() && (kind == OptionValue::Anything || !words[index + 1].starts_with("--")))
            values.push_back(words[++index]);
        else
            throw InputError(fmt::format("{} needs a value", name));
    }
    words = std::move(rest);
    return values;
}

std::vector<std::string> takeOptions(std::vector<std::string>& words, Option option) {
    return takeValues(words, rowOf(option).name, rowOf(option).kind);
}

std::optional<std::string> takeOption(std::vector<std::string>& words, Option option) {
    std::vector<std::string> values = takeOptions(words, option);
    if (values.empty())
        return std::nullopt;
    if (const OptionRow& row = rowOf(option);
        !row.choices.empty() && std::ranges::count(row.choices, values.back()) == 0)
        throw badOptionValue(option, values.back(), choicesText(row));
    return std::move(values.back());
}

std::vector<std::string> takeFlagsOption(std::vector<std::string>& words, Option option) {
    std::vector<std::string> flags;
    for (const std::string& text : takeOptions(words, option))
        std::ranges::move(splitWords(text), std::back_inserter(flags));
    return flags;
}

bool takeSwitch(std::vector<std::string>& words, Option option) {
    const auto isIt = [&](const std::string& word) { return scan::replaced(word, "_", "-") == rowOf(option).name; };
    return std::erase_if(words, isIt) > 0;
}

void refuseOtherOptions(Command command, const std::vector<std::string>& words) {
    for (std::size_t index = 0; index < words.size(); ++index) {
        const std::string name = optionNameIn(words[index]);
        if (const OptionRow* own = findOption(command, name)) {
            const bool isValueNext = own->kind == OptionValue::Anything && words[index].size() == name.size();
            index += isValueNext ? 1 : 0;
        } else if (const auto other = std::ranges::find(optionTable(), name, &OptionRow::name);
                   other != optionTable().end()) {
            throw InputError(
                fmt::format("{} does not take {}, which is for {}", rowOf(command).name, name, commandsText(*other)));
        }
    }
}

InputError badOptionValue(Option option, std::string_view value, std::string_view expected) {
    return InputError(fmt::format("{}: expected {}, not '{}'", rowOf(option).name, expected, value));
}

std::string optionText(Option option, std::string_view value) {
    return fmt::format("{} {}", rowOf(option).name, quoteWord(value));
}

std::string choicesText(const OptionRow& row) {
    return listedWith(row.choices, "or");
}

std::string commandsText(const OptionRow& row) {
    std::vector<std::string_view> names;
    for (const Command command : row.commands) {
        if (!rowOf(command).help.empty())
            names.push_back(rowOf(command).name);
    }
    return listedWith(names, "and");
}

} // namespace kvatlas
