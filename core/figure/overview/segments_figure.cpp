#include "figure/overview/segments_figure.h"

#include "base/text.h"
#include "figure/charts/cards.h"
#include "figure/charts/chart.h"
#include "source/recording/snapshot.h"

#include <fmt/core.h>
#include <map>
#include <span>

namespace kvatlas {
namespace {

constexpr std::size_t mostSegmentRows = 8;

Segment partOfReserved(const DeviceSnapshot& snapshot, BlockUse use, Bytes size) {
    constexpr Names<5> titles = {"KV cache", "Other tensors", "Awaiting free", "Cached, free", "Small blocks"};
    constexpr std::array inks = {Ink::Cache, Ink::Weights, Ink::Temporary, Ink::Unused, Ink::Activations};
    const auto index = static_cast<std::size_t>(use);
    const bool areAllTensors = use == BlockUse::Other && snapshot.cache.empty();
    return {std::string(areAllTensors ? "Tensors" : titles.at(index)), toText(size), size, inks.at(index)};
}

std::span<const SegmentKind> shownSegments(const DeviceSnapshot& snapshot) {
    return std::span(snapshot.segments).first(std::min(snapshot.segments.size(), mostSegmentRows));
}

/// The segments that are not shown, as a count and a size.
std::pair<Count, Bytes> otherSegments(const DeviceSnapshot& snapshot) {
    std::pair rest(snapshot.segmentCount, snapshot.reserved);
    for (const SegmentKind& kind : shownSegments(snapshot))
        rest = {rest.first - std::min(rest.first, kind.count), rest.second - kind.size() * kind.count};
    return rest;
}

std::string segmentTitle(const SegmentKind& kind) {
    return fmt::format("{} x {}", grouped(kind.count), toText(kind.size()));
}

StackedBar reservedBar(const DeviceSnapshot& snapshot) {
    StackedBar bar{"Reserved",
                   {partOfReserved(snapshot, BlockUse::Cache, snapshot.cacheBytes()),
                    partOfReserved(snapshot, BlockUse::Other, snapshot.allocated - snapshot.cacheBytes()),
                    partOfReserved(snapshot, BlockUse::AwaitingFree, snapshot.awaitingFree),
                    partOfReserved(snapshot, BlockUse::Free, snapshot.cachedFree())}};
    std::erase_if(bar.segments, [](const Segment& segment) { return segment.size.isZero(); });
    return bar;
}

} // namespace

double drawSegments(Scene& scene, double y, const DeviceSnapshot& snapshot) {
    constexpr double nameWidth = 136;
    constexpr double rowHeight = 18;
    if (snapshot.reserved.isZero())
        return y;
    y = drawHeading(scene, y, "What PyTorch has reserved",
                    "the device's size, and memory outside PyTorch, are unknown");
    const StackedBar reserved = reservedBar(snapshot);
    Rect box{margin + nameWidth, y, scene.innerWidth() - nameWidth, barHeight};
    const auto name = [&](std::string_view text) {
        scene.label({margin, box.y, nameWidth - 8, box.height}, text, {smallFont, Ink::Muted, Align::Right});
    };
    name(toText(snapshot.reserved));
    drawBar(scene, box, reserved, snapshot.reserved);
    y = drawLegend(scene, {box.x, box.bottom() + 4, box.width}, reserved.segments);

    y = drawHeading(scene, y + 8, "Segments",
                    fmt::format("{} in {}; those that are cut alike share a row", counted(snapshot.blockCount, "block"),
                                counted(snapshot.segmentCount, "segment")));
    box = {box.x, y, box.width, rowHeight};
    Bytes extent;
    for (const SegmentKind& kind : shownSegments(snapshot))
        extent = std::max(extent, kind.size());
    for (const SegmentKind& kind : shownSegments(snapshot)) {
        StackedBar blocks;
        for (const BlockRun& run : kind.runs)
            blocks.segments.push_back(partOfReserved(snapshot, run.use, run.size));
        name(segmentTitle(kind));
        drawBar(scene, box, blocks, extent);
        box.y += rowHeight + 3;
    }
    if (const auto [count, size] = otherSegments(snapshot); count > 0) {
        scene.label(box, fmt::format("and {} in {}", toText(size), counted(count, "more segment")),
                    {smallFont, Ink::Muted});
        box.y += rowHeight;
    }
    return box.y;
}

std::vector<Fact> snapshotFacts(const DeviceSnapshot& snapshot) {
    constexpr std::size_t mostSites = 6;
    std::vector<Fact> facts;
    if (!snapshot.cache.empty()) {
        facts.push_back({"KV bytes asked for", toText(snapshot.requestedCacheBytes()),
                         toExactText(snapshot.requestedCacheBytes()) + ", before the allocator rounds them"});
    }
    facts.push_back({"Cached, free", toText(snapshot.cachedFree()), toExactText(snapshot.cachedFree())});
    facts.push_back({"In wholly free segments", toText(snapshot.releasable), "what empty_cache() could give back"});
    facts.push_back({"Largest free block", toText(snapshot.largestFree)});
    if (!snapshot.awaitingFree.isZero())
        facts.push_back({"Awaiting free", toText(snapshot.awaitingFree), "freed, but still in use by another stream"});
    std::map<std::string, std::pair<Count, Bytes>> sites;
    for (const CacheBlock& block : snapshot.cache) {
        if (sites.size() < mostSites || sites.contains(block.site)) {
            ++sites[block.site].first;
            sites[block.site].second += block.size;
        }
    }
    for (const auto& [site, total] : sites)
        facts.push_back({counted(total.first, "KV buffer"), toText(total.second), "from " + site});
    return facts;
}

std::vector<Fact> segmentFacts(const DeviceSnapshot& snapshot) {
    std::vector<Fact> facts;
    for (const SegmentKind& kind : shownSegments(snapshot)) {
        std::map<BlockUse, Bytes> uses;
        for (const BlockRun& run : kind.runs)
            uses[run.use] += run.size;
        std::vector<std::string> parts;
        for (const auto& [use, size] : uses)
            parts.push_back(fmt::format("{}: {}", partOfReserved(snapshot, use, size).label, toText(size)));
        facts.push_back({segmentTitle(kind), toText(kind.size() * kind.count), joined(parts, "; ")});
    }
    if (const auto [count, size] = otherSegments(snapshot); count > 0)
        facts.push_back({counted(count, "more segment"), toText(size)});
    return facts;
}

} // namespace kvatlas
