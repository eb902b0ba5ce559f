#include "figure/transfer/transfer_runs.h"

#include "base/text.h"
#include "engines/engines.h"
#include "figure/charts/cards.h"
#include "figure/scene/byte_axis.h"
#include "figure/wording/wording.h"
#include "map/strides.h"
#include "pipeline/inspect.h"
#include "pipeline/transfer/transfer.h"

#include <algorithm>
#include <fmt/core.h>
#include <set>

namespace kvatlas {
namespace {

/// The runs that lie in one buffer of one side, and in one block of it. The request is drawn with ids from 1 on.
class RunsInBuffer {
public:
    RunsInBuffer(const MemoryMap& map, std::span<const RunLane> lanes, const RunLane& lead, bool isSource)
        : m_map(map), m_lead(lead), m_isSource(isSource) {
        for (const RunLane& lane : lanes) {
            if (endOf(lane).buffer == buffer() && endOf(lane).group == endOf(lead).group &&
                (!isSource || lane.prefillRank == lead.prefillRank))
                m_lanes.push_back(&lane);
        }
        m_block = spanOf(lead, 1);
        for (const ViewId id : map.viewsOf(buffer()))
            widenTo(id);
    }

    void drawBuffer(Scene& scene, Rect box) const {
        const ByteAxis axis{{Bytes(), std::max(m_map.buffer(buffer()).size, m_block.end)}, box};
        scene.fill(box, Ink::Unused, m_isSource ? Subject{.buffer = buffer()} : Subject());
        std::vector<ByteRange> touched;
        for (const RunLane* lane : m_lanes) {
            const RunEnd& end = endOf(*lane);
            touched.push_back({spanOf(*lane, 1).begin, spanOf(*lane, std::max<Count>(lane->blocksAt(end), 1)).end});
        }
        for (const ByteRange& range : joinRanges(std::move(touched))) {
            const Rect band = axis.boxOf(range);
            scene.fill({band.x, band.y, std::max(band.width, 1.0), band.height}, inkOf(m_lead.role));
        }
        const Rect block = axis.boxOf(m_block);
        scene.funnel({box.x, box.bottom(), box.width, 12}, std::max(block.width, 1.0), block.x - box.x);
    }

    /// Returns how many runs the block has.
    Count drawBlock(Scene& scene, Rect box) const {
        const ByteAxis axis{m_block, box};
        scene.fill(box, Ink::Unused);
        Count runs = 0;
        for (const RunLane* lane : m_lanes) {
            if (!spanOf(*lane, 1).overlaps(m_block))
                continue;
            runs = checkedAdd(runs, runsInBlock(*lane));
            drawRunsOf(scene, axis, *lane);
        }
        if (m_isSource && m_view) {
            scene.area(box, {.group = endOf(m_lead).group, .buffer = buffer(), .view = m_view, .block = 1});
        }
        return runs;
    }

    [[nodiscard]] std::string blockTitle() const {
        return fmt::format("{} of one block, {}", titleOf(m_role), toText(m_block.size()));
    }

private:
    [[nodiscard]] const RunEnd& endOf(const RunLane& lane) const { return m_isSource ? lane.from : lane.to; }
    [[nodiscard]] BufferId buffer() const { return endOf(m_lead).buffer; }
    [[nodiscard]] Count stepsInBlock(const RunLane& lane) const {
        return std::clamp<Count>(lane.steps, 1, endOf(lane).stepsPerBlock);
    }
    [[nodiscard]] Count runsInBlock(const RunLane& lane) const {
        return checkedProduct(stepsInBlock(lane), lane.runsPerStep());
    }
    [[nodiscard]] ByteRange runAt(const RunLane& lane, Count id, Count index) const {
        const TransferRun run = runOf(lane, index / lane.runsPerStep(), index % lane.runsPerStep(), id, id);
        const Bytes begin = m_isSource ? run.from : run.to;
        return {begin, begin + run.length};
    }
    [[nodiscard]] ByteRange spanOf(const RunLane& lane, Count id) const {
        return {runAt(lane, id, 0).begin, runAt(lane, id, runsInBlock(lane) - 1).end};
    }

