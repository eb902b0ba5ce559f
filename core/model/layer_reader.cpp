#include "model/layer_reader.h"

#include "base/text.h"
#include "model/side_caches.h"

#include <algorithm>
#include <fmt/core.h>
#include <map>
#include <ranges>
#include <set>

namespace kvatlas {
namespace {

constexpr Count maxCachesInLayer = 64;

class LayerReader {
public:
    LayerReader(ModelFacts& facts, const ReadOptions& options, ModelSpec& model)
        : m_facts(facts), m_options(options), m_model(model) {}

    void read() {
        m_model.depth = dimension("Layers", "$layers", 1, ModelFacts::maxLayers);
        m_model.queryHeads = m_facts.optionalCount("$heads").value_or(0);
        m_model.slidingWindow = m_facts.optionalCount("sliding_window || null", 1, maxTokens);
        m_model.attentionChunk = m_facts.optionalCount("attention_chunk_size", 1, maxTokens);
        m_windowIsForAll = windowIsForAll();
        m_model.state = readState();
        m_model.traits.hybrid = m_model.state && m_model.queryHeads > 0;

        for (Count depth = 0; depth < m_model.depth; ++depth)
            addLayer(depth);
        if (!m_model.attention && m_model.queryHeads > 0)
            m_model.attention = readAttention();
        // The engine sizes a hybrid's blocks as if the heads were split, even where each rank holds them all.
        if (auto* usual = m_model.attention ? std::get_if<Attention>(&*m_model.attention) : nullptr)
            usual->isReplicated = false;
        if (m_model.attention && std::holds_alternative<LatentAttention>(*m_model.attention))
            m_model.traits.expandedHeadSize = m_facts.amount("$expanded_head_size");
        if (m_facts.holds("$numbers_attention_apart"))
            numberAttentionApart();
        addDraftLayers();
        if (m_facts.holds("$lists_attention_first"))
            std::ranges::stable_partition(m_model.layers,
                                          [](const CacheLayer& layer) { return !keepsState(layer.kind); });
        if (!m_model.traits.causal)
            std::erase_if(m_model.layers, [](const CacheLayer& layer) { return !keepsState(layer.kind); });
        if (!m_options.latentAttention && (m_model.traits.sparse || m_model.traits.compressed)) {
            m_model.caveats.push_back(fmt::format("Sparse attention needs its latent cache, so {} is not applied.",
                                                  m_facts.context().engine.words().noLatent));
        }
        if (!m_options.slidingWindow && m_facts.holds("$changes_without_window"))
            m_model.caveats.emplace_back(
                "Without its sliding window this model builds other caches, which are not modelled.");
        explainPattern();
    }

private:
    /// Reads a number, and records where it came from the first time that it comes up under its label.
    Count dimension(std::string_view label, std::string_view formula, Count least = 1,
                    Count most = ModelFacts::maxDimension) {
        const Count value = m_facts.count(formula, least, most);
        if (m_recorded.emplace(label, value).second)
            m_model.derivations.push_back({Topic::Model, std::string(label), grouped(value), m_facts.explain(formula)});
        return value;
    }

    /// "attention", "state", "attention+state", "attention+cross", "cross" or "none".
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

    /// The engine gives the config's window to every layer, unless layer_types shows that the layers differ.
    bool windowIsForAll() {
        const Value types = m_facts.fact("layer_types").value;
        std::set<std::string> kinds;
        for (double index = 0; !types.element(index).isNull(); ++index)
            kinds.insert(types.element(index).text());
        if (m_facts.holds("$ignores_model_window"))
            return false;
        if (m_facts.holds("$model_window_needs_sliding_types"))
            return kinds.size() == kinds.count("sliding_attention");
        if (m_facts.holds("$model_window_needs_one_type"))
            return kinds.size() <= 1;
        return !kinds.contains("full_attention") || !kinds.contains("sliding_attention");
    }

    void addLayer(Count depth) {
        m_facts.selectLayer(depth);
        const std::string parts = partsOfLayer(depth);
        const CacheLayer place{.number = static_cast<int>(depth), .depth = depth};
        if (m_facts.holds("$extra_convolution_width")) {
            add(place, ShortConv{dimension("Width of the extra convolution", "$extra_convolution_width"),
                                 dimension("Span of the extra convolution", "$extra_convolution_span", 2), true});
        }
        const bool isStateFirst = parts.ends_with("state") && m_facts.holds("$builds_state_first");
        if (isStateFirst)
            addState(place);
        const Count caches = parts.starts_with("attention") ? m_facts.count("$caches ?? 1", 1, maxCachesInLayer) : 0;
        for (Count cache = 0; cache < caches; ++cache) {
            m_facts.selectLayer(depth, cache);
            addAttention({.number = static_cast<int>(m_facts.count("$number ?? i", 0)), .depth = depth});
        }
        if (parts.ends_with("cross"))
            addCrossAttention(depth);
        if (parts.ends_with("state") && !isStateFirst)
            addState(place);
    }

    void add(CacheLayer place, const CacheKind& kind) {
        place.kind = kind;
        m_model.layers.push_back(place);
    }

