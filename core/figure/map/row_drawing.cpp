#include "figure/map/row_drawing.h"

#include "base/text.h"
#include "figure/charts/cards.h"
#include "figure/map/consumer_drawing.h"
#include "figure/map/layer_strip.h"
#include "figure/map/map_head.h"
#include "figure/map/plane_drawing.h"
#include "figure/map/table_rows.h"
#include "figure/wording/wording.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr double captionHeight = 20;
constexpr double headerHeight = 20;
constexpr double pieceGap = 2;
constexpr double gutterLeft = margin + 16;
constexpr double gutterWidth = mapGutter - gutterLeft - 4;

/// A marker, not a segment: it is widened until it can be seen.
Rect atLeast(Rect box, double width, Rect within) {
    if (box.width < width)
        box = {std::clamp(box.x - width / 2, within.x, within.right() - width), box.y, width, box.height};
    return box;
}

/// Where a buffer's bar has room for words: between its slack, or across all the segments of a reservation.
ByteRange labelledPartOf(const MappedBuffer& buffer) {
    if (buffer.isReservation())
        return {buffer.segments.front().begin, buffer.segments.back().end};
    const auto tail = std::ranges::find_if(buffer.slack, [](ByteRange slack) { return !slack.begin.isZero(); });
    return {headSlackOf(buffer), tail == buffer.slack.end() ? buffer.size : tail->begin};
}

void labelGutter(Scene& scene, Rect bar, std::string_view first, std::string_view second, const Subject& subject) {
    const Rect box{gutterLeft, bar.y, gutterWidth, bar.height};
    scene.area(box, subject);
    const double middle = box.y + box.height / 2;
    scene.label(second.empty() ? box : Rect{box.x, middle - 13, box.width, 13}, first,
                {second.empty() ? smallFont : smallBoldFont});
    scene.label({box.x, middle, box.width, 13}, second, {smallFont, Ink::Muted});
}

/// Drops clauses from the end until the rest fits, or one is left.
std::string leadingClauses(std::string text, double width) {
    while (textWidth(text, smallFont) > width + 0.01 && text.find(" · ") != std::string::npos)
        text.erase(text.rfind(" · "));
    return text;
}

/// Speaks for all the rows alike.
std::string captionOf(const MemoryMap& map, const BufferRow& row, std::span<const BufferRow> alike, double width) {
    const MappedBuffer& buffer = map.buffer(row.buffer);
    const bool many = alike.size() > 1;
    std::vector<int> layers;
    std::vector<int> readers;
    for (const BufferRow& each : alike) {
        for (const ViewId id : map.viewsOf(each.buffer))
            (map.view(id).borrowedFrom ? readers : layers).push_back(map.view(id).layer);
    }
    const Budgeted budgeted(map.pool());
    std::string text = fmt::format(
        "{}{}{} · {}{}", budgeted(buffer.memoryBytes()),
        buffer.unmapped.empty() ? "" : fmt::format(" mapped in {} of addresses", budgeted(buffer.size)),
        many ? " each" : "", buffer.isConcatenation ? "a concatenated copy · " : "",
        !map.pool().known.strides ? "layers unknown" : layersText(layers, row.faults.empty() ? width / 3 : 120));
    // Beside a buffer of all layers, the others are too short to be labelled.
    if (map.pool().hasNamedPools())
        text = rolesText(map, row.buffer) + " · " + text;
    if (!readers.empty())
        text += " · also read by " + layersText(readers, width / 3);
    if (buffer.address)
        text += fmt::format(" · {}at {}", many ? "this one " : "", toText(*buffer.address));
    return text;
}

} // namespace

double RowDrawing::heightOf(const ShownRow& shown) const {
    double height = captionHeight + (shown.row->hasHeader() ? headerHeight + pieceGap : 0);
    for (const ShownLane& each : shown.lanes)
        height += layerStripHeight(*each.lane) + axis.box.height + pieceGap;
    return height + consumersHeight(result.map, shown.row->buffer) + 6;
}

