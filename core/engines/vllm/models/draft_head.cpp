#include "engines/vllm/models/draft_head.h"

#include "base/text.h"
#include "engines/vllm/models/registry.h"

#include <algorithm>
#include <array>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace kvatlas::vllm {
namespace {

using Method = SpeculativeArgs::Method;

constexpr std::array<HeadClass, 16> headClasses = {{
    {"EagleLlamaForCausalLM", Method::Eagle},
    {"EagleLlama4ForCausalLM", Method::Eagle},
    {"EagleMistralForCausalLM", Method::Eagle, Change::EagleMistralHead},
    {"EagleDeepSeekMTPModel", Method::Eagle, std::nullopt, true},
    {"Eagle3LlamaForCausalLM", Method::Eagle3},
    {"LlamaForCausalLMEagle3", Method::Eagle3},
    {"Eagle3Qwen2_5vlForCausalLM", Method::Eagle3, Change::Eagle3Qwen25VlHead},
    {"Eagle3Qwen3vlForCausalLM", Method::Eagle3, Change::Eagle3Qwen3VlHead},
    {"Eagle3MiniMaxM2ForCausalLM", Method::Eagle3, Change::Eagle3MiniMaxM2Head},
    {"Eagle3Qwen3ForCausalLM", Method::Eagle3, Change::Eagle3Qwen3Head},
    {"Eagle3DeepseekV2ForCausalLM", Method::Eagle3, Change::Eagle3DeepseekHead, true},
    {"Eagle3DeepseekV3ForCausalLM", Method::Eagle3, Change::Eagle3DeepseekHead, true},
    {"DFlashDraftModel", Method::DFlash, Change::DFlashHead},
    {"DFlash2DraftModel", Method::DFlash, Change::DFlash2Head},
    {"Qwen3DSparkModel", Method::DSpark, Change::DSparkHead},
    {"CohereDSparkModel", Method::DSpark, Change::CohereDSparkHead, false, "Cohere2MoeForCausalLM"},
}};

Value decoderConfigOf(const Value& hfConfig) {
    return isSpeculatorsConfig(hfConfig) ? hfConfig.member("transformer_layer_config") : hfConfig;
}

/// Reads a head from its config, which is a decoder's but for the keys that choose the class and the windows:
/// llama_eagle.py, llama_eagle3.py and qwen3_dflash.py in model_executor/models.
class HeadReader {
public:
    HeadReader(const ModelConfig& hfConfig, const HeadClass& head, const Version& version)
        : m_version(version),
          m_hfConfig(hfConfig),
          m_head(head),
          m_outer(Value::of(*hfConfig.values)),
          m_values(decoderConfigOf(m_outer)) {
        if (!m_values.member("num_hidden_layers").isTrue() || !m_values.member("num_attention_heads").isTrue())
            throw InputError(
                fmt::format("{}: a draft needs num_hidden_layers and num_attention_heads", hfConfig.origin));
    }

