#include "figure/map/map_figure.h"

#include "base/text.h"
#include "figure/charts/cards.h"
#include "figure/charts/chart.h"
#include "figure/map/map_head.h"
#include "figure/map/plane_drawing.h"
#include "figure/wording/wording.h"

#include <cmath>
#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr double tallestLane = 176;
constexpr double tallestBlockBar = 88;
constexpr double firstBlocksHeight = 136;
constexpr std::size_t mostOpenLanes = 8;

/// The ranges of a lane that hold lit views: its own, or those in the same place in the rows and lanes that it speaks
/// for.
std::vector<ByteRange> litRanges(const ShownRow& shown, const ShownLane& lane, const std::set<ViewId>& lit) {
    const std::vector<Plane>& planes = lane.lane->planes;
    std::vector<bool> isLit(planes.size());
    for (const BufferRow& row : shown.alike) {
        for (const Lane* alike : lane.alike) {
            const Lane& other = row.lanes.at(static_cast<std::size_t>(alike - shown.row->lanes.data()));
            for (std::size_t index = 0; index < std::min(planes.size(), other.planes.size()); ++index) {
                isLit[index] = isLit[index] || std::ranges::any_of(other.planes[index].strips, [&](const Strip& strip) {
                                   return lit.contains(strip.view);
                               });
            }
        }
    }
    std::vector<ByteRange> ranges;
    for (std::size_t index = 0; index < planes.size(); ++index) {
        if (isLit[index] && index > 0 && isLit[index - 1])
            ranges.back().end = std::max(ranges.back().end, planes[index].range.end);
        else if (isLit[index])
            ranges.push_back(planes[index].range);
    }
    return ranges;
}

/// Outlines them on the tracks that are drawn. Returns whether the row has any.
bool drawLitViews(MapBody& body, const ShownRow& shown, const std::set<ViewId>& lit) {
    bool hasAny = false;
    for (const ShownLane& lane : shown.lanes) {
        const auto track = std::ranges::find(body.tracks, lane.lane, &Track::lane);
        for (const ByteRange range : litRanges(shown, lane, lit)) {
            hasAny = true;
            if (track == body.tracks.end() || !range.overlaps(track->axis.visible))
                continue;
            Rect box = track->axis.boxOf(range);
            box.width = std::max(box.width, 2.0);
            outlineOnInk(body.scene, box.inset(-1, -1), Ink::Accent);
        }
    }
    return hasAny;
}

/// One entry for each ink that is drawn.
std::vector<Segment> legendOf(const Result& result) {
    std::vector<Segment> legend;
    std::set<Role> listed;
    for (const View& view : result.map.views()) {
        const bool isSplit = std::ranges::count(view.axes, AxisKind::KeyValue, &Axis::kind) > 0;
        for (const Role role : {isSplit ? Role::Key : view.role, isSplit ? Role::Value : view.role}) {
            if (!listed.insert(role).second)
                continue;
            if (const auto same = std::ranges::find(legend, inkOf(role), &Segment::ink); same != legend.end())
                same->label.append(", ").append(titleOf(role));
            else
                legend.push_back({.label = std::string(titleOf(role)), .ink = inkOf(role)});
        }
    }
    if (std::ranges::any_of(result.review.findings, [](const Finding& each) { return !each.collisions.empty(); }))
        legend.push_back({.label = "Collision", .ink = Ink::Collision});
    for (const Segment& segment : ledgerBar(result).segments) {
        if (patternOf(segment.ink) != Pattern::Solid) // Waste, which is hatched.
            legend.push_back(segment);
    }
    return legend;
}

} // namespace

MapFigure::MapFigure(const Result& result) : m_result(result), m_folds(foldBuffers(result)), m_blocks(result.map) {
    for (const MappedBuffer& buffer : result.map.buffers()) {
        if (!result.map.pool().tensors.at(buffer.tensor.index).table)
            m_extent = std::max(m_extent, buffer.size);
        if (buffer.isReservation())
            continue;
        m_hasHeadSlack = m_hasHeadSlack || !headSlackOf(buffer).isZero();
        m_hasTailSlack = m_hasTailSlack || (!buffer.slack.empty() && buffer.slack.back().end == buffer.size);
    }
    for (const View& view : result.map.views())
        m_extent = std::max(m_extent, view.span().end);
    m_headline = mapHeadline(result, m_folds);
    m_showsEveryLane = m_folds.size() == 1 && m_folds[0].size() == 1 && m_folds[0][0].lanes.size() <= mostOpenLanes;
}

