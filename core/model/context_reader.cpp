#include "model/context_reader.h"

#include <algorithm>
#include <cmath>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

// _get_and_verify_max_len in vllm/config/model.py. A pooling model's tokenizer_config.json and
// sentence_bert_config.json can shorten its context further; they are not read.
namespace kvatlas {
namespace {

/// One set of RoPE settings, or one for each kind of layer.
std::vector<Value> ropeSettings(const Value& rope) {
    const nlohmann::json* object = rope.container();
    if (!object || !object->is_object())
        return {};
    const auto isSetting = [](const nlohmann::json& member) { return !member.is_object() && !member.is_null(); };
    if (std::any_of(object->begin(), object->end(), isSetting))
        return {rope};
    std::vector<Value> settings;
    for (const nlohmann::json& member : *object) {
        if (member.is_object())
            settings.push_back(Value::of(member));
    }
    return settings;
}

double positive(ModelFacts& facts, const Value& value, std::string_view key, Count most) {
    if (std::isnan(value.number()) || value.number() <= 0 || value.number() > static_cast<double>(most))
        facts.reject("$rope",
                     fmt::format("expected a RoPE {} above 0 and at most {}, not {:.40}", key, most, value.text()));
    return value.number();
}

void readRopeScaling(ModelFacts& facts, ModelSpec& model) {
    const Value rope = facts.fact("$rope").value;
    if (rope.isNull() && facts.holds("rope_parameters.factor"))
        model.remarks.emplace_back("This release does not read rope_parameters, so its factor does not count.");
    ContextLimit& context = model.context;
    for (const Value& settings : ropeSettings(rope)) {
        const Value named = ropeTypeIn(settings);
        if (named.isNull() && !facts.holds("$reads_rope_parameters"))
            facts.reject("$rope", "rope_scaling needs a type");
        const std::string type = named.text();
        const bool isLong = type == "su" || type == "longrope";
        if (isLong && facts.holds("$longrope_starts_short"))
            context.usual = facts.optionalCount("original_max_position_embeddings", 1, maxTokens);
        if (isLong || type == "llama3" || !facts.holds("$rope_lengthens"))
            continue;
        if (type == "proportional" && !facts.holds("$proportional_lengthens"))
            continue;
        if ((type == "yarn" || type.starts_with("deepseek_")) && !facts.holds("$yarn_lengthens")) {
            if (settings.member("factor").number() * settings.member("original_max_position_embeddings").number() >
                static_cast<double>(context.positions.value_or(maxTokens)))
                model.remarks.emplace_back(
                    "This release takes the config's length as it stands; YaRN's factor no longer extends it.");
            continue;
        }
        const Value factor = settings.member("factor");
        context.ropeFactor = factor.isNull() ? context.ropeFactor.value_or(1)
                                             : positive(facts, factor, "factor", ModelFacts::maxDimension);
        const Value original = settings.member("original_max_position_embeddings");
        if (type == "yarn" && (!original.isNull() || !facts.holds("$reads_rope_parameters")))
            context.ropePositions =
                static_cast<Count>(positive(facts, original, "original_max_position_embeddings", maxTokens));
    }
}

} // namespace

Value ropeTypeIn(const Value& settings) {
    return settings.member(settings.member("rope_type").isNull() ? "type" : "rope_type");
}

void readContext(ModelFacts& facts, ModelSpec& model) {
    ContextLimit& context = model.context;
    for (const std::string_view key : {"max_position_embeddings", "n_positions", "max_seq_len", "seq_length",
                                       "max_target_positions", "max_sequence_length", "max_seq_length", "seq_len"}) {
        const std::optional<Count> length = facts.optionalCount(key, 1, maxTokens);
        if (length && (!context.positions || length < context.positions)) {
            context.positions = length;
            context.origin = facts.explain(key);
        }
    }
    context.modelMaxLength = facts.optionalCount("model_max_length", 1, maxTokens);
    if (context.modelMaxLength) {
        context.positions = context.modelMaxLength;
        context.origin = facts.explain("model_max_length");
    }
    readRopeScaling(facts, model);
}

} // namespace kvatlas