    [[nodiscard]] Draft read(bool targetUsesMla) const {
        // An EAGLE head's layers go by the target's use_mla: DeepseekV2DecoderLayer in
        // model_executor/models/deepseek_v2.py.
        const ReadOptions options{.latentAttention = targetUsesMla || m_head.method != Method::Eagle};
        Draft draft{.model = readModel(asDecoder(), ModelRegistry(m_version), options)};
        for (CacheLayer& layer : draft.model.layers) {
            const std::optional<Count> window = windowOf(layer.depth);
            if (auto* attention = std::get_if<Attention>(&layer.kind)) {
                attention->reach = window ? Reach::SlidingWindow : Reach::Full;
                attention->reachTokens = window.value_or(0);
                attention->hasSinks = m_values.member("dflash_config.attention_sink_bias").isTrue();
            }
            draft.looksAhead |= draftsInBlocks(m_head.method) && !isCausal(layer.depth);
        }
        const Value anchor = m_outer.member(m_head.method == Method::DSpark || isSpeculatorsConfig(m_outer)
                                                ? "sample_from_anchor"
                                                : "dflash_config.sample_from_anchor");
        draft.samplesFromAnchor =
            anchor.isNull() ? m_head.method == Method::DSpark && !isSpeculatorsConfig(m_outer) : anchor.isTrue();
        draft.model.weights = headWeights(std::move(draft.model.weights));
        draft.deepestRead = deepestRead();
        if (!m_head.onlyTarget.empty()) {
            const auto count = [&](const char* key) {
                return readDraftCount(m_outer.member(key), m_hfConfig, key, maxTokens).value_or(0);
            };
            draft.onlyTarget = {m_head.onlyTarget, count("vocab_size"), count("block_size")};
        }
        return draft;
    }

private:
    /// A head shares the target's embeddings unless it has a vocabulary of its own, and projects the hidden states.
    [[nodiscard]] WeightSpec headWeights(WeightSpec weights) const {
        const std::optional<Count> own =
            readDraftCount(m_outer.member("draft_vocab_size"), m_hfConfig, "draft_vocab_size", maxTokens);
        weights.vocabulary = own.value_or(m_head.method == Method::Eagle3 ? weights.vocabulary : 0);
        weights.tiedEmbeddings = true;
        const Count inputs = m_head.method == Method::Eagle    ? 2
                             : m_head.method == Method::Eagle3 ? 3
                                                               : weights.layers.size();
        const auto width = static_cast<double>(weights.width);
        weights.layers.at(0).matrices.push_back({Module::Other, static_cast<double>(inputs) * width, width});
        return weights;
    }

    /// get_eagle3_aux_layers_from_config in v1/worker/gpu/spec_decode/eagle/eagle3_utils.py.
    [[nodiscard]] Count deepestRead() const {
        constexpr std::array<std::pair<const char*, Count>, 4> lists = {{{"eagle_aux_hidden_state_layer_ids", 0},
                                                                         {"aux_hidden_state_layer_ids", 0},
                                                                         {"dflash_config.target_layer_ids", 1},
                                                                         {"target_layer_ids", 1}}};
        Count deepest = 0;
        for (const auto& [key, shift] : lists) {
            const nlohmann::json* ids = m_outer.member(key).container();
            if (!ids)
                continue;
            for (const nlohmann::json& id : *ids)
                deepest = std::max(deepest, id.is_number_unsigned() ? std::min(id.get<Count>(), maxTokens) + shift : 0);
        }
        return deepest;
    }

    [[nodiscard]] bool hasQwenClass() const {
        return !isSpeculatorsConfig(m_outer) && m_values.member("model_type") == Value(std::string_view("qwen3"));
    }
    [[nodiscard]] bool listsAsSliding(Count index) const {
        return m_values.member("layer_types").element(static_cast<double>(index)) ==
               Value(std::string_view("sliding_attention"));
    }

    [[nodiscard]] ModelConfig asDecoder() const {
        nlohmann::json values = m_values.toJson();
        for (const char* key : {"layer_types", "sliding_window", "use_sliding_window", "is_causal"})
            values.erase(key);
        values["model_type"] = m_head.isLatent ? "deepseek_v3" : hasQwenClass() ? "qwen3" : "llama";
        values["architectures"] = {m_head.isLatent  ? "DeepseekV3ForCausalLM"
                                   : hasQwenClass() ? "Qwen3ForCausalLM"
                                                    : "LlamaForCausalLM"};
        if (m_head.method == Method::Eagle3 && !m_version.has(Change::Eagle3Layers))
            values["num_hidden_layers"] = 1;
        if (m_head.method == Method::Eagle3 && m_head.isLatent)
            values["first_k_dense_replace"] = values["num_hidden_layers"];
        return {m_hfConfig.origin, std::make_shared<const nlohmann::json>(std::move(values))};
    }