ByteAxis MapFigure::ruler(const MapOptions& options) const {
    const double left = mapGutter + (m_hasHeadSlack ? loupeWidth : 0);
    const double right = options.width - margin - (m_hasTailSlack ? loupeWidth : 0);
    return {options.zoom.value_or(ByteRange{Bytes(), m_extent}), {left, 0, std::max(right - left, 16.0), 0}};
}

MapHead MapFigure::head(const MapOptions& options) const {
    MapHead head{Scene(options.width), {{Bytes(), m_extent}, {}}};
    Scene& scene = head.scene;
    double y = options.rowsOnly ? 4 : drawLeadingFault(scene, 8, m_result, options.withLinks);
    if (m_folds.empty()) {
        const Rect text{margin, y + 8, options.width - 2 * margin};
        y = scene.paragraph(text, whyNoBuffers(m_result), {bodyFont, Ink::Muted}) + 8;
        if (const BarChart device = deviceChart(m_result); !device.bars.empty()) {
            drawChart(scene, {text.x, y, text.width, chartHeight(device)}, device);
            y = drawLegend(scene, {text.x + chartGutter, y + chartHeight(device), text.width - chartGutter},
                           device.bars.front().segments);
        }
        scene.setHeight(y + 8);
        return head;
    }
    if (!options.rowsOnly && scene.marks().empty())
        y = drawHeadline(scene, y, m_headline) + 4;
    if (!options.rowsOnly)
        y = drawWholeCache(scene, y, m_result, m_folds, options.selection.buffer);
    const ByteAxis axis = ruler(options);
    head.minimap.box = {axis.box.x, y, axis.box.width, 8};
    const Rect name{margin, y - 4, mapGutter - margin - 8, 16};
    scene.label({name.x, y + 14, name.width, 16}, "Offset in each buffer", {smallFont, Ink::Muted});
    if (!options.zoom && options.withLinks) {
        const std::string brief = "Wheel zooms  ·  drag on the ruler measures";
        labelFirstThatFits(scene, {axis.box.x, y - 5, axis.box.width, 14},
                           {fmt::format("{}  ·  double-click goes to a {}", brief, idNoun(m_result.map.pool())), brief},
                           {smallFont, Ink::Muted, Align::Right});
    }
    if (options.zoom) {
        scene.label(name, toText(axis.visible.size()) + " in view", {smallBoldFont});
        if (options.withLinks)
            head.fitLink = drawLink(scene, name, "Fit (0)");
        scene.add(Shape::Card, head.minimap.box.inset(0, 1), Ink::Unused);
        Rect window = head.minimap.boxOf(axis.visible);
        window.width = std::max(window.width, 4.0);
        window.x = std::min(window.x, axis.box.right() - window.width);
        scene.fill(window.inset(0, -1), Ink::Accent);
    }
    scene.fill({axis.box.x, y + 10, axis.box.width, 1}, Ink::Muted);
    head.ruler = axis.at(y + 10, 22);
    const Rect taken = options.measured ? drawMeasuredLength(scene, head.ruler, options.measured->range) : Rect();
    drawTicks(scene, {axis.box.x, y + 10, axis.box.width, 20}, axis.visible, taken);
    scene.setHeight(y + 32);
    return head;
}

bool MapFigure::concerns(const Subject& selection, const BufferRow& row) const {
    if (selection.buffer || !selection.finding)
        return selection.buffer == row.buffer;
    const Finding& finding = m_result.review.findings.at(*selection.finding);
    return (finding.focus && finding.focus->buffer == row.buffer) ||
           std::ranges::find(finding.buffers, row.buffer) != finding.buffers.end();
}

