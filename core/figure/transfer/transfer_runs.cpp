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

/// The runs that lie in one block of one side. The request is drawn with ids from 1 on.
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

    /// The block's first runs and what lies between them, under a funnel from the block's bar. Returns the y below.
    double drawCloseUp(Scene& scene, Rect bar) const {
        const Count shown = bar.width > 600 ? 3 : 2;
        if (runsInBlock(m_lead) <= 2 * shown)
            return bar.bottom();
        const ByteRange window{std::min(m_block.begin, runAt(m_lead, 1, 0).begin), runAt(m_lead, 1, shown).begin};
        if (window.end <= window.begin)
            return bar.bottom();
        scene.funnel({bar.x, bar.bottom(), bar.width, 14}, std::max(ByteAxis{m_block, bar}.pixels(window.size()), 1.0));
        const ByteAxis axis{window, {bar.x, bar.bottom() + 14, bar.width, barHeight}};
        Bytes reached = window.begin;
        for (Count index = 0; index <= shown; ++index) {
            const ByteRange run = runAt(m_lead, 1, index);
            if (reached < run.begin)
                drawNamedBytes(scene, axis, {reached, run.begin}, Ink::Unused);
            drawNamedBytes(scene, axis, run, inkOf(m_role));
            reached = run.end;
        }
        return axis.box.bottom();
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
        return fmt::format("one block's {}, {}", titleOf(m_role), toText(m_block.size()));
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

    /// The tokens and the heads that the bytes are, if they are just those.
    [[nodiscard]] std::pair<std::string, std::string> contentsOf(ByteRange range) const {
        const auto first = m_part ? elementAt(*m_part, range.begin) : std::nullopt;
        const auto last = m_part ? elementAt(*m_part, range.end - Bytes(1)) : std::nullopt;
        if (!first || !last)
            return {};
        std::pair<std::string, std::string> names;
        Bytes size = sizeOf(m_part->dtype);
        for (std::size_t index = 0; index < first->size(); ++index) {
            const Count from = (*first)[index];
            const Count to = (*last)[index];
            const AxisKind kind = m_part->axes[index].kind;
            if (to < from || (kind == AxisKind::Block && to != from))
                return {};
            size = size * (to - from + 1);
            if (kind == AxisKind::Token || kind == AxisKind::Head) {
                (kind == AxisKind::Token ? names.first : names.second) =
                    from == to ? fmt::format("{} {}", nameOf(kind), from)
                               : fmt::format("{}s {}-{}", nameOf(kind), from, to);
            }
        }
        return size == range.size() && !names.first.empty() && !names.second.empty() ? names : decltype(names)();
    }

    void drawNamedBytes(Scene& scene, const ByteAxis& axis, ByteRange range, Ink ink, double gap = 1) const {
        Rect box = axis.boxOf(range);
        box.width -= box.width > 2 ? gap : 0;
        scene.fill(box, ink);
        const auto [tokens, heads] = contentsOf(range);
        const std::string both = heads.empty() ? "" : fmt::format("{}, {}", tokens, heads);
        const std::string size = ink == Ink::Unused ? "" : toText(range.size());
        scene.labelFill(box, ink, {both.empty() || size.empty() ? both : both + ": " + size, both, heads, size});
    }

    /// Takes in the view's block, if the leading runs start there, so that what is not read shows too.
    void widenTo(ViewId id) {
        const View& whole = m_map.view(id);
        if (m_view || whole.layer != m_lead.layer)
            return;
        for (const View& plane : splitKeyValue(whole)) {
            View part = plane;
            part.offset += part.blockStride();
            part.axes[part.blockAxis()].count = part.rowsPerBlock;
            const ByteRange span = part.span();
            if (m_view || !span.contains(m_block.begin))
                continue;
            m_role = span.end >= m_block.end ? part.role : m_lead.role;
            m_block = {span.begin, std::max(span.end, m_block.end)};
            m_view = id;
            m_part = plane;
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
        // A page that is scaled down loses some gaps of one pixel, and runs that touch would look uneven.
        const bool touch = runs > 1 && lane.length * runs == span.size();
        const double gap = touch ? std::clamp(axis.pixels(lane.length) / 4, 1.0, 4.0) : 1;
        if (touch)
            scene.fill(axis.boxOf(span), Ink::Background);
        for (Count index = 0; index < std::min<Count>(runs, 1024); ++index) {
            const ByteRange run = runAt(lane, 1, index);
            const Rect box = axis.boxOf(run);
            if (opacity == 1)
                drawNamedBytes(scene, axis, run, ink, gap);
            else
                scene.tint({box.x, box.y, std::max(box.width - gap, 1.0), box.height}, ink, opacity);
        }
    }

    const MemoryMap& m_map;
    const RunLane& m_lead;
    bool m_isSource;
    std::vector<const RunLane*> m_lanes;
    ByteRange m_block;
    Role m_role = m_lead.role;
    std::optional<ViewId> m_view;
    std::optional<View> m_part; ///< Its K or its V, if it has both.
};

std::string meaningOfOrder(const OrderedRuns& runs, bool isSplitByHead) {
    if (runs.order != "NHD" && runs.order != "HND")
        return "";
    const bool isByToken = runs.order == "NHD";
    const std::string stored = isByToken ? "Stored token by token" : "Stored head by head";
    if (!isSplitByHead)
        return stored + ". A rank reads all the heads of a block, so this order cuts no run.";
    return fmt::format("{}, so a range of heads is one run for each {}.", stored, isByToken ? "token" : "block");
}

/// One stride order: its runs, and the two caches that they lie in.
struct OrderColumn {
    const OrderedRuns& runs;
    const Result& prefill;
    const Result& decode;
    Count mostRuns = 0; ///< Of the orders that are drawn together.
    bool isInUse = false;
    bool isNamed = true;
    std::string setting; ///< What tells it from the order beside it, if there is one.

    [[nodiscard]] Scene draw(double width, Rect column) const {
        Scene scene(width);
        const RunTotals totals = totalsOf(runs.lanes);
        double x = column.x;
        if (!runs.order.empty() && isNamed)
            x = drawChip(scene, {x, 1, column.width, 18}, runs.order, isInUse ? Ink::Text : Ink::Muted) + 8;
        scene.label({x, 0, column.right() - x, 20},
                    fmt::format("{} of {}{}", counted(totals.runs, "run"), toText(totals.meanLength()),
                                totals.runsByLength.size() > 1 ? " on average" : ""),
                    {boldFont});
        double y = 24;
        if (mostRuns > 0) {
            const double share = static_cast<double>(totals.runs) / static_cast<double>(mostRuns);
            scene.fill({column.x, y, column.width, 10}, Ink::Panel);
            scene.fill({column.x, y, std::clamp(column.width * share, 2.0, column.width), 10}, Ink::Muted);
            y += 14;
        }
        y = scene.paragraph({column.x, y, column.width}, setting + meaningOfOrder(runs, isSplitByHead()),
                            {smallFont, Ink::Muted});
        if (!runs.isSupported)
            y = scene.paragraph({column.x, y, column.width}, "The connector cannot read this order here.",
                                {smallFont, Ink::Warning});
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

    /// Whether the two sides hold different numbers of heads on a rank.
    [[nodiscard]] bool isSplitByHead() const {
        const auto parts = [](const Result& side, GroupId group) {
            return side.plan.tensorParallel / std::max<Count>(side.map.group(group).copies, 1);
        };
        const std::vector<RunLane> lanes = drawnLanes();
        return lanes.empty() || std::ranges::any_of(lanes, [&](const RunLane& lane) {
                   return !isState(lane.role) && parts(prefill, lane.from.group) != parts(decode, lane.to.group);
               });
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
            scene.label({box.x, y, room, 16},
                        textWidth(left, smallFont) <= room ? left : left.substr(0, left.find(':')),
                        {smallFont, Ink::Muted});
            scene.label({box.x, y, box.width, 16}, right, {smallBoldFont, Ink::Text, Align::Right});
        };
        const RunsInBuffer source(prefill.map, lanes, lead, true);
        const Rect read{box.x, box.y + 18, box.width, barHeight};
        caption(box.y, fmt::format("Prefill rank {}: {}", lead.prefillRank, source.blockTitle()),
                "read in " + counted(source.drawBlock(scene, read), "run"));
        const double y = source.drawCloseUp(scene, read) + 8;
        const RunsInBuffer target(decode.map, lanes, lead, false);
        const Rect written{box.x, y + 18, box.width, barHeight};
        caption(y, fmt::format("Decode rank {}: {}", decode.plan.rank, target.blockTitle()),
                "written in " + counted(target.drawBlock(scene, written), "run"));
        return written.bottom() + 4;
    }
};

} // namespace