    void addState(const CacheLayer& place) {
        if (!m_model.state)
            m_facts.reject("$state",
                           fmt::format("layer {} keeps a state, but no rule says of which kind", place.depth));
        add(place, *m_model.state);
    }

    CacheKind readAttention() {
        const Count queryHeads = dimension("Attention heads", "$heads");
        if (m_facts.holds("$latent_size") && (m_options.latentAttention || m_facts.holds("$sparse || $compress_ratio")))
            return LatentAttention{dimension("Latent size", "$latent_size"), dimension("RoPE size", "$rope_size", 0), 0,
                                   m_facts.holds("q_lora_rank")};
        const bool isGeneric = m_model.traits.transformersBackend;
        const std::string_view kvHeads = isGeneric ? "$transformers_kv_heads" : "$kv_heads";
        Attention layer{queryHeads, dimension("KV heads", kvHeads),
                        dimension("Head size", isGeneric ? "$transformers_head_size" : "$head_size")};
        if (queryHeads % layer.kvHeads != 0)
            m_facts.reject("$heads + $kv_heads", "the KV heads do not divide the attention heads");
        if (m_facts.optionalCount("$value_head_size").value_or(layer.headSize) != layer.headSize)
            layer.valueSize = dimension("V head size", "$value_head_size");
        layer.hasSinks = m_facts.holds("$sinks");
        layer.isReplicated = m_facts.holds("$replicates_heads");
        m_model.traits.hasSinks |= layer.hasSinks;
        return layer;
    }

    void readReach(Attention& attention) {
        const bool isGeneric = m_model.traits.transformersBackend;
        // Turning the window off only clears sliding_window, so a window under another key stays.
        const bool hasOwn = m_facts.holds("$own_window");
        const bool slides = m_options.slidingWindow && m_model.slidingWindow &&
                            m_facts.holds(isGeneric ? "$listed_as_sliding" : "$slides");
        if (hasOwn || slides || (m_options.slidingWindow && m_model.slidingWindow && m_windowIsForAll)) {
            const std::string_view window = slides && !isGeneric ? "$window" : "sliding_window";
            attention.reach = Reach::SlidingWindow;
            attention.reachTokens = dimension("Sliding window", hasOwn ? "$own_window" : window, 1, maxTokens);
        } else if (m_model.attentionChunk && m_facts.holds("$chunked")) {
            attention.reach = Reach::Chunk;
            attention.reachTokens = dimension("Attention chunk", "attention_chunk_size", 1, maxTokens);
        }
    }

    /// The layer whose cache this one reads, if any: the one that a rule names, or the last of its layer type.
    std::optional<int> readOwner(const CacheLayer& place, const CacheKind& kind) {
        const Value types = m_facts.fact("layer_types").value;
        const auto typeOf = [&](const CacheLayer& layer) { return types.element(static_cast<double>(layer.depth)); };
        const std::optional<Count> named = m_facts.optionalCount("$borrows_from", 0);
        if (!named && !m_facts.holds("$borrows_latest"))
            return std::nullopt;
        for (const CacheLayer& other : std::views::reverse(m_model.layers)) {
            if (!other.kvSharingTarget && other.kind.index() == kind.index() &&
                (named ? other.depth == named : typeOf(other) == typeOf(place)))
                return other.number;
        }
        m_facts.reject("$borrows_from ?? $borrows_latest",
                       fmt::format("layer {} shares the KV cache of an earlier layer, but there is none", place.depth));
    }

    /// The rule names the class whose kernels they are.
    bool readOwnKernels() {
        if (!m_facts.holds("$kernels"))
            return false;
        m_model.traits.modelClass = m_facts.text("$kernels");
        m_model.traits.hasOwnKernels = true;
        return true;
    }

    void addAttention(CacheLayer place) {
        CacheKind kind = readAttention();
        if (!m_model.attention)
            m_model.attention = kind;
        place.hasOwnKernels = readOwnKernels();
        m_model.traits.compressed |= !place.hasOwnKernels && m_facts.holds("$compress_ratio");
        m_model.traits.sparse |= m_model.traits.compressed || m_facts.holds("$sparse");
        const SideCaches sides =
            readSideCaches(kind, m_facts, [this](std::string_view label, std::string_view formula) {
                return dimension(label, formula);
            });
        for (const SideCache& cache : sides.before)
            add(place, cache);
        if (sides.replacesAttention)
            return;
        if (auto* attention = std::get_if<Attention>(&kind))
            readReach(*attention);
        else if (m_facts.holds("$own_window"))
            std::get<LatentAttention>(kind).window = dimension("Sliding window", "$own_window", 1, maxTokens);
        CacheLayer own = place;
        own.kvSharingTarget = readOwner(place, kind);
        add(own, kind);
        for (const SideCache& cache : sides.after)
            add(place, cache);
    }

