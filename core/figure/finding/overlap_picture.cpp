#include "base/text.h"
#include "figure/charts/cards.h"
#include "figure/charts/chart.h"
#include "figure/finding/pictures.h"
#include "figure/scene/byte_axis.h"
#include "figure/wording/wording.h"
#include "map/strides.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas {
namespace {

/// One run of one block.
struct BlockPiece {
    ByteRange bytes;
    Count block = 0;
    Role role = Role::Key;
};

struct OverlapLane {
    std::vector<View> views;
    std::vector<BlockPiece> pieces;

    /// False if the window holds too many runs to draw one by one.
    bool collect(const MemoryMap& map, ByteRange window) {
        constexpr Count mostPieces = 512;
        for (const View& whole : views) {
            for (const View& view : splitKeyValue(whole)) {
                const Footprint footprint = footprintOf(view);
                const Bytes reach = footprint.runAt(0, footprint.runCount() - 1).end;
                const Bytes stride = std::max(view.blockStride(), Bytes(1));
                const Count ids = std::min(view.blockCount(), map.pool().blocksOf(view.group));
                Count visited = 0;
                for (Count id = window.begin.beyond(reach) / stride; id < ids; ++id) {
                    if (footprint.runAt(id, 0).begin >= window.end)
                        break;
                    visited += std::min(footprint.runCount(), mostPieces + 1);
                    if (visited > mostPieces)
                        return false;
                    for (Count index = 0; index < footprint.runCount(); ++index) {
                        if (const ByteRange run = footprint.runAt(id, index); run.overlaps(window))
                            pieces.push_back({run, id, view.role});
                    }
                }
            }
        }
        return true;
    }

    void draw(Scene& scene, const ByteAxis& axis, bool greysNull) const {
        const View& first = views.front();
        const auto seen = std::ranges::find(views, pieces.empty() ? first.role : pieces.front().role, &View::role);
        drawGutterName(scene, axis.box,
                       fmt::format("Layer {}, {}", first.layer, isState(first.role) ? "state" : "attention"),
                       toText((seen != views.end() ? *seen : first).blockStride()) + " from id to id");
        scene.fill(axis.box, Ink::Panel);
        for (const BlockPiece& piece : pieces) {
            Rect box = axis.boxOf(piece.bytes);
            box.width = std::max(box.width - 2, 1.0);
            const std::string id = grouped(piece.block);
            const std::string_view role = titleOf(piece.role);
            if (greysNull && piece.block == 0) {
                scene.fill(box, Ink::Unused);
                scene.labelFill(box, Ink::Unused, {fmt::format("{} of null block 0", role), "null block 0", "null"});
                continue;
            }
            scene.fill(box, inkOf(piece.role));
            scene.labelFill(box, inkOf(piece.role),
                            {fmt::format("{} of block {}", role, id), fmt::format("{} {}", role, id), id});
        }
    }
};

std::vector<View> viewsOfLayer(const MemoryMap& map, BufferId buffer, int layer) {
    std::vector<View> views;
    for (const ViewId id : map.viewsOf(buffer)) {
        if (map.view(id).layer == layer && !map.view(id).borrowedFrom)
            views.push_back(map.view(id));
    }
    return views;
}

struct OverlapWindow {
    BufferId buffer;
    ByteRange bytes;
    OverlapLane upper;
    OverlapLane lower;
    std::optional<Collision> example;

