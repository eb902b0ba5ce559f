#include "figure/map/layer_strip.h"

#include "base/text.h"
#include "figure/charts/cards.h"
#include "figure/wording/wording.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

/// Names the planes from `first` up to `end`, in every lane that the shown one speaks for.
void drawLayerCell(Scene& scene, const ByteAxis& axis, const ShownLane& shown, std::size_t first, std::size_t end) {
    const Lane& lane = *shown.lane;
    const Plane& plane = lane.planes[first];
    const ByteRange range{plane.range.begin, std::max(plane.range.end, lane.planes[end - 1].range.end)};
    if (!range.overlaps(axis.visible))
        return;
    std::vector<int> layers;
    for (const Lane* each : shown.alike) {
        for (std::size_t index = first; index < end; ++index) {
            for (const Strip& strip : each->planes[index].strips)
                layers.push_back(strip.layer);
        }
    }
    std::ranges::sort(layers);
    layers.erase(std::unique(layers.begin(), layers.end()), layers.end());
    const bool isInterleaved = plane.strips.front().layer != plane.strips.back().layer;

    const Rect box = axis.boxOf(range).parted();
    Subject subject{.group = lane.group, .buffer = lane.buffer};
    if (!isInterleaved && plane.strips.front().layer == lane.planes[end - 1].strips.front().layer)
        subject.view = plane.strips.front().view;
    scene.fill(box, Ink::Funnel, subject);
    const std::string named = layersText(layers);
    const std::string mixed = fmt::format(", side by side in each {}", plane.noun);
    const std::string count = counted(layers.size(), "layer");
    // Cells of one width are named in one way, however many digits their numbers have.
    const std::string longest = layersText({std::ranges::max(lane.layers)});
    const bool hasNoun = layers.size() > 1 || textWidth(longest, smallFont) + 8 <= box.width;
    labelFirstThatFits(scene, box.inset(1, 0),
                       {isInterleaved ? named + mixed : "", isInterleaved ? count + mixed : "", hasNoun ? named : "",
                        rangesText(layers), isInterleaved ? count : fmt::format("{}…", layers.front())},
                       {smallFont, Ink::Text, Align::Centre});
}

} // namespace

double layerStripHeight(const Lane& lane) {
    const auto isOther = [&](int layer) { return layer != lane.layers.front(); };
    return !lane.planes.empty() && std::ranges::any_of(lane.layers, isOther) ? 15 : 0;
}

void drawLayerStrip(Scene& scene, const ByteAxis& axis, const ShownLane& shown) {
    const std::vector<Plane>& planes = shown.lane->planes;
    const std::string widest(std::to_string(std::ranges::max(shown.lane->layers)).size(), '4');
    const double forOne = textWidth(widest, smallFont) + 3;
    const double forSeveral = textWidth(widest + "-" + widest, smallFont) + 3;
    const auto layerAt = [&](std::size_t index) { return planes[index].strips.front().layer; };
    // Cells are cut from the lane's start, whatever is in view, so that panning does not regroup them.
    for (std::size_t first = 0, end = 1; first < planes.size(); ++end) {
        if (end < planes.size() && layerAt(end) == layerAt(end - 1))
            continue;
        const double width = axis.pixels(planes[end - 1].range.end.beyond(planes[first].range.begin));
        if (end == planes.size() || width >= (layerAt(first) == layerAt(end - 1) ? forOne : forSeveral))
            drawLayerCell(scene, axis, shown, std::exchange(first, end), end);
    }
}

} // namespace kvatlas
