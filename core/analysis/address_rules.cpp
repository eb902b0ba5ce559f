#include "analysis/rules.h"
#include "base/text.h"
#include "map/pool_wording.h"
#include "map/regions.h"
#include "map/strides.h"
#include "map/wording.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas {
namespace {

/// From an id's first byte to its last.
Bytes blockExtent(const View& view) {
    const Footprint footprint = footprintOf(view);
    return footprint.runAt(0, footprint.runCount() - 1).end - view.offset;
}

/// How many ids end within `limit` bytes of the view's start.
Count idsWithin(const View& view, Bytes limit) {
    const Bytes extent = blockExtent(view);
    if (extent > limit)
        return 0;
    return view.blockStride().isZero() ? UINT64_MAX : (limit - extent) / view.blockStride() + 1;
}

/// The id's bytes, as far as the buffer has them.
Place placeOf(const MemoryMap& map, const View& view, Count block) {
    const Bytes size = map.buffer(view.buffer).size;
    const Bytes begin = view.offset + view.blockStride() * block;
    return {view.buffer, {std::min(begin, size.beyond(blockExtent(view))), std::min(begin + blockExtent(view), size)}};
}

} // namespace

std::optional<Finding> rules::blockCollision(const Evidence& evidence) {
    const MemoryMap& map = evidence.map;
    CollisionReport report = findCollisions(map);
    if (report.buffers.empty() && !report.undecided)
        return std::nullopt;
    if (report.buffers.empty()) {
        return Finding{.severity = Severity::Warning,
                       .title = "The collision check did not finish",
                       .message = fmt::format("The check stopped at its limit of {} steps, with no plain collision "
                                              "in sight. The layout is not known to be safe.",
                                              grouped(collisionWorkLimit)),
                       .advice = "Test it on real memory with --allocate host --verify."};
    }
    Finding finding{.severity = Severity::Error,
                    .title = "Blocks overwrite each other",
                    .message =
                        fmt::format("Blocks that can be in use at once lie on the same bytes, in {}{} of {}.",
                                    report.undecided && report.buffers.size() < map.buffers().size() ? "at least " : "",
                                    grouped(report.buffers.size()), counted(map.buffers().size(), "buffer")),
                    .advice = "Give all views of a buffer one block stride, so that a block id names the same bytes in "
                              "each. --allocate host --verify shows the damage.",
                    .buffers = std::move(report.buffers),
                    .collisions = std::move(report.first)};
    if (!finding.collisions.empty()) {
        const Collision& first = finding.collisions.front();
        finding.focus = Place{first.buffer, first.bytes};
        finding.message += fmt::format(" The first pair is {} and {}, on {} of buffer {}. Nothing reports an error; "
                                       "answers just go wrong.",
                                       blockText(map, first.first), blockText(map, first.second),
                                       rangeText(first.bytes), first.buffer.index);
    }
    return finding;
}

std::optional<Finding> rules::blockOutOfRange(const Evidence& evidence) {
    const MemoryMap& map = evidence.map;
    Finding finding{.severity = Severity::Error, .title = "Block ids point outside the cache"};
    Count firstBad = UINT64_MAX;
    for (ViewId id; id.index < map.views().size(); ++id.index) {
        const View& view = map.view(id);
        const Count inBuffer = idsWithin(view, map.buffer(view.buffer).size.beyond(view.offset));
        const Count valid = std::min(view.blockCount(), inBuffer);
        const Count ids = evidence.pool.blocksOf(view.group);
        if (valid >= ids)
            continue;
        finding.views.push_back(id);
        if (valid < firstBad) {
            firstBad = valid;
            finding.focus = placeOf(map, view, valid);
            finding.message = fmt::format("The scheduler hands out block ids up to {}, but {} lies outside {}.",
                                          evidence.countText(ids - 1), blockText(map, {id, valid}),
                                          inBuffer < view.blockCount() ? "its buffer" : "that view");
        }
    }
    if (finding.views.empty())
        return std::nullopt;
    finding.advice = fmt::format("Size every view and buffer for the scheduler's block count, or lower that count to "
                                 "{} with {}.",
                                 firstBad, evidence.flags.blockCount);
    finding.figures = {{"first_block", firstBad}};
    return finding;
}