    /// Takes in the view's block, if the leading runs start there, so that what is not read shows too.
    void widenTo(ViewId id) {
        const View& whole = m_map.view(id);
        if (m_view || whole.layer != m_lead.layer)
            return;
        for (View part : splitKeyValue(whole)) {
            part.offset += part.blockStride();
            part.axes[part.blockAxis()].count = part.rowsPerBlock;
            const ByteRange span = part.span();
            if (m_view || !span.contains(m_block.begin))
                continue;
            m_role = span.end >= m_block.end ? part.role : m_lead.role;
            m_block = {span.begin, std::max(span.end, m_block.end)};
            m_view = id;
        }
    }

    void drawRunsOf(Scene& scene, const ByteAxis& axis, const RunLane& lane) const {
        const Count runs = runsInBlock(lane);
        const ByteRange span = spanOf(lane, 1);
        const Ink ink = inkOf(m_role);
        // What other prefill ranks give is paler.
        const double opacity = lane.prefillRank == m_lead.prefillRank ? 1 : 0.4;
        if (axis.pixels(span.size()) < 3 * static_cast<double>(runs)) {
            const double share = std::min((lane.length * runs).toDouble() / span.size().toDouble(), 1.0);
            scene.tint(axis.boxOf(span).slice(1 - share, share), ink, opacity);
            return;
        }
        for (Count index = 0; index < std::min<Count>(runs, 1024); ++index) {
            const Rect box = axis.boxOf(runAt(lane, 1, index));
            scene.tint({box.x, box.y, std::max(box.width - 1, 1.0), box.height}, ink, opacity);
            if (opacity == 1)
                scene.labelFill(box, ink, {toText(lane.length)});
        }
    }

    const MemoryMap& m_map;
    const RunLane& m_lead;
    bool m_isSource;
    std::vector<const RunLane*> m_lanes;
    ByteRange m_block;
    Role m_role = m_lead.role;
    std::optional<ViewId> m_view;
};

std::string_view meaningOfOrder(std::string_view order) {
    if (order == "NHD")
        return "A block is stored token by token, so some of its heads are a run for each token.";
    return order == "HND" ? "A block is stored head by head, so a range of its heads is one run." : "";
}

/// One stride order: its runs, and the two caches that they lie in.
struct OrderColumn {
    const OrderedRuns& runs;
    const Result& prefill;
    const Result& decode;
    Count mostRuns = 0; ///< Of the orders that are drawn together.
    bool isInUse = false;

    [[nodiscard]] Scene draw(double width, Rect column) const {
        Scene scene(width);
        const RunTotals totals = totalsOf(runs.lanes);
        double x = column.x;
        if (!runs.order.empty())
            x = drawChip(scene, {x, 1, column.width, 18}, runs.order, isInUse ? Ink::Accent : Ink::Weights) + 8;
        scene.label({x, 0, column.right() - x, 20},
                    fmt::format("{} of {}{}", counted(totals.runs, "run"), toText(totals.meanLength()),
                                totals.runsByLength.size() > 1 ? " on average" : ""),
                    {boldFont});
        double y = 24;
        if (mostRuns > 0) {
            const double share = static_cast<double>(totals.runs) / static_cast<double>(mostRuns);
            scene.fill({column.x, y, column.width, 10}, Ink::Panel);
            scene.fill({column.x, y, std::clamp(column.width * share, 2.0, column.width), 10}, Ink::Moved);
            y += 14;
        }
        const std::string setting =
            isInUse ? "" : fmt::format("With {}={}. ", flagNamesOf(prefill.scenario).strideOrder, runs.order);
        y = scene.paragraph({column.x, y, column.width}, setting + std::string(meaningOfOrder(runs.order)),
                            {smallFont, Ink::Muted});
        if (!runs.isSupported)
            y = scene.paragraph({column.x, y, column.width}, "The connector cannot read this order here.", {smallFont, Ink::Warning});
        // The first attention cache, and the first state.
        std::set<bool> shown;
        const std::vector<RunLane> lanes = drawnLanes();
        for (const RunLane& lane : lanes) {
            if (shown.insert(isState(lane.role)).second)
                y = drawBothEnds(scene, {column.x, y + 6, column.width}, lanes, lane);
        }
        scene.setHeight(y);
        return isInUse ? scene : std::move(scene).withoutSubjects();
    }

