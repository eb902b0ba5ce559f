#include "figure/compare/map_pair.h"

#include "base/text.h"
#include "figure/charts/cards.h"
#include "figure/compare/compare_wording.h"
#include "figure/map/map_head.h"
#include "map/strides.h"
#include "pipeline/verdict/verdict.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr double pairLaneHeight = 28;
constexpr double pairRulerHeight = 34;

/// "K and V: block stride 160 KiB → 320 KiB"
std::string movedText(const MovedTensors& moved) {
    return roleNames(moved.roles) + ": " + moved.how;
}

/// A bracket under the bytes of each tensor that moved. The later side says how, so the earlier has words only for what
/// is gone. Returns the y below.
double drawMoves(Scene& scene, const ByteAxis& axis, std::vector<MovedTensors> moves, bool isAfter) {
    std::ranges::stable_partition(moves, [](const MovedTensors& moved) { return moved.how == "gone"; });
    double y = axis.box.y;
    for (const MovedTensors& moved : moves) {
        for (const ByteRange& span : moved.spans) {
            if (!span.overlaps(axis.visible))
                continue;
            const Rect box = axis.at(y, 2).boxOf(span);
            scene.fill({box.x, y + 2, std::max(box.width, 2.0), 2}, Ink::Accent);
            if (span.begin >= axis.visible.begin)
                scene.fill({box.x, y - 2, 2, 4}, Ink::Accent);
            if (span.end <= axis.visible.end)
                scene.fill({std::max(box.x, box.right() - 2), y - 2, 2, 4}, Ink::Accent);
        }
        scene.explain({axis.box.x, y - 2, axis.box.width, 8}, movedText(moved));
        if (isAfter || moved.how == "gone")
            y = scene.paragraph({axis.box.x, y + 5, axis.box.width}, movedText(moved), {smallBoldFont, Ink::Accent}) +
                3;
    }
    return isAfter || moves.back().how == "gone" ? y : y + 7;
}

} // namespace

double drawSideName(Scene& scene, Rect room, std::string_view name, bool isAfter) {
    return drawChip(scene, room, name, isAfter ? Ink::Text : Ink::Muted);
}

MapPair::Side MapPair::sideOf(const Comparison& comparison, const TensorMoves& moves, bool isAfter) {
    const std::shared_ptr<const Result>& result = isAfter ? comparison.after : comparison.before;
    Side side{isAfter ? comparison.names.after : comparison.names.before, result, MapFigure(*result),
              verdictOf(*result).headline};
    // The layers of two models have nothing to do with each other.
    const bool isOneModel = comparison.before->plan.model == comparison.after->plan.model ||
                            comparison.before->scenario.modelName == comparison.after->scenario.modelName;
    for (const Fold& fold : side.map.folds())
        side.moves.push_back(isOneModel ? moves.in(fold.front().buffer, isAfter) : std::vector<MovedTensors>());
    return side;
}

MapPair::MapPair(const Comparison& comparison)
    : m_sides([&comparison] {
          const TensorMoves moves(comparison.before->map, comparison.after->map);
          return std::array{sideOf(comparison, moves, false), sideOf(comparison, moves, true)};
      }()),
      m_ordersDiffer(comparison.strideOrders().has_value()) {}

double MapPair::drawSideHead(Scene& scene, bool isAfter, const PairOptions& options) const {
    const Side& side = m_sides.at(isAfter ? 1 : 0);
    const MemoryMap& map = side.result->map;
    const Rect line{margin, 4, scene.innerWidth() - (isAfter ? 0 : options.linkRoom), 20};
    const double x = drawSideName(scene, {line.x, line.y, line.width / 2, line.height}, side.name, isAfter) + 10;
    if (options.barsOnly)
        return line.bottom() + 4;
    std::string totals;
    if (!map.buffers().empty())
        totals = Budgeted(map.pool())(map.allocatedBytes()) + " in " + counted(map.buffers().size(), "buffer");
    const double width = std::min(textWidth(totals, boldFont), line.right() - x);
    scene.label({x, line.y, width, line.height}, totals, {boldFont});
    // Each remark joins the line while there is room, so that both maps fit a small window.
    double left = x + width + (totals.empty() ? 0 : 12);
    double bottom = line.bottom();
    const auto remark = [&](const std::string& text, TextStyle style) {
        const double needed = textWidth(text, style.font);
        if (left + needed <= line.right())
            scene.label({left, line.y, needed, line.height}, text, style);
        else
            bottom = scene.paragraph({line.x, bottom + 2, scene.innerWidth()}, text, style);
        left += needed + 12;
    };
    if (const std::optional<Verification>& check = side.result->verification)
        remark(verificationText(*side.result), {smallBoldFont, check->corruptedBlocks == 0 ? Ink::Good : Ink::Error});
    if (options.withVerdicts)
        remark(side.verdict, {smallFont, Ink::Muted});
    return bottom + 2;
}

