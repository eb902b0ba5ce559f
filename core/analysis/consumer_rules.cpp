#include "analysis/rules.h"
#include "base/text.h"
#include "map/presets.h"
#include "map/strides.h"
#include "map/wording.h"

#include <algorithm>
#include <fmt/core.h>
#include <tuple>

namespace kvatlas {
namespace {

Count idsOf(const MemoryMap& map, const View& view) {
    return std::min(view.blockCount(), map.pool().blocksOf(view.group));
}

ByteRange atId(ByteRange plane, Bytes stride, Count id) {
    return {plane.begin + stride * id, plane.end + stride * id};
}

Place within(const MemoryMap& map, BufferId buffer, ByteRange bytes) {
    const Bytes size = map.buffer(buffer).size;
    return {buffer, {std::min(bytes.begin, size.beyond(bytes.size())), std::min(bytes.end, size)}};
}

/// "the accessor 'dense'"
std::string namedText(std::string_view noun, const std::string& name) {
    return name.empty() ? std::string(noun) : fmt::format("{} '{:.60}'", noun, name);
}

/// The ranges are joined and in order. The null block is never moved, so the search starts after it.
std::optional<Count> firstIdOutside(const std::vector<ByteRange>& ranges, ByteRange plane, Bytes stride, Count ids) {
    for (Count id = 1; id < ids;) {
        const ByteRange bytes = atId(plane, stride, id);
        const auto range = std::ranges::upper_bound(ranges, bytes.begin, {}, &ByteRange::end);
        if (range == ranges.end() || range->begin > bytes.begin || range->end < bytes.end)
            return id;
        if (stride.isZero())
            break;
        id += (range->end - bytes.end) / stride + 1;
    }
    return std::nullopt;
}

/// The lowest id with a byte in the place, and its view.
std::optional<BlockRef> firstBlockIn(const MemoryMap& map, Place place) {
    std::optional<BlockRef> first;
    for (const ViewId id : map.viewsOf(place.buffer)) {
        const View& view = map.view(id);
        const Bytes stride = std::max(view.blockStride(), Bytes(1));
        for (const ByteRange& plane : planesOf(view)) {
            const Count block = plane.end > place.bytes.begin ? 0 : (place.bytes.begin - plane.end) / stride + 1;
            const bool isHit = block < idsOf(map, view) && atId(plane, stride, block).overlaps(place.bytes);
            if (isHit && (!first || block < first->block))
                first = BlockRef{id, block};
        }
    }
    return first;
}

struct Misreading {
    Count block = 0;
    ByteRange real;
    ByteRange taken;
    std::string cause;
};

/// Whether the ranges, joined and in order, hold every byte of id 0.
bool coverFirstId(const std::vector<ByteRange>& ranges, const View& view) {
    const auto isHeld = [&](ByteRange bytes) {
        const auto range = std::ranges::upper_bound(ranges, bytes.begin, {}, &ByteRange::end);
        return range != ranges.end() && range->begin <= bytes.begin && bytes.end <= range->end;
    };
    if (std::ranges::all_of(planesOf(view), isHeld))
        return true;
    // Each range can hold runs of its own, but a walk past so many would be slow for no real layout.
    constexpr Count mostRuns = Count{1} << 16U;
    const Footprint footprint = footprintOf(view);
    for (Count index = 0; index < footprint.runCount(); ++index) {
        if (index == mostRuns || !isHeld(footprint.runAt(0, index)))
            return false;
    }
    return true;
}

/// The accessors are those of one name on one part of a view. Between them they must take all of an id's bytes.
std::optional<Misreading> misreadingOf(const std::vector<const Accessor*>& accessors, const View& view, Count ids) {
    const std::vector<ByteRange> planes = planesOf(view);
    const Bytes stride = view.blockStride();
    std::vector<ByteRange> taken;
    std::optional<Misreading> later;
    for (const Accessor* accessor : accessors) {
        const ByteRange first{accessor->base, accessor->base + accessor->payload};
        taken.push_back(first);
        const auto plane = std::ranges::find_if(planes, [&](ByteRange each) { return each.overlaps(first); });
        if (plane == planes.end())
            return Misreading{0, planes.front(), first, "Its base is off"};
        if (later || ids < 2)
            continue;
        const Misreading second{1, atId(*plane, stride, 1), atId(first, accessor->blockStride, 1)};
        if (accessor->blockStride != stride) {
            later = second;
            later->cause = fmt::format("It steps by {}, and the view by {}", toExactText(accessor->blockStride),
                                       toExactText(stride));
        } else if (first.end > std::max(plane->end, second.real.begin) ||
                   second.taken.begin < std::min(plane->end, second.real.begin)) {
            later = second;
            later->cause = "Its payload reaches into the next or the previous block";
        }
    }
    if (!coverFirstId(joinRanges(taken), view))
        return Misreading{0, planes.front(), taken.front(), "It leaves out some of the block's bytes"};
    return later;
}

View partOf(const View& view, std::optional<Role> part) {
    return part ? splitKeyValue(view).at(part == Role::Key ? 0 : 1) : view;
}

} // namespace

std::optional<Finding> rules::regionShort(const Evidence& evidence) {
    const MemoryMap& map = evidence.map;
    std::map<std::pair<std::string, BufferId>, std::vector<ByteRange>> registered;
    for (const RegisteredRange& range : map.consumers().registered)
        registered[{range.name, range.buffer}].push_back(range.bytes);

    Finding finding{.severity = Severity::Error, .title = "Blocks lie outside the registered range"};
    Count firstBad = UINT64_MAX;
    for (const auto& [key, given] : registered) {
        const std::vector<ByteRange> ranges = joinRanges(given);
        for (const ViewId id : map.viewsOf(key.second)) {
            const View& view = map.view(id);
            const Count ids = idsOf(map, view);
            for (const ByteRange& plane : view.borrowedFrom ? std::vector<ByteRange>() : planesOf(view)) {
                const std::optional<Count> bad = firstIdOutside(ranges, plane, view.blockStride(), ids);
                if (bad)
                    finding.views.push_back(id);
                if (!bad || *bad >= firstBad)
                    continue;
                firstBad = *bad;
                const ByteRange bytes = atId(plane, view.blockStride(), *bad);
                const auto after = std::ranges::upper_bound(ranges, bytes.begin, {}, &ByteRange::begin);
                const ByteRange range = after == ranges.begin() ? *after : *std::prev(after);
                const Bytes end = atId(plane, view.blockStride(), ids - 1).end;
                const Bytes required = (std::max(end, range.end) - std::min(range.begin, plane.begin))
                                           .roundedUpTo(evidence.pool.limits.transferAlignment.value_or(Bytes(1)));
                finding.focus = within(map, view.buffer, bytes);
                finding.figures = {{"first_block", *bad},
                                   {"registered_bytes", range.size().count()},
                                   {"required_bytes", required.count()}};
                finding.message = fmt::format(
                    "{} holds {} of buffer {}, but {} ids at a stride of {} take {}. The first that it does not hold "
                    "is {}{}.",
                    namedText("The range", key.first), evidence.sizeText(range.size()), view.buffer.index,
                    evidence.countText(ids), toExactText(view.blockStride()), evidence.sizeText(required),
                    blockText(map, {id, *bad}), *bad > 1 ? ", so transfers fail only once the cache fills" : "");
            }
        }
    }
    if (finding.views.empty())
        return std::nullopt;
    finding.advice = "Register from a view's first byte to its last: the block count times the block stride, not "
                     "times the payload.";
    if (firstBad > 1)
        finding.advice += fmt::format(" Until then, ids below {} are safe.", grouped(firstBad));
    return finding;
}

std::optional<Finding> rules::regionOverlap(const Evidence& evidence) {
    const MemoryMap& map = evidence.map;
    // With addresses, a range that runs past its buffer can reach into the next.
    const auto hasAddress = [](const MappedBuffer& buffer) { return buffer.address.has_value(); };
    const bool isPlaced = std::ranges::all_of(map.buffers(), hasAddress);
    const auto startOf = [&](const RegisteredRange* range) {
        const Bytes base(isPlaced ? map.buffer(range->buffer).address->value() : 0);
        return std::tuple(std::string_view(range->name), isPlaced ? 0 : range->buffer.index, base + range->bytes.begin);
    };
    std::vector<const RegisteredRange*> ranges;
    ranges.reserve(map.consumers().registered.size());
    for (const RegisteredRange& range : map.consumers().registered)
        ranges.push_back(&range);
    std::ranges::stable_sort(ranges, {}, startOf);

    Finding finding{.severity = Severity::Error,
                    .title = "Registered ranges overlap",
                    .advice = "Register each buffer once, or join the ranges that share a buffer before registering."};
    Count overlaps = 0;
    Bytes reached;
    for (std::size_t index = 0; index < ranges.size(); ++index) {
        const RegisteredRange& range = *ranges[index];
        const auto [name, space, begin] = startOf(&range);
        if (index > 0 && (name != ranges[index - 1]->name || space != std::get<1>(startOf(ranges[index - 1]))))
            reached = Bytes();
        const Bytes shared = std::min(reached.beyond(begin), range.bytes.size());
        reached = std::max(reached, begin + range.bytes.size());
        if (shared.isZero())
            continue;
        finding.bytes += shared;
        finding.buffers.push_back(range.buffer);
        if (overlaps++ > 0)
            continue;
        const Place place{range.buffer, {range.bytes.begin, range.bytes.begin + shared}};
        finding.focus = within(map, place.buffer, place.bytes);
        finding.message = fmt::format("{} registers {} of buffer {} a second time", namedText("A range", range.name),
                                      rangeText(place.bytes), range.buffer.index);
        if (const std::optional<BlockRef> block = firstBlockIn(map, place)) {
            finding.figures.emplace("first_block", block->block);
            finding.message += fmt::format(", from {} on", blockText(map, *block));
        }
    }
    if (overlaps == 0)
        return std::nullopt;
    finding.figures.emplace("ranges", overlaps);
    finding.message += fmt::format(". That holds for {} of {}. A transfer library may refuse them, or lose both when "
                                   "one is released.",
                                   grouped(overlaps), counted(ranges.size(), "range"));
    return finding;
}

std::optional<Finding> rules::accessorMismatch(const Evidence& evidence) {
    const MemoryMap& map = evidence.map;
    std::map<std::tuple<ViewId, std::optional<Role>, std::string>, std::vector<const Accessor*>> alike;
    for (const Accessor& accessor : map.consumers().accessors)
        alike[{accessor.view, accessor.part, accessor.name}].push_back(&accessor);

    Finding finding{.severity = Severity::Error,
                    .title = "A kernel or connector addresses the wrong bytes",
                    .advice = "Take the base from the view's data_ptr(), and the step from its block axis's stride "
                              "times the kernel blocks in a block."};
    Count firstBad = UINT64_MAX;
    for (const auto& [key, accessors] : alike) {
        const auto& [id, part, name] = key;
        const View view = partOf(map.view(id), part);
        const std::optional<Misreading> wrong = misreadingOf(accessors, view, idsOf(map, view));
        if (wrong)
            finding.views.push_back(id);
        if (!wrong || wrong->block >= firstBad)
            continue;
        firstBad = wrong->block;
        finding.focus = within(map, view.buffer, wrong->real);
        finding.figures = {{"first_block", firstBad},
                           {"taken_offset", wrong->taken.begin.count()},
                           {"taken_bytes", wrong->taken.size().count()},
                           {"block_stride", view.blockStride().count()}};
        finding.message = fmt::format("{} takes block {} of {} to be {} of buffer {}, but it lies on {}. {}. Nothing "
                                      "reports an error; answers just go wrong.",
                                      namedText("The accessor", name), firstBad, viewText(view),
                                      rangeText(wrong->taken), view.buffer.index, rangeText(wrong->real), wrong->cause);
    }
    return finding.views.empty() ? std::nullopt : std::optional(std::move(finding));
}

} // namespace kvatlas
