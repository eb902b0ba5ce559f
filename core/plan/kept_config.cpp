#include "plan/kept_config.h"
#include "base/embedded.h"
#include "base/scan.h"
#include "base/secrets.h"
#include "base/text.h"
#include "model/families/user_families.h"
#include <map>
#include <nlohmann/json.hpp>

namespace kvatlas {

bool isConfigKey(std::string_view key) {
    const auto isInFamilies = [&](const EmbeddedMember& family) {
        return family.path.starts_with("resources/models/") && scan::holdsWord(family.json, key);
    };
    return scan::isAmong(key, {"model_type", "architectures", "dtype", "torch_dtype", "transformers_version",
                               "speculators_model_type"}) ||
           (!namesSecret(key) && std::ranges::any_of(embeddedMembers(), isInFamilies));
}

void hideUnread(nlohmann::json& value, std::string_view key, const KeyTest& isRead) {
    if (value.is_object()) {
        for (const auto& member : value.items())
            hideUnread(member.value(), member.key(), isRead);
    } else if (value.is_array()) {
        // One answer serves a list of a thousand layer types.
        const auto isText = [](const nlohmann::json& item) { return item.is_string(); };
        if (!std::ranges::all_of(value, isText) || !isRead(key)) {
            for (nlohmann::json& item : value)
                hideUnread(item, key, isRead);
        }
    } else if (const auto* text = value.get_ptr<const std::string*>();
               text != nullptr && !scan::isAmong(*text, {"", "Infinity", "-Infinity", "NaN"}) && !parseFinite(*text) &&
               !isRead(key)) {
        value = hiddenSecret;
    }
}

ModelConfig keptConfig(ModelConfig config) {
    auto values = std::make_shared<nlohmann::json>(*config.values);
    const auto families = values->find(userFamiliesKey);
    const std::string userFamilies = families == values->end() ? "" : families->dump();
    // A quantised checkpoint can repeat one key for each of thousands of modules.
    std::map<std::string_view, bool> answers;
    const auto isRead = [&](std::string_view key) {
        const auto [answer, isNew] = answers.try_emplace(key);
        if (isNew)
            answer->second = isConfigKey(key) || scan::holdsWord(userFamilies, key);
        return answer->second;
    };
    for (const auto& member : values->items()) {
        if (member.key() != userFamiliesKey)
            hideUnread(member.value(), member.key(), isRead);
    }
    return {.origin = std::move(config.origin), .values = std::move(values)};
}

} // namespace kvatlas
