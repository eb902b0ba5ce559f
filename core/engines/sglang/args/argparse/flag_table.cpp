#include "engines/sglang/args/argparse/flag_table.h"

#include "base/embedded.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace kvatlas::sglang {
namespace {

void readSpellings(FlagTable& table, const nlohmann::json& data) {
    for (const auto& entry : data["arity"].items()) {
        const Arity arity = fromName<Arity>(entry.key()).value();
        for (const std::string name : entry.value())
            table.options[name] = {name, arity};
    }
    for (const auto& alias : data["aliases"].items())
        table.options[alias.key()] = table.options.at(alias.value().get<std::string>());
    for (const auto& entry : data["choices"].items()) {
        for (const std::string value : entry.value())
            table.choices[entry.key()][value] = {};
    }
}

/// Of a spelling, or of "FLAG VALUE".
FlagLifetime& lifetimeIn(FlagTable& table, const std::string& word) {
    const std::string flag = word.substr(0, word.find(' '));
    return flag == word ? table.options.at(flag).lifetime : table.choices.at(flag).at(word.substr(flag.size() + 1));
}

void readReleases(FlagTable& table, const nlohmann::json& data) {
    for (const std::string number : data["releases"]) {
        const Release release = parseRelease(number).value();
        const auto wordsUnder = [&](const char* section) {
            return data[section].value(number, std::vector<std::string>());
        };
        table.releases.insert(table.releases.begin(), release);
        for (const std::string& word : wordsUnder("added"))
            lifetimeIn(table, word).since = release;
        for (const std::string& word : wordsUnder("removed"))
            lifetimeIn(table, word).until = release;
        for (const std::string& word : wordsUnder("kept_to_reject"))
            table.options.at(word).keptToReject.push_back(release);
    }
}

void addNegations(FlagTable& table, const nlohmann::json& switches) {
    for (const std::string name : switches) {
        FlagTable::Option negation = table.options.at(name);
        negation.negated = true;
        table.options["--no-" + name.substr(2)] = std::move(negation);
    }
}

} // namespace

std::vector<std::string> FlagTable::matches(std::string_view spelling, Release release) const {
    std::vector<std::string> found;
    if (spelling.size() <= 2)
        return found;
    for (auto next = options.lower_bound(spelling); next != options.end() && next->first.starts_with(spelling);
         ++next) {
        const auto& [known, option] = *next;
        if (!option.lifetime.covers(release) && std::ranges::count(option.keptToReject, release) == 0)
            continue;
        if (known == spelling)
            return {known};
        found.push_back(known);
    }
    return found;
}

const FlagTable::Option* FlagTable::find(std::string_view spelling) const {
    for (const Release release : releases) {
        if (const std::vector<std::string> found = matches(spelling, release); found.size() == 1)
            return &options.at(found.front());
    }
    return nullptr;
}

const FlagTable& flagTable() {
    static const FlagTable table = [] {
        const nlohmann::json data = nlohmann::json::parse(embeddedFile("resources/sglang_flags.json"));
        FlagTable read;
        readSpellings(read, data);
        readReleases(read, data);
        addNegations(read, data["arity"]["switch"]);
        return read;
    }();
    return table;
}

} // namespace kvatlas::sglang
