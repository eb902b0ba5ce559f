#include "model/mistral_config.h"

#include "base/json_value.h"
#include "base/scan.h"
#include "base/text.h"
#include "model/families/model_facts.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

// vllm/transformers_utils/configs/mistral.py: adapt_config_dict. Only keys that bear on memory are carried over.
namespace kvatlas {
namespace {

using nlohmann::json;
using Renamings = std::initializer_list<std::pair<const char*, const char*>>;

constexpr Count usualMistralLength = 128'000;

void copyRenamed(const JsonValue& from, Renamings names, json& to) {
    for (const auto& [theirs, ours] : names) {
        if (from[theirs].isPresent())
            to[ours] = from[theirs].value();
    }
}

json repeatedOver(const json& pattern, Count layers) {
    json list = json::array();
    for (Count layer = 0; layer < layers; ++layer)
        list.push_back(pattern[layer % pattern.size()]);
    return list;
}

/// A list gives the windows of a run of layers, with null for full attention.
void adaptWindows(const JsonValue& windows, Count layers, json& text) {
    if (!windows.isList())
        return;
    json pattern = json::array();
    text["sliding_window"] = nullptr;
    for (const JsonValue& window : windows.items()) {
        pattern.push_back(window.isPresent() ? "sliding_attention" : "full_attention");
        if (window.isPresent()) {
            windows.expect(text["sliding_window"].is_null() || text["sliding_window"] == window.count(1),
                           "windows of one size");
            text["sliding_window"] = window.count(1);
        }
    }
    windows.expect(!pattern.empty() && layers % pattern.size() == 0, "a list whose length divides n_layers");
    text["layer_types"] = repeatedOver(pattern, layers);
}

void adaptQuantization(const JsonValue& quantization, json& text) {
    if (!quantization.isPresent())
        return;
    json& config = text["quantization_config"];
    if (quantization["qformat_weight"].text() != "fp8_e4m3") {
        quantization.expect(scan::holds(scan::lowered(quantization["quant_method"].text()), "compressed"),
                            "fp8_e4m3 or compressed-tensors");
        config = quantization.value();
        config["quant_method"] = "compressed-tensors";
        return;
    }
    const bool isDynamic = scan::isAmong(quantization["qscheme_act"].text(), {"NO_SCALES", "BLOCK"});
    config = {{"quant_method", "fp8"}, {"activation_scheme", isDynamic ? "dynamic" : "static"}};
    if (quantization["qscheme_weight"].text() == "BLOCK")
        config["weight_block_size"] = {quantization["block_size_out"].count(1), quantization["block_size_in"].count(1)};
}

/// _remap_mistral_large_4_args. The indexer's keys come with or without their prefix.
void adaptSparseAttention(const JsonValue& params, Count layers, json& text) {
    const JsonValue dsa = params["dsa"];
    copyRenamed(dsa,
                {{"topk", "index_topk"},
                 {"index_topk", "index_topk"},
                 {"n_heads", "index_n_heads"},
                 {"index_n_heads", "index_n_heads"},
                 {"head_dim", "index_head_dim"},
                 {"index_head_dim", "index_head_dim"},
                 {"fp8_kv_cache", "fp8_kv_cache"}},
                text);
    const std::string sharing = dsa[dsa["sharing"].isPresent() ? "sharing" : "index_sharing"].text();
    text["index_sharing"] =
        repeatedOver(scan::split(sharing.empty() ? std::string_view("full") : sharing, ','), layers);

    const JsonValue listed = params["kv_sharing"]["source_layers_str"];
    const std::string list = listed.text();
    const std::vector<std::string_view> sources = scan::split(list, ',');
    listed.expect(list.empty() || sources.size() == layers, "a layer's number for each layer");
    for (Count layer = 0; layer < layers; ++layer) {
        const Count source = list.empty() ? layer : parseCount(scan::trimmed(sources[layer])).value_or(layers);
        listed.expect(source <= layer, "a list in which no layer names a later one");
        text["kv_source_layers"].push_back(source);
    }
}

void adaptClass(const JsonValue& params, Count layers, json& text) {
    const auto name = [&](const char* type, const char* architecture) {
        text["model_type"] = type;
        text["architectures"] = json::array({architecture});
    };
    const JsonValue moe = params["moe"];
    const bool isLatent = params["qk_nope_head_dim"].isPresent();
    if (params["model_type"].text() == "mamba") {
        name("mamba2", "Mamba2ForCausalLM");
    } else if (moe["num_shared_experts"].optionalCount() > 0U || (isLatent && !moe.isPresent())) {
        // A dense model with latent attention counts as one whose experts never begin.
        text.update({{"first_k_dense_replace", moe.isPresent() ? 0 : layers}, {"n_routed_experts", 1}});
        copyRenamed(moe,
                    {{"route_every_n", "moe_layer_freq"},
                     {"first_k_dense_replace", "first_k_dense_replace"},
                     {"num_experts_per_tok", "num_experts_per_tok"},
                     {"num_experts", "n_routed_experts"},
                     {"expert_hidden_dim", "moe_intermediate_size"},
                     {"num_shared_experts", "n_shared_experts"}},
                    text);
        name("deepseek_v3", "MistralLarge3ForCausalLM");
        if (params["dsa"].isPresent()) {
            name("mistral_large_4", "MistralLarge4ForCausalLM");
            adaptSparseAttention(params, layers, text);
        }
    } else if (moe.isPresent()) {
        copyRenamed(moe, {{"num_experts", "num_local_experts"}, {"num_experts_per_tok", "num_experts_per_tok"}}, text);
        name("mixtral", "MixtralForCausalLM");
    } else {
        name("transformer", "MistralForCausalLM");
    }
}

json adaptText(const JsonValue& params) {
    const Count layers = params["n_layers"].count(1);
    params["n_layers"].expect(layers <= ModelFacts::maxLayers,
                              fmt::format("no more than the limit of {}", grouped(ModelFacts::maxLayers)));
    json text = {{"num_hidden_layers", layers}, {"hidden_act", "silu"}, {"tie_word_embeddings", false}};
    for (const char* key : {"vocab_size", "head_dim", "max_position_embeddings", "max_seq_len", "sliding_window",
                            "layer_types", "dtype", "quantization_config", "q_lora_rank", "kv_lora_rank",
                            "qk_nope_head_dim", "qk_rope_head_dim", "v_head_dim", "n_groups"}) {
        // Even a null keeps config.json's value out.
        if (params.value().contains(key))
            text[key] = params.value()[key];
    }
    copyRenamed(params,
                {{"dim", "hidden_size"},
                 {"n_heads", "num_attention_heads"},
                 {"n_kv_heads", "num_key_value_heads"},
                 {"hidden_dim", "intermediate_size"},
                 {"tied_embeddings", "tie_word_embeddings"}},
                text);
    if (const JsonValue yarn = params["yarn"]; yarn.isPresent()) {
        text["rope_parameters"] = {{"rope_type", "yarn"}};
        copyRenamed(yarn,
                    {{"factor", "factor"}, {"original_max_position_embeddings", "original_max_position_embeddings"}},
                    text["rope_parameters"]);
    }
    adaptWindows(params["sliding_window"], layers, text);
    adaptQuantization(params["quantization"], text);
    adaptClass(params, layers, text);
    return text;
}

json adaptParams(const JsonValue& params) {
    json text = adaptText(params);
    const JsonValue audio = params["multimodal"]["whisper_model_args"]["encoder_args"];
    const JsonValue nested = params["multimodal"]["vision_encoder_args"];
    const JsonValue vision = nested.isPresent() ? nested : params["vision_encoder"];
    json outer;
    if (vision.isPresent()) {
        outer = {{"model_type", "pixtral"}, {"vision_config", vision.value()}};
        outer["architectures"].push_back("PixtralForConditionalGeneration");
    } else if (audio.isPresent()) {
        const bool isCausal = audio["causal"].isTrue();
        outer = {{"model_type", isCausal ? "voxtral_realtime" : "voxtral"}};
        outer["architectures"].push_back(isCausal ? "VoxtralRealtimeGeneration" : "VoxtralForConditionalGeneration");
        copyRenamed(audio, {{"dim", "d_model"}, {"n_layers", "encoder_layers"}, {"n_heads", "encoder_attention_heads"}},
                    outer["audio_config"]);
    } else {
        return text;
    }
    if (text.contains("quantization_config"))
        outer["quantization_config"] = text["quantization_config"];
    outer["text_config"] = std::move(text);
    return outer;
}

} // namespace

bool isMistralParams(const ModelConfig& params) {
    const json& values = *params.values;
    return values.contains("dim") && values.contains("n_layers") && !values.contains("architectures") &&
           (memberOrNull(values, "model_type") == "mamba" ||
            (values.contains("hidden_dim") && values.value("model_type", json("transformer")) == "transformer"));
}

ModelConfig withMistralParams(const std::optional<ModelConfig>& hfConfig, const ModelConfig& params,
                              MistralCheckpoint checkpoint) try {
    json adapted = adaptParams(JsonValue(*params.values));
    auto values = std::make_shared<json>(hfConfig ? *hfConfig->values : adapted);
    (*values)[mistralKey] = {{"config", std::move(adapted)},
                             {"has_hf_config", checkpoint.hasHfConfig},
                             {"has_consolidated", checkpoint.hasConsolidated},
                             {"has_hf_weights", checkpoint.hasHfWeights}};
    return {.origin = hfConfig.value_or(params).origin, .values = std::move(values)};
} catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", params.origin, error.what()));
}

