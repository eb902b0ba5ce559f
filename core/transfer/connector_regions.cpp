#include "transfer/connector_regions.h"

#include "map/presets.h"
#include "map/regions.h"
#include "map/strides.h"
#include "transfer/pairing.h"

#include <algorithm>
#include <set>
#include <tuple>

namespace kvatlas {
namespace {

using Described = std::vector<DescribedRegion>;
using RegionStyle = ConnectorRules::Regions;
using StateStyle = ConnectorRules::States;

/// One kernel block of the view, as if each were a block of its own.
View rowView(View view) {
    view.rowsPerBlock = 1;
    return view;
}

Bytes rowStrideOf(const View& view) {
    return view.axes[view.blockAxis()].stride;
}

/// Whether the axis that ranks divide is the outermost of these bytes, and fills them.
bool isShardMajor(const View& view, Bytes length) {
    auto axis = std::ranges::find(view.axes, AxisKind::Head, &Axis::kind);
    if (axis == view.axes.end() && isState(view.role))
        axis = std::ranges::find(view.axes, AxisKind::Element, &Axis::kind);
    if (axis == view.axes.end())
        return false;
    return axis->count == 1 ? rowView(view).bytesPerBlock() == length : axis->stride * axis->count == length;
}

/// Whether PyTorch would call one block contiguous: in one buffer, that is HND or a single head.
bool isInShapeOrder(const View& view) {
    return std::ranges::is_sorted(strideOrder(view)) && isOneRun(view);
}

/// Whether its blocks are the rows of its whole buffer, which it may share with other layers.
bool liesInRows(const MemoryMap& map, const View& view) {
    const Bytes rows = rowStrideOf(view) * view.axes[view.blockAxis()].count;
    const Bytes size = map.buffer(view.buffer).storageBytes();
    return rows <= size && size - rows < rowStrideOf(view) && view.offset < rowStrideOf(view);
}

/// Where each cache starts, in the groups whose pages are unequal.
std::map<GroupId, std::set<Bytes>> unequalPageStarts(const MemoryMap& map) {
    std::map<GroupId, std::set<Bytes>> starts;
    std::set<std::pair<GroupId, int>> states;
    for (const View& view : map.views()) {
        if (!view.borrowedFrom && map.group(view.group).unequalPages &&
            (!isState(view.role) || states.emplace(view.group, view.layer).second))
            starts[view.group].insert(view.offset);
    }
    return starts;
}

class RegionWriter {
public:
    RegionWriter(const Peer& peer, const ConnectorRules& rules)
        : m_peer(peer), m_map(peer.map), m_rules(rules), m_pageStarts(unequalPageStarts(peer.map)) {
        for (const View& view : m_map.views()) {
            m_hasState |= isState(view.role);
            m_hasRows |= !isState(view.role) && view.offset > Bytes() && liesInRows(m_map, view);
            m_rows = std::max(m_rows, view.rowsPerBlock);
        }
    }

    Described write() && {
        for (const View& view : m_map.views()) {
            if (view.borrowedFrom)
                continue;
            if (m_rules.regions == RegionStyle::ByView)
                addView(view);
            else if (isState(view.role))
                addState(view);
            else if (m_rules.regions == RegionStyle::ByTensor || m_rules.regions == RegionStyle::ByLayer)
                addHalves(view);
            else
                addPages(view);
        }
        if (m_rules.regions == RegionStyle::ByTensor && m_peer.settings.pipelineParallel == 1)
            addSpares();
        return std::move(m_regions);
    }

private:
    [[nodiscard]] DescribedRegion regionOf(const View& view, Bytes length) const {
        return {.view = &view,
                .layer = view.layer,
                .role = view.role,
                .canBeCut = isShardMajor(view, length),
                .buffer = view.buffer,
                .page = view.offset,
                .length = length,
                .stride = rowStrideOf(view),
                .rows = view.rowsPerBlock,
                .shards = shardsOf(m_peer, view)};
    }