    [[nodiscard]] bool isInShownStage(const RunLane& lane) const {
        const Count tp = prefill.plan.tensorParallel;
        return lane.prefillRank / tp == prefill.plan.rank / tp &&
               lane.from.buffer.index < prefill.map.buffers().size() &&
               lane.to.buffer.index < decode.map.buffers().size() && lane.runCount() > 0 && !lane.length.isZero();
    }

    /// A whole block is drawn, though a window may have left the start of the request's first.
    [[nodiscard]] std::vector<RunLane> drawnLanes() const {
        std::vector<RunLane> lanes;
        for (RunLane lane : runs.lanes) {
            lane.from.skippedSteps = lane.to.skippedSteps = 0;
            if (isInShownStage(lane))
                lanes.push_back(std::move(lane));
        }
        return lanes;
    }

    double drawBothEnds(Scene& scene, Rect box, std::span<const RunLane> lanes, const RunLane& lead) const {
        const auto caption = [&](double y, std::string_view left, std::string_view right) {
            const double room = box.width - textWidth(right, smallBoldFont) - 8;
            scene.label({box.x, y, room, 16}, left, {smallFont, Ink::Muted});
            scene.label({box.x, y, box.width, 16}, right, {smallBoldFont, Ink::Text, Align::Right});
        };
        const RunsInBuffer source(prefill.map, lanes, lead, true);
        caption(box.y,
                fmt::format("Prefill rank {}, layer {}: the request in its buffer", lead.prefillRank, lead.layer), "");
        source.drawBuffer(scene, {box.x, box.y + 18, box.width, 12});
        const Count read = source.drawBlock(scene, {box.x, box.y + 42, box.width, barHeight});
        caption(box.y + 68, source.blockTitle(), "read in " + counted(read, "run"));
        const RunsInBuffer target(decode.map, lanes, lead, false);
        const Count written = target.drawBlock(scene, {box.x, box.y + 88, box.width, barHeight});
        caption(box.y + 114, fmt::format("Decode rank {}: {}", decode.plan.rank, target.blockTitle()),
                "written in " + counted(written, "run"));
        return box.y + 132;
    }
};

} // namespace

double drawOwnRuns(Scene& scene, double y, const Result& result, Count mostRuns) {
    const TransferReport& report = *result.transfer;
    if (report.runs.lanes.empty())
        return y;
    const Scene own =
        OrderColumn{report.runs, result, report.decode, mostRuns, true}.draw(scene.width(), {margin, 0, scene.innerWidth()});
    scene.append(own, y);
    return y + own.height();
}

double drawTransferRuns(Scene& scene, double y, const Result& result) {
    constexpr double gap = 24;
    const TransferReport& report = *result.transfer;
    const double width = report.otherOrder ? (scene.innerWidth() - gap) / 2 : scene.innerWidth();
    const Count most = report.otherOrder ? std::max(totalsOf(report.runs.lanes).runs, totalsOf(report.otherOrder->lanes).runs) : 0;
    const Scene own = OrderColumn{report.runs, result, report.decode, most, true}.draw(scene.width(), {margin, 0, width});
    scene.append(own, y);
    if (!report.otherOrder)
        return y + own.height();
    const auto replanned = [&](const Result& side) {
        try {
            return inspect(withStrideOrder(side.scenario, report.otherOrder->order));
        } catch (const InputError&) {
            return Result(); // A saved file can name an engine that this release lacks. Its counts still show.
        }
    };
    const Scene other = OrderColumn{*report.otherOrder, replanned(result), replanned(report.decode), most}.draw(
        scene.width(), {margin + width + gap, 0, width});
    scene.append(other, y);
    return y + std::max(own.height(), other.height());
}

} // namespace kvatlas
