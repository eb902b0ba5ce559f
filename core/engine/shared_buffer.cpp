#include "engine/shared_buffer.h"

#include "engine/compressed_groups.h"
#include "engine/model_runner.h"
#include "engine/profile.h"
#include "map/strides.h"

#include <map>

namespace kvatlas {
namespace {

bool connectorWantsOneBuffer(const Deployment& deployment, const Backend& backend) {
    const ServeOptions& options = deployment.options;
    const Release release = deployment.engine.kernels;
    const auto wants = [&](const std::string& name) {
        if (name.starts_with("Nixl")) {
            return options.crossLayerBlocks && release >= Release{0, 16, 0} && backend.followsLayout &&
                   deployment.layout == Layout::LBHNC;
        }
        return name == "OffloadingConnector" || name == "MultiConnector" ||
               (name == "MooncakeStoreConnector" && options.crossLayerBlocks);
    };
    return !options.connectors.empty() && std::ranges::all_of(options.connectors, wants);
}

Packing packingOf(const Deployment& deployment, const Stage& stage) {
    const EngineProfile& engine = deployment.engine;
    const std::vector<CacheGroup>& groups = stage.grouping.groups;
    if (engine.has(Rule::OneBuffer) || !deployment.isOnGpu() || stage.caches.empty() || groups.empty())
        return Packing::None;
    if (groups.size() > 1) {
        const bool packs = deployment.model.traits.compressed || deployment.options.crossLayerBlocks;
        if (!packs || !engine.has(Rule::PackedGroups))
            return Packing::None;
        return engine.has(Rule::UnpaddedTuples) ? Packing::ByGroup : Packing::BySlot;
    }
    const LayerCache& first = groups.front().members.front();
    const bool areAlike = std::ranges::all_of(groups.front().members, [&](const LayerCache& cache) {
        return cache.spec == first.spec && cache.backend.title == first.backend.title;
    });
    const bool hasScales = deployment.cacheFormat().family == CacheFormat::Family::TokenScaled;
    const bool takesAxis = first.spec.kind != GroupKind::Mamba && first.backend.takesLayerAxis && !hasScales;
    return engine.has(Rule::ConnectorBuffer) && areAlike && takesAxis &&
                   connectorWantsOneBuffer(deployment, first.backend) && usesFirstRunner(deployment)
               ? Packing::ByLayerAxis
               : Packing::None;
}

/// Layers share a tensor if they start at the same byte of a block.
void dealByOffset(Stage& stage) {
    std::map<Bytes, std::vector<Tenant>> byOffset;
    for (GroupId id; id.index < stage.grouping.groups.size(); ++id.index) {
        const std::vector<LayerCache>& members = stage.grouping.groups[id.index].members;
        Bytes start;
        for (std::size_t index = 0; index < members.size(); ++index) {
            byOffset[start].push_back({members[index].layer, id, index});
            start += members[index].spec.pageSize;
        }
    }
    stage.grouping.tensors.clear();
    stage.slotStarts.clear();
    for (auto& [start, tenants] : byOffset) {
        stage.slotStarts.push_back(start);
        stage.grouping.tensors.push_back(std::move(tenants));
    }
}

} // namespace

void arrangeTensors(const Deployment& deployment, Stage& stage) {
    stage.packing = packingOf(deployment, stage);
    if (stage.packing == Packing::ByGroup) {
        dealByOffset(stage);
    } else if (stage.packing == Packing::BySlot || groupsInTuples(deployment)) {
        stage.grouping.tensors = slotsByPage(stage.grouping);
        stage.slotStarts.clear();
        stage.blockBytes = Bytes();
        for (const std::vector<Tenant>& slot : stage.grouping.tensors) {
            stage.slotStarts.push_back(stage.blockBytes);
            stage.blockBytes += stage.specOf(slot.front()).pageSize;
        }
    }
}

Bytes addLayerAxis(const Deployment& deployment, const Backend& backend, Count layers, View& view) {
    using enum AxisKind;
    // Outermost first; nothing stands for the layer.
    using Order = std::vector<std::optional<AxisKind>>;
    constexpr std::nullopt_t layer = std::nullopt;
    Order kinds = {Block, layer, KeyValue, Token, Head, Element};
    if (backend.tokensOutsideHalves)
        std::swap(kinds[2], kinds[3]);
    if (backend.followsLayout && deployment.layout == Layout::LBHNC) {
        kinds = backend.title == flashInferTitle ? Order{Block, KeyValue, Head, layer, Token, Element}
                                                 : Order{Block, Head, layer, KeyValue, Token, Element};
    }
    std::vector<std::size_t> order;
    for (const std::optional<AxisKind> kind : kinds) {
        const auto axis = kind ? std::ranges::find(view.axes, *kind, &Axis::kind) : view.axes.end();
        if (!kind || axis != view.axes.end())
            order.push_back(static_cast<std::size_t>(axis - view.axes.begin()));
    }
    view.axes.push_back({Element, layers});
    view.axes = packAxes(std::move(view.axes), view.dtype, order);
    const Bytes step = view.axes.back().stride;
    view.axes.pop_back();
    return step;
}

} // namespace kvatlas