std::vector<ShownRow> MapFigure::shownRows(const MapOptions& options) const {
    std::optional<BufferId> wanted = options.selection.buffer;
    if (options.selection.finding && m_result.review.findings.at(*options.selection.finding).focus)
        wanted = m_result.review.findings[*options.selection.finding].focus->buffer;
    std::vector<ShownRow> rows;
    for (const Fold& fold : m_folds) {
        if (options.unfolded.contains(fold.front().buffer)) {
            for (const BufferRow& row : fold)
                rows.push_back({&row, {&row, 1}, &fold, shownLanes(row, false, std::nullopt)});
            continue;
        }
        const auto chosen = std::ranges::find_if(fold, [&](const BufferRow& row) { return row.buffer == wanted; });
        const BufferRow& row = chosen == fold.end() ? fold.front() : *chosen;
        rows.push_back({&row, fold, &fold, shownLanes(row, !m_showsEveryLane, options.selection.group)});
    }
    return rows;
}

std::vector<const Lane*> MapFigure::lanes(const MapOptions& options) const {
    std::vector<const Lane*> lanes;
    for (const ShownRow& shown : shownRows(options)) {
        for (const ShownLane& each : shown.lanes)
            lanes.push_back(each.lane);
    }
    return lanes;
}

double MapFigure::drawFirstCollision(MapBody& body, const MapOptions& options, const ByteAxis& axis) const {
    for (const Fold& fold : m_folds) {
        for (const BufferRow& row : fold) {
            if (!row.collision)
                continue;
            const Collision& pair = m_result.review.findings[*row.collision].collisions.front();
            if (pair.buffer != row.buffer)
                continue;
            const MemoryMap& map = m_result.map;
            const View& first = map.view(pair.first.view);
            const View& second = map.view(pair.second.view);
            const Bytes shown = std::max(first.blockStride(), second.blockStride()) * 3;
            const ByteAxis loupe{rangeAround(pair.bytes.begin, shown, m_extent), axis.box};
            double y = drawHeading(body.scene, axis.box.y, "The first pair, magnified",
                                   blockText(map, pair.first) + " and " + blockText(map, pair.second));
            const Rect callout{axis.box.x, y - 2, axis.box.width, 16};
            y += 16;
            const double top = y;
            std::vector<ShownLane> pairLanes = shownLanes(row, false, std::nullopt);
            std::erase_if(pairLanes, [&](const ShownLane& each) {
                return each.lane->group != first.group && each.lane->group != second.group;
            });
            y = RowDrawing{body.scene, body.tracks, m_result, options.selection, loupe}.drawBars(y, row, pairLanes);
            const ByteAxis bars = loupe.at(top, y - top - 2);
            const Rect marked = bars.boxOf(pair.bytes).inset(-2, -2);
            // No request is given block 0, so what lies on it only distracts from the pair.
            const View& wider = first.blockStride() > second.blockStride() ? first : second;
            if (const ByteRange null{wider.offset, wider.offset + wider.blockStride()};
                null.overlaps(loupe.visible) && null.end <= pair.bytes.begin) {
                const Rect box = bars.boxOf(null);
                body.scene.fill(box, Ink::Veil);
                labelFirstThatFits(body.scene, {box.x, callout.y, box.width - 8, callout.height},
                                   {"null block 0, which no request is given", "null block 0"},
                                   {smallFont, Ink::Muted});
            }
            body.scene.outline(marked, Ink::Text, 2);
            labelFirstThatFits(
                body.scene, {marked.x, callout.y, callout.right() - marked.x, callout.height},
                {fmt::format("Block {} on block {}", grouped(pair.first.block), grouped(pair.second.block)),
                 "The pair"},
                {smallBoldFont});
            drawTicks(body.scene, {axis.box.x, y, axis.box.width, 20}, loupe.visible);
            return y + 28;
        }
    }
    return axis.box.y;
}