    [[nodiscard]] std::optional<Count> windowOf(Count index) const {
        const bool inBlocks = draftsInBlocks(m_head.method);
        if (inBlocks && !m_version.has(Change::DFlashWindows))
            return std::nullopt;
        const bool listsAny = m_values.member("layer_types").contains(Value(std::string_view("sliding_attention")));
        if (!(listsAny ? listsAsSliding(index) : inBlocks && m_values.member("dflash_config.use_swa").isTrue()))
            return std::nullopt;
        if (const Value own = m_values.member("dflash_config.swa_window_size"); inBlocks && !own.isNull())
            return readDraftCount(own, m_hfConfig, "swa_window_size", maxTokens);
        if (hasQwenClass() && !m_values.member("use_sliding_window").isTrue())
            return std::nullopt;
        return readDraftCount(m_values.member("sliding_window"), m_hfConfig, "sliding_window", maxTokens);
    }

    [[nodiscard]] bool isCausal(Count index) const {
        if (!m_head.onlyTarget.empty())
            return false;
        for (const char* key : {"is_causal", "dflash_config.causal"}) {
            if (!m_values.member(key).isNull())
                return m_values.member(key).isTrue();
        }
        if (isSpeculatorsConfig(m_outer) && m_head.method == Method::DFlash)
            return m_outer.member("sliding_window_non_causal") == Value(false);
        return listsAsSliding(index);
    }

    const Version& m_version;
    const ModelConfig& m_hfConfig;
    const HeadClass& m_head;
    Value m_outer;
    Value m_values;
};

} // namespace

const HeadClass* findHeadClass(std::string_view architecture) {
    const auto* found = std::ranges::find(headClasses, architecture, &HeadClass::architecture);
    return found == headClasses.end() ? nullptr : found;
}

bool isSpeculatorsConfig(const Value& hfConfig) {
    return hfConfig.member("speculators_model_type").isTrue();
}

/// SpeculativeConfig.hf_config_override in config/speculative.py, and transformers_utils/configs/speculators/algos.py.
std::string headArchitectureOf(const Value& hfConfig) {
    if (!isSpeculatorsConfig(hfConfig)) {
        const bool isDeepSeek = hfConfig.member("model_type") == Value(std::string_view("deepseek_v3"));
        return isDeepSeek ? "DeepSeekMTPModel" : hfConfig.member("architectures").element(0).text();
    }
    const std::string kind = hfConfig.member("speculators_model_type").text();
    if (kind == "eagle3") {
        const bool isQwen = hfConfig.member("transformer_layer_config.model_type") == Value(std::string_view("qwen3"));
        return isQwen ? "Eagle3Qwen3ForCausalLM" : "Eagle3LlamaForCausalLM";
    }
    if (kind == "dflash" || kind == "dflash2")
        return kind == "dflash" ? "DFlashDraftModel" : "DFlash2DraftModel";
    return kind == "dspark" ? "Qwen3DSparkModel" : kind;
}

std::optional<Count> readDraftCount(const Value& value, const ModelConfig& hfConfig, std::string_view key, Count most) {
    if (value.isNull())
        return std::nullopt;
    const std::optional<Count> count = parseCount(value.text());
    if (!count || *count == 0 || *count > most)
        throw InputError(
            fmt::format("{}: {} must be a whole number from 1 to {}", hfConfig.origin, key, grouped(most)));
    return count;
}

Draft readHead(const ModelConfig& hfConfig, const HeadClass& head, bool targetUsesMla, const Version& version) {
    return HeadReader(hfConfig, head, version).read(targetUsesMla);
}

bool headKeepsItsLength(const ModelConfig& hfConfig) {
    const Value values = decoderConfigOf(Value::of(*hfConfig.values));
    const Value rope = values.member(values.member("rope_scaling").isTrue() ? "rope_scaling" : "rope_parameters");
    const std::string kind = rope.member(rope.member("rope_type").isTrue() ? "rope_type" : "type").text();
    return kind.ends_with("yarn") || kind == "dynamic" || kind == "longrope";
}

} // namespace kvatlas::vllm
