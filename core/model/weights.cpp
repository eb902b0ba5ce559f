#include "model/weights.h"

#include "model/model_facts.h"
#include "model/model_spec.h"

#include <algorithm>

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
            layer.keyValue += 2 * width * real(attention.kvHeads * attention.headSize);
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
    layer.split += perColumn * real(layer.mlpWidth);
    layer.experts += perColumn * real(layer.expertWidth) * experts;
}

Quantization readQuantization(ModelFacts& facts) {
    Quantization result{.method = facts.text("$quantization")};
    const double bits = facts.fact("$quantized_bits").value.number();
    result.isKnown = result.method.empty() || (bits > 0 && bits <= 32);
    if (!result.method.empty() && result.isKnown) {
        result.expertBits = bits;
        if (!facts.holds("$quantizes_experts_only"))
            result.denseBits = bits;
        result.blockWidth = facts.optionalCount("quantization_config.weight_block_size[0]").value_or(1);
    }
    return result;
}

} // namespace

double WeightSpec::parameters() const {
    double total = otherParameters + real(vocabulary * width) * (tiedEmbeddings ? 1 : 2);
    for (const LayerWeights& layer : layers)
        total += layer.split + layer.replicated + layer.keyValue + layer.experts;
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
                       .otherParameters = amount(outer, "$tower_parameters") + amount(text, "$other_parameters"),
                       .quantization = readQuantization(outer.holds("quantization_config") ? outer : text)};
    const double width = real(weights.width);
    for (Count depth = 0; depth < model.depth; ++depth) {
        text.selectLayer(depth);
        addMlp(text, width, weights.layers[depth]);
        if (!model.traits.causal && model.attention)
            addMixer(text, *model.attention, width, weights.layers[depth]);
    }
    for (const CacheLayer& layer : model.layers) {
        text.selectLayer(layer.depth);
        LayerWeights& host = weights.layers.at(layer.depth);
        if (keepsState(layer.kind) || !text.holds("$shares_attention_weights"))
            addMixer(text, layer.kind, width, host);
        if (!keepsState(layer.kind) && static_cast<Count>(layer.number) >= model.depth) // A draft layer.
            addMlp(text, width, host);
    }
    return weights;
}

Quantization quantizationOnLoad(const std::string& method) {
    if (method == "fp8" || method == "ptpc_fp8" || method == "tpu_int8")
        return {.method = method, .denseBits = 8, .expertBits = 8};
    if (method == "experts_int8")
        return {.method = method, .expertBits = 8};
    if (method == "bitsandbytes")
        return {.method = method, .denseBits = 4.5, .expertBits = 4.5};
    return {.method = method, .isKnown = false};
}

Bytes estimateWeights(const WeightSpec& weights, const WeightShard& shard) {
    const double plainBits = 8 * shard.elementSize.toDouble();
    const double ranks = real(shard.tensorRanks);
    double dense = 0;
    double experts = 0;
    for (Count depth = shard.firstLayer; depth < shard.endLayer; ++depth) {
        const LayerWeights& layer = weights.layers.at(depth);
        dense += layer.split / ranks + layer.replicated + layer.keyValue / std::min(ranks, real(layer.kvHeads));
        experts += layer.experts / real(shard.expertRanks);
    }
    const bool isFirst = shard.firstLayer == 0;
    const bool isLast = shard.endLayer == weights.layers.size();
    const double tables = (isFirst ? 1 : 0) + (isLast && !(isFirst && weights.tiedEmbeddings) ? 1 : 0);
    const double plain = (tables * real(weights.vocabulary * weights.width) + weights.otherParameters) / ranks;
    const double bits = plain * plainBits + dense * weights.quantization.denseBits.value_or(plainBits) +
                        experts * weights.quantization.expertBits.value_or(plainBits);
    if (bits >= 0x1p63)
        throw SizeOverflow();
    return Bytes(static_cast<Count>(bits / 8));
}

} // namespace kvatlas