double MapFigure::drawFirstBlocks(MapBody& body, const MapOptions& options, const ByteAxis& axis) const {
    const BufferRow& row = m_folds.front().front();
    if (row.lanes.empty() || row.lanes.front().planes.empty())
        return axis.box.y;
    const Lane& lane = row.lanes.front();
    const Plane& plane = lane.planes.front();
    const Count blocks = std::min<Count>(plane.blocks, 8);
    const double y =
        drawHeading(body.scene, axis.box.y, fmt::format("The first {}, magnified", counted(blocks, plane.noun)),
                    fmt::format("one every {} in buffer {}", toText(plane.pitch), row.buffer.index));
    const ByteAxis loupe{{plane.range.begin, plane.page(blocks).begin}, axis.box};
    const double below =
        RowDrawing{body.scene, body.tracks, m_result, options.selection, loupe}.drawNamedLane(y, row, {&lane, {&lane}});
    drawTicks(body.scene, {axis.box.x, below, axis.box.width, 20}, loupe.visible);
    return below + 28;
}

MapBody MapFigure::drawBody(const MapOptions& options, const Heights& heights) const {
    MapBody body{Scene(options.width)};
    Scene& scene = body.scene;
    const ByteAxis axis = ruler(options).at(0, heights.lane);
    const RowDrawing drawing{scene, body.tracks, m_result, options.selection, axis};
    const std::vector<ShownRow> rows = shownRows(options);
    const auto isConcerned = [&](const ShownRow& shown) { return concerns(options.selection, *shown.row); };
    // A block id has bytes in every row, so then none is dimmed.
    const bool dims = !options.selection.block && std::ranges::any_of(rows, isConcerned);
    const std::set<ViewId> lit(options.lit.begin(), options.lit.end());
    double y = 0;
    for (const ShownRow& shown : rows) {
        const Rect box{0, y, options.width, drawing.heightOf(shown)};
        y = box.bottom();
        if (!body.selectedRow && isConcerned(shown))
            body.selectedRow = box;
        const bool isInView =
            !options.height || (box.bottom() >= options.top && box.y <= options.top + *options.height);
        if (isInView)
            drawing.draw(box.y, shown);
        if (!lit.empty() && (isInView || !body.litRow) && drawLitViews(body, shown, lit) && !body.litRow)
            body.litRow = box;
        if (!isInView)
            continue;
        const bool isFolded = !options.unfolded.contains(shown.fold->front().buffer);
        const bool hidesSome = shown.alike.size() > 1 || shown.lanes.size() < shown.row->lanes.size();
        if (isFolded ? hidesSome : shown.row == &shown.fold->front()) {
            scene.add(isFolded ? Shape::Chevron : Shape::Pin,
                      isFolded ? Rect{margin + 2, box.y + 5, 7, 10} : Rect{margin, box.y + 7, 10, 7}, Ink::Muted);
            scene.area({margin - 8, box.y, mapGutter - margin + 8, 20}, {.fold = shown.fold->front().buffer});
        }
        if (dims && !isConcerned(shown))
            scene.fill(box, Ink::Veil);
    }
    body.rowsHeight = y;
    if (options.measured)
        drawMeasuredBand(scene, axis.at(0, y - 8), options.measured->range);
    if (!options.rowsOnly) {
        y = drawLegend(scene, {axis.box.x, y - 4, options.width - margin - axis.box.x}, legendOf(m_result)) + 4;
        if (!options.zoom)
            y = drawFirstCollision(body, options, axis.at(y + 4, heights.lane));
        if (heights.withFirstBlocks && !options.zoom)
            y = drawFirstBlocks(body, options, axis.at(y + 4, 56));
        y = m_blocks.draw(scene, {mapGutter, y + 4, options.width - margin - mapGutter, heights.blockBar});
    }
    scene.setHeight(y);
    return body;
}