    /// No request is given block 0, so beside a pair of ids that are handed out it only distracts.
    [[nodiscard]] bool greysNull() const { return example && example->first.block > 0 && example->second.block > 0; }
};

constexpr Count blocksInWindow = 3;

std::optional<OverlapWindow> windowOfCollision(const MemoryMap& map, const Collision& pair) {
    const View& first = map.view(pair.first.view);
    const View& second = map.view(pair.second.view);
    if (pair.first.view == pair.second.view)
        return std::nullopt;
    const Bytes pitch = std::max({first.blockStride(), second.blockStride(), pair.bytes.size()});
    const Bytes lowest = std::max(first.offset, second.offset);
    const Bytes begin = std::max(std::min(lowest, pair.bytes.begin), pair.bytes.begin.beyond(pitch * 2));
    OverlapWindow window{pair.buffer, {begin, begin + pitch * blocksInWindow}, {{first}}, {{second}}, pair};
    if (first.layer != second.layer) {
        window.upper.views = viewsOfLayer(map, pair.buffer, first.layer);
        window.lower.views = viewsOfLayer(map, pair.buffer, second.layer);
    }
    return window;
}

/// The first blocks of the layer that collided, over the layer that most nearly takes the other's place.
std::optional<OverlapWindow> windowWithoutCollision(const MemoryMap& map, const View& first, const View& second) {
    const auto likeness = [&](const View& view) {
        return std::tuple(view.layer == first.layer && !view.borrowedFrom, view.role == first.role,
                          isState(view.role) == isState(first.role));
    };
    const auto upper = std::ranges::max_element(map.views(), {}, likeness);
    if (upper == map.views().end() || upper->layer != first.layer || upper->borrowedFrom)
        return std::nullopt;
    const ByteRange bytes{upper->offset, upper->offset + std::max(upper->blockStride(), Bytes(1)) * blocksInWindow};
    OverlapWindow window{upper->buffer, bytes, {viewsOfLayer(map, upper->buffer, upper->layer)}};
    const View* lower = nullptr;
    for (const ViewId id : map.viewsOf(upper->buffer)) {
        const View& view = map.view(id);
        const bool isBeside = view.layer != upper->layer && !view.borrowedFrom && view.span().overlaps(bytes);
        if (isBeside && (lower == nullptr || view.layer == second.layer))
            lower = &view;
    }
    if (lower != nullptr)
        window.lower.views = viewsOfLayer(map, upper->buffer, lower->layer);
    return window;
}

/// Where the two lanes name the same bytes, by the pair of ids.
void drawOverlaps(Scene& scene, const ByteAxis& axis, const OverlapWindow& window, const MemoryMap& map) {
    const GroupId upperGroup = window.upper.views.front().group;
    const GroupId lowerGroup = window.lower.views.front().group;
    const bool takeTurns = upperGroup != lowerGroup && map.group(upperGroup).space == map.group(lowerGroup).space;
    std::map<std::pair<Count, Count>, std::vector<ByteRange>> shared;
    for (const BlockPiece& above : window.upper.pieces) {
        for (const BlockPiece& below : window.lower.pieces) {
            if (above.bytes.overlaps(below.bytes)) {
                shared[{above.block, below.block}].push_back(
                    {std::max(above.bytes.begin, below.bytes.begin), std::min(above.bytes.end, below.bytes.end)});
            }
        }
    }
    drawGutterName(scene, axis.box, shared.empty() ? "No byte in common" : "The same bytes", "");
    for (const auto& [ids, ranges] : shared) {
        const bool collides = window.example && (ids.first != ids.second || !takeTurns);
        const std::string upper = grouped(ids.first);
        const std::string lower = grouped(ids.second);
        for (const ByteRange& range : joinRanges(ranges)) {
            Rect box = axis.boxOf(range);
            box.width = std::max(box.width - 2, 1.0);
            if (window.greysNull() && (ids.first == 0 || ids.second == 0)) {
                scene.fill(box, Ink::Unused);
                scene.labelFill(box, Ink::Unused, {"no request is given block 0", "0 is null"});
                continue;
            }
            scene.fill(box, collides ? Ink::Collision : Ink::Funnel);
            if (collides) {
                scene.labelFill(box, Ink::Collision,
                                {fmt::format("block {} overwrites block {}", upper, lower),
                                 fmt::format("{} overwrites {}", upper, lower),
                                 fmt::format("{} over {}", upper, lower)});
            } else {
                scene.labelFill(box, Ink::Funnel, {"same id: one owner at a time", "same id: safe", "same id"});
            }
        }
    }
}

} // namespace

Scene overlapPicture(const Exhibit& exhibit, const Result& side, double width) {
    Scene scene(width);
    const MemoryMap& map = side.map;
    const Finding* own = exhibit.findingIn(side);
    std::optional<OverlapWindow> window;
    if (own != nullptr && !own->collisions.empty()) {
        window = windowOfCollision(map, own->collisions.front());
    } else if (own == nullptr && !exhibit.finding->collisions.empty()) {
        const Collision& pair = exhibit.finding->collisions.front();
        const MemoryMap& faulty = exhibit.faulty->map;
        window = windowWithoutCollision(map, faulty.view(pair.first.view), faulty.view(pair.second.view));
    }
    if (!window || window->upper.views.empty() || (window->example && window->lower.views.empty()) ||
        !window->upper.collect(map, window->bytes) || !window->lower.collect(map, window->bytes))
        return scene;
    const double top = window->example ? 20 : 0;
    const ByteAxis axis{window->bytes, {exhibitGutter, top, width - margin - exhibitGutter, 34}};
    window->upper.draw(scene, axis, window->greysNull());
    double y = top + 36;
    if (!window->lower.views.empty()) {
        drawOverlaps(scene, axis.at(y, 28), *window, map);
        window->lower.draw(scene, axis.at(y + 30, 34), window->greysNull());
        y += 66;
    }
    if (const std::optional<Collision>& pair = window->example) {
        const Rect box = axis.at(top, y - top - 2).boxOf(pair->bytes).inset(-2, -2);
        scene.outline(box, Ink::Text, 2);
        labelFirstThatFits(scene, {box.x, 0, axis.box.right() - box.x, 16},
                           {fmt::format("The first pair: {} of block {} and {} of block {}",
                                        titleOf(map.view(pair->first.view).role), grouped(pair->first.block),
                                        titleOf(map.view(pair->second.view).role), grouped(pair->second.block)),
                            "The first pair"},
                           {smallBoldFont});
    }
    scene.label({margin, y + 4, exhibitGutter - margin - 8, 16},
                fmt::format("Offset in buffer {}", window->buffer.index), {smallFont, Ink::Muted});
    drawTicks(scene, {axis.box.x, y, axis.box.width, 20}, window->bytes);
    scene.setHeight(y + 22);
    return scene;
}

} // namespace kvatlas
