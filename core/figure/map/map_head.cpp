#include "figure/map/map_head.h"

#include "base/text.h"
#include "figure/charts/cards.h"
#include "figure/charts/chart.h"
#include "figure/scene/byte_axis.h"
#include "figure/wording/cache_use.h"
#include "figure/wording/wording.h"
#include "pipeline/verdict/causes.h"
#include "pipeline/verdict/verdict.h"

#include <fmt/core.h>
#include <set>

namespace kvatlas {
namespace {

/// What the cache was meant to stay within, if it has passed that by more than slack.
std::optional<Limit> passedLimit(const Result& result) {
    const Pool& pool = result.map.pool();
    const Bytes total = result.ledger.total();
    const bool duplicated = !result.ledger[Category::Duplicate].isZero();
    const Bytes meant = duplicated ? pool.plannedBytes() : pool.budget.value_or(total);
    if (meant.isZero() || total - result.ledger[Category::AlignmentPadding] <= meant + pool.reserve.value_or(Bytes()))
        return std::nullopt;
    return Limit{duplicated ? "plan" : "budget", meant};
}

Ink inkOfBuffer(const MemoryMap& map, const BufferRow& row) {
    if (row.collision || row.isDuplicate)
        return row.collision ? Ink::Collision : Ink::Duplicate;
    if (map.tableOf(row.buffer))
        return Ink::Table;
    std::optional<Ink> only;
    for (const ViewId id : map.viewsOf(row.buffer)) {
        const Ink ink = inkOf(map.view(id).role);
        const auto isKeyOrValue = [](Ink each) {
            return each == Ink::Key || each == Ink::Value || each == Ink::Packed;
        };
        if (!only || *only == ink)
            only = ink;
        else
            only = isKeyOrValue(*only) && isKeyOrValue(ink) ? Ink::Packed : Ink::Cache;
    }
    return only.value_or(map.pool().known.strides ? Ink::Unused : Ink::Cache);
}

/// Duplicates come last, so that they lie past the plan's line. Buffers too narrow to tell apart are one fill.
void drawBuffers(Scene& scene, const ByteAxis& axis, const MemoryMap& map, const std::vector<Fold>& folds,
                 std::optional<BufferId> selected) {
    Bytes reached;
    std::optional<Rect> chosen;
    for (const bool duplicates : {false, true}) {
        for (const Fold& fold : folds) {
            if (fold.front().isDuplicate != duplicates)
                continue;
            const Bytes begin = reached;
            const Ink ink = inkOfBuffer(map, fold.front());
            const bool areApart = axis.pixels(map.buffer(fold.back().buffer).size) >= 3;
            for (const BufferRow& row : fold) {
                const Bytes size = map.buffer(row.buffer).size;
                Rect box = axis.boxOf({reached, reached + size});
                reached += size;
                box.width -= areApart ? 1 : 0;
                if (areApart)
                    scene.fill(box, ink, {.buffer = row.buffer});
                if (box.width >= 52 && patternOf(ink) == Pattern::Solid)
                    scene.labelFill(box, ink, {fmt::format("buffer {}", row.buffer.index)});
                if (row.buffer == selected)
                    chosen = box;
            }
            if (!areApart)
                scene.fill(axis.boxOf({begin, reached}), ink, {.buffer = fold.front().buffer});
        }
    }
    if (chosen)
        scene.outline(chosen->inset(-2, -2), Ink::Text, 2);
}

/// Returns the cache's part of the bar.
Rect drawDevice(Scene& scene, Rect box, const Result& result) {
    const BarChart chart = deviceChart(result);
    if (chart.bars.empty())
        return {};
    const StackedBar& bar = chart.bars.front();
    const ByteAxis axis{{Bytes(), chart.extent}, box};
    // The gutter has room for a card's own size, and not for the listed one that it is like.
    std::string_view title = result.plan.acceleratorTitle;
    title = title.substr(0, title.find(" like the "));
    const Rect name{margin, box.y, mapGutter - margin - 8, box.height};
    while (textWidth(title, smallFont) > name.width && title.find(' ') != std::string_view::npos)
        title.remove_prefix(title.find(' ') + 1); // The maker's name goes first.
    scene.label(name, title, {smallFont, Ink::Muted});
    drawBar(scene, box, bar, chart.extent, limitsAcross(box, chart));
    if (chart.deviceEnd) {
        scene.fill({axis.xOf(chart.deviceEnd->at) - 1, box.y - 3, 2, box.height + 6}, Ink::Text);
        scene.label({margin, box.bottom() - 2, mapGutter - margin - 8, 14}, "is full at the line",
                    {smallFont, Ink::Muted});
    }
    return axis.boxOf({chart.cacheBegins, chart.cacheBegins + result.map.allocatedBytes()});
}

void labelTotals(Scene& scene, Rect line, const Result& result) {
    const Budgeted budgeted(result.map.pool());
    const Ledger& ledger = result.ledger;
    const CacheUse use = cacheUseOf(result);
    std::string brief = fmt::format("{} usable, {} wasted ({})", budgeted(use.usable()), budgeted(use.wasted()),
                                    budgeted(percentText(use.wasted(), ledger.total())));
    if (!result.map.pool().known.use())
        brief = "How much is usable is unknown";
    std::string longer = brief;
    // The bars below show only this rank, so they do not account for its copies.
    const auto copies = std::ranges::find(use.parts, Ink::RankCopy, &CachePart::ink);
    if (copies != use.parts.end())
        longer += fmt::format(", {} of it copies of other ranks", budgeted(copies->size));
    else if (!ledger[Category::Tables].isZero() && result.map.pool().known.use())
        longer += fmt::format(", {} of tables", budgeted(ledger[Category::Tables]));
    std::string whole = longer;
    if (result.torch) {
        whole += fmt::format("  ·  PyTorch: {} allocated, {} reserved", budgeted(result.torch->allocated),
                             budgeted(result.torch->reserved));
    }
    labelFirstThatFits(scene, line, {whole, longer, brief}, {smallFont, Ink::Muted});
    if (textWidth(whole, smallFont) > line.width)
        scene.explain(line, whole);
}

double drawRealMemory(Scene& scene, Rect line, const Result& result) {
    if (!result.allocation)
        return line.y;
    const std::string where =
        fmt::format("Allocated on {}{}", result.allocation->device.id, isStandIn(result) ? ", a stand-in device" : "");
    const double width = std::min(line.width, textWidth(where, smallBoldFont));
    scene.label({line.x, line.y, width, line.height}, where, {smallBoldFont});
    if (const auto& check = result.verification) {
        const bool isClean = check->corruptedBlocks == 0;
        scene.label({line.x + width + 12, line.y, line.width - width - 12, line.height},
                    isClean ? (result.map.pool().hasNamedPools() ? "Everything read back intact"
                                                                 : "Every block read back intact")
                            : counted(check->corruptedBlocks, "block") + " read back corrupted",
                    {smallBoldFont, isClean ? Ink::Good : Ink::Error});
    }
    return line.bottom();
}

} // namespace

std::string mapHeadline(const Result& result, const std::vector<Fold>& folds) {
    const MemoryMap& map = result.map;
    const Pool& pool = map.pool();
    Count buffers = 0;
    bool isOneLayerEach = true;
    std::set<int> layers;
    for (const Fold& fold : folds) {
        for (const BufferRow& row : fold) {
            if (map.tableOf(row.buffer))
                continue;
            ++buffers;
            std::set<int> own;
            for (const Lane& lane : row.lanes)
                own.insert(lane.layers.begin(), lane.layers.end());
            isOneLayerEach = isOneLayerEach && own.size() == 1;
            layers.merge(own);
        }
    }
    if (layers.empty())
        return fmt::format("The cache is {}; this source does not tell its layers.", counted(buffers, "buffer"));
    std::string text = buffers == 1 ? "One buffer holds " + counted(layers.size(), "layer")
                       : isOneLayerEach && buffers == layers.size()
                           ? fmt::format("Each of {} has a buffer of its own", counted(layers.size(), "layer"))
                           : fmt::format("{} hold {}", counted(buffers, "buffer"), counted(layers.size(), "layer"));
    const Budgeted budgeted(pool);
    if (pool.spaceCount() > 1)
        return text + fmt::format(", in {} pools.", pool.spaceCount());
    const std::string ids = budgeted(counted(pool.numBlocks, idNoun(pool)));
    if (pool.groups.size() > 1)
        return text + fmt::format(", in {} groups that share {}.", pool.groups.size(), ids);
    if (const std::vector<Lane>& lanes = folds.front().front().lanes;
        buffers == 1 && layers.size() > 1 && !lanes.empty() && lanes.front().planes.size() == 1)
        return text + fmt::format(", side by side in each of {}.", ids);
    return text + (layers.size() > 1 && buffers != layers.size() ? ", each with " : ", with ") + ids + ".";
}

double drawLeadingFault(Scene& scene, double y, const Result& result, bool withLink) {
    std::vector<RootCause> faults = causesIn(result);
    std::erase_if(faults, [](const RootCause& cause) { return cause.finding.severity == Severity::Info; });
    if (faults.empty())
        return y;
    // What is wrong with particular bytes is what a map can show.
    std::ranges::stable_partition(faults, [](const RootCause& cause) { return cause.finding.focus.has_value(); });
    const Finding& lead = faults.front().finding;
    Scene card(scene.width());
    Rect text{margin + 16, 5, scene.innerWidth() - 28, 20};
    const double right = withLink && lead.focus ? drawLink(card, text, "Zoom to it ›").x - 8 : text.right();
    const double titleWidth = std::min(textWidth(lead.title, boldFont), right - text.x);
    card.label({text.x, text.y, titleWidth, 20}, lead.title, {boldFont, inkOf(lead.severity)});
    // Without a word before them, the chips would read as this fault's own rule.
    const Rect also{text.x + titleWidth + 16, text.y + 2, textWidth("also", smallFont) + 6, 16};
    double x = also.right();
    for (const RootCause& other : std::span(faults).subspan(1)) {
        const Rect place{x, also.y, right - x, also.height};
        if (textWidth(other.finding.rule, smallBoldFont) + 12 <= place.width)
            x = 4 + drawChip(card, place, other.finding.rule, inkOf(other.finding.severity), {.finding = other.index});
    }
    if (x > also.right())
        card.label(also, "also", {smallFont, Ink::Muted});
    text.y += 20;
    card.setHeight(card.paragraph(text, lead.message, {smallFont}) + 6);
    return placeCard(scene, y, card, lead.severity, {.finding = faults.front().index}) + 4;
}

double drawWholeCache(Scene& scene, double y, const Result& result, const std::vector<Fold>& folds,
                      std::optional<BufferId> selected) {
    const MemoryMap& map = result.map;
    const Budgeted budgeted(map.pool());
    const Bytes total = std::max(map.allocatedBytes(), Bytes(1));
    const std::optional<Limit> limit = passedLimit(result);
    const Rect device{mapGutter, y + 4, scene.width() - margin - mapGutter, 16};
    const Rect funnel{device.x, device.bottom(), device.width, limit ? 20.0 : 12.0};
    const ByteAxis axis{{Bytes(), total}, {device.x, funnel.bottom(), device.width, 20}};
    if (const Rect cache = drawDevice(scene, device, result); cache.width > 0)
        scene.funnel(funnel, cache.width, cache.x - funnel.x);
    drawBuffers(scene, axis, map, folds, selected);

    const std::string size = budgeted(map.allocatedBytes());
    const std::string buffers = counted(map.buffers().size(), "buffer");
    const Rect name{margin, axis.box.y, mapGutter - margin - 8, 20};
    const Rect line{device.x, axis.box.bottom() + 3, device.width, 16};
    if (limit) {
        drawLimit(scene, axis.box, {fmt::format("The {} ends here: {}", limit->label, budgeted(limit->at)), limit->at},
                  total);
        scene.label(name, fmt::format("{:.1f}× {}", total.toDouble() / limit->at.toDouble(), limit->label),
                    {largeFont, Ink::Error});
        scene.label({name.x, line.y, name.width, 16}, size + " in " + buffers, {smallFont});
    } else {
        scene.label(name, size, {largeFont});
        scene.label({name.x, line.y, name.width, 16},
                    (result.ledger[Category::Tables].isZero() ? "of cache, in " : "with tables, in ") + buffers,
                    {smallFont});
    }
    labelTotals(scene, line, result);
    y = drawRealMemory(scene, {line.x, line.bottom(), line.width, 16}, result) + 5;
    scene.fill({margin, y, scene.innerWidth(), 1}, Ink::Rule);
    return y + 8;
}

} // namespace kvatlas
