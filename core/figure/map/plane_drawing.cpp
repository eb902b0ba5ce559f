#include "figure/map/plane_drawing.h"

#include "analysis/pools.h"
#include "base/text.h"
#include "figure/map/layer_strip.h"
#include "figure/wording/wording.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr double detailedBlockWidth = 24;
constexpr double numberHeight = 14;

Subject about(Subject owner, Category category) {
    owner.category = category;
    return owner;
}

Subject about(Subject owner, ViewId view) {
    owner.view = view;
    return owner;
}

std::string_view cellName(const Strip& strip, std::size_t level) {
    const AxisKind kind = strip.axes[level].kind;
    if (kind == AxisKind::Element && level + 1 < strip.axes.size())
        return "row";
    return kind == AxisKind::Block ? "kernel block" : nameOf(kind);
}

/// Draws one strip of one block, down to the finest axis that the scale can show.
struct StripDrawing {
    Scene& scene;
    const ByteAxis& axis;
    const Strip& strip;
    Subject subject;
    double laneTop = 0; ///< The share of the height that it takes where it interleaves too finely to draw.
    double laneShare = 1;

    [[nodiscard]] bool resolves(std::size_t level) const {
        return level < strip.axes.size() &&
               axis.pixels(strip.axes[level].stride) >= (strip.axes[level].kind == AxisKind::Element ? 28 : 9);
    }

    void drawWhole(std::size_t level, Bytes begin, const std::string& path, std::string_view name) const {
        const ByteRange range{begin, begin + strip.extent(level)};
        Rect box = axis.boxOf(range).parted();
        if (strip.bytes(level) < range.size())
            box = box.slice(laneTop, laneShare);
        Rect padding = box;
        const double share = strip.paddedShare(level);
        if (level + 1 == strip.axes.size() && !strip.isPadding) {
            padding.x =
                std::min(axis.xOf(range.end - strip.axes[level].stride * strip.axes[level].padding), box.right());
            padding.width = box.right() - padding.x;
            box.width -= padding.width;
        } else {
            padding = box.slice(1 - share, share);
            box = box.slice(0, 1 - share);
        }
        const Ink ink = inkOf(strip.role);
        scene.fill(box, ink, subject);
        scene.fill(padding, Ink::HeadPad, about(subject, Category::HeadPadding));
        scene.labelFill(box, ink, {path, name, name.substr(name.rfind(' ') + 1)});
    }

    /// The finest cells have room only for a number, so a caption says what they are part of.
    void drawUnderCaption(std::size_t level, Bytes begin, const std::string& path, std::string_view name) const {
        const Rect caption = axis.at(axis.box.y, numberHeight - 1).boxOf({begin, begin + strip.extent(level)});
        const Ink ink = strip.isPadding ? Ink::HeadPad : inkOf(strip.role);
        scene.fill(caption.parted(), ink, subject);
        const bool isSameKind = strip.axes[level].kind == strip.axes[level - 1].kind;
        scene.labelFill(caption, ink,
                        {isSameKind ? "" : fmt::format("{}: {}s", path, cellName(strip, level)), path, name});
        const ByteAxis below = axis.at(axis.box.y + numberHeight, axis.box.height - numberHeight);
        StripDrawing{scene, below, strip, subject, laneTop, laneShare}.draw(level, begin, "", name);
    }