    void add(DescribedRegion region) {
        // One kernel block size serves all groups, so the finest cuts up the others' pages too.
        const Count split = m_rows / region.rows;
        if (split > 1 && !isState(region.role) && region.stride == region.length &&
            (region.length.count() % split) == 0) {
            region.stride = region.length = region.length / split;
            region.rows *= split;
        }
        if (!m_seen.emplace(region.view->group, region.buffer, region.page + region.lead, region.length).second)
            return;
        region.part = m_parts[{region.layer, region.role}]++;
        m_regions.push_back(region);
    }

    /// With its padding. A group's pages lie back to back in a block, unless each has a range of the buffer to itself.
    [[nodiscard]] Bytes pageOf(const View& view) const {
        const Group& group = m_map.group(view.group);
        if (!group.unequalPages)
            return group.pageSize;
        if (group.blockBytes() > view.blockStride())
            return view.blockStride();
        const std::set<Bytes>& starts = m_pageStarts.at(view.group);
        const auto next = starts.upper_bound(view.offset);
        return (next == starts.end() ? *starts.begin() + group.blockBytes() : *next) - view.offset;
    }

    /// register_kv_caches in distributed/kv_transfer/kv_connector/v1/nixl/base_worker.py. A state that ranks split
    /// leaves its padding behind, so each of its tensors is described apart.
    void addView(const View& view) {
        const auto isReplicated = [&](int layer) { return m_peer.settings.replicatedStates.contains(layer); };
        const bool isSplitState =
            isState(view.role) && !std::ranges::all_of(m_map.group(view.group).layers, isReplicated);
        if (isState(view.role) && !isSplitState && !m_wholeStates.emplace(view.layer, view.group).second)
            return;
        DescribedRegion region = regionOf(view, isSplitState ? view.bytesPerBlock() : pageOf(view) / view.rowsPerBlock);
        region.part = m_parts[{region.layer, region.role}]++;
        m_regions.push_back(region);
    }

    void addRow(const View& view, bool startsRow) {
        DescribedRegion row = regionOf(view, rowStrideOf(view));
        row.page = Bytes();
        row.startsRow = startsRow;
        add(row);
    }

    void addHalves(const View& view) {
        if (m_hasRows && !m_hasState && m_rules.regions == RegionStyle::ByTensor) {
            addRow(view, false);
            return;
        }
        const bool isPlanar = addressedParts(view).size() > 1;
        std::vector<View> halves = splitKeyValue(view);
        if (m_hasState && m_rules.halvesLatentsBesideState)
            halves.resize(2, view);
        const Bytes page = m_hasRows ? rowView(view).bytesPerBlock() : rowStrideOf(view);
        for (std::size_t index = 0; index < halves.size(); ++index) {
            DescribedRegion region = regionOf(view, isPlanar ? page : page / halves.size());
            region.role = halves[index].role;
            region.canBeCut = isShardMajor(halves[index], region.length);
            if (isPlanar)
                region.page = halves[index].offset;
            else
                region.lead = region.length * index;
            add(region);
        }
    }

    void addPages(const View& view) {
        const bool inRows = liesInRows(m_map, view);
        const bool isLatent = std::ranges::count(view.axes, AxisKind::Head, &Axis::kind) == 0;
        const bool joins = m_rules.regions == RegionStyle::JoinedPages;
        const bool takesLatentRows = !joins && isLatent && m_peer.settings.isLatent && !m_hasState;
        if (inRows && (takesLatentRows || !isInShapeOrder(view))) {
            addRow(view, joins);
            return;
        }
        const std::vector<ByteRange> planes = planesOf(rowView(view));
        for (const ByteRange& plane : planes) {
            DescribedRegion region = regionOf(view, inRows ? plane.size() : rowStrideOf(view));
            region.page = plane.begin;
            region.canBeCut &= planes.size() == 1;
            region.startsRow = joins && inRows && isLatent && plane.begin.isZero();
            add(region);
        }
    }