MapBody MapFigure::body(const MapOptions& options) const {
    if (m_folds.empty())
        return {Scene(options.width)};
    Heights heights;
    if (!options.height)
        return drawBody(options, heights);
    // Lanes take their height from the map at rest, so that zooming and selecting move nothing up or down.
    // Only its measures are wanted, so it is scrolled to where no row is drawn.
    const MapOptions atRest{.width = options.width, .unfolded = options.unfolded, .top = -2, .height = 1};
    const MapBody resting = drawBody(atRest, heights);
    const bool showsPair = !resting.tracks.empty();
    double spare = *options.height - resting.scene.height() - 8;
    heights.withFirstBlocks = !showsPair && spare >= 1.6 * firstBlocksHeight;
    spare -= heights.withFirstBlocks ? firstBlocksHeight : 0;

    const auto rows = static_cast<double>(std::max<std::size_t>(lanes(atRest).size() + resting.tracks.size(), 1));
    const auto bars = static_cast<double>(m_blocks.barCount());
    const double barGrowth = std::clamp(std::floor(spare / (2 * rows + bars)), 0.0, tallestBlockBar - heights.blockBar);
    // Few rows deserve to be tall even when the figures below them must then be scrolled to.
    const double least = showsPair ? 0 : std::clamp((*options.height * 0.55 - resting.rowsHeight) / rows, 0.0, 14.0);
    heights.lane += std::floor(std::clamp((spare - bars * barGrowth) / rows, least, tallestLane - heights.lane));
    heights.blockBar += barGrowth;
    return drawBody(options, heights);
}

Scene MapFigure::whole(const MapOptions& options) const {
    Scene scene = head(options).scene;
    scene.append(body(options).scene, scene.height());
    if (options.measured)
        scene.append(measureBar(*options.measured, options.width, false).scene, scene.height());
    return scene;
}

Subject MapFigure::subjectAt(const MapBody& body, double x, double y) const {
    const Subject marked = body.scene.subjectAt(x, y);
    const auto track =
        std::ranges::find_if(body.tracks, [&](const Track& each) { return each.axis.box.contains(x, y); });
    if (track == body.tracks.end() || marked.category == Category::Stranded || marked.finding || marked.offset ||
        marked.isEmpty())
        return marked;
    const Bytes offset = track->axis.offsetAt(x);
    if (track->lane == nullptr)
        return marked;
    Subject subject = track->lane->subjectAt(offset);
    if (!subject.block)
        subject.category = marked.category;
    // In a band, the height tells the role and the x tells only the block.
    if (subject.block && marked.view && !marked.block && marked.view != subject.view) {
        const View& view = m_result.map.view(*marked.view);
        return track->lane->subjectAt(view.offset + view.blockStride() * *subject.block);
    }
    return subject;
}

ByteRange MapFigure::spanOfBlock(Count block) const {
    ByteRange span{m_extent, Bytes()};
    for (const Lane* lane : lanes({})) {
        for (const Plane& plane : lane->planes) {
            if (block < plane.blocks)
                span = {std::min(span.begin, plane.page(block).begin), std::max(span.end, plane.page(block).end)};
        }
    }
    return span.begin < span.end ? span : ByteRange{Bytes(), m_extent};
}

std::optional<ByteRange> MapFigure::zoomFor(const Subject& subject) const {
    const MemoryMap& map = m_result.map;
    const auto pitchIn = [&](BufferId buffer) {
        Bytes pitch;
        for (const ViewId id : map.viewsOf(buffer))
            pitch = std::max(pitch, map.view(id).blockStride());
        return pitch;
    };
    ByteRange range{Bytes(), m_extent};
    if (subject.buffer && subject.offset) {
        range = rangeAround(*subject.offset, pitchIn(*subject.buffer) * 3, m_extent);
    } else if (subject.block) {
        const ByteRange span = spanOfBlock(*subject.block);
        range = rangeAround(span.begin + span.size() / 2, span.size() * 5, m_extent);
    } else if (subject.view) {
        const ByteRange span = map.view(*subject.view).span();
        range = rangeAround(span.begin + span.size() / 2, span.size() + span.size() / 4, m_extent);
    } else if (const auto focus =
                   subject.finding ? m_result.review.findings.at(*subject.finding).focus : std::nullopt) {
        const Bytes size = std::clamp(focus->bytes.size(), Bytes(1), m_extent);
        const Bytes shown = std::max(size * 4, std::min(pitchIn(focus->buffer) * 2, size * 64));
        range = rangeAround(focus->bytes.begin + size / 2, shown, m_extent);
    }
    return range.size() < m_extent ? std::optional(range) : std::nullopt;
}

} // namespace kvatlas