void RowDrawing::draw(double y, const ShownRow& shown) const {
    drawCaption({axis.box.x, y, axis.box.width, captionHeight}, *shown.row, shown.alike);
    const double below = drawBars(y + captionHeight, *shown.row, shown.lanes);
    drawConsumers(scene, axis.at(below, 0), {gutterLeft, 0, gutterWidth, 0}, result, shown.row->buffer);
    drawLoupes(y + captionHeight, *shown.row);
}

void RowDrawing::drawCaption(Rect line, const BufferRow& row, std::span<const BufferRow> alike) const {
    const MemoryMap& map = result.map;
    const MappedBuffer& buffer = map.buffer(row.buffer);
    const bool many = alike.size() > 1;
    scene.label({gutterLeft, line.y, gutterWidth, line.height},
                many ? fmt::format("Buffer {}  ×{}", row.buffer.index, alike.size())
                     : fmt::format("Buffer {}", row.buffer.index),
                {boldFont});

    // Pins have to stand over their bytes, so the words take the room that is left between them.
    Rect room = line;
    for (const ByteRange& slack : buffer.slack) {
        const bool isHead = slack.begin.isZero();
        if (buffer.isReservation() || !slack.overlaps(axis.visible) || axis.pixels(slack.size()) >= 80)
            continue;
        const double x = axis.xOf(slack.begin + slack.size() / 2);
        const Subject subject{.category = Category::AlignmentPadding, .buffer = row.buffer};
        // There can be one between every two layers, so those stay under the words.
        if (!isHead && slack.end != buffer.size) {
            scene.add(Shape::Pin, {x - 3, line.bottom() - 4, 6, 4}, Ink::Warning, subject);
            continue;
        }
        const std::string text = toText(slack.size()) + " slack";
        const double width = textWidth(text, smallBoldFont) + 16;
        drawPin(scene, line, x, text, Ink::Warning, subject);
        const bool isLabelRight = x + width - 8 <= line.right();
        const double before = x - (isLabelRight ? 8 : width) - room.x;
        const double after = room.right() - x - width;
        room =
            before >= after ? Rect{room.x, room.y, before, room.height} : Rect{x + width, room.y, after, room.height};
    }
    const std::string text =
        map.tableOf(row.buffer) ? tablesCaption(map, alike) : captionOf(map, row, alike, room.width);
    const double width = std::min(textWidth(text, smallFont), row.faults.empty() ? room.width : room.width * 0.6);
    const std::string said = leadingClauses(text, width);
    const Rect words{room.x, room.y + 1, std::min(width, textWidth(said, smallFont)), room.height};
    labelFirstThatFits(scene, words.inset(-0.01, 0), {said}, {smallFont, Ink::Muted});
    if (said != text)
        scene.explain(words, text);
    double x = words.right() + 8;
    for (const std::size_t index : row.faults) {
        const Finding& finding = result.review.findings[index];
        const Rect place{x, room.y + 2, room.right() - x, 16};
        if (textWidth(finding.rule, smallBoldFont) + 12 <= place.width)
            x = drawChip(scene, place, finding.rule, inkOf(finding.severity), {.finding = index}) + 4;
    }
}

double RowDrawing::drawBars(double y, const BufferRow& row, const std::vector<ShownLane>& lanes) const {
    const double top = y;
    if (row.hasHeader()) {
        drawHeader(axis.at(y, headerHeight), row);
        y += headerHeight + pieceGap;
    }
    for (const ShownLane& shown : lanes)
        y = drawNamedLane(y, row, shown);
    const ByteAxis all = axis.at(top, y - pieceGap - top);
    if (selection.buffer == row.buffer && selection.offset && axis.visible.contains(*selection.offset)) {
        const Rect byte = all.boxOf({*selection.offset, *selection.offset + Bytes(1)});
        scene.outline(atLeast(byte, 1, all.box), Ink::Text);
    }
    if (selection.buffer == row.buffer && !selection.offset && !selection.group)
        scene.outline(all.boxOf({Bytes(), result.map.buffer(row.buffer).size}).inset(-2, -2), Ink::Text, 2);
    const Finding* finding = selection.finding ? &result.review.findings.at(*selection.finding) : nullptr;
    if (finding != nullptr && finding->focus && finding->focus->buffer == row.buffer &&
        finding->focus->bytes.overlaps(axis.visible))
        scene.outline(atLeast(all.boxOf(finding->focus->bytes), 2, all.box).inset(-2, -2), Ink::Text, 2);
    return y;
}

