#include "analysis/move_rules.h"

#include "base/text.h"

#include <algorithm>
#include <fmt/core.h>
#include <set>

namespace kvatlas {
namespace {

/// The mistake that a fence stands for; empty if it is sound.
std::string mistakeOfFence(const MemoryMap& map, Fence fence) {
    if (fence != Fence::FirstLayer)
        return fence == Fence::None ? "waits for no write" : "";
    std::optional<int> first;
    for (const View& view : map.views()) {
        if (!view.borrowedFrom)
            first = std::min(first.value_or(view.layer), view.layer);
    }
    return fmt::format("waits only for layer {}", first.value_or(0));
}

std::string whySavedEarly(Fence fence, std::string_view mistake) {
    if (mistake.empty())
        return "The fence should have prevented this, so the device's events or kvatlas are at fault.";
    return fmt::format("--fence {} is kvatlas's own option, not the engine's: it supposes a connector that {} before "
                       "it saves.",
                       nameOf(fence), mistake);
}

Finding staleBlocksIn(const MemoryMap& map, const PoolRecord& pool, bool isMeasured) {
    const std::string layers = fmt::format("{} of {} ({})", grouped(pool.staleLayers.size()),
                                           counted(pool.layers, "layer"), rangesText(pool.staleLayers));
    const std::string mistake = mistakeOfFence(map, pool.fence);
    Finding finding{
        .rule = "stale-blocks",
        .severity = Severity::Error,
        .title = isMeasured ? "Stale blocks are saved before they are written"
                            : "Stale blocks can be saved if the connector " + mistake,
        .message =
            fmt::format("{} Then {}. The pool keeps them under valid keys and skips a second save, "
                        "so later cache hits read wrong values with no error.",
                        whySavedEarly(pool.fence, mistake),
                        isMeasured ? fmt::format("{} of {} came back from the block pool stale, in {}",
                                                 grouped(pool.staleBlocks), counted(pool.blocks, "block"), layers)
                                   : fmt::format("{} can be saved with their blocks' old contents", layers)),
        .advice =
            "In the connector, record an event after each layer's write and let that layer's save wait for it, or "
            "save the whole request after one event at the step's end. kvatlas checks these as --fence "
            "per-layer and --fence step.",
        .figures = {{"stale_layers", pool.staleLayers.size()}}};
    if (isMeasured)
        finding.figures.emplace("stale_blocks", pool.staleBlocks);
    for (ViewId id; id.index < map.views().size(); ++id.index) {
        const View& view = map.view(id);
        if (view.borrowedFrom || !std::ranges::binary_search(pool.staleLayers, view.layer))
            continue;
        if (!finding.focus)
            finding.focus = Place{view.buffer, view.span()};
        finding.views.push_back(id);
        finding.buffers.push_back(view.buffer);
    }
    std::ranges::sort(finding.buffers);
    finding.buffers.erase(std::unique(finding.buffers.begin(), finding.buffers.end()), finding.buffers.end());
    return finding;
}

std::optional<Finding> wrongBytesIn(const MeasuredMoves& moves) {
    Finding finding{.rule = "wrong-bytes",
                    .severity = Severity::Error,
                    .title = "Moved bytes do not arrive intact",
                    .advice = "If blocks collide, mend that first; `kvatlas inspect --allocate --verify` names them."};
    std::vector<std::string> sentences;
    const auto add = [&](const char* figure, Bytes wrong, std::string_view what) {
        if (wrong.isZero())
            return;
        sentences.push_back(fmt::format("{} {}.", toExactText(wrong), what));
        finding.figures[figure] = wrong.count();
        finding.bytes = std::max(finding.bytes, wrong);
    };
    if (moves.copy) {
        add("copied_bytes", moves.copy->wronglyCopied(), "of the copied runs differ from their source");
        add("viewed_bytes", moves.copy->wrongInViews,
            "of the decode cache differ from the same layer, token and head of the prefill cache");
    }
    if (moves.update)
        add("updated_bytes", moves.update->wrong, "differ from what the cache update should have written");
    if (const Count blocks = moves.pool ? moves.pool->overwrittenBlocks : 0; blocks > 0) {
        sentences.push_back(fmt::format("The request's own writes overwrote {} of its blocks.", grouped(blocks)));
        finding.figures["overwritten_blocks"] = blocks;
    }
    finding.message = joined(sentences, " ");
    return sentences.empty() ? std::nullopt : std::optional(std::move(finding));
}

} // namespace

std::vector<Finding> reviewMoves(const MemoryMap& map, const MeasuredMoves& moves) {
    std::vector<Finding> findings;
    if (moves.pool && moves.pool->staleBlocks > 0)
        findings.push_back(staleBlocksIn(map, *moves.pool, true));
    if (std::optional<Finding> finding = wrongBytesIn(moves))
        findings.push_back(std::move(*finding));
    return findings;
}

PoolRecord predictedSaves(const MemoryMap& map, Fence fence) {
    // A layer computes for two units of time and writes in the third. A save takes less than one.
    constexpr double layerTime = 3;
    constexpr double saveTime = 0.9;
    std::set<int> layers;
    for (const View& view : map.views()) {
        if (!view.borrowedFrom)
            layers.insert(view.layer);
    }
    PoolRecord pool{.fence = fence,
                    .mode = fence == Fence::PerStep ? SaveMode::WholeRequest : SaveMode::Layerwise,
                    .layers = layers.size()};
    double written = 0;
    double sent = 0;
    for (const int layer : layers) {
        written += layerTime;
        pool.timeline.push_back({SpanKind::Write, layer, layer, written - 1, written});
        const bool isFenced = fence == Fence::PerLayer || (fence == Fence::FirstLayer && layer == *layers.begin()) ||
                              (fence == Fence::PerStep && layer == *layers.rbegin());
        if (isFenced) {
            pool.timeline.push_back({SpanKind::Event, layer, layer, written, written});
            pool.timeline.push_back({SpanKind::Wait, layer, layer, sent, written});
            sent = written;
        } else if (fence == Fence::PerStep) {
            continue;
        } else {
            pool.staleLayers.push_back(layer);
            pool.staleBlocks = 1;
        }
        const int first = fence == Fence::PerStep ? *layers.begin() : layer;
        pool.timeline.push_back({SpanKind::Save, first, layer, sent, sent + saveTime, isFenced ? 0U : 1U});
        sent += saveTime;
    }
    std::ranges::stable_sort(pool.timeline, {}, &TimelineSpan::start);
    return pool;
}

void reviewFence(Review& review, const MemoryMap& map, std::optional<Fence> fence) {
    if (!fence)
        return;
    if (const PoolRecord pool = predictedSaves(map, *fence); !pool.staleLayers.empty())
        review.add(staleBlocksIn(map, pool, false));
}

} // namespace kvatlas
