#include "report/zoom_data.h"

#include "base/text.h"
#include "document/json_writer.h"
#include "figure/map/map_rows.h"
#include "figure/wording/wording.h"
#include "report/svg.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

using kvatlas::json::Output;

std::string colourOf(Ink ink) {
    return cssColour(Theme()[ink]);
}

/// Where it interleaves too finely to draw, it takes the `index`-th of `lanes` parts of the height.
Output dataOf(const Strip& strip, std::size_t index, std::size_t lanes) {
    Output axes = Output::array();
    for (const Axis& axis : strip.axes) {
        if (axis.kind != AxisKind::Element) {
            axes.push_back({{"name", axis.kind == AxisKind::Block ? "kernel block" : nameOf(axis.kind)},
                            {"count", axis.count},
                            {"stride", axis.stride.count()}});
        }
    }
    return {{"name", titleOf(strip.role)},
            {"layer", strip.layer},
            {"colour", colourOf(strip.isPadding ? Ink::HeadPad : inkOf(strip.role))},
            {"text", cssColour(Theme().textOn(inkOf(strip.role)))},
            {"offset", strip.offset.count()},
            {"extent", strip.extent().count()},
            {"bytes", strip.bytes().count()},
            {"lane", index},
            {"lanes", lanes},
            {"axes", std::move(axes)}};
}

Output dataOf(const MemoryMap& map, const Lane& lane) {
    Output planes = Output::array();
    for (const Plane& plane : lane.planes) {
        Output strips = Output::array();
        for (const std::span<const Strip> together : plane.interleavedStrips()) {
            for (std::size_t index = 0; index < together.size(); ++index)
                strips.push_back(dataOf(together[index], index, together.size()));
        }
        planes.push_back({{"begin", plane.range.begin.count()},
                          {"pitch", plane.pitch.count()},
                          {"blocks", plane.blocks},
                          {"noun", plane.noun},
                          {"counted", Budgeted(map.pool())(counted(plane.blocks, plane.noun))},
                          {"gap", titleOf(plane.gap)},
                          {"gapColour", colourOf(inkOf(plane.gap))},
                          {"strips", std::move(strips)}});
    }
    return {{"name", layersText(lane.layers)},
            {"kind", groupText(map.pool(), map.group(lane.group))},
            {"planes", std::move(planes)}};
}

Output marksOf(const Result& result, const BufferRow& row) {
    Output marks = Output::array();
    const auto add = [&](ByteRange range, std::string name, Ink ink) {
        marks.push_back({{"begin", range.begin.count()},
                         {"end", range.end.count()},
                         {"name", std::move(name)},
                         {"colour", colourOf(ink)}});
    };
    const MappedBuffer& buffer = result.map.buffer(row.buffer);
    if (const std::optional<Table>& table = result.map.tableOf(row.buffer))
        add({Bytes(), buffer.size}, table->name, Ink::Table);
    else
        add({Bytes(), buffer.size}, row.isDuplicate ? "Duplicate" : "", row.isDuplicate ? Ink::Duplicate : Ink::Unused);
    for (const ByteRange& slack : buffer.slack)
        add(slack, "Alignment padding", Ink::AlignmentPad);
    for (const ByteRange& range : buffer.unmapped)
        add(range, "Unmapped addresses", Ink::Background);
    for (const Finding& finding : result.review.findings) {
        for (const Collision& pair : finding.collisions) {
            if (pair.buffer == row.buffer)
                add(pair.bytes,
                    "Collision of " + blockText(result.map, pair.first) + " and " + blockText(result.map, pair.second),
                    Ink::Collision);
        }
    }
    return marks;
}

} // namespace

std::string zoomData(const Result& result) {
    Output rows = Output::array();
    for (const Fold& fold : foldBuffers(result)) {
        const BufferRow& row = fold.front();
        Output lanes = Output::array();
        for (const Lane& lane : row.lanes)
            lanes.push_back(dataOf(result.map, lane));
        std::string name = fmt::format("Buffer {}", row.buffer.index);
        name += fold.size() > 1 ? fmt::format(" ×{}", grouped(fold.size())) : "";
        rows.push_back(
            {{"name", std::move(name)},
             {"note", row.collision ? "Blocks collide in this buffer; only the first pairs are marked." : ""},
             {"marks", marksOf(result, row)},
             {"lanes", std::move(lanes)}});
    }
    return rows.dump();
}

} // namespace kvatlas