double RowDrawing::drawNamedLane(double y, const BufferRow& row, const ShownLane& shown) const {
    const double strip = layerStripHeight(*shown.lane);
    nameLane(axis.at(y, strip + axis.box.height).box, shown);
    if (strip > 0)
        drawLayerStrip(scene, axis.at(y, strip), shown);
    drawLaneOf(axis.at(y + strip, axis.box.height), row, shown);
    return y + strip + axis.box.height + pieceGap;
}

void RowDrawing::drawHeader(const ByteAxis& bar, const BufferRow& row) const {
    const Rect box = bar.boxOf({Bytes(), result.map.buffer(row.buffer).size});
    tracks.push_back({bar, &row});
    if (const std::optional<Table>& table = result.map.tableOf(row.buffer)) {
        labelGutter(scene, bar.box, kindText(table->kind), "", {.buffer = row.buffer});
        drawTable(scene, bar, result.map, row.buffer);
        return;
    }
    labelGutter(scene, bar.box, row.isDuplicate ? "the buffer, a duplicate" : "the buffer", "", {.buffer = row.buffer});
    if (row.isDuplicate) {
        scene.fill(box, Ink::Duplicate, {.category = Category::Duplicate, .buffer = row.buffer});
        scene.labelFill(box, Ink::Duplicate, {"Duplicate: the plan counts these bytes once", "Duplicate"});
    } else if (!result.map.pool().known.strides) {
        scene.fill(box, inkOf(Category::Unknown), {.category = Category::Unknown, .buffer = row.buffer});
        scene.labelFill(box, inkOf(Category::Unknown), {"KV cache; its tensors and strides are unknown", "KV cache"});
    } else {
        scene.fill(box, Ink::Unused, {.buffer = row.buffer});
    }
    if (row.collision)
        drawCollisions(bar, row);
    drawSlack(bar, row);
    drawUnmapped(bar, row);
    if (!row.isDuplicate && !row.collision && row.lanes.size() > 1) {
        const std::string shared = fmt::format("Shared by {} groups", row.lanes.size());
        scene.labelFill(bar.boxOf(labelledPartOf(result.map.buffer(row.buffer))), Ink::Unused,
                        {shared + ": each lane below is a view of these same bytes", shared});
    }
}

void RowDrawing::drawCollisions(const ByteAxis& bar, const BufferRow& row) const {
    constexpr double column = 2;
    const Subject subject{.finding = row.collision};
    // The rule's own pairs are exact, whereas trying bytes can miss a small overlap.
    for (const Collision& pair : result.review.findings[*row.collision].collisions) {
        if (pair.buffer == row.buffer && pair.bytes.overlaps(bar.visible))
            scene.fill(atLeast(bar.boxOf(pair.bytes), 1, bar.box), Ink::Collision, subject);
    }
    Rect widest;
    Rect run = bar.box;
    run.width = 0;
    const auto columns = static_cast<int>(bar.box.width / column);
    for (int index = 0; index <= columns; ++index) {
        const double x = bar.box.x + index * column;
        const Bytes begin = bar.offsetAt(x);
        if (index < columns &&
            showsCollision(row.lanes, {begin, std::max(bar.offsetAt(x + column), begin + Bytes(1))})) {
            run.width += column;
            continue;
        }
        scene.fill(run, Ink::Collision, subject);
        widest = run.width > widest.width ? run : widest;
        run = {x + column, run.y, 0, run.height};
    }
    scene.labelFill(widest, Ink::Collision, {"Collision: two live blocks on the same bytes", "Collision"});
}

void RowDrawing::drawSlack(const ByteAxis& bar, const BufferRow& row) const {
    for (const ByteRange& slack : result.map.buffer(row.buffer).slack) {
        const Rect box = bar.boxOf(slack);
        scene.fill(box, Ink::AlignmentPad, {.category = Category::AlignmentPadding, .buffer = row.buffer});
        scene.labelFill(box, Ink::AlignmentPad, {toText(slack.size()) + " slack"});
    }
    for (const ByteRange& range : result.map.buffer(row.buffer).uncovered) {
        const Rect box = bar.boxOf(range);
        scene.fill(box, Ink::Unused, {.category = Category::Unused, .buffer = row.buffer});
        scene.labelFill(box, Ink::Unused, {toText(range.size()) + " in no view", "unused"});
    }
}