std::optional<MistralCheckpoint> mistralCheckpointOf(const ModelConfig& config) {
    const json& kept = memberOrNull(*config.values, mistralKey);
    if (!memberOrNull(kept, "config").is_object())
        return std::nullopt;
    const auto has = [&](const char* key) { return memberOrNull(kept, key) == true; };
    return MistralCheckpoint{has("has_hf_config"), has("has_consolidated"), has("has_hf_weights")};
}

ModelConfig asMistralConfig(const ModelConfig& config, MistralDefaults defaults) {
    const json& hfConfig = *config.values;
    auto values = std::make_shared<json>(hfConfig.at(mistralKey).at("config"));
    json& text = memberOrNull(*values, "text_config").is_object() ? (*values)["text_config"] : *values;
    // _maybe_retrieve_max_pos_from_hf in vllm/transformers_utils/config.py
    for (const json& source : {memberOrNull(hfConfig, "text_config"), hfConfig}) {
        if (text["max_position_embeddings"].is_null())
            text["max_position_embeddings"] = memberOrNull(source, "max_position_embeddings");
    }
    if (text["max_position_embeddings"].is_null())
        text["max_position_embeddings"] = usualMistralLength;
    if (defaults.capsLength && memberOrNull(text, "model_type") != "mistral_large_4")
        text.emplace("max_seq_len", usualMistralLength);
    for (const auto& member : hfConfig.items()) {
        const bool isOurs = member.key().starts_with("kvatlas_");
        // A config.json that nests its language model has nothing for a plain one.
        if (isOurs ? member.key() != mistralKey : defaults.fromHfConfig && member.key() != "text_config")
            values->emplace(member.key(), member.value());
    }
    return {.origin = scan::replaced(config.origin, "config.json", "params.json"), .values = std::move(values)};
}

} // namespace kvatlas
