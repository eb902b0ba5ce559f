#include "model/families/family.h"

#include "base/embedded.h"
#include "base/errors.h"
#include "base/scan.h"

#include <algorithm>
#include <fmt/core.h>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>

namespace kvatlas {
namespace {

using nlohmann::json;

constexpr std::string_view folder = "resources/models/";
constexpr int longestChain = 16;

json builtInEntry(std::string_view type, std::string_view table) {
    json entry = json::parse(embeddedMember(folder, type));
    if (const json amendment = table.empty() ? json() : json::parse(embeddedMember(table, type)); !amendment.is_null())
        entry.update(amendment, /*merge_objects=*/true);
    return entry;
}

json merged(std::string_view type, const json* userFamilies, std::string_view table, int links) {
    const bool isUsers = userFamilies && userFamilies->contains(type);
    json entry = isUsers ? userFamilies->at(type) : builtInEntry(type, table);
    if (!entry.contains("like"))
        return entry;
    const std::string parent = entry["like"].get<std::string>();
    if (links == longestChain)
        throw InputError(fmt::format("the family {:.80} is like itself, or like over {} others", type, longestChain));
    // A user's entry that is like its own name amends the built-in one.
    const bool amends = parent == type;
    json result = merged(parent, isUsers && !amends ? userFamilies : nullptr, table, links + 1);
    if (result.is_null())
        throw InputError(fmt::format("the family {:.80} is like {:.80}, which does not exist", type, parent));
    if (!amends) {
        // These describe one class of the engine or of transformers, and do not pass to its relatives.
        for (const char* own : {"architectures", "defaults", "traits"})
            result.erase(own);
    }
    result.update(entry, /*merge_objects=*/true);
    return result;
}

} // namespace

std::shared_ptr<const json> findFamily(std::string_view modelType, const json* userFamilies, std::string_view table) {
    if (userFamilies && userFamilies->contains(modelType))
        return std::make_shared<const json>(merged(modelType, userFamilies, table, 0));
    // Merging is a fifth of a plan's work, and a plan asks for each of its families more than once.
    static std::mutex mutex;
    static std::map<std::pair<std::string, std::string>, std::shared_ptr<const json>> builtIn;
    const std::lock_guard lock(mutex);
    const std::pair<std::string, std::string> key(table, modelType);
    if (const auto known = builtIn.find(key); known != builtIn.end())
        return known->second;
    json family = merged(modelType, nullptr, table, 0);
    if (family.is_null())
        return nullptr;
    return builtIn[key] = std::make_shared<const json>(std::move(family));
}

std::string typeOfArchitecture(std::string_view architecture) {
    std::string lister;
    for (const EmbeddedMember& entry : embeddedMembers()) {
        if (!entry.path.starts_with(folder) || !scan::holds(entry.json, architecture))
            continue;
        const json names = json::parse(entry.json).value("architectures", json::array());
        if (!names.empty() && names.front() == architecture)
            return std::string(entry.name);
        if (std::find(names.begin(), names.end(), architecture) != names.end())
            lister = entry.name;
    }
    return lister;
}

} // namespace kvatlas
