#include "model/cache_kind.h"

#include <array>

namespace kvatlas {

bool keepsState(const CacheKind& kind) {
    return !std::holds_alternative<Attention>(kind) && !std::holds_alternative<LatentAttention>(kind) &&
           !std::holds_alternative<SideCache>(kind);
}

std::string_view titleOf(const CacheKind& kind) {
    static constexpr std::array byReach = {"full attention", "sliding-window attention", "chunked attention",
                                           "cross-attention"};
    static constexpr std::array byPart = {"indexer",           "indexer compressor", "sliding-window latent",
                                          "compressed latent", "compressor",         "convolution window"};
    return std::visit(
        Overloaded{
            [](const Attention& layer) { return byReach.at(static_cast<std::size_t>(layer.reach)); },
            [](const LatentAttention&) { return "latent attention (MLA)"; },
            [](const SideCache& cache) { return byPart.at(static_cast<std::size_t>(cache.part)); },
            [](const KimiDelta&) { return "Kimi delta attention"; },
            [](const Mamba1&) { return "Mamba"; },
            [](const Mamba2&) { return "Mamba 2"; },
            [](const GatedDeltaNet& net) { return net.steps > 1 ? "gated delta product" : "gated delta net"; },
            [](const ShortConv&) { return "short convolution"; },
            [](const LinearAttention&) { return "linear attention"; },
        },
        kind);
}

// MambaStateShapeCalculator in vllm/model_executor/layers/mamba/mamba_utils.py
StateShapes stateShapes(const CacheKind& kind, Count ranks, Count draftTokens) {
    const Overloaded shapesOf{
        [](const Attention&) { return StateShapes(); },
        [](const LatentAttention&) { return StateShapes(); },
        [](const SideCache&) { return StateShapes(); },
        [&](const Mamba1& layer) {
            return StateShapes{.conv = {layer.convKernel - 1 + draftTokens, layer.width / ranks},
                               .recurrent = {layer.width / ranks, layer.stateSize},
                               .sharded = {{"Mamba width", layer.width}}};
        },
        [&](const Mamba2& layer) {
            // Groups that cannot be split are replicated, one for each rank.
            const Count groups = layer.groups % ranks == 0 ? layer.groups : ranks;
            const Count channels = layer.width + checkedProduct(2, groups, layer.stateSize);
            return StateShapes{.conv = {layer.convKernel - 1 + draftTokens, channels / ranks},
                               .recurrent = {layer.heads / ranks, layer.headSize, layer.stateSize},
                               .sharded = {{"convolution width", channels}, {"Mamba head count", layer.heads}}};
        },
        [&](const GatedDeltaNet& layer) {
            const Count channels = checkedProduct(layer.steps + 1, layer.keyHeads, layer.keySize) +
                                   checkedProduct(layer.steps, layer.valueHeads, layer.valueSize);
            return StateShapes{.conv = {layer.convKernel - 1 + draftTokens, channels / ranks},
                               .recurrent = {layer.valueHeads / ranks,
                                             layer.valueFirst ? layer.valueSize : layer.keySize,
                                             layer.valueFirst ? layer.keySize : layer.valueSize},
                               .sharded = {{"convolution width", channels}, {"value head count", layer.valueHeads}}};
        },
        [&](const KimiDelta& layer) {
            const Count parts = layer.convolvesApart ? 3 : 1;
            return StateShapes{
                .conv = {layer.convKernel - 1 + draftTokens, 3 / parts * layer.heads * layer.headSize / ranks},
                .convCount = parts,
                .recurrent = {layer.heads / ranks, layer.headSize, layer.headSize},
                .sharded = {{"delta attention head count", layer.heads}}};
        },
        [&](const ShortConv& layer) {
            if (layer.delayedWidth > 0 && layer.isByPosition) {
                return StateShapes{.conv = {layer.convKernel - 1 + draftTokens, layer.width},
                                   .recurrent = {1 + draftTokens, layer.delayedWidth}};
            }
            if (layer.delayedWidth > 0)
                return StateShapes{.conv = {layer.width, layer.convKernel - 1}, .recurrent = {layer.delayedWidth}};
            if (layer.isReplicated)
                return StateShapes{.conv = {layer.convKernel - 1 + draftTokens, layer.width}};
            return StateShapes{.conv = {layer.convKernel - 1 + draftTokens, layer.width / ranks},
                               .sharded = {{"convolution width", layer.width}}};
        },
        [&](const LinearAttention& layer) {
            return StateShapes{.recurrent = {layer.heads / ranks, layer.headSize, layer.headSize}};
        },
    };
    return std::visit(shapesOf, kind);
}

} // namespace kvatlas
