#include "plan/packed/layout.h"

#include "plan/torch_code.h"

#include <algorithm>

namespace kvatlas::packed {
namespace {

/// A huge page, and what transfer libraries ask of a registered region.
constexpr Bytes leastAlignment = MiB * 2;

} // namespace

Layout::Layout(const MemoryMap& engineMap)
    : m_planes(cutIntoPlanes(engineMap)),
      m_alignment(std::max(leastAlignment, engineMap.pool().limits.transferAlignment.value_or(Bytes()))) {
    // The i-th layers of all groups share a slot, however many buffers the engine spreads them over.
    std::vector<std::vector<int>> owners;
    for (const Group& group : engineMap.pool().groups) {
        std::vector<int>& layers = owners.emplace_back(group.layers);
        layers.erase(std::unique(layers.begin(), layers.end()), layers.end());
        m_slotCount = std::max(m_slotCount, layers.size());
    }
    for (const View& view : engineMap.views()) {
        const std::vector<int>& layers = owners[view.group.index];
        const auto slot = std::ranges::find(layers, view.borrowedFrom.value_or(view.layer)) - layers.begin();
        const Layer layer{view.group, view.layer, static_cast<std::size_t>(slot), view.borrowedFrom};
        if (std::ranges::find(m_layers, layer) == m_layers.end())
            m_layers.push_back(layer);
    }
}

Bytes Layout::planeOffset(std::size_t plane, Count blocks) const {
    Bytes offset;
    for (std::size_t before = 0; before < plane; ++before)
        offset += (m_planes.entrySizes[before] * blocks).roundedUpTo(m_alignment);
    return offset;
}

Bytes Layout::allocationSize(Count blocks) const {
    return slotSize(blocks) * m_slotCount + m_alignment;
}

Count Layout::blocksWithin(Bytes budget, Count limit) const {
    return largestThatFits(limit, [&](Count blocks) { return allocationSize(blocks) <= budget; });
}

View Layout::viewOf(const Layer& layer, const PlacedView& placed, Count blocks) const {
    View view = placed.view;
    view.layer = layer.number;
    view.borrowedFrom = layer.borrowedFrom;
    view.axes[view.blockAxis()].count = checkedProduct(blocks, view.rowsPerBlock);
    if (placed.crossingAxis)
        view.axes[*placed.crossingAxis].stride +=
            planeOffset(placed.plane + 1, blocks) - planeOffset(placed.plane, blocks);
    return view;
}

std::vector<Step> Layout::steps(Count blocks) const {
    constexpr TensorId raw{0};
    constexpr TensorId aligned{1};
    constexpr TensorId plane{2};
    std::vector<Step> steps = {AllocateStep{raw, allocationSize(blocks), {}, "the whole cache"},
                               SliceStep{aligned, raw, Bytes(), slotSize(blocks) * m_slotCount, m_alignment}};
    for (const Layer& layer : m_layers) {
        for (const PlacedView& placed : m_planes.groups[layer.group.index]) {
            const Bytes start = slotSize(blocks) * layer.slot + planeOffset(placed.plane, blocks);
            steps.emplace_back(SliceStep{plane, aligned, start, m_planes.entrySizes[placed.plane] * blocks});
            steps.emplace_back(ViewStep{plane, viewOf(layer, placed, blocks)});
        }
    }
    return steps;
}

std::string Layout::torchCode(Count blocks) const {
    const Bytes slot = slotSize(blocks);
    std::vector<pytorch::NamedSteps> statements = {
        {"raw", {}, {AllocateStep{.size = allocationSize(blocks)}}},
        {"cache", {"raw"}, {SliceStep{.size = slot * m_slotCount, .alignment = m_alignment}}}};
    // Group by group, and with offsets from the slot, so that each group prints as one short loop.
    for (GroupId group; group.index < m_planes.groups.size(); ++group.index) {
        pytorch::NamedSteps& loop = statements.emplace_back();
        for (const Layer& layer : m_layers) {
            if (layer.group != group)
                continue;
            std::vector<pytorch::NamedSteps>& turn = loop.turns.emplace_back();
            turn.push_back({"slot", {"cache"}, {SliceStep{.offset = slot * layer.slot, .size = slot}}});
            for (const PlacedView& placed : m_planes.groups[group.index]) {
                View view = viewOf(layer, placed, blocks);
                view.offset += planeOffset(placed.plane, blocks);
                turn.push_back({std::string(nameOf(view.role)), {"slot"}, {ViewStep{.view = view}}});
            }
        }
    }
    return pytorch::moduleOf(statements);
}

} // namespace kvatlas::packed