MapBody MapPair::drawSide(bool isAfter, const PairOptions& options, const ByteAxis& axis) const {
    const Side& side = m_sides.at(isAfter ? 1 : 0);
    const Result& result = *side.result;
    MapBody body{Scene(options.width)};
    double y = drawSideHead(body.scene, isAfter, options);
    const std::vector<Fold>& folds = side.map.folds();
    if (folds.empty())
        y = body.scene.paragraph({margin, y + 2, body.scene.innerWidth()}, whyNoBuffers(result),
                                 {bodyFont, Ink::Muted}) +
            6;

    Subject selection = isAfter ? options.selection : Subject();
    if (const Subject finding = subjectOfRule(result, options.rule); !finding.isEmpty())
        selection = finding;
    const std::optional<Place> focus =
        selection.finding ? result.review.findings.at(*selection.finding).focus : std::nullopt;
    const std::optional<BufferId> wanted = focus ? focus->buffer : selection.buffer;
    const RowDrawing drawing{body.scene, body.tracks, result, selection, axis};
    std::size_t shownRows = 0;
    std::size_t hidden = 0;
    for (std::size_t index = 0; index < folds.size(); ++index) {
        const Fold& fold = folds[index];
        const auto chosen = std::ranges::find_if(fold, [&](const BufferRow& each) { return each.buffer == wanted; });
        const BufferRow& row = chosen == fold.end() ? fold.front() : *chosen;
        if (options.barsOnly &&
            (result.map.tableOf(row.buffer) || result.map.buffer(row.buffer).size <= axis.visible.begin))
            continue;
        if (++shownRows > options.mostRows && chosen == fold.end()) {
            hidden += fold.size();
            continue;
        }
        const ShownRow shown{&row, fold, &fold, shownLanes(row, true, selection.group)};
        if (options.barsOnly) {
            y = drawing.drawBars(y, row, shown.lanes) + 2;
            continue;
        }
        drawing.draw(y, shown);
        y += drawing.heightOf(shown);
        if (!side.moves[index].empty())
            y = drawMoves(body.scene, axis.at(y - 5, 0), side.moves[index], isAfter);
    }
    if (hidden > 0) {
        y = body.scene.paragraph({axis.box.x, y, axis.box.width},
                                 fmt::format("and {} of other kinds", counted(hidden, "buffer")),
                                 {smallFont, Ink::Muted}) +
            2;
    }
    body.rowsHeight = y;
    body.scene.setHeight(y);
    return body;
}

std::vector<Segment> MapPair::legend() const {
    std::vector<Segment> entries;
    const auto add = [&](std::string_view label, Ink ink) {
        if (std::ranges::count(entries, label, &Segment::label) == 0)
            entries.push_back({.label = std::string(label), .ink = ink});
    };
    for (const Side& side : m_sides) {
        for (const Fold& fold : side.map.folds()) {
            for (const ViewId id : side.result->map.viewsOf(fold.front().buffer)) {
                for (const View& part : splitKeyValue(side.result->map.view(id)))
                    add(titleOf(part.role), inkOf(part.role));
            }
        }
    }
    for (const Side& side : m_sides) {
        for (const Category category : {Category::PagePadding, Category::HeadPadding, Category::AlignmentPadding}) {
            if (!side.result->ledger[category].isZero())
                add(titleOf(category), inkOf(category));
        }
    }
    return entries;
}

