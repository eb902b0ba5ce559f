#include "figure/map/map_rows.h"

#include <map>

namespace kvatlas {
namespace {

std::vector<Count> likenessOf(const MemoryMap& map, const BufferRow& row) {
    if (const std::optional<Table>& table = map.tableOf(row.buffer))
        return {table->kind == TableKind::Requests ? row.buffer.index + 1 : 0};
    const MappedBuffer& buffer = map.buffer(row.buffer);
    const Bytes head = headSlackOf(buffer);
    std::vector<Count> key{buffer.size.count(), buffer.slackBytes().count(), row.faults.size(),
                           row.isDuplicate,     row.collision.has_value(),   buffer.isConcatenation};
    key.insert(key.end(), row.faults.begin(), row.faults.end());
    for (const Lane& lane : row.lanes)
        key.insert(key.end(), {static_cast<Count>(lane.kind), lane.layers.size()});
    for (const ViewId id : map.viewsOf(row.buffer)) {
        const View& view = map.view(id);
        key.insert(key.end(),
                   {view.borrowedFrom.has_value(), static_cast<Count>(view.role), static_cast<Count>(view.dtype),
                    view.offset.beyond(head).count(), view.rowsPerBlock, view.axes.size()});
        for (const Axis& axis : view.axes)
            key.insert(key.end(), {axis.count, axis.stride.count(), axis.padding});
    }
    for (const RegisteredRange& range : map.consumers().registered) {
        if (range.buffer == row.buffer)
            key.insert(key.end(), {range.bytes.begin.beyond(head).count(), range.bytes.size().count()});
    }
    return key;
}

bool cutAlike(const Lane& one, const Lane& other) {
    const auto sameStrip = [](const Strip& left, const Strip& right) {
        return left.role == right.role && left.offset == right.offset && left.axes == right.axes &&
               left.element == right.element;
    };
    const auto samePlane = [&](const Plane& left, const Plane& right) {
        return left.range == right.range && left.pitch == right.pitch &&
               std::ranges::equal(left.strips, right.strips, sameStrip);
    };
    return one.kind == other.kind && std::ranges::equal(one.planes, other.planes, samePlane);
}

} // namespace

std::vector<Fold> foldBuffers(const Result& result) {
    const MemoryMap& map = result.map;
    const std::vector<bool> duplicates = duplicateBuffers(map);
    std::vector<BufferRow> rows;
    rows.reserve(map.buffers().size());
    for (std::size_t index = 0; index < map.buffers().size(); ++index)
        rows.push_back({BufferId{index}, lanesOf(map, BufferId{index}, duplicates[index]), duplicates[index]});
    for (std::size_t index = 0; index < result.review.findings.size(); ++index) {
        const Finding& finding = result.review.findings[index];
        for (const BufferId id : finding.buffers) {
            if (!finding.collisions.empty())
                rows.at(id.index).collision = index;
            else if (finding.severity != Severity::Info && finding.buffers.size() < rows.size())
                rows.at(id.index).faults.push_back(index);
        }
    }
    std::vector<Fold> folds;
    std::map<std::vector<Count>, std::size_t> places;
    for (BufferRow& row : rows) {
        const auto [place, isNew] = places.try_emplace(likenessOf(map, row), folds.size());
        if (isNew)
            folds.emplace_back();
        folds[place->second].push_back(std::move(row));
    }
    const auto isCache = [&](const Fold& fold) { return !map.tableOf(fold.front().buffer); };
    const std::ranges::subrange tables = std::ranges::stable_partition(folds, isCache);
    if (map.pool().hasNamedPools()) {
        std::ranges::stable_sort(folds.begin(), tables.begin(), {}, [](const Fold& fold) {
            return fold.front().lanes.empty() ? GroupId() : fold.front().lanes.front().group;
        });
    }
    const auto sizeOfRow = [&](const BufferRow& row) { return map.buffer(row.buffer).size; };
    for (Fold& fold : tables)
        std::ranges::stable_sort(fold, std::greater{}, sizeOfRow);
    std::ranges::stable_sort(tables, std::greater{}, [&](const Fold& fold) { return sizeOfRow(fold.front()); });
    return folds;
}

std::vector<ShownLane> shownLanes(const BufferRow& row, bool isFolded, std::optional<GroupId> wanted) {
    std::vector<ShownLane> shown;
    for (const Lane& lane : row.lanes) {
        auto same =
            std::ranges::find_if(shown, [&](const ShownLane& each) { return isFolded && cutAlike(*each.lane, lane); });
        if (same == shown.end())
            same = shown.insert(same, {&lane});
        same->alike.push_back(&lane);
        if (lane.group == wanted)
            same->lane = &lane;
    }
    return shown;
}

} // namespace kvatlas
