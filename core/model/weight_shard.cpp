#include "model/weight_shard.h"

#include <algorithm>
#include <cmath>

namespace kvatlas {
namespace {

double ratio(Count above, Count below) {
    return static_cast<double>(above) / static_cast<double>(below);
}

double expertPadding(const WeightSpec& weights, const LayerWeights& layer, const WeightShard& shard) {
    if (layer.expertWidth == 0)
        return 1;
    const Count share = ceilDiv(layer.expertWidth, shard.wholeExperts ? 1 : shard.expertRanks);
    return ratio(roundUp(std::max(share, weights.leastExpertWidth), shard.expertWidthStep), share) *
           ratio(roundUp(weights.width, shard.modelWidthStep), weights.width);
}

} // namespace

double shardBytes(const WeightSpec& weights, const WeightShard& shard) {
    const double plainBits = 8 * shard.elementSize.toDouble();
    const auto ranks = static_cast<double>(shard.tensorRanks);
    double mixers = 0;
    double mlps = 0;
    double experts = 0;
    for (Count depth = shard.firstLayer; depth < shard.endLayer; ++depth) {
        const LayerWeights& layer = weights.layers.at(depth);
        mlps += layer.mlp / ranks;
        mixers += layer.split / ranks + layer.replicated +
                  layer.keyValue / static_cast<double>(std::min(shard.tensorRanks, layer.kvHeads));
        const double withSpares = layer.expertCount > 0 ? 1 + shard.spareExperts / layer.expertCount : 1;
        experts +=
            layer.experts * withSpares * expertPadding(weights, layer, shard) / static_cast<double>(shard.expertRanks);
    }
    const bool isFirst = shard.firstLayer == 0;
    const bool isLast = shard.endLayer == weights.layers.size();
    const double tables = (isFirst ? 1 : 0) + (isLast && !(isFirst && weights.tiedEmbeddings) ? 1 : 0);
    const double towers = shard.loadsTowers ? weights.towerParameters / (weights.splitsTowers ? ranks : 1) : 0;
    const double plain =
        (tables * static_cast<double>(weights.vocabulary * weights.width) + weights.otherParameters) / ranks + towers;
    const Quantization& quantization = weights.quantization;
    return (plain * plainBits + mixers * quantization.mixerBits.value_or(plainBits) +
            mlps * quantization.mlpBits.value_or(plainBits) + experts * quantization.expertBits.value_or(plainBits)) /
           8;
}

std::optional<double> checkpointScale(const WeightSpec& weights) {
    if (!weights.checkpoint || weights.checkpoint->isZero() || weights.layers.empty())
        return std::nullopt;
    // The files need not say whether they hold float32, the draft layers, or a tied table twice. The nearest counts.
    std::vector<double> scales;
    for (const bool hasTableTwice : {false, true}) {
        WeightSpec stored = weights;
        stored.tiedEmbeddings &= !hasTableTwice;
        if (stored.quantization.isOnLoad)
            stored.quantization = {};
        for (const Count drafts : {Count{0}, std::min<Count>(weights.storedDraftLayers, weights.layers.size())}) {
            stored.layers.resize(weights.layers.size() + drafts, weights.layers.back());
            for (const Bytes element : {Bytes(2), Bytes(4)}) {
                scales.push_back(weights.checkpoint->toDouble() /
                                 shardBytes(stored, {.endLayer = stored.layers.size(), .elementSize = element}));
            }
        }
    }
    const double scale = std::ranges::min(scales, {}, [](double each) { return std::abs(std::log(each)); });
    const double least = weights.quantization.isKnown ? 0.5 : 0.05;
    return scale >= least && scale <= 2 ? std::optional(scale) : std::nullopt;
}

} // namespace kvatlas
