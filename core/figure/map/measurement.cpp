#include "figure/map/measurement.h"

#include "base/text.h"
#include "figure/charts/cards.h"

#include <cmath>
#include <fmt/core.h>
#include <set>

namespace kvatlas {
namespace {

constexpr double snapReach = 5;

std::string measuredLengthText(const MeasuredRange& measured) {
    return toText(measured.range.size()) + (measured.blocks.empty() ? "" : ", " + measured.blocks);
}

std::string measuredEndsText(const MeasuredRange& measured) {
    const ByteRange range = measured.range;
    // On an estimate the last digits mean nothing, unless only they tell the two ends apart.
    if (measured.isEstimate && range.size() > range.end / 64)
        return fmt::format("Start ~{}  ·  end ~{}", toText(range.begin), toText(range.end));
    return fmt::format("Start {0}{1}  ·  end {0}{2}  ·  length {3}", measured.isEstimate ? "~" : "",
                       toExactText(range.begin), toExactText(range.end), toExactText(range.size()));
}

} // namespace

Bytes snappedOffset(const ByteAxis& axis, double x, const Lane* lane) {
    const Bytes pointed = x >= axis.box.right() ? axis.visible.end : axis.offsetAt(x);
    if (lane == nullptr)
        return pointed;
    std::vector<Bytes> planeEdges;
    std::vector<Bytes> blockEdges;
    std::vector<Bytes> partEdges;
    for (const Plane& plane : lane->planes) {
        planeEdges.insert(planeEdges.end(), {plane.range.begin, plane.range.end});
        if (!plane.range.contains(pointed))
            continue;
        const ByteRange page = plane.page((pointed - plane.range.begin) / plane.pitch);
        blockEdges.insert(blockEdges.end(), {page.begin, page.end});
        for (const Strip& strip : plane.strips) {
            const Bytes begin = page.begin + strip.offset;
            partEdges.insert(partEdges.end(), {begin, begin + strip.extent()});
            Bytes cell = begin;
            for (const Axis& cells : strip.axes) {
                cell += cells.stride * std::min(pointed.beyond(cell) / cells.stride, cells.count - 1);
                if (axis.pixels(cells.stride) >= 9)
                    partEdges.insert(partEdges.end(), {cell, cell + cells.stride});
            }
        }
    }
    const auto distance = [&](Bytes edge) { return std::max(edge.beyond(pointed), pointed.beyond(edge)); };
    // The larger thing wins, or a layer's edge could not be told from the blocks beside it.
    for (const std::vector<Bytes>* edges : {&planeEdges, &blockEdges, &partEdges}) {
        const auto nearest = std::ranges::min_element(*edges, {}, distance);
        if (nearest != edges->end() && axis.pixels(distance(*nearest)) <= snapReach)
            return *nearest;
    }
    return pointed;
}

MeasuredRange measureRange(Bytes from, Bytes to, const Lane* lane) {
    MeasuredRange measured{{std::min(from, to), std::max(from, to)}};
    if (lane == nullptr)
        return measured;
    Count whole = 0;
    double parts = 0;
    std::set<Bytes> pitches;
    std::set<int> layers;
    for (const Plane& plane : lane->planes) {
        const Bytes covered =
            std::min(plane.range.end, measured.range.end).beyond(std::max(plane.range.begin, measured.range.begin));
        if (covered.isZero())
            continue;
        whole += covered / plane.pitch;
        parts += (covered % plane.pitch).toDouble() / plane.pitch.toDouble();
        pitches.insert(plane.pitch);
        for (const Strip& strip : plane.strips)
            layers.insert(strip.layer);
    }
    if (pitches.empty())
        return measured;
    const std::string_view noun = lane->planes.front().noun;
    const double blocks = static_cast<double>(whole) + parts;
    measured.blocks = parts == 0      ? counted(whole, noun)
                      : blocks >= 100 ? "about " + counted(static_cast<Count>(std::llround(blocks)), noun)
                                      : fmt::format("{:.3g} {}s", blocks, noun);
    if (pitches.size() == 1)
        measured.blocks += " of " + toText(*pitches.begin());
    if (layers.size() > 1)
        measured.blocks += " in " + counted(layers.size(), "layer");
    return measured;
}

void drawMeasuredBand(Scene& scene, const ByteAxis& axis, ByteRange range) {
    const Rect box = axis.boxOf(range);
    scene.tint({axis.box.x, box.y, box.x - axis.box.x, box.height}, Ink::Background, 0.45);
    scene.tint({box.right(), box.y, axis.box.right() - box.right(), box.height}, Ink::Background, 0.45);
    scene.tint(box, Ink::Accent, 0.1);
    for (const Bytes edge : {range.begin, range.end}) {
        if (edge >= axis.visible.begin && edge <= axis.visible.end)
            scene.fill({axis.xOf(edge) - 1, box.y, 2, box.height}, Ink::Accent);
    }
}

Rect drawMeasuredLength(Scene& scene, const ByteAxis& axis, ByteRange range) {
    if (!range.overlaps(axis.visible))
        return {};
    const Rect box = axis.boxOf(range);
    drawMeasuredBand(scene, axis, range);
    scene.fill({box.x, box.y + box.height / 2 - 1, box.width, 2}, Ink::Accent);
    const std::string text = toText(range.size());
    const double width = std::min(textWidth(text, smallBoldFont) + 12, axis.box.width);
    const Rect plate{std::clamp(box.x + (box.width - width) / 2, axis.box.x, axis.box.right() - width), box.y + 2,
                     width + 0.01, box.height - 4};
    drawChip(scene, plate, text, Ink::Accent);
    const double left = std::min(box.x, plate.x);
    return {left, box.y, std::max(box.right(), plate.right()) - left, box.height};
}

MeasureBar measureBar(const MeasuredRange& measured, double width, bool withLinks) {
    MeasureBar bar{Scene(width)};
    Scene& scene = bar.scene;
    scene.setHeight(48);
    scene.fill({0, 0, width, scene.height()}, Ink::Panel);
    scene.fill({0, 0, width, 2}, Ink::Accent);
    Rect line{margin, 6, scene.innerWidth(), 20};
    if (withLinks) {
        bar.clearLink = drawLink(scene, line, "Clear (Esc)");
        line.width = bar.clearLink.x - 16 - line.x;
        bar.zoomLink = drawLink(scene, line, "Zoom to it (Enter)");
        line.width = bar.zoomLink.x - 16 - line.x;
    }
    scene.label(line, measuredLengthText(measured), {boldFont});
    scene.label({margin, 26, scene.innerWidth(), 16}, measuredEndsText(measured), {smallFont, Ink::Muted});
    return bar;
}

std::string measuredText(const MeasuredRange& measured) {
    return measuredLengthText(measured) + "  ·  " + measuredEndsText(measured);
}

} // namespace kvatlas
