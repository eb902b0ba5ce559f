#include "model/family.h"

#include "base/embedded.h"

#include <fmt/core.h>
#include <map>
#include <nlohmann/json.hpp>

namespace kvatlas {
namespace {

using nlohmann::json;

constexpr std::string_view folder = "resources/models/";
/// Entries that only others build on start with this, so that no config can name one.
constexpr char abstractMark = '@';

/// Parses a file only once it may hold a wanted entry, as most plans need two or three of them.
class Catalog {
public:
    json merged(std::string_view type) {
        json entry = find(type);
        if (!entry.contains("like"))
            return entry;
        json result = merged(entry["like"].get<std::string>());
        if (result.is_null())
            throw std::logic_error(fmt::format("the family {} is like one that does not exist", type));
        // These describe one class of the engine or of transformers, and do not pass to its relatives.
        for (const char* own : {"architectures", "defaults", "traits"})
            result.erase(own);
        result.update(entry, /*merge_objects=*/true);
        return result;
    }

private:
    json find(std::string_view type) {
        const std::string heading = fmt::format("\n  \"{}\":", type);
        for (const EmbeddedFile& file : embeddedFiles()) {
            if (!file.path.starts_with(folder) || file.content.find(heading) == std::string_view::npos)
                continue;
            json& entries = m_parsed[file.path];
            if (entries.is_null())
                entries = json::parse(file.content);
            return entries.value(type, json());
        }
        return {};
    }

    std::map<std::string_view, json> m_parsed;
};

} // namespace

std::shared_ptr<const json> findFamily(std::string_view modelType) {
    json family = modelType.starts_with(abstractMark) ? json() : Catalog().merged(modelType);
    return family.is_null() ? nullptr : std::make_shared<const json>(std::move(family));
}

std::vector<std::string> knownModelTypes() {
    std::vector<std::string> types;
    for (const EmbeddedFile& file : embeddedFiles()) {
        if (!file.path.starts_with(folder))
            continue;
        const json entries = json::parse(file.content);
        for (const auto& entry : entries.items()) {
            if (!entry.key().starts_with(abstractMark))
                types.push_back(entry.key());
        }
    }
    return types;
}

} // namespace kvatlas