    void draw(std::size_t level, Bytes begin, const std::string& path, std::string_view name) const {
        if (!resolves(level)) {
            drawWhole(level, begin, path, name);
            return;
        }
        const Axis& cells = strip.axes[level];
        const std::string_view kind = cellName(strip, level);
        const auto [first, end] = axis.visibleCells(begin, cells.stride, cells.count);
        for (Count index = first; index < end; ++index) {
            const Bytes at = begin + cells.stride * index;
            const Rect box = axis.boxOf({at, at + strip.extent(level + 1)});
            if (index >= cells.count - cells.padding) {
                scene.fill(box.parted(), Ink::HeadPad, about(subject, Category::HeadPadding));
                continue;
            }
            // The kernel numbers its blocks through the whole view.
            const Count number = index + (cells.kind == AxisKind::Block ? subject.block.value_or(0) * cells.count : 0);
            const std::string cell = fmt::format("{} {}", kind, number);
            const std::string inner = path.empty() ? cell : fmt::format("{} · {}", path, cell);
            if (resolves(level + 1) && !resolves(level + 2) && box.height >= 2 * numberHeight - 2)
                drawUnderCaption(level + 1, at, inner, cell);
            else
                draw(level + 1, at, inner, cell);
            if (resolves(level + 1) && box.x > axis.box.x && index > 0)
                scene.fill({box.x - 1, box.y, std::min(2.0, box.width), box.height}, Ink::Background);
        }
    }
};

/// "ssm heads": what the numbers count inside a block of this plane, when its cells are drawn.
std::string cellsText(const ByteAxis& axis, const Plane& plane) {
    const Strip& widest = *std::ranges::max_element(plane.strips, {}, [](const Strip& strip) { return strip.bytes(); });
    if (widest.axes.empty() || widest.axes.front().kind == AxisKind::Element ||
        axis.pixels(widest.axes.front().stride) < 16 || axis.pixels(widest.axes.front().stride) > 160)
        return "";
    const bool isAlone = plane.strips.size() == 1 || isState(widest.role);
    return fmt::format("{}{}s", isAlone ? std::string(titleOf(widest.role)) + " " : "", cellName(widest, 0));
}

void drawBlocks(Scene& scene, const ByteAxis& axis, const Plane& plane, Subject owner) {
    const double width = axis.pixels(plane.pitch);
    const bool withParts = width >= minMarkWidth * static_cast<double>(plane.strips.size());
    const ByteAxis numbers = axis.at(axis.box.y, numberHeight);
    const ByteAxis parts = axis.at(axis.box.y + numberHeight, axis.box.height - numberHeight);
    const Bytes used = plane.used();
    const std::string cells = cellsText(axis, plane);
    const auto [first, end] = axis.visibleCells(plane.range.begin, plane.pitch, plane.blocks);
    for (Count block = first; block < end; ++block) {
        owner.block = block;
        const ByteRange page = plane.page(block);
        const Rect head = numbers.boxOf(page).parted();
        const std::string id = grouped(block);
        const std::string numbered = fmt::format("{} {}", plane.noun, id);
        const std::string name = block == 0 ? numbered + " (null)" : numbered;
        scene.fill(head, Ink::Unused);
        scene.labelFill(head, Ink::Unused,
                        {cells.empty() ? "" : fmt::format("{}: {}", name, cells), name, numbered, id});
        if (withParts)
            drawPage(scene, parts, plane, block, owner);
        else
            drawBand(scene, parts.boxOf(page).parted(), plane, owner, "");
        const Rect padding = parts.boxOf({std::min(page.begin + used, page.end), page.end});
        if (padding.width > 0 && padding.width < minMarkWidth && padding.x > axis.box.x + 4 &&
            padding.x < axis.box.right() - 4)
            scene.add(Shape::Pin, {padding.x - 4, padding.y - 6, 8, 6}, inkOf(plane.gap));
    }
}

void drawPlane(Scene& scene, const ByteAxis& axis, const Plane& plane, const Subject& owner, std::string_view note) {
    const double width = axis.pixels(plane.pitch);
    if (width >= detailedBlockWidth) {
        drawBlocks(scene, axis, plane, owner);
        return;
    }
    drawBand(scene, axis.boxOf(plane.range).parted(), plane, owner, width < minMarkWidth ? note : "");
    if (width < minMarkWidth)
        return;
    const auto [first, end] = axis.visibleCells(plane.range.begin, plane.pitch, plane.blocks);
    // They fade in as the blocks widen, so that close ones do not glare.
    for (Count block = first + 1; block < end; ++block)
        scene.tint({axis.xOf(plane.page(block).begin) - 1, axis.box.y, 1, axis.box.height}, Ink::Background,
                   std::min(1.0, width / 12));
}