double drawOwnRuns(Scene& scene, double y, const Result& result, Count mostRuns) {
    const TransferReport& report = *result.transfer;
    if (report.runs.lanes.empty())
        return y;
    const Scene own = OrderColumn{report.runs, result, report.decode, mostRuns, true, false}.draw(
        scene.width(), {margin, 0, scene.innerWidth()});
    scene.append(own, y);
    return y + own.height();
}

double drawTransferRuns(Scene& scene, double y, const Result& result) {
    constexpr double gap = 24;
    const TransferReport& report = *result.transfer;
    // An order that takes as many runs has nothing to show.
    const bool showsOther =
        report.otherOrder && totalsOf(report.otherOrder->lanes).runs != totalsOf(report.runs.lanes).runs;
    const double width = showsOther ? (scene.innerWidth() - gap) / 2 : scene.innerWidth();
    const Count most =
        showsOther ? std::max(totalsOf(report.runs.lanes).runs, totalsOf(report.otherOrder->lanes).runs) : 0;
    const Scene own =
        OrderColumn{report.runs, result, report.decode, most, true, true, showsOther ? "This layout. " : ""}.draw(
            scene.width(), {margin, 0, width});
    scene.append(own, y);
    if (!showsOther)
        return y + own.height();
    const auto replanned = [&](const Result& side) {
        try {
            return inspect(withStrideOrder(side.scenario, report.otherOrder->order));
        } catch (const InputError&) {
            return Result(); // A saved file can name an engine that this release lacks. Its counts still show.
        }
    };
    const std::string setting =
        fmt::format("With {}={}. ", flagNamesOf(result.scenario).strideOrder, report.otherOrder->order);
    const Scene other =
        OrderColumn{*report.otherOrder, replanned(result), replanned(report.decode), most, false, true, setting}.draw(
            scene.width(), {margin + width + gap, 0, width});
    scene.append(other, y);
    return y + std::max(own.height(), other.height());
}

} // namespace kvatlas