PairDrawing MapPair::draw(const PairOptions& options) const {
    // Each side leaves room for the loupes that it needs.
    const Rect old = m_sides[0].map.ruler({.width = options.width}).box;
    const Rect now = m_sides[1].map.ruler({.width = options.width}).box;
    const double left = std::max(old.x, now.x);
    const ByteAxis axis{options.zoom.value_or(ByteRange{Bytes(), extent()}),
                        {left, 0, std::max(std::min(old.right(), now.right()) - left, 16.0), pairLaneHeight}};
    PairDrawing drawing{Scene(options.width), axis, {drawSide(false, options, axis), drawSide(true, options, axis)}};
    Scene& scene = drawing.scene;
    scene.append(Scene(drawing.bodies[0].scene).withoutSubjects(), 0);
    const double y = scene.height() + 4;
    drawing.ruler = axis.at(y, pairRulerHeight);
    if (!isEmpty()) {
        scene.add(Shape::Card, {margin, y, scene.innerWidth(), pairRulerHeight - 6}, Ink::Panel);
        scene.label({margin + 8, y, mapGutter - margin - 16, pairRulerHeight - 6},
                    options.zoom ? toText(axis.visible.size()) + " in view" : "Offset in each buffer",
                    {options.zoom ? smallBoldFont : smallFont, options.zoom ? Ink::Text : Ink::Muted});
        scene.fill({left, y, axis.box.width, 1}, Ink::Muted);
        drawTicks(scene, {left, y, axis.box.width, 20}, axis.visible);
        for (const Tick& tick : byteTicks(axis.visible, axis.box.width))
            scene.fill({std::min(axis.xOf(tick.at), axis.box.right() - 1), y + pairRulerHeight - 10, 1, 4}, Ink::Muted);
    }
    drawing.tops[1] = y + (isEmpty() ? 0 : pairRulerHeight);
    scene.append(drawing.bodies[1].scene, drawing.tops[1]);
    if (!options.barsOnly && !isEmpty())
        scene.setHeight(drawLegend(scene, {left, scene.height() + 2, options.width - margin - left}, legend()));
    return drawing;
}

std::optional<ByteRange> MapPair::zoomFor(std::string_view rule) const {
    for (const Side* side : {&m_sides[1], &m_sides[0]}) {
        const std::optional<std::size_t> index = subjectOfRule(*side->result, rule).finding;
        if (!index)
            continue;
        const Finding& finding = side->result->review.findings[*index];
        if (finding.collisions.empty())
            return side->map.zoomFor({.finding = index});
        // Three blocks of each show why the two do not line up.
        const Collision& pair = finding.collisions.front();
        const MemoryMap& map = side->result->map;
        const Bytes pitch = std::max(map.view(pair.first.view).blockStride(), map.view(pair.second.view).blockStride());
        return rangeAround(pair.bytes.begin, pitch * 3, extent());
    }
    return std::nullopt;
}

std::optional<MapPair::CloseUp> MapPair::closeUp() const {
    for (const Side* side : {&m_sides[1], &m_sides[0]}) {
        for (const Finding& finding : side->result->review.findings) {
            if (const auto bytes = finding.collisions.empty() ? std::nullopt : zoomFor(finding.rule))
                return CloseUp{"The first collision", *bytes, finding.rule};
        }
    }
    // An order shows within one block, and another stride over a few.
    const Side& later = m_sides[1];
    for (std::size_t index = 0; index < later.moves.size(); ++index) {
        const BufferId buffer = later.map.folds()[index].front().buffer;
        for (const ViewId id : later.moves[index].empty() ? std::vector<ViewId>() : later.result->map.viewsOf(buffer)) {
            const View view = splitKeyValue(later.result->map.view(id)).front();
            if (m_ordersDiffer && !layoutName(view))
                continue;
            const Bytes size = m_ordersDiffer ? view.bytesPerBlock() : view.blockStride() * 4;
            // Block 0 is the null block.
            const Bytes begin = view.offset + (m_ordersDiffer ? view.blockStride() : Bytes());
            if (size * 2 < extent())
                return CloseUp{m_ordersDiffer ? "One block" : "The first blocks",
                               rangeAround(begin + size / 2, size, extent())};
        }
    }
    return std::nullopt;
}

std::pair<const Result*, Subject> MapPair::subjectAt(const PairDrawing& drawing, double x, double y) const {
    const std::size_t index = y < drawing.tops[1] ? 0 : 1;
    const Side& side = m_sides.at(index);
    return {side.result.get(), side.map.subjectAt(drawing.bodies.at(index), x, y - drawing.tops.at(index))};
}

} // namespace kvatlas