    void addState(const View& view) {
        if (m_rules.states == StateStyle::Page) {
            const auto isFirst = [&](const View& other) { return other.layer == view.layer && isState(other.role); };
            if (&*std::ranges::find_if(m_map.views(), isFirst) != &view)
                return;
            DescribedRegion page = regionOf(view, m_map.group(view.group).pageSize);
            page.canBeCut = false;
            add(page);
            return;
        }
        DescribedRegion region = regionOf(view, view.bytesPerBlock());
        if (view.role != Role::Conv || m_rules.states != StateStyle::Projections) {
            region.canBeCut &= m_rules.states == StateStyle::Projections;
            add(region);
            return;
        }
        const std::vector<ChannelPart> parts = channelPartsOf(m_peer, view);
        Count channels = 0;
        for (const ChannelPart& part : parts)
            channels += part.channels;
        const Bytes perChannel = region.length / std::max<Count>(channels, 1);
        for (const ChannelPart& part : parts) {
            region.length = perChannel * part.channels;
            region.shards = part.shards;
            add(region);
            region.page += region.length;
        }
    }

    void addSpares() {
        std::map<GroupId, std::set<BufferId>> used;
        for (const DescribedRegion& region : m_regions)
            used[region.view->group].insert(region.buffer);
        const Described own = m_regions;
        for (BufferId buffer; buffer.index < m_map.buffers().size(); ++buffer.index) {
            for (DescribedRegion region : m_map.viewsOf(buffer).empty() ? Described() : own) {
                const std::set<BufferId>& ofGroup = used[region.view->group];
                if (ofGroup.contains(buffer) || region.buffer != *ofGroup.begin())
                    continue;
                region.buffer = buffer;
                region.layer = m_map.view(m_map.viewsOf(buffer).front()).layer;
                region.isSpare = true;
                m_regions.push_back(region);
            }
        }
    }

    const Peer& m_peer;
    const MemoryMap& m_map;
    const ConnectorRules& m_rules;
    std::map<GroupId, std::set<Bytes>> m_pageStarts;
    bool m_hasState = false;
    bool m_hasRows = false; ///< Layers interleave.
    Count m_rows = 1;
    Described m_regions;
    std::set<std::tuple<GroupId, BufferId, Bytes, Bytes>> m_seen;
    std::set<std::pair<int, GroupId>> m_wholeStates;
    std::map<std::pair<int, Role>, Count> m_parts;
};

} // namespace

bool isOneRun(const View& view) {
    return footprintOf(rowView(view)).repeats.empty();
}

Described describeRegions(const Peer& peer, const ConnectorRules& rules) {
    return RegionWriter(peer, rules).write();
}

RegisteredCache registrationOf(const Peer& peer, const ConnectorRules& rules) {
    RegisteredCache registration;
    if (rules.regions == RegionStyle::Unknown) {
        for (const Region& region : transferRegions(peer.map))
            registration.ranges.push_back({rules.name, region.buffer, region.bytes});
        registration.regions = registration.ranges.size();
        return registration;
    }
    // Unless each group has regions of its own, a state's page is the region of the attention page that shares it.
    std::set<std::tuple<GroupId, BufferId, Bytes>> starts;
    std::map<std::pair<BufferId, Bytes>, Bytes> pages;
    std::set<std::pair<BufferId, ByteRange>> storages;
    std::set<std::pair<GroupId, int>> stateLayers;
    for (const DescribedRegion& region : describeRegions(peer, rules)) {
        const GroupId group = rules.regions == RegionStyle::ByView ? region.view->group : GroupId();
        if (isState(region.role) && (region.isSpare || !stateLayers.emplace(group, region.layer).second))
            continue;
        starts.emplace(group, region.buffer, region.page + region.lead);
        pages.emplace(std::pair(region.buffer, region.page), region.stride * region.rows * region.view->blockCount());
        storages.emplace(region.buffer, peer.map.buffer(region.buffer).storageOf(*region.view));
    }
    registration.regions = starts.size();
    if (rules.registersBuffers) {
        for (const auto& [buffer, bytes] : storages)
            registration.ranges.push_back({rules.name, buffer, bytes});
        return registration;
    }
    for (const auto& [start, length] : pages) {
        const auto& [buffer, offset] = start;
        registration.ranges.push_back({rules.name, buffer, {offset, offset + length}});
    }
    return registration;
}

} // namespace kvatlas
