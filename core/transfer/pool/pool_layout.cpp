#include "transfer/pool/pool_layout.h"

#include "map/strides.h"
#include "transfer/copy/copy_blocks.h"

#include <fmt/core.h>

namespace kvatlas {

PoolLayout::PoolLayout(const MemoryMap& map, PoolRank rank) : m_map(map), m_rank(std::move(rank)) {
    for (ViewId id; id.index < map.views().size(); ++id.index) {
        if (const View& view = map.view(id); !view.borrowedFrom && !view.bytesPerBlock().isZero())
            m_viewsByLayer[view.layer].push_back(id);
    }
    for (GroupId group; group.index < map.pool().groups.size(); ++group.index) {
        // The keys of other context-parallel ranks are not modelled.
        m_prefixes.push_back(
            fmt::format("{}@pcp0@dcp0@head_or_tp_rank:{}", m_rank.model, m_rank.tpRank / copiesOf(group)));
    }
}

ScatterList PoolLayout::scatterList(GroupId group, LayerChoice layer) const {
    ScatterList list;
    const auto end = layer ? m_viewsByLayer.upper_bound(*layer) : m_viewsByLayer.end();
    for (auto views = layer ? m_viewsByLayer.lower_bound(*layer) : m_viewsByLayer.begin(); views != end; ++views) {
        for (const ViewId id : views->second) {
            const View& view = m_map.view(id);
            if (view.group != group)
                continue;
            const Address base = m_map.buffer(view.buffer).address.value_or(Address());
            const Footprint footprint = footprintOf(view);
            for (Count run = 0, runs = footprint.runCount(); run < runs; ++run)
                list.pieces.push_back({base + footprint.runAt(0, run).begin, footprint.blockStride, footprint.run});
            list.bytes += view.bytesPerBlock();
            list.idLimit = std::min(list.idLimit, idsInside(m_map, id));
        }
    }
    return list;
}

std::string PoolLayout::keyOf(GroupId group, LayerChoice layer, Count hash) const {
    const std::string& prefix = m_prefixes.at(group.index);
    const std::string groupPart = m_prefixes.size() > 1 ? fmt::format("@group:{}", group.index) : std::string();
    if (layer)
        return fmt::format("{}{}@{:016x}@{}", prefix, groupPart, hash, *layer);
    return fmt::format("{}@pp_rank:{}{}@{:016x}", prefix, m_rank.ppRank, groupPart, hash);
}

bool PoolLayout::saves(GroupId group, Count place) const {
    return place % copiesOf(group) == m_rank.tpRank % copiesOf(group);
}

Count PoolLayout::copiesOf(GroupId group) const {
    return m_map.group(group).copies;
}

} // namespace kvatlas
