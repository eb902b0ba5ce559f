#include "model/families/user_families.h"

#include "base/errors.h"
#include "base/json_value.h"
#include "base/scan.h"
#include "base/text_file.h"
#include "model/families/family.h"
#include "model/families/formula.h"
#include "model/families/rule_checks.h"

#include <algorithm>
#include <cstdlib>
#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <set>

namespace kvatlas {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr std::size_t maxEntries = 256;

void require(bool holds, std::string_view expected) {
    if (!holds)
        throw InputError(fmt::format("expected {}", expected));
}

bool holdsOnlyText(const json& container) {
    return std::all_of(container.begin(), container.end(), [](const json& item) { return item.is_string(); });
}

void checkSection(std::string_view name, const json& section) {
    if (name == "like")
        require(section.is_string(), "the name of another family");
    else if (name == "defaults")
        require(section.is_object(), "an object");
    else if (name == "architectures" || name == "traits")
        require(section.is_array() && holdsOnlyText(section), "a list of names");
    else if (holdsFormulas(name) || name == "aliases" || name == "kinds")
        require(section.is_object() && holdsOnlyText(section), "an object whose values are all text in quotes");
    else
        require(false, "like, architectures, traits, defaults, aliases, kinds, derived, patterns, rules, media, "
                       "sharded or towers");

    for (const json& item : section) {
        if (holdsFormulas(name))
            std::ignore = namesIn(item.get_ref<const std::string&>());
        if (name == "kinds") {
            require(scan::isAmong(item.get_ref<const std::string&>(),
                                  {"attention", "state", "attention+state", "attention+cross", "cross", "none"}),
                    "attention, state, attention+state, attention+cross, cross or none");
        }
    }
}

void checkEntries(const json& families, const std::string& origin) {
    if (!families.is_object() || families.size() > maxEntries)
        throw InputError(fmt::format("{}: expected an object of at most {} families", origin, maxEntries));
    for (const auto& entry : families.items()) {
        std::string where = fmt::format("{:.80}", entry.key());
        try {
            require(entry.value().is_object() && entry.value().contains("like"),
                    R"(an object with "like", such as {"like": "@llama"})");
            for (const auto& section : entry.value().items()) {
                where = fmt::format("{:.80}.{:.80}", entry.key(), section.key());
                checkSection(section.key(), section.value());
            }
        } catch (const InputError& error) {
            throw InputError(fmt::format("{}: {}: {}", origin, where, error.what()));
        }
    }
}

void checkRules(const std::string& type, const json& families, const std::set<std::string>& usedByUser) {
    const std::shared_ptr<const json> family = findFamily(type, &families);
    if (!family->contains("rules"))
        throw InputError("it is like no family that has rules");
    // An abstract entry may leave a rule to those that build on it.
    if (!type.starts_with(abstractMark))
        requireDefinedRules(*family);
    const std::set<std::string> used = rulesUsedBy(*family);
    for (const auto& rule : memberOrNull(families.at(type), "rules").items()) {
        if (!isReadByProgram(rule.key()) && !used.contains(rule.key()) && !usedByUser.contains(rule.key()))
            throw InputError(fmt::format("nothing reads the rule \"{:.80}\"; is it misspelt?", rule.key()));
    }
}

void checkLinks(const json& families, const std::string& origin) {
    std::set<std::string> usedByUser;
    for (const json& entry : families)
        usedByUser.merge(rulesUsedBy(entry));
    for (const auto& entry : families.items()) {
        try {
            checkRules(entry.key(), families, usedByUser);
        } catch (const InputError& error) {
            throw InputError(fmt::format("{}: {:.80}: {}", origin, entry.key(), error.what()));
        }
    }
}

std::set<fs::path> filesAt(const fs::path& path) {
    std::error_code error;
    if (!fs::is_directory(path, error))
        return {path};
    std::set<fs::path> files;
    for (const fs::directory_entry& entry : fs::directory_iterator(path, error)) {
        if (entry.path().extension() == ".json")
            files.insert(entry.path());
    }
    if (error)
        throw InputError(fmt::format("{}: {}", path.string(), error.message()));
    return files;
}

json readFamilies(const fs::path& path) {
    json all = json::object();
    for (const fs::path& file : filesAt(path)) {
        const ModelConfig parsed = parseJsonObject(readTextFile(file), file.string());
        checkEntries(*parsed.values, parsed.origin);
        for (const auto& entry : parsed.values->items()) {
            if (!all.emplace(entry.key(), entry.value()).second)
                throw InputError(fmt::format("{}: another file defines {:.80} too", parsed.origin, entry.key()));
        }
    }
    return all;
}

/// Moves an entry to `needed`, with the entries that it is like or whose names its rules give.
void take(const std::string& type, json& all, json& needed) {
    const auto found = all.find(type);
    if (found == all.end())
        return;
    const json& entry = needed[type] = std::move(*found);
    all.erase(found);
    std::vector<std::string> relatives = {entry.at("like").get<std::string>()};
    const std::string text = entry.dump();
    for (const auto& other : all.items()) {
        if (scan::holds(text, fmt::format("'{}'", other.key())))
            relatives.push_back(other.key());
    }
    for (const std::string& relative : relatives)
        take(relative, all, needed);
}

void takeEveryTypeIn(const json& object, json& all, json& needed) {
    for (const auto& member : object.items()) {
        if (member.value().is_object())
            takeEveryTypeIn(member.value(), all, needed);
        else if (member.key() == "model_type" && member.value().is_string())
            take(member.value().get<std::string>(), all, needed);
    }
}

fs::path variable(const char* name) {
    const char* value = std::getenv(name);
    return value ? value : "";
}

} // namespace

fs::path userFamiliesPath() {
    if (fs::path named = variable("KVATLAS_FAMILIES"); !named.empty())
        return named;
    const fs::path settings = variable("XDG_CONFIG_HOME");
    const fs::path usual = (settings.empty() ? variable("HOME") / ".config" : settings) / "kvatlas" / "families";
    std::error_code ignored;
    return usual.is_absolute() && fs::is_directory(usual, ignored) ? usual : fs::path();
}

ModelConfig withUserFamilies(ModelConfig config, const fs::path& path) {
    if (path.empty() || config.values->contains(userFamiliesKey))
        return config;
    json all = readFamilies(path);
    json needed = json::object();
    takeEveryTypeIn(*config.values, all, needed);
    if (needed.empty())
        return config;
    checkLinks(needed, path.string());
    auto values = std::make_shared<json>(*config.values);
    (*values)[userFamiliesKey] = std::move(needed);
    return {.origin = std::move(config.origin), .values = std::move(values)};
}

const json* userFamiliesOf(const ModelConfig& config) {
    const auto found = config.values->find(userFamiliesKey);
    if (found == config.values->end())
        return nullptr;
    const std::string origin = fmt::format("{}: {}", config.origin, userFamiliesKey);
    checkEntries(*found, origin);
    checkLinks(*found, origin);
    return &*found;
}

} // namespace kvatlas
