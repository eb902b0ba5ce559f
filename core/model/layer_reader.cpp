#include "model/layer_reader.h"

#include "base/text.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas {
namespace {

class LayerReader {
public:
    LayerReader(ModelFacts& facts, const ReadOptions& options, ModelSpec& model)
        : m_facts(facts), m_options(options), m_model(model) {}

    void read() {
        m_model.depth = dimension("Layers", "$layers", 1, ModelFacts::maxLayers);
        m_model.queryHeads = m_facts.optionalCount("$heads").value_or(0);
        m_model.slidingWindow = m_facts.optionalCount("sliding_window", 1, maxTokens);
        m_model.attentionChunk = m_facts.optionalCount("attention_chunk_size", 1, maxTokens);
        const Value types = m_facts.fact("layer_types").value;
        const auto lists = [&](std::string_view type) { return types.contains(Value(type)); };
        m_interleaved = lists("full_attention") && lists("sliding_attention");
        m_model.state = readState();
        m_model.stateRules.takesSsmDtype = m_facts.holds("$state == 'mamba1' || $state == 'mamba2'");
        m_model.stateRules.pageGrowsWithDraft = m_model.stateRules.growsWithDraft =
            m_facts.holds("$state == 'gated_delta_net'");
        m_model.traits.hybrid = m_model.state && m_model.queryHeads > 0;

        std::vector<Count> stateDepths;
        for (Count depth = 0; depth < m_model.depth; ++depth) {
            m_facts.selectLayer(depth);
            const std::string parts = partsOfLayer(depth);
            if (parts.starts_with("attention"))
                addAttention(depth);
            if (parts.ends_with("cross"))
                addCrossAttention(depth);
            if (parts.ends_with("state"))
                stateDepths.push_back(depth);
        }
        if (!m_model.attention && m_model.queryHeads > 0)
            m_model.attention = readAttention();
        addDraftLayers();
        addStates(stateDepths);
        if (!m_model.traits.causal)
            m_model.layers.clear();
        explainPattern();
    }

private:
    /// Reads a number, and records where it came from the first time that its label comes up.
    Count dimension(std::string_view label, std::string_view formula, Count least = 1,
                    Count most = ModelFacts::maxDimension) {
        const Count value = m_facts.count(formula, least, most);
        if (std::ranges::find(m_model.derivations, label, &Derivation::label) == m_model.derivations.end())
            m_model.derivations.push_back({Topic::Model, std::string(label), grouped(value), m_facts.explain(formula)});
        return value;
    }

    /// "attention", "state", "attention+state", "attention+cross" or "none".
    std::string partsOfLayer(Count depth) {
        const std::string word = m_facts.text("$layer");
        if (word.empty())
            m_facts.reject("$layer", fmt::format("the kind of layer {} of {} is not given", depth, m_model.depth));
        const Value parts = m_facts.family("kinds").member(word);
        if (parts.isNull()) {
            m_facts.reject("$layer", fmt::format("layer {} is of kind \"{:.40}\", which {} models do not have", depth,
                                                 word, m_facts.modelType()));
        }
        return parts.text();
    }

    CacheKind readAttention() {
        const Count queryHeads = dimension("Attention heads", "$heads");
        if (m_options.latentAttention && m_facts.holds("$latent_size"))
            return LatentAttention{dimension("Latent size", "$latent_size"), dimension("RoPE size", "$rope_size")};
        const Attention layer{queryHeads, dimension("KV heads", "$kv_heads"), dimension("Head size", "$head_size")};
        if (queryHeads % layer.kvHeads != 0)
            m_facts.reject("$heads + $kv_heads", "the KV heads do not divide the attention heads");
        return layer;
    }

