#include "figure/map/planes.h"

#include "figure/wording/view_form.h"
#include "map/pool_wording.h"
#include "map/strides.h"

#include <map>
#include <utility>

namespace kvatlas {
namespace {

/// An axis outside the block axis makes a plane of each index; past this many, it stays inside one strip.
constexpr Count maxStripsPerView = 128;

/// All that one id names, at its offset in the buffer.
Strip wholeStrip(const Pool& pool, ViewId id, const View& view) {
    const AxisKind rows = hasTokensForRows(pool, view) ? AxisKind::Token
                          : pool.hasNamedPools()       ? AxisKind::Element
                                                       : AxisKind::Block;
    Strip strip{
        .view = id, .layer = view.layer, .role = view.role, .offset = view.offset, .element = sizeOf(view.dtype)};
    for (Axis axis : view.storedAxes()) {
        if (axis.kind == AxisKind::Block)
            axis = {rows, view.rowsPerBlock, axis.stride, axis.padding};
        if (axis.count > 1 && !axis.stride.isZero())
            strip.axes.push_back(axis);
    }
    std::ranges::stable_sort(strip.axes, std::greater{}, &Axis::stride);
    return strip;
}

std::vector<Strip> stripsOf(const Pool& pool, ViewId id, const View& view) {
    std::vector<Strip> strips{wholeStrip(pool, id, view)};
    while (!strips.front().axes.empty()) {
        const Axis outer = strips.front().axes.front();
        if (outer.stride < view.blockStride() || outer.count > maxStripsPerView / strips.size())
            break;
        std::vector<Strip> parts;
        for (const Strip& strip : strips) {
            for (Count index = 0; index < outer.count; ++index) {
                Strip& part = parts.emplace_back(strip);
                part.axes.erase(part.axes.begin());
                part.offset += outer.stride * index;
                part.isPadding = part.isPadding || index >= outer.count - outer.padding;
            }
        }
        strips = std::move(parts);
    }
    return strips;
}

/// `loose` holds one plane for each strip. Those that fit in one pitch interleave, and become one plane.
std::vector<Plane> mergePlanes(std::vector<Plane> loose, Bytes bufferSize, Bytes pageSize) {
    std::ranges::stable_sort(loose, {}, [](const Plane& plane) { return plane.range.begin; });
    std::vector<Plane> planes;
    for (Plane& next : loose) {
        Strip& strip = next.strips.front();
        if (!planes.empty() && planes.back().pitch == next.pitch && planes.back().blocks == next.blocks &&
            next.range.begin + strip.extent() <= planes.back().page(0).end) {
            strip.offset = next.range.begin - planes.back().range.begin;
            planes.back().strips.push_back(std::move(strip));
        } else {
            planes.push_back(std::move(next));
        }
    }
    for (Plane& plane : planes) {
        const ByteRange last = plane.page(plane.blocks - 1);
        plane.range.end = std::max(std::min(last.end, bufferSize), last.begin + plane.used());
        if (plane.pitch.beyond(plane.used()) >= pageSize)
            plane.gap = Category::PaddingLayers;
    }
    return planes;
}

bool collideAt(const std::vector<Lane>& lanes, Bytes offset) {
    std::optional<std::pair<GroupId, Count>> earlier;
    for (const Lane& lane : lanes) {
        for (const Plane& plane : lane.planes) {
            if (!plane.range.contains(offset))
                continue;
            const Count block = (offset - plane.range.begin) / plane.pitch;
            const Bytes inPage = (offset - plane.range.begin) % plane.pitch;
            for (const Strip& strip : plane.strips) {
                if (block >= plane.blocks || !strip.holds(inPage))
                    continue;
                if (earlier && (earlier->first == lane.group || earlier->second != block))
                    return true;
                earlier = {lane.group, block};
            }
        }
    }
    return false;
}

} // namespace

Bytes headSlackOf(const MappedBuffer& buffer) {
    return !buffer.slack.empty() && buffer.slack.front().begin.isZero() ? buffer.slack.front().end : Bytes();
}

Bytes Strip::extent(std::size_t level) const {
    Bytes size = element;
    for (; level < axes.size(); ++level)
        size += axes[level].stride * (axes[level].count - 1);
    return size;
}

Bytes Strip::bytes(std::size_t level) const {
    Bytes size = element;
    for (; level < axes.size(); ++level)
        size = size * axes[level].count;
    return size;
}

double Strip::paddedShare(std::size_t level) const {
    double used = isPadding ? 0 : 1;
    for (; level < axes.size(); ++level)
        used *= 1 - static_cast<double>(axes[level].padding) / static_cast<double>(axes[level].count);
    return 1 - used;
}

bool Strip::holds(Bytes offsetInPage) const {
    if (offsetInPage < offset)
        return false;
    Bytes rest = offsetInPage - offset;
    for (const Axis& axis : axes)
        rest -= axis.stride * std::min(rest / axis.stride, axis.count - 1);
    return rest < element;
}

Bytes Plane::used() const {
    Bytes end;
    for (const Strip& strip : strips)
        end = std::max(end, strip.offset + strip.extent());
    return end;
}

ByteRange Plane::page(Count block) const {
    const Bytes begin = range.begin + pitch * block;
    return {begin, begin + pitch};
}

std::vector<std::span<const Strip>> Plane::interleavedStrips() const {
    std::vector<std::span<const Strip>> sets;
    for (auto first = strips.begin(); first != strips.end(); first += std::ssize(sets.back())) {
        const Bytes end = first->offset + first->extent();
        sets.emplace_back(first, std::ranges::lower_bound(first + 1, strips.end(), end, {}, &Strip::offset));
    }
    return sets;
}

Subject Lane::subjectAt(Bytes offset) const {
    Subject subject{.group = group, .buffer = buffer, .offset = offset};
    if (layers.empty())
        subject.category = Category::PaddingLayers;
    for (const Plane& plane : planes) {
        if (!plane.range.contains(offset))
            continue;
        subject.block = std::min((offset - plane.range.begin) / plane.pitch, plane.blocks - 1);
        subject.category = plane.gap;
        for (const Strip& strip : plane.strips) {
            if (strip.holds(offset - plane.page(*subject.block).begin)) {
                subject.view = strip.view;
                subject.category.reset();
                return subject;
            }
        }
    }
    return subject;
}

std::vector<Lane> lanesOf(const MemoryMap& map, BufferId buffer, bool isDuplicate) {
    const Pool& pool = map.pool();
    if (!pool.known.strides || map.tableOf(buffer))
        return {};
    std::map<GroupId, Lane> byGroup;
    for (const ViewId id : map.viewsOf(buffer)) {
        const View& whole = map.view(id);
        if (whole.borrowedFrom)
            continue;
        Lane& lane = byGroup[whole.group];
        lane.layers.push_back(whole.layer);
        const Count blocks = std::min(whole.blockCount(), pool.blocksOf(whole.group));
        if (blocks == 0 || whole.blockStride().isZero())
            continue;
        for (const View& view : splitKeyValue(whole)) {
            for (Strip& strip : stripsOf(pool, id, view)) {
                const Bytes begin = std::exchange(strip.offset, Bytes());
                lane.planes.push_back({{begin, begin}, view.blockStride(), blocks, {std::move(strip)}});
                lane.planes.back().noun = idNoun(pool, map.group(whole.group).space);
            }
        }
    }
    const std::vector<int>& planned = pool.tensors.at(map.buffer(buffer).tensor.index).sharedBy;
    const IdSpace space = byGroup.empty() ? mainSpace : map.group(byGroup.begin()->first).space;
    for (std::size_t index = 0; index < pool.groups.size() && !isDuplicate && pool.known.plan; ++index) {
        if (pool.groups[index].space == space &&
            std::ranges::find_first_of(planned, pool.groups[index].layers) == planned.end())
            byGroup.try_emplace(GroupId{index});
    }
    std::vector<Lane> lanes;
    lanes.reserve(byGroup.size());
    for (auto& [group, lane] : byGroup) {
        lanes.push_back({buffer, group, std::move(lane.layers),
                         mergePlanes(std::move(lane.planes), map.buffer(buffer).size, map.group(group).pageSize),
                         map.group(group).kind});
    }
    return lanes;
}

Plane gatherPage(const MemoryMap& map, GroupId group, int layer, bool oneToken) {
    Plane page{.blocks = 1};
    for (std::size_t index = 0; index < map.views().size(); ++index) {
        const View& view = map.views()[index];
        if (view.layer != layer || view.group != group || view.borrowedFrom)
            continue;
        Strip strip = wholeStrip(map.pool(), ViewId{index}, view);
        std::erase_if(strip.axes, [oneToken](const Axis& axis) {
            return oneToken && (axis.kind == AxisKind::Token || axis.kind == AxisKind::Block);
        });
        strip.axes = packAxes(std::move(strip.axes), view.dtype);
        strip.offset = page.pitch;
        page.pitch += strip.bytes();
        // K and V part only after packing, so that any axis outside theirs still interleaves them.
        if (const auto halves = std::ranges::find(strip.axes, AxisKind::KeyValue, &Axis::kind);
            halves != strip.axes.end() && halves->count == 2) {
            const Bytes apart = halves->stride;
            strip.axes.erase(halves);
            page.strips.emplace_back(strip).role = Role::Key;
            strip.role = Role::Value;
            strip.offset += apart;
        }
        page.strips.push_back(std::move(strip));
    }
    page.pitch = std::max(page.pitch, oneToken ? Bytes(1) : std::max(map.group(group).pageSize, Bytes(1)));
    page.range.end = page.pitch;
    return page;
}

bool showsCollision(const std::vector<Lane>& lanes, ByteRange range) {
    constexpr int maxTries = 8;
    if (collideAt(lanes, range.begin))
        return true;
    // Where blocks overlap, one of them starts inside the other.
    int tries = 0;
    for (const Lane& lane : lanes) {
        for (const Plane& plane : lane.planes) {
            if (!plane.range.overlaps(range))
                continue;
            const Bytes start = plane.range.begin + range.begin.beyond(plane.range.begin).roundedUpTo(plane.pitch);
            if (range.contains(start) && collideAt(lanes, start))
                return true;
            if (++tries == maxTries)
                return false;
        }
    }
    return false;
}

} // namespace kvatlas
