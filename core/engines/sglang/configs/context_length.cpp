#include "engines/sglang/configs/context_length.h"

#include "base/scan.h"
#include "model/context_reader.h"
#include "model/model_spec.h"

#include <cmath>
#include <fmt/core.h>

namespace kvatlas::sglang {
namespace {

/// transformers has the two keys as one attribute.
Value ropeSettingsIn(const Value& object) {
    return object.member(object.member("rope_scaling").isTrue() ? "rope_scaling" : "rope_parameters");
}

/// The factor counts unless the settings have original_max_position_embeddings. standardize_rope_params in transformers
/// adds that key to three kinds as it reads the file, but never sees an override.
double ropeFactorOf(HfConfig& config) {
    const Value overridden = ropeSettingsIn(config.textObject().overrides());
    // The classes that keep settings for each kind of layer move the file's there.
    const Value stored =
        config.text().holds("$rope_lengthens") ? ropeSettingsIn(config.textObject().values()) : Value();
    const auto setting = [&](std::string_view key) {
        return overridden.member(key).isNull() ? stored.member(key) : overridden.member(key);
    };
    const Value storedType = ropeTypeIn(stored);
    if (setting("factor").isNull() || !setting("original_max_position_embeddings").isNull() ||
        scan::isAmong(storedType.text(), {"llama3", "yarn", "longrope"}) || setting("rope_type").text() == "llama3")
        return 1;
    return setting("factor").number();
}

} // namespace

DerivedLength getContextLength(HfConfig& config) {
    constexpr std::string_view keys =
        "max_sequence_length ?? seq_length ?? max_seq_len ?? model_max_length ?? max_position_embeddings";
    const std::optional<Count> positions = config.text().optionalCount(keys, 1, maxTokens);
    if (!positions)
        return {2048, "SGLang's default, as the config gives no length"};
    const double factor = ropeFactorOf(config);
    const double tokens = factor * static_cast<double>(*positions);
    if (std::isnan(tokens) || tokens < 1 || tokens > static_cast<double>(maxTokens))
        config.text().reject(keys, fmt::format("the RoPE factor {} gives no usable context length", factor));
    const std::string origin = config.text().explain(keys);
    return {static_cast<Count>(tokens), factor == 1 ? origin : fmt::format("{}, x the RoPE factor {}", origin, factor)};
}

} // namespace kvatlas::sglang