/// A band under the plane's last ids. It shows how many are stranded; which they are changes as requests come and go.
void drawStranded(Scene& scene, const ByteAxis& axis, const Plane& plane, const PoolUse& use, const Subject& owner) {
    const Count first = plane.blocks - std::min(plane.blocks, use.strandedIds);
    const Rect box = axis.boxOf({std::min(plane.page(first).begin, plane.range.end), plane.range.end});
    scene.fill(box.parted().slice(0.8, 0.2), Ink::Stranded, about(owner, Category::Stranded));
}

bool takesOneLabel(const ByteAxis& axis, const Lane& lane) {
    return lane.planes.size() > 4 && layerStripHeight(lane) > 0 &&
           std::ranges::all_of(lane.planes, [&](const Plane& plane) {
               return axis.pixels(plane.range.size()) < 48 && axis.pixels(plane.pitch) < minMarkWidth;
           });
}

} // namespace

void drawBand(Scene& scene, Rect box, const Plane& plane, const Subject& owner, std::string_view note) {
    struct Share {
        Role role;
        double bytes;
        Subject subject;
    };
    std::vector<Share> shares;
    double headPadding = 0;
    double named = 0;
    for (const Strip& strip : plane.strips) {
        const double bytes = strip.bytes().toDouble();
        auto share = std::ranges::find(shares, strip.role, &Share::role);
        if (share == shares.end())
            share = shares.insert(share, {strip.role, 0, about(owner, strip.view)});
        else if (share->subject.view != strip.view)
            share->subject = owner;
        share->bytes += bytes * (1 - strip.paddedShare());
        headPadding += bytes * strip.paddedShare();
        named += bytes;
    }
    const double total = std::max(named, plane.pitch.toDouble());
    double top = 0;
    const auto add = [&](double bytes, Ink ink, const Subject& subject, std::string_view name, std::string_view more) {
        const Rect slice = box.slice(top, bytes / total);
        top += bytes / total;
        scene.fill(slice, ink, subject);
        if (note.empty())
            return;
        const std::string both = fmt::format("{} · {}", name, more);
        const bool takesTwoLines = patternOf(ink) == Pattern::Solid && slice.height >= 48 &&
                                   textWidth(both, smallFont) + 4 > slice.width &&
                                   std::max(textWidth(name, smallFont), textWidth(more, smallFont)) + 4 <= slice.width;
        const double middle = slice.y + slice.height / 2;
        if (takesTwoLines) {
            scene.labelFill({slice.x, middle - 14, slice.width, 14}, ink, {name});
            scene.labelFill({slice.x, middle, slice.width, 14}, ink, {more});
        } else {
            scene.labelFill(slice, ink, {both, name});
        }
    };
    for (const Share& share : shares)
        add(share.bytes, inkOf(share.role), share.subject, titleOf(share.role), note);
    const auto addWaste = [&](double bytes, Category category) {
        if (bytes >= 1) {
            add(bytes, inkOf(category), about(owner, category), titleOf(category),
                fmt::format("{:.0f}%", 100 * bytes / total));
        }
    };
    addWaste(headPadding, Category::HeadPadding);
    addWaste(total - named, plane.gap);
}

