#include "model/families/family_choice.h"

#include "base/scan.h"
#include "base/text.h"
#include "model/families/family.h"

#include <algorithm>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace kvatlas {
namespace {

using nlohmann::json;

bool mentionsAny(std::string_view text, const json& parts) {
    return std::any_of(parts.begin(), parts.end(),
                       [&](const json& part) { return scan::holds(text, part.get_ref<const std::string&>()); });
}

/// The keys that are set and suggest some other cache than K and V of one size in every layer.
std::vector<std::string> hintsIn(const json& values, const json& guess) {
    constexpr std::size_t mostNamed = 12;
    std::vector<std::string> hints;
    for (const auto& member : values.items()) {
        // The marks let a hint name the start or the end of a word.
        const std::string key = fmt::format("_{}_", member.key());
        if (Value::of(member.value()).isTrue() && mentionsAny(key, guess.at("hints")) &&
            !mentionsAny(key, guess.at("harmless")))
            hints.push_back(fmt::format("{:.60}", member.key()));
    }
    const json types = values.value("layer_types", json::array());
    const auto other = std::find_if(types.begin(), types.end(), [](const json& type) {
        return type != "full_attention" && type != "sliding_attention";
    });
    if (other != types.end())
        hints.insert(hints.begin(), fmt::format("layer_types with {:.40}", Value::of(*other).text()));
    if (values.contains("num_key_value_heads") && values.at("num_key_value_heads").is_structured())
        hints.insert(hints.begin(), "a list for num_key_value_heads");
    hints.resize(std::min(hints.size(), mostNamed));
    return hints;
}

std::string textKeyOf(const Value& values) {
    for (const char* key : {"text_config", "llm_config", "language_config"}) {
        if (values.member(key).container())
            return key;
    }
    return {};
}

} // namespace

FamilyChoice chooseFamily(const ReadContext& context, const std::string& modelType, const Value& values,
                          const Value& overrides) {
    if (!modelType.starts_with(abstractMark) &&
        findFamily(modelType, context.userFamilies, context.engine.familyTable()))
        return {modelType};
    const std::string unknown = fmt::format("unknown model_type \"{:.80}\"", modelType);
    const auto guessed = [&](std::string name, std::string_view basis) {
        return FamilyChoice{
            std::move(name),
            fmt::format("This is a guess: kvatlas has no rule for model_type \"{:.80}\", so it {}.", modelType, basis)};
    };
    const Value architecture = values.member("architectures").element(0);
    if (const std::string type = architecture.isNull() ? "" : typeOfArchitecture(architecture.text()); !type.empty())
        return guessed(type, fmt::format("applies those of {}, which has the same architecture", type));
    const std::shared_ptr<const json> guess = findFamily("@guess");
    const bool generates = architecture.isNull() || mentionsAny(architecture.text(), guess->at("generators"));
    json object = *values.container();
    if (overrides.container() && overrides.container()->is_object())
        object.update(*overrides.container());
    if (const std::vector<std::string> hints = hintsIn(object, *guess); !hints.empty()) {
        throw InputError(fmt::format("{}: {}, and its keys hint at a cache other than standard attention ({}), so "
                                     "kvatlas will not guess; a family file can describe it (docs/models.md)",
                                     context.origin, unknown, joined(hints, ", ")));
    }
    if (const std::string key = textKeyOf(values); generates && !key.empty())
        return guessed("@guess_multimodal",
                       fmt::format("assumes that only the language model in {} keeps a cache", key));
    const auto isGiven = [&](const char* key) { return values.member(key).number() > 0; };
    if (generates && std::ranges::all_of(
                         std::array{"num_hidden_layers", "num_attention_heads", "hidden_size", "vocab_size"}, isGiven))
        return guessed(
            "@guess",
            "assumes standard attention, as its keys suggest; the engine may lay it out otherwise, or not load it");
    throw InputError(fmt::format("{}: {}, and its keys are not those of a text generator with standard attention; a "
                                 "family file can describe it (docs/models.md)",
                                 context.origin, unknown));
}

} // namespace kvatlas