    void addAttention(Count depth) {
        CacheLayer layer{.number = static_cast<int>(depth), .depth = depth, .kind = readAttention()};
        if (!m_model.attention)
            m_model.attention = layer.kind;
        if (m_facts.holds("$numbers_attention_apart"))
            layer.number = static_cast<int>(m_model.layers.size());
        if (auto* attention = std::get_if<Attention>(&layer.kind)) {
            // A window that the config does not give to some layers alone applies to all of them.
            if (m_options.slidingWindow && m_model.slidingWindow && (!m_interleaved || m_facts.holds("$slides"))) {
                attention->reach = Reach::SlidingWindow;
                attention->reachTokens = dimension("Sliding window", "sliding_window", 1, maxTokens);
            } else if (m_model.attentionChunk && m_facts.holds("$chunked")) {
                attention->reach = Reach::Chunk;
                attention->reachTokens = dimension("Attention chunk", "attention_chunk_size", 1, maxTokens);
            }
        }
        if (const std::optional<Count> owner = m_facts.optionalCount("$borrows_from", 0, depth)) {
            if (*owner == depth)
                m_facts.reject("$borrows_from", fmt::format("layer {} would borrow its own cache", depth));
            layer.borrowsFrom = static_cast<int>(*owner);
        }
        m_model.layers.push_back(layer);
    }

    void addCrossAttention(Count depth) {
        auto layer = std::get<Attention>(readAttention());
        layer.reach = Reach::Encoder;
        layer.reachTokens = dimension("Encoder tokens", "$encoder_tokens", 1, maxTokens);
        m_model.layers.push_back({.number = static_cast<int>(depth), .depth = depth, .kind = layer});
    }

    /// They are numbered after the decoder's layers, and live on its last pipeline stage.
    void addDraftLayers() {
        m_model.traits.hasDraftLayers = m_facts.holds("$draft_layers");
        if (!m_options.draftLayers || !m_model.traits.hasDraftLayers)
            return;
        const Count count = dimension("Draft layers", "$draft_layers", 1, ModelFacts::maxLayers);
        for (Count index = 0; index < count; ++index)
            m_model.layers.push_back({static_cast<int>(m_model.depth + index), m_model.depth - 1, *m_model.attention});
    }

    void addStates(const std::vector<Count>& depths) {
        const Count firstNumber = m_facts.holds("$numbers_attention_apart") ? m_model.layers.size() : 0;
        for (const Count depth : depths)
            m_model.layers.push_back({static_cast<int>(firstNumber + depth), depth, m_model.state.value()});
    }

    std::optional<CacheKind> readState() {
        const std::string kind = m_facts.text("$state");
        const auto width = [&] { return dimension("State width", "$state_width"); };
        const auto heads = [&] { return dimension("State heads", "$state_heads"); };
        const auto headSize = [&] { return dimension("State head size", "$state_head_size"); };
        const auto size = [&] { return dimension("State size", "$state_size"); };
        const auto kernel = [&] { return dimension("Convolution kernel", "$conv_kernel", 2); };
        if (kind.empty())
            return std::nullopt;
        if (kind == "mamba1")
            return Mamba1{width(), size(), kernel()};
        if (kind == "mamba2")
            return Mamba2{width(), dimension("State groups", "$state_groups", 0), heads(), headSize(), size(),
                          kernel()};
        if (kind == "gated_delta_net")
            return GatedDeltaNet{dimension("State key heads", "$state_groups"), heads(), size(), headSize(), kernel()};
        if (kind == "short_conv")
            return ShortConv{width(), kernel()};
        if (kind == "linear_attention")
            return LinearAttention{heads(), headSize()};
        throw std::logic_error(fmt::format("{} is no kind of state", kind));
    }

    void explainPattern() {
        std::map<std::string, std::vector<int>> numbers;
        for (const CacheLayer& layer : m_model.layers) {
            const std::string_view title = layer.borrowsFrom ? "a borrowed cache" : titleOf(layer.kind);
            numbers[fmt::format("Layers with {}", title)].push_back(layer.number);
        }
        for (const auto& [label, layers] : numbers)
            m_model.derivations.push_back({Topic::Model, label, grouped(layers.size()), rangesText(layers)});
    }

    ModelFacts& m_facts;
    const ReadOptions& m_options;
    ModelSpec& m_model;
    bool m_interleaved = false;
};

} // namespace

void readLayers(ModelFacts& facts, const ReadOptions& options, ModelSpec& model) {
    LayerReader(facts, options, model).read();
}

} // namespace kvatlas