void drawPage(Scene& scene, const ByteAxis& axis, const Plane& plane, Count block, const Subject& owner) {
    const ByteRange page = plane.page(block);
    const std::vector<Strip>& strips = plane.strips;
    const bool manyLayers = !strips.empty() && strips.front().layer != strips.back().layer;
    for (const std::span<const Strip> together : plane.interleavedStrips()) {
        const double share = 1.0 / static_cast<double>(together.size());
        for (std::size_t index = 0; index < together.size(); ++index) {
            const Strip& strip = together[index];
            const Bytes begin = page.begin + strip.offset;
            if (!axis.visible.overlaps({begin, begin + strip.extent()}))
                continue;
            const std::string role(titleOf(strip.role));
            StripDrawing{scene, axis, strip, about(owner, strip.view), static_cast<double>(index) * share, share}.draw(
                0, begin, manyLayers ? fmt::format("layer {} {}", strip.layer, role) : role, role);
        }
    }
    const Bytes end = std::min(page.end, plane.range.end);
    const Rect padding = axis.boxOf({std::min(page.begin + plane.used(), end), end});
    scene.fill(padding.parted(), inkOf(plane.gap), about(owner, plane.gap));
    scene.labelFill(padding, inkOf(plane.gap), {titleOf(plane.gap), "padding"});
}

void drawLane(Scene& scene, const ByteAxis& axis, const Lane& lane, const Pool& pool) {
    const Subject owner{.group = lane.group, .buffer = lane.buffer};
    const Budgeted budgeted(pool);
    const std::vector<PoolUse> uses = poolUses(pool, pool.requestLength);
    const PoolUse* use = uses.empty() ? nullptr : &uses.at(pool.groups.at(lane.group.index).space.index);
    const bool hasOneLabel = takesOneLabel(axis, lane);
    for (const Plane& plane : lane.planes) {
        if (!plane.range.overlaps(axis.visible))
            continue;
        const auto [first, end] = axis.visibleCells(plane.range.begin, plane.pitch, plane.blocks);
        const bool isWhole = first == 0 && end == plane.blocks;
        const std::string blocks = isWhole ? budgeted(counted(plane.blocks, plane.noun))
                                           : fmt::format("{}s {} to {}", plane.noun, grouped(first), grouped(end - 1));
        drawPlane(scene, axis, plane, owner, hasOneLabel ? "" : blocks);
        if (use != nullptr && axis.pixels(plane.pitch) < detailedBlockWidth)
            drawStranded(scene, axis, plane, *use, owner);
    }
}

void labelAllPlanes(Scene& scene, const ByteAxis& axis, const Lane& lane, const Pool& pool) {
    if (!takesOneLabel(axis, lane))
        return;
    std::vector<std::string> roles;
    for (const Plane& plane : lane.planes) {
        for (const Strip& strip : plane.strips) {
            if (std::ranges::find(roles, titleOf(strip.role)) == roles.end())
                roles.emplace_back(titleOf(strip.role));
        }
    }
    const Plane& first = lane.planes.front();
    const std::string text =
        fmt::format("{} · {} in each layer", joined(roles, ", "), Budgeted(pool)(counted(first.blocks, first.noun)));
    const Rect box = axis.boxOf({first.range.begin, std::max(first.range.end, lane.planes.back().range.end)});
    const double width = textWidth(text, smallFont) + 16;
    if (width + 16 > box.width)
        return;
    const Rect plate{box.x + (box.width - width) / 2, box.y + box.height / 2 - 9, width, 18};
    scene.add(Shape::Card, plate, Ink::Background);
    scene.label(plate, text, {smallFont, Ink::Text, Align::Centre});
}

void outlineOnInk(Scene& scene, Rect box, Ink ink) {
    if (box.width >= 8)
        scene.outline(box, Ink::Background, 3);
    scene.outline(box, ink, 2);
}

void drawPin(Scene& scene, Rect room, double x, std::string_view text, Ink ink, const Subject& subject) {
    scene.add(Shape::Pin, {x - 5, room.bottom() - 8, 10, 8}, ink, subject);
    const double width = textWidth(text, smallBoldFont);
    const double left = x + 8 + width <= room.right() ? x + 8 : std::max(room.x, x - 8 - width);
    const Rect box{left, room.bottom() - 16, left > x ? width : x - 8 - left, 16};
    scene.area(box, subject);
    scene.label(box, text, {smallBoldFont, ink, left > x ? Align::Left : Align::Right});
}

} // namespace kvatlas