std::optional<Finding> rules::offsetPast32Bits(const Evidence& evidence) {
    constexpr Bytes limit = GiB * 2;
    const Count blocks = evidence.pool.numBlocks;
    const auto firstIdPast = [](const View& view, Bytes offset) {
        return view.blockStride().isZero() ? UINT64_MAX : ceilDiv(offset.count(), view.blockStride().count());
    };
    Finding finding{.title = evidence.pool.hasNamedPools() ? "Offsets pass 32 bits" : "Block offsets pass 32 bits"};
    std::optional<View> worst;
    Count firstByElement = UINT64_MAX;
    Count safeBlocks = blocks;
    for (ViewId id; id.index < evidence.map.views().size(); ++id.index) {
        // Kernels get K and V as two pointers, so each counts from its own start.
        const View plane = splitKeyValue(evidence.map.view(id)).front();
        if (firstIdPast(plane, limit) >= evidence.pool.blocksOf(plane.group))
            continue;
        finding.views.push_back(id);
        firstByElement = std::min(firstByElement, firstIdPast(plane, limit * sizeOf(plane.dtype).count()));
        safeBlocks = std::min(safeBlocks, idsWithin(plane, limit));
        if (!worst || plane.blockStride() > worst->blockStride())
            worst = plane;
    }
    if (!worst)
        return std::nullopt;
    const Count first = firstIdPast(*worst, limit);
    finding.focus = placeOf(evidence.map, *worst, first);
    finding.figures = {{"first_block", first}, {"safe_blocks", safeBlocks}};
    const std::string_view noun = idNoun(evidence.pool, evidence.map.group(worst->group).space);
    std::string elements = "Offsets in elements stay below it.";
    if (firstByElement < (evidence.pool.hasNamedPools() ? evidence.pool.blocksOf(worst->group) : blocks)) {
        finding.figures.emplace("first_block_by_element", firstByElement);
        elements = fmt::format("Counted in elements, they pass it from {} {}.", noun, grouped(firstByElement));
    }
    finding.message = fmt::format("With a stride of {}, {} starts past 2^31 bytes from {} {} on. {}",
                                  toExactText(worst->blockStride()), viewText(*worst), noun, grouped(first), elements);
    finding.advice = "This harms only a kernel or connector that indexes in 32 bits.";
    // With the null block alone below the limit, no block count helps; and named pools have no one count.
    if (safeBlocks > 1 && !evidence.pool.hasNamedPools()) {
        finding.advice += fmt::format(" If faults begin as the cache fills, try {} {}, which keeps every byte below.",
                                      evidence.flags.blockCount, safeBlocks);
    }
    return finding;
}

std::optional<Finding> rules::transferMisaligned(const Evidence& evidence) {
    const std::optional<Bytes> required = evidence.pool.limits.transferAlignment;
    if (!required)
        return std::nullopt;
    Finding finding{.severity = Severity::Error, .title = "Transfer regions are not aligned"};
    Count broken = 0; // Its address is off the boundary.
    Count lucky = 0;  // Its address is on it, but the steps do not promise that.
    Count unseen = 0; // No promise, and no address yet.
    const std::vector<Region> regions = transferRegions(evidence.map);
    for (const Region& region : regions) {
        // A prediction has no address and a capture no guarantee; unknown is not misaligned.
        const bool seenOff = region.address && !region.address->isAlignedTo(*required);
        const bool leftToLuck = region.guaranteedAlignment && !(*region.guaranteedAlignment % *required).isZero();
        if (!seenOff && !leftToLuck)
            continue;
        ++(seenOff ? broken : (region.address ? lucky : unseen));
        finding.views.insert(finding.views.end(), region.views.begin(), region.views.end());
        if (!finding.focus)
            finding.focus = Place{region.buffer, region.bytes};
    }
    if (!finding.focus)
        return std::nullopt;
    const bool isCopy = evidence.map.buffer(finding.focus->buffer).isConcatenation;
    finding.message =
        fmt::format("The KV connector needs regions that start on a {} boundary. Nothing guarantees that for {} of {}, "
                    "beginning with {}.",
                    toText(*required), grouped(broken + lucky + unseen), counted(regions.size(), "region"),
                    viewText(evidence.map.view(finding.views.front())));
    if (broken == 0)
        finding.title =
            lucky > 0 ? "Transfer regions are aligned only by luck" : "Alignment of transfer regions is left to luck";
    if (broken + lucky > 0)
        finding.message += fmt::format(" Here {} missed the boundary, and {} met it by luck.", broken, lucky);
    else
        finding.message += " The allocator may align them by luck; expandable segments seldom do.";
    finding.advice = isCopy ? "Concatenating makes a new buffer and loses its parts' alignment. Allocate once, with "
                              "room to spare, and slice at the boundary."
                            : "Allocate with room to spare, slice at the boundary, and count each view's offset from "
                              "that slice: as_strided counts from the start of the storage.";
    finding.figures = {{"broken", broken}, {"merely_observed", lucky}, {"not_observed", unseen}};
    return finding;
}

std::optional<Finding> rules::tooManyRegions(const Evidence& evidence) {
    const std::optional<Count> limit = evidence.pool.limits.maxRegions;
    const std::vector<Region> regions = limit ? transferRegions(evidence.map) : std::vector<Region>();
    if (!limit || regions.size() <= *limit)
        return std::nullopt;
    Finding finding{
        .severity = Severity::Error,
        .title = "Too many regions to register",
        .message =
            fmt::format("The connector must register {} regions, one for each {}, and a process "
                        "may have {}.",
                        grouped(regions.size()),
                        evidence.pool.limits.registersBuffers ? "buffer" : "plane of K, V or state", grouped(*limit)),
        .advice = fmt::format("Put fewer layers on a rank with {}, or allocate once and register that buffer whole.",
                              evidence.flags.pipelineParallel),
        .focus = Place{regions[*limit].buffer, regions[*limit].bytes},
        .figures = {{"regions", regions.size()}, {"limit", *limit}}};
    for (std::size_t index = *limit; index < regions.size(); ++index)
        finding.views.insert(finding.views.end(), regions[index].views.begin(), regions[index].views.end());
    return finding;
}

} // namespace kvatlas
