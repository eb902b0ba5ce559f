#include "analysis/move_rules.h"

#include "base/text.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas {
namespace {

std::string_view whySavedEarly(Fence fence) {
    switch (fence) {
    case Fence::None:
        return "No save waited for its write.";
    case Fence::FirstLayer:
        return "Every save waited for the same event, which follows the first layer and says nothing of the others.";
    default:
        return "The fence should have prevented this, so the device's events or kvatlas are at fault.";
    }
}

Finding staleBlocksIn(const MemoryMap& map, const PoolRecord& pool) {
    Finding finding{
        .rule = "stale-blocks",
        .severity = Severity::Error,
        .title = "Blocks are saved before they are written",
        .message = fmt::format("With --fence {}, {} of {} came back from the block pool stale, in {} of {} ({}). {} "
                               "Their keys now exist, so a second save skipped them.",
                               nameOf(pool.fence), grouped(pool.staleBlocks), counted(pool.blocks, "block"),
                               grouped(pool.staleLayers.size()), counted(pool.layers, "layer"),
                               rangesText(pool.staleLayers), whySavedEarly(pool.fence)),
        .advice = "Record an event after each layer's write and let that layer's save wait for it (--fence per-layer), "
                  "or save the whole request after one event at the step's end (--fence step).",
        .figures = {{"stale_blocks", pool.staleBlocks}, {"stale_layers", pool.staleLayers.size()}}};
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
        findings.push_back(staleBlocksIn(map, *moves.pool));
    if (std::optional<Finding> finding = wrongBytesIn(moves))
        findings.push_back(std::move(*finding));
    return findings;
}

} // namespace kvatlas