void RowDrawing::drawUnmapped(const ByteAxis& bar, const BufferRow& row) const {
    for (const ByteRange& range : result.map.buffer(row.buffer).unmapped) {
        if (!range.overlaps(bar.visible))
            continue;
        const Rect box = bar.boxOf(range);
        scene.fill(box, Ink::Background, {.buffer = row.buffer, .offset = range.begin});
        scene.labelFill(box, Ink::Background, {toText(range.size()) + " of addresses, unmapped", "unmapped"});
    }
}

void RowDrawing::drawLoupes(double y, const BufferRow& row) const {
    const MappedBuffer& buffer = result.map.buffer(row.buffer);
    if (buffer.isReservation())
        return;
    const Subject subject{.category = Category::AlignmentPadding, .buffer = row.buffer};
    const double height = row.hasHeader() ? headerHeight : layerStripHeight(row.lanes.front()) + axis.box.height;
    for (const ByteRange& slack : buffer.slack) {
        const bool isHead = slack.begin.isZero();
        if ((!isHead && slack.end != buffer.size) || axis.pixels(slack.size()) >= loupeWidth / 2)
            continue;
        const Bytes shown = std::min(buffer.size, buffer.slackBytes() + buffer.slackBytes() / 2);
        const double width = loupeWidth - 16;
        const double x = isHead ? axis.box.x - loupeWidth : axis.box.right() + 16;
        const ByteAxis loupe{isHead ? ByteRange{Bytes(), shown} : ByteRange{buffer.size - shown, buffer.size},
                             {x, y, width, height}};
        const std::vector<ViewId>& views = result.map.viewsOf(row.buffer);
        const Ink data =
            views.empty() ? Ink::Unused : inkOf(result.map.view(isHead ? views.front() : views.back()).role);
        scene.fill(loupe.box, data, subject);
        scene.fill(loupe.boxOf(slack), Ink::AlignmentPad, subject);
        scene.fill({loupe.xOf(isHead ? slack.end : slack.begin) - 1, y - 2, 2, height + 4}, Ink::Text, subject);
        scene.label({isHead ? loupe.box.right() : x - 16, y, 16, height}, "≈", {bodyFont, Ink::Muted, Align::Centre});
        scene.label({x - 6, y - 17, width + 12, 15}, isHead ? "head" : "tail", {smallFont, Ink::Muted, Align::Centre});
    }
}

void RowDrawing::nameLane(Rect bar, const ShownLane& shown) const {
    const Pool& pool = result.map.pool();
    const Lane& lane = *shown.lane;
    std::vector<int> layers;
    std::vector<int> groups;
    for (const Lane* each : shown.alike) {
        layers.insert(layers.end(), each->layers.begin(), each->layers.end());
        groups.push_back(static_cast<int>(each->group.index));
    }
    const std::string group = fmt::format("group{} {} · ", groups.size() > 1 ? "s" : "", rangesText(groups));
    const std::string numbered = group + layersText(layers, gutterWidth - textWidth(group, smallFont));
    // Where no strip names the layers, they matter more than the group's number.
    const bool fits =
        textWidth(layerStripHeight(lane) > 0 ? numbered : group + layersText(layers), smallFont) <= gutterWidth;
    labelGutter(scene, bar, capitalised(groupText(pool, result.map.group(lane.group))),
                pool.groups.size() > 1 && fits ? numbered : layersText(layers, gutterWidth),
                {.group = lane.group, .buffer = lane.buffer});
}

/// Where another group has further layers past this one's last, those pages lie idle while this group holds an id.
void RowDrawing::drawIdleLayers(const ByteAxis& bar, const BufferRow& row, const Lane& lane) const {
    const MemoryMap& map = result.map;
    if (lane.planes.empty() || row.collision || result.ledger[Category::PaddingLayers].isZero())
        return;
    const Lane* longest = &lane;
    for (const Lane& other : row.lanes) {
        if (map.group(other.group).space == map.group(lane.group).space && other.layers.size() > longest->layers.size())
            longest = &other;
    }
    for (const Plane& plane : longest->planes) {
        if (longest == &lane || plane.range.begin < lane.planes.back().range.end || !plane.range.overlaps(bar.visible))
            continue;
        const Rect box = bar.boxOf(plane.range).parted();
        scene.fill(box, Ink::LayerPad, {.category = Category::PaddingLayers, .group = lane.group});
        scene.labelFill(box, Ink::LayerPad, {"padding layer", "padding", "idle"});
    }
}

