#include "model/model_spec.h"

#include "base/text.h"
#include "model/layer_reader.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <fmt/core.h>

namespace kvatlas {
namespace {

std::string modelTypeOf(const ModelConfig& config) {
    const Value values = Value::of(*config.values);
    const Value type = values.member("model_type");
    if (type.isTrue())
        return type.text();
    const std::string_view hint = values.member("tokenizer_class").isTrue()
                                      ? "this is a tokenizer's config; the model's is config.json"
                                      : "expected a model's config.json";
    throw InputError(fmt::format("{} has no model_type: {}", config.origin, hint));
}

/// The engine picks its model class by `architectures`, and kvatlas its rules by model_type, so they must agree.
void checkArchitecture(ModelFacts& outer, ModelSpec& model) {
    constexpr std::array poolingEndings = {"ForSequenceClassification", "RewardModel", "ForRanking"};
    const Value name = outer.fact("architectures[0]").value;
    if (name.isNull()) {
        model.doubts.push_back(fmt::format("The config names no architecture, which vLLM needs to pick a model class. "
                                           "The usual one for {} is assumed.",
                                           model.type));
        return;
    }
    if (outer.family("architectures").contains(name))
        return;
    const std::string text = name.text();
    bool pools = std::ranges::any_of(poolingEndings, [&](const char* ending) { return text.ends_with(ending); });
    // A bare backbone, such as Qwen3Model, is served as an embedding model.
    if (const std::string stem = text.substr(0, text.rfind("Model")); text.ends_with("Model"))
        pools |= outer.family("architectures").contains(Value(std::string_view(stem + "ForCausalLM")));
    model.traits.pools |= pools;
    if (!pools) {
        model.doubts.push_back(fmt::format("The architecture {:.80} is not one that vLLM has for {}. The layout "
                                           "follows the model type; the engine may build other layers, or none.",
                                           text, model.type));
    }
}

void readTraits(ModelFacts& outer, ModelFacts& text, ModelSpec& model) {
    const auto has = [&](std::string_view trait) { return outer.family("traits").contains(Value(trait)); };
    model.traits = {.pools = text.holds("$pools"),
                    .causal = text.holds("$causal"),
                    .takesFloat16 = !has("no_float16"),
                    .takesPipeline = !has("no_pipeline") && !text.holds("$breaks_pipeline"),
                    .hasSinks = text.holds("$sinks"),
                    .hasAlibi = text.holds("$alibi"),
                    .capsLogits = text.holds("$caps_logits"),
                    .draftNeedsName = has("draft_needs_name"),
                    .draftTakesPipeline = !has("draft_no_pipeline")};
    checkArchitecture(outer, model);
    if (text.holds("$doubt"))
        model.doubts.push_back(text.text("$doubt"));
    if (outer.holds("$lacks_quantization_method"))
        model.doubts.emplace_back("vLLM 0.10.2 cannot load a quantization_config that has no quant_method.");
    for (ModelFacts* facts : {&outer, &text}) {
        if (model.dtype.empty())
            model.dtype = facts->text("dtype ?? torch_dtype");
    }
}

void readRopeScaling(ModelFacts& text, ModelSpec& model) {
    if (text.fact("rope_scaling").value.isNull()) {
        if (text.holds("rope_parameters.factor"))
            model.remarks.emplace_back("vLLM 0.10.2 does not read rope_parameters, so its factor does not count.");
        return;
    }
    constexpr std::string_view typeKeys = "rope_scaling.rope_type ?? rope_scaling.type";
    const std::string type = text.text(typeKeys);
    if (type.empty())
        text.reject(typeKeys, "rope_scaling needs a type");
    if (type == "su" || type == "longrope" || type == "llama3" || !text.holds("$rope_lengthens"))
        return;
    const double factor = text.fact("rope_scaling.factor ?? 1").value.number();
    if (std::isnan(factor) || factor <= 0 || factor > static_cast<double>(ModelFacts::maxDimension))
        text.reject("rope_scaling.factor", "expected a factor above 0 and at most 16,777,216");
    model.context.ropeFactor = factor;
    if (type == "yarn")
        model.context.ropePositions = text.count("rope_scaling.original_max_position_embeddings", 1, maxTokens);
}

void readContext(ModelFacts& text, ModelSpec& model) {
    ContextLimit& context = model.context;
    for (const std::string_view key : {"max_position_embeddings", "n_positions", "max_seq_len", "seq_length",
                                       "max_target_positions", "max_sequence_length", "max_seq_length", "seq_len"}) {
        const std::optional<Count> length = text.optionalCount(key, 1, maxTokens);
        if (length && (!context.positions || length < context.positions)) {
            context.positions = length;
            context.origin = text.explain(key);
        }
    }
    context.modelMaxLength = text.optionalCount("model_max_length", 1, maxTokens);
    if (context.modelMaxLength) {
        context.positions = context.modelMaxLength;
        context.origin = text.explain("model_max_length");
    }
    readRopeScaling(text, model);
}

void addSharded(ModelFacts& facts, std::string_view section, std::vector<ShardedSize>& sizes) {
    for (const auto& [what, formula] : facts.section(section)) {
        if (const std::optional<Count> size = facts.optionalCount(formula, 0, maxTokens))
            sizes.push_back({std::string(what), *size});
    }
}

ModelSpec readLanguageModel(ModelFacts& outer, ModelFacts& text, const ReadOptions& options) {
    ModelSpec model{.type = outer.modelType()};
    readTraits(outer, text, model);
    readLayers(text, options, model);
    readContext(text, model);
    model.weights = readWeights(outer, text, model);
    addSharded(outer, "towers", model.shardedFirst);
    model.shardedFirst.push_back({"vocabulary, padded to a multiple of 64,", roundUp(model.weights.vocabulary, 64)});
    addSharded(text, "sharded", model.sharded);
    return model;
}

} // namespace

std::string ModelSpec::summary() const {
    std::vector<std::pair<std::string_view, Count>> tally;
    Count borrowers = 0;
    for (const CacheLayer& layer : layers) {
        const std::string_view title = titleOf(layer.kind);
        auto entry = std::ranges::find_if(tally, [&](const auto& seen) { return seen.first == title; });
        if (entry == tally.end())
            entry = tally.emplace(entry, title, 0);
        ++entry->second;
        borrowers += layer.borrowsFrom ? 1 : 0;
    }
    if (tally.empty())
        return fmt::format("{}: {}, none with a cache", type, counted(depth, "layer"));
    std::vector<std::string> parts;
    parts.reserve(tally.size());
    for (const auto& [title, count] : tally)
        parts.push_back(fmt::format("{} {}", count, title));
    return fmt::format("{}: {} layer{}{}", type, joined(parts, " and "), layers.size() == 1 ? "" : "s",
                       borrowers > 0 ? fmt::format(", {} of them on another's cache", borrowers) : "");
}

ModelSpec readModel(const ModelConfig& config, const ReadOptions& options) {
    if (!config.values)
        throw InputError("no model is given");
    const Value values = Value::of(*config.values);
    const Value overrides = options.overrides ? Value::of(*options.overrides) : Value();
    ModelFacts outer(config.origin, modelTypeOf(config), values, overrides);
    if (!outer.holds("$text_type"))
        return readLanguageModel(outer, outer, options);

    const std::string key = outer.text("$text_key");
    if (!overrides.member(key).isNull()) {
        throw InputError(fmt::format("--hf-overrides: vLLM 0.10.2 would replace the whole of {} and then fail to "
                                     "read it; edit the config instead",
                                     key));
    }
    const Value nested = values.member(key);
    if (!nested.container() && !outer.holds("$text_may_be_flat"))
        throw InputError(fmt::format("{}: {} models need a {} object", config.origin, outer.modelType(), key));
    ModelFacts text(config.origin, outer.text("$text_type"), nested.container() ? nested : values, Value());
    if (text.holds("$text_type"))
        outer.reject("$text_type", fmt::format("{} holds no language model", key));
    ModelSpec model = readLanguageModel(outer, text, options);
    if (overrides.isTrue()) {
        model.remarks.push_back(fmt::format("Overrides apply to the top level of the config, so they do not reach the "
                                            "language model, which vLLM reads from {}.",
                                            key));
    }
    return model;
}

} // namespace kvatlas
