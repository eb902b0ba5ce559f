#include "model/weights.h"

#include "model/model_facts.h"
#include "model/model_spec.h"

#include <algorithm>
#include <utility>

namespace kvatlas {
namespace {

double real(Count count) {
    return static_cast<double>(count);
}

/// A size that only the estimate needs, so that a config may lack it.
double amount(ModelFacts& facts, std::string_view formula) {
    return real(facts.optionalCount(formula, 0, Count{1} << 48U).value_or(0));
}

/// Adds the projections into and out of one cache.
void addMixer(ModelFacts& facts, const CacheKind& kind, double width, LayerWeights& layer) {
    const Overloaded add{
        [&](const Attention& attention) {
            layer.split += width * real(attention.queryHeads * attention.headSize) * amount(facts, "$query_matrices");
            const Count valueSize = attention.valueSize > 0 ? attention.valueSize : attention.headSize;
            layer.split += width * real(attention.queryHeads) * (real(valueSize) - real(attention.headSize));
            layer.keyValue += width * real(attention.kvHeads * (attention.headSize + valueSize));
            layer.kvHeads = attention.kvHeads;
        },
        [](const LatentAttention&) {},
        [](const SideCache&) {},
        [&](const KimiDelta& delta) {
            layer.split += width * real(delta.heads * delta.headSize) * amount(facts, "$state_matrices");
        },
        [&](const Mamba1& mamba) { layer.split += real(mamba.width) * (3.125 * width + 3 * real(mamba.stateSize)); },
        [&](const Mamba2& mamba) {
            layer.split += width * real(3 * mamba.width + 2 * mamba.groups * mamba.stateSize + mamba.heads);
        },
        [&](const GatedDeltaNet& net) {
            layer.split += width * real(2 * net.keyHeads * net.keySize + 3 * net.valueHeads * net.valueSize);
        },
        [&](const ShortConv& conv) { layer.split += 4 * width * real(conv.width); },
        [&](const LinearAttention& linear) { layer.split += 5 * width * real(linear.heads * linear.headSize); },
    };
    // Low-rank projections are the same whether or not the cache holds their latent.
    if (!keepsState(kind) && facts.holds("$low_rank_split")) {
        layer.split += amount(facts, "$low_rank_split");
        layer.replicated += amount(facts, "$low_rank_replicated");
    } else {
        std::visit(add, kind);
    }
}

void addMlp(ModelFacts& facts, double width, LayerWeights& layer) {
    const double perColumn = width * amount(facts, "$mlp_matrices");
    const double experts = amount(facts, "$has_experts ? $experts : 0");
    layer.mlpWidth = facts.optionalCount(experts > 0 ? "$shared_width" : "$mlp_width", 0).value_or(0);
    layer.expertWidth = experts > 0 ? facts.count("$expert_width") : 0;
    layer.mlp += perColumn * real(layer.mlpWidth);
    // Some experts work in a narrower space, which each layer projects into and out of.
    const double inner = experts > 0 ? amount(facts, "$expert_input") : 0;
    layer.experts += (inner > 0 ? inner : width) * amount(facts, "$mlp_matrices") * real(layer.expertWidth) * experts;
    layer.replicated += (2 * inner + experts) * width; // The router too.
    layer.expertCount = experts;
}

/// Whether the checkpoint's list of unquantised modules names a part of the decoder, in all layers or in most.
bool leavesOut(const Value& list, std::initializer_list<std::string_view> endings, Count layers) {
    Count single = 0;
    for (double index = 0; !list.element(index).isNull(); ++index) {
        std::string name = list.element(index).text();
        name.erase(name.find_last_not_of(".*$") + 1);
        if (name.find("vis") != std::string::npos || name.find("audio") != std::string::npos ||
            name.find("mtp") != std::string::npos ||
            std::ranges::none_of(endings, [&](std::string_view ending) { return name.ends_with(ending); }))
            continue;
        if (name.find_first_of("0123456789") == std::string::npos)
            return true;
        ++single;
    }
    return 2 * single > layers;
}

Quantization readQuantization(ModelFacts& facts, Count layers) {
    Quantization result{.method = facts.text("$quantization")};
    const double bits = facts.fact("$quantized_bits").value.number();
    const double expertBits = facts.fact("$expert_bits ?? $quantized_bits").value.number();
    result.isKnown = result.method.empty() || (bits > 0 && bits <= 32 && expertBits > 0 && expertBits <= 32);
    if (result.method.empty() || !result.isKnown)
        return result;
    result.expertBits = expertBits;
    result.blockWidth = facts.optionalCount("quantization_config.weight_block_size[0]").value_or(1);
    if (facts.holds("$quantizes_experts_only"))
        return result;
    const Value plain = facts.fact("$unquantized").value;
    if (!leavesOut(plain, {"attn", "o_proj", "out_proj"}, layers))
        result.mixerBits = bits;
    if (!leavesOut(plain, {"shared_experts", "shared_expert", "down_proj"}, layers))
        result.mlpBits = bits;
    return result;
}

} // namespace

double WeightSpec::parameters() const {
    double total = towerParameters + otherParameters + real(vocabulary * width) * (tiedEmbeddings ? 1 : 2);
    for (const LayerWeights& layer : layers)
        total += layer.split + layer.replicated + layer.keyValue + layer.mlp + layer.experts;
    return total;
}

bool WeightSpec::hasExperts() const {
    return std::ranges::any_of(layers, [](const LayerWeights& layer) { return layer.experts > 0; });
}

WeightSpec readWeights(ModelFacts& outer, ModelFacts& text, const ModelSpec& model) {
    WeightSpec weights{.layers = std::vector<LayerWeights>(model.depth),
                       .width = text.count("$width"),
                       .vocabulary = text.optionalCount("$vocabulary").value_or(0),
                       .expertsPerToken = text.optionalCount("$experts_per_token", 0).value_or(0),
                       .tiedEmbeddings = text.holds("$tied") || model.traits.pools, // It has no output table.
                       .hasTowers = &outer != &text,
                       .splitsTowers = !outer.section("towers").empty(),
                       .towerParameters = amount(outer, "$tower_parameters"),
                       .otherParameters = amount(text, "$other_parameters"),
                       .leastExpertWidth = text.optionalCount("$least_expert_width").value_or(1),
                       .storedDraftLayers = text.count("$draft_layers || 0", 0),
                       .quantization =
                           readQuantization(outer.holds("quantization_config") ? outer : text, model.depth)};
    const double width = real(weights.width);
    for (Count depth = 0; depth < model.depth; ++depth) {
        text.selectLayer(depth);
        addMlp(text, width, weights.layers[depth]);
        if (!model.traits.causal && model.attention)
            addMixer(text, *model.attention, width, weights.layers[depth]);
    }
    std::optional<Count> lastAttending;
    for (const CacheLayer& layer : model.layers) {
        const auto* side = std::get_if<SideCache>(&layer.kind);
        if (side && side->part != SideCache::Part::Window)
            continue;
        text.selectLayer(layer.isDraft ? model.depth : layer.depth);
        LayerWeights& host = weights.layers.at(layer.depth);
        const bool attends = !keepsState(layer.kind);
        const bool repeats =
            attends && std::exchange(lastAttending, layer.depth) == layer.depth && text.holds("$loops");
        if (!repeats && !(attends && text.holds("$shares_attention_weights")))
            addMixer(text, layer.kind, width, host);
        if (layer.isDraft) {
            LayerWeights draft;
            addMlp(text, width, draft);
            host.replicated += 2 * width * width; // It joins the last state and the next token's embedding.
            host.mlp += draft.mlp;
            host.experts += draft.experts;
        }
    }
    return weights;
}

Quantization quantizationOnLoad(const std::string& method) {
    if (method == "fp8" || method == "ptpc_fp8" || method == "tpu_int8")
        return {.method = method, .mixerBits = 8, .mlpBits = 8, .expertBits = 8, .isOnLoad = true};
    if (method == "experts_int8")
        return {.method = method, .expertBits = 8, .isOnLoad = true};
    if (method == "bitsandbytes")
        return {.method = method, .mixerBits = 4.5, .mlpBits = 4.5, .expertBits = 4.5, .isOnLoad = true};
    return {.method = method, .isKnown = false, .isOnLoad = true};
}

} // namespace kvatlas