void RowDrawing::drawLaneOf(const ByteAxis& bar, const BufferRow& row, const ShownLane& shown) const {
    const MemoryMap& map = result.map;
    const Lane& lane = *shown.lane;
    const Subject owner{.group = lane.group, .buffer = row.buffer};
    const Rect box = bar.boxOf({Bytes(), map.buffer(row.buffer).size});
    tracks.push_back({bar, &row, &lane});
    if (lane.layers.empty()) {
        scene.fill(box, Ink::LayerPad, {.category = Category::PaddingLayers, .group = lane.group});
        scene.labelFill(box, Ink::LayerPad,
                        {"Padding layer: the page is idle while this group holds its id", "Padding layer"});
        return;
    }
    scene.fill(box, Ink::Panel, owner);
    const Pool& pool = map.pool();
    for (const Plane& plane : lane.planes) {
        if (pool.plannedBlocks <= plane.blocks || map.group(lane.group).space != mainSpace ||
            plane.range.end > map.buffer(row.buffer).size)
            continue;
        const Bytes end = std::min(plane.page(pool.plannedBlocks).begin, map.buffer(row.buffer).size);
        const Rect tail = bar.boxOf({plane.range.end, end});
        scene.fill(tail, Ink::Unused, {.category = Category::Unused, .buffer = row.buffer});
        scene.labelFill(tail, Ink::Unused, {"no id reaches these", "unused"});
    }
    drawIdleLayers(bar, row, lane);
    if (box.width > 0 && box.width < minMarkWidth && !lane.planes.empty())
        drawBand(scene, atLeast(box, minMarkWidth, bar.box), lane.planes.front(), owner, "");
    else
        drawLane(scene, bar, lane, pool);
    if (!row.hasHeader())
        drawSlack(bar, row);
    drawUnmapped(bar, row);
    labelAllPlanes(scene, bar, lane, pool);
    markSelection(bar, lane);
}

void RowDrawing::markSelection(const ByteAxis& bar, const Lane& lane) const {
    const bool isOwn = selection.group == lane.group && selection.buffer.value_or(lane.buffer) == lane.buffer;
    if (!selection.block) {
        const bool isOneLayer = selection.view && layerStripHeight(lane) > 0;
        const ByteRange chosen = isOneLayer ? result.map.view(*selection.view).span()
                                            : ByteRange{Bytes(), result.map.buffer(lane.buffer).size};
        if (isOwn)
            outlineOnInk(scene, bar.boxOf(chosen), Ink::Text);
        return;
    }
    // An id chosen by itself is what the reader is looking for, so all else in the lane recedes.
    const bool isAlone = !selection.buffer;
    double dimmedTo = bar.box.x;
    std::vector<std::pair<Rect, Subject>> pages;
    for (const Plane& plane : lane.planes) {
        if (*selection.block >= plane.blocks || !plane.page(*selection.block).overlaps(bar.visible))
            continue;
        const ByteRange page = plane.page(*selection.block);
        const Rect box = atLeast(bar.boxOf(page), 6, bar.box);
        if (isAlone)
            scene.fill({dimmedTo, box.y, box.x - dimmedTo, box.height}, Ink::Veil);
        dimmedTo = std::max(dimmedTo, box.right());
        pages.emplace_back(box, box.width <= 6 ? lane.subjectAt(page.begin) : Subject());
    }
    if (isAlone)
        scene.fill({dimmedTo, bar.box.y, bar.box.right() - dimmedTo, bar.box.height}, Ink::Veil);
    for (const auto& [box, subject] : pages) {
        scene.outline(box, Ink::Text, isOwn || isAlone ? 2 : 1);
        scene.area(box, subject);
    }
}

} // namespace kvatlas