    void addCrossAttention(Count depth) {
        const CacheKind kind = readAttention();
        if (!std::holds_alternative<Attention>(kind))
            m_facts.reject("$latent_size", "cross-attention cannot be latent");
        auto layer = std::get<Attention>(kind);
        layer.kvHeads = m_facts.optionalCount("$cross_kv_heads").value_or(layer.kvHeads);
        layer.reach = Reach::Encoder;
        layer.reachTokens = dimension("Encoder tokens", "$encoder_tokens", 1, maxTokens);
        m_model.layers.push_back({.number = static_cast<int>(depth), .depth = depth, .kind = layer});
    }

    /// They live on the last pipeline stage. For the rules, their `i` runs on from the decoder's.
    void addDraftLayers() {
        m_model.traits.hasDraftLayers = m_facts.holds("$draft_layers");
        if (!m_options.draftLayers)
            return;
        if (m_facts.holds("$draft_unmodelled"))
            m_model.caveats.emplace_back("The cache of this model's MTP layers is not modelled, so it is left out.");
        const Count count =
            m_model.traits.hasDraftLayers ? dimension("Draft layers", "$draft_layers", 1, ModelFacts::maxLayers) : 0;
        m_model.traits.draftsInTurn = count > 1 && m_facts.holds("$drafts_in_turn");
        for (Count index = 0; index < count; ++index) {
            m_facts.selectLayer(m_model.depth + index);
            const auto number = static_cast<int>(m_facts.count("$draft_number ?? i", 0));
            const Count caches = m_facts.count("$draft_caches ?? 1", 1, maxCachesInLayer);
            for (Count cache = 0; cache < caches; ++cache) {
                m_facts.selectLayer(m_model.depth + index, cache);
                addAttention({.number = number, .depth = m_model.depth - 1, .isDraft = true});
            }
        }
    }

    /// Attention is numbered from 0, and the states after it.
    void numberAttentionApart() {
        int attending = 0;
        for (CacheLayer& layer : m_model.layers) {
            if (!keepsState(layer.kind))
                layer.number = attending++;
        }
        for (CacheLayer& layer : m_model.layers) {
            if (keepsState(layer.kind))
                layer.number += attending;
        }
    }

    void readStateRules() {
        const std::string dtype = m_facts.text("$ssm_dtype");
        m_model.stateRules = {.growsWithDraft = m_facts.holds("$state_grows"),
                              .pageGrowsWithDraft = m_facts.holds("$page_grows ?? $state_grows"),
                              .takesSsmDtype = m_facts.holds("$takes_ssm_dtype"),
                              .ssmDtype = fromName<DType>(dtype),
                              .chunk = m_facts.optionalCount("$state_chunk").value_or(0),
                              .checkpoints = m_facts.holds("$state_checkpoints"),
                              .checkpointStep = m_facts.optionalCount("$checkpoint_step")};
        if (!dtype.empty() && dtype != "auto" && sizeOf(m_model.stateRules.ssmDtype.value_or(DType::Int8)) < Bytes(2))
            m_facts.reject("$ssm_dtype", "expected float32, float16 or bfloat16 for the state");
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
        readStateRules();
        if (kind == "mamba1")
            return Mamba1{width(), size(), kernel()};
        if (kind == "mamba2")
            return Mamba2{width(), dimension("State groups", "$state_groups", 0), heads(), headSize(), size(),
                          kernel()};
        if (kind == "gated_delta_net")
            return GatedDeltaNet{dimension("State key heads", "$state_groups"),
                                 heads(),
                                 size(),
                                 headSize(),
                                 kernel(),
                                 m_facts.holds("$state_value_first"),
                                 m_facts.count("$state_steps ?? 1", 1, ModelFacts::maxLayers)};
        if (kind == "kimi_delta")
            return KimiDelta{heads(), headSize(), kernel(), m_facts.holds("$convolves_apart")};
        if (kind == "short_conv")
            return ShortConv{width(), kernel(), m_facts.holds("$delayed_width"),
                             m_facts.optionalCount("$delayed_width").value_or(0), m_facts.holds("$state_by_position")};
        if (kind == "linear_attention")
            return LinearAttention{heads(), headSize()};
        m_facts.reject("$state", fmt::format("{:.40} is not a kind of Mamba state", kind));
    }

    void explainPattern() {
        std::map<std::string, std::vector<int>> numbers;
        for (const CacheLayer& layer : m_model.layers) {
            const std::string_view title = layer.kvSharingTarget ? "a borrowed cache" : titleOf(layer.kind);
            numbers[fmt::format("{} with {}", layer.isDraft ? "Draft layers" : "Layers", title)].push_back(
                layer.number);
        }
        for (auto& [label, layers] : numbers) {
            std::ranges::sort(layers);
            m_model.derivations.push_back({Topic::Model, label, grouped(layers.size()), rangesText(layers)});
        }
    }

    ModelFacts& m_facts;
    const ReadOptions& m_options;
    ModelSpec& m_model;
    std::set<std::pair<std::string_view, Count>> m_recorded;
    bool m_windowIsForAll = false;
};

} // namespace

void readLayers(ModelFacts& facts, const ReadOptions& options, ModelSpec& model) {
    LayerReader(facts, options, model).read();
}

} // namespace kvatlas
