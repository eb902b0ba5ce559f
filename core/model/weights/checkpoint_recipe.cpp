#include "model/weights/checkpoint_recipe.h"

#include "base/scan.h"
#include "model/families/model_facts.h"
#include "model/weights/recipe.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <nlohmann/json.hpp>

// One reader for each from_config in vllm/model_executor/layers/quantization. NaN bits mean an unknown format.
// A key whose value is text must be among the text_keys of resources/models/base.json, or its value is hidden.
namespace kvatlas {
namespace {

constexpr double unknownBits = std::numeric_limits<double>::quiet_NaN();

Value firstOf(const Value& object, std::initializer_list<std::string_view> keys) {
    for (const std::string_view key : keys) {
        if (!object.member(key).isNull())
            return object.member(key);
    }
    return {};
}

std::vector<std::pair<std::string_view, Value>> membersOf(const Value& object) {
    std::vector<std::pair<std::string_view, Value>> members;
    if (const nlohmann::json* held = object.container(); held && held->is_object()) {
        for (const auto& [key, value] : held->get_ref<const nlohmann::json::object_t&>())
            members.emplace_back(key, Value::of(value));
    }
    return members;
}

std::vector<std::string> namesIn(const Value& list) {
    std::vector<std::string> names;
    for (double index = 0; list.container() && !list.element(index).isNull(); ++index)
        names.push_back(list.element(index).text());
    return names;
}

std::string inLowerCase(const Value& value) {
    return value.isNull() ? "" : scan::lowered(value.text());
}

/// A group of -1 is a whole channel, whose scale is too small to count.
double withScales(double bits, const Value& group, double scaleBits) {
    return bits + (group.number() >= 1 ? scaleBits / group.number() : 0);
}

/// For names such as NVFP4, W4A16_AWQ, fp8_e4m3 and Int4WeightOnlyConfig.
double bitsNamed(const std::string& name, const Value& group) {
    if (scan::holds(name, "mxfp8"))
        return mxfp8Bits;
    if (scan::holds(name, "mxfp4"))
        return mxfp4Bits;
    if (scan::holds(name, "fp4"))
        return group.number() == 32 ? mxfp4Bits : nvfp4Bits;
    if (scan::holds(name, "fp6"))
        return withScales(6, group, 8);
    if (scan::holds(name, "int4") || name.starts_with("w4"))
        return withScales(4, group.isNull() ? Value(128.0) : group, 16);
    if (scan::holds(name, "fp8") || scan::holds(name, "float8") || scan::holds(name, "int8") || name.starts_with("w8"))
        return 8;
    return unknownBits;
}

QuantRecipe uniform(double bits) {
    return {.linearBits = bits, .expertBits = bits};
}

/// AWQ, GPTQ and AutoRound. `own` overrides `config` for some modules.
double packedBits(const Value& config, const Value& own = {}) {
    const auto setting = [&](std::initializer_list<std::string_view> keys) {
        return firstOf(own, keys).isNull() ? firstOf(config, keys) : firstOf(own, keys);
    };
    const double bits = setting({"bits", "w_bit"}).number();
    const std::string type = inLowerCase(setting({"data_type"}));
    const bool hasZeros = setting({"zero_point"}).isTrue() || setting({"sym"}) == Value(false);
    const double scaleBits = scan::holds(type, "_fp") ? 8 : 16 + (hasZeros ? bits : 0);
    return bits >= 16 ? 0 : withScales(bits, setting({"group_size", "q_group_size"}), scaleBits);
}

QuantRecipe readPacked(const Value& config) {
    QuantRecipe recipe = uniform(packedBits(config));
    recipe.reachesTowers = false;
    // Optimum nests this list, and GPTQModel does not.
    const Value listed = config.member("modules_in_block_to_quantize");
    std::vector<std::string> only = namesIn(listed);
    for (double index = 0; listed.element(index).container(); ++index)
        std::ranges::copy(namesIn(listed.element(index)), std::back_inserter(only));
    // Older models' names for their modules are not known here.
    if (std::ranges::any_of(only, [](const std::string& name) { return name.ends_with("_proj"); })) {
        for (std::string& name : only)
            recipe.targets.push_back({std::move(name), recipe.linearBits});
        recipe.linearBits = 0;
    }
    if (config.member("lm_head").isTrue())
        recipe.targets.push_back({"lm_head", packedBits(config)});
    // The engine takes the first that matches. Here they are sorted, so an exclusion outweighs a change of bits.
    for (const auto& [key, own] : membersOf(config.member("dynamic"))) {
        const bool isSigned = key.starts_with("-:") || key.starts_with("+:");
        recipe.targets.push_back(
            {"re:" + std::string(key.substr(isSigned ? 2 : 0)), key.starts_with("-:") ? 0 : packedBits(config, own)});
    }
    for (const auto& [name, own] : membersOf(config.member("extra_config"))) {
        const bool isExpression = name.find_first_of("*+?^$()[]{}|\\") != scan::nowhere;
        recipe.targets.push_back({(isExpression ? "re:.*" : "") + std::string(name), packedBits(config, own)});
    }
    return recipe;
}

double compressedBits(const Value& weights) {
    if (!weights.isTrue())
        return 0;
    const double bits = weights.member("num_bits").number();
    const bool hasZeros = weights.member("symmetric") == Value(false);
    const bool isFloat = weights.member("type").text() == "float";
    return withScales(bits, weights.member("group_size"), isFloat ? 8 : 16 + (hasZeros ? bits : 0));
}

QuantRecipe readCompressedTensors(const Value& config) {
    QuantRecipe recipe{.namesParents = false};
    std::optional<double> ofExperts;
    for (const auto& [name, group] : membersOf(config.member("config_groups"))) {
        const double bits = compressedBits(group.member("weights"));
        if (group.member("targets").isNull())
            recipe.linearBits = bits;
        for (const std::string& target : namesIn(group.member("targets"))) {
            if (target == "Linear")
                recipe.linearBits = bits;
            else if (target.ends_with("Experts") || target.ends_with("MoE"))
                ofExperts = bits;
            else
                recipe.targets.push_back({target == "Embedding" ? "embed_tokens" : target, bits});
        }
    }
    recipe.expertBits = ofExperts.value_or(recipe.linearBits);
    return recipe;
}

QuantRecipe readModelOpt(const Value& config) {
    const auto bitsOf = [](const Value& part) {
        const std::string algorithm = inLowerCase(part.member("quant_algo"));
        return algorithm.empty() ? 0 : bitsNamed(algorithm, part.member("group_size"));
    };
    if (inLowerCase(config.member("quant_algo")) != "mixed_precision")
        return uniform(bitsOf(config));
    QuantRecipe recipe;
    for (const auto& [name, own] : membersOf(config.member("quantized_layers")))
        recipe.targets.push_back({std::string(name), bitsOf(own)});
    if (recipe.targets.empty())
        return config.member("config_groups").isTrue() ? readCompressedTensors(config) : uniform(unknownBits);
    return recipe;
}

QuantRecipe readQuark(const Value& config) {
    const auto bitsOf = [](const Value& part) {
        // A list quantises in stages, and the last is what is kept.
        const Value stages = part.member("weight");
        const Value weight = stages.element(0).isNull() ? stages : stages.element(stages.length().number() - 1);
        return weight.isTrue() ? bitsNamed(inLowerCase(weight.member("dtype")), weight.member("group_size")) : 0;
    };
    QuantRecipe recipe = uniform(bitsOf(config.member("global_quant_config")));
    for (const auto& [pattern, own] : membersOf(config.member("layer_quant_config")))
        recipe.targets.push_back({std::string(pattern), bitsOf(own)});
    return recipe;
}

QuantRecipe readTorchAo(const Value& config) {
    const auto bitsOf = [](const Value& part) {
        const double bits = bitsNamed(inLowerCase(part.member("_type")), part.member("_data.group_size"));
        return part.isNull() ? 0 : bits;
    };
    const Value whole = config.member("quant_type.default");
    const Value byModule = firstOf(whole, {"_data.module_fqn_to_config", "_data.fqn_to_config"});
    if (!byModule.isTrue())
        return {.linearBits = whole.isNull() ? unknownBits : bitsOf(whole)};
    QuantRecipe recipe{.linearBits = bitsOf(byModule.member("_default"))};
    for (const auto& [name, own] : membersOf(byModule))
        recipe.targets.push_back({std::string(name), bitsOf(own)});
    return recipe;
}

QuantRecipe readMethod(const std::string& method, const Value& config) {
    if (method == "compressed-tensors" || method == "compressed_tensors")
        return readCompressedTensors(config);
    if (method.starts_with("modelopt") ||
        (config.member("quant_method").isNull() && !config.member("quant_algo").isNull()))
        return readModelOpt(config);
    if (method == "quark")
        return readQuark(config);
    if (method == "torchao")
        return readTorchAo(config);
    if (method == "bitsandbytes")
        return uniform(firstOf(config, {"load_in_8bit", "_load_in_8bit"}).isTrue() ? 8 : nf4Bits);
    if (method == "hqq") {
        const Value settings = config.member("quant_config.weight_quant_params");
        return {.linearBits = withScales(settings.member("nbits").number(), settings.member("group_size"), 32)};
    }
    if (method == "w4afp8")
        return {.linearBits = 8, .expertBits = bitsNamed(method, config.member("group_size"))};
    if (method == "fp_quant")
        return {.linearBits = bitsNamed(inLowerCase(config.member("forward_dtype")), {})};
    if (method.ends_with("mxfp4"))
        return {.expertBits = mxfp4Bits};
    if (method == "experts_int8")
        return {.expertBits = 8};
    if (!firstOf(config, {"bits", "w_bit"}).isNull())
        return readPacked(config);
    return uniform(bitsNamed(method, {}));
}

bool isPlausible(const QuantRecipe& recipe) {
    const auto inRange = [](double bits) { return bits >= 0 && bits <= 32; };
    return inRange(recipe.linearBits) && inRange(recipe.expertBits) &&
           std::ranges::all_of(recipe.targets, inRange, &QuantRecipe::Target::bits);
}

} // namespace

void readQuantization(ModelFacts& outer, ModelFacts& text, WeightSpec& weights) {
    ModelFacts& facts = outer.holds("$recipe") ? outer : text;
    Quantization& quantization = weights.quantization;
    quantization.method = facts.text("$quantization");
    if (quantization.method.empty())
        return;
    const Value stated = facts.fact("$quantized_bits").value;
    QuantRecipe recipe = stated.isNull() ? readMethod(scan::lowered(quantization.method), facts.fact("$recipe").value)
                                         : uniform(stated.number());
    if (facts.holds("$expert_bits"))
        recipe.expertBits = facts.fact("$expert_bits").value.number();
    if (facts.holds("$quantizes_experts_only"))
        recipe.linearBits = 0;
    quantization.isKnown = isPlausible(recipe);
    if (!quantization.isKnown)
        return;
    for (std::string& name : namesIn(facts.fact("$unquantized").value))
        recipe.targets.push_back({std::move(name), 0});
    recipe.expertsInMlp = !text.holds("$shared_is_mlp");
    quantization.blockWidth = facts.optionalCount("quantization_config.weight_block_size[0]").value_or(1);
    // The widths of towers are seldom whole blocks.
    recipe.reachesTowers &= &facts == &outer && quantization.blockWidth == 1;
    applyRecipe(recipe, Quantized::InCheckpoint, weights);
}

} // namespace kvatlas
