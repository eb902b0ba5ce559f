#include "figure/map/sample_card.h"

#include "base/text.h"
#include "figure/charts/pool_bars.h"
#include "figure/map/map_figure.h"
#include "figure/map/plane_drawing.h"

namespace kvatlas {
namespace {

/// A bar of the thumbnail: a lane, or with none, the fault of the whole buffer.
struct ThumbnailBar {
    const BufferRow* row;
    const Lane* lane;
};

std::vector<ThumbnailBar> barsOf(const MapFigure& figure) {
    std::vector<ThumbnailBar> bars;
    const std::size_t fewest = std::ranges::min(figure.folds(), {}, &Fold::size).size();
    for (const Fold& fold : figure.folds()) {
        const BufferRow& row = fold.front();
        if (row.isDuplicate || row.lanes.empty()) {
            bars.insert(bars.end(), std::min<std::size_t>(fold.size() / fewest, 3), {&row, nullptr});
            continue;
        }
        if (row.collision)
            bars.push_back({&row, nullptr});
        for (const ShownLane& shown : shownLanes(row, true, std::nullopt))
            bars.push_back({&row, shown.lane});
    }
    if (bars.size() == 1)
        bars.assign(std::min<std::size_t>(fewest, 5), ThumbnailBar(bars.front()));
    bars.resize(std::min<std::size_t>(bars.size(), 6));
    return bars;
}

void drawThumbnail(Scene& scene, Rect box, const Result& result) {
    const MapFigure figure(result);
    if (figure.folds().empty())
        return;
    const std::vector<ThumbnailBar> bars = barsOf(figure);
    const double pitch = (box.height + 2) / static_cast<double>(std::max<std::size_t>(bars.size(), 1));
    ByteAxis axis{{Bytes(), figure.extent()}, {box.x, box.y, box.width, pitch - 2}};
    for (const auto& [row, lane] : bars) {
        const Rect whole = axis.boxOf({Bytes(), result.map.buffer(row->buffer).size});
        if (lane == nullptr) {
            scene.fill(whole, row->collision ? Ink::Collision : row->isDuplicate ? Ink::Duplicate : Ink::Cache);
        } else if (lane->layers.empty()) {
            scene.fill(whole, Ink::LayerPad);
        } else {
            for (const Plane& plane : lane->planes)
                drawBand(scene, axis.boxOf(plane.range), plane, {}, "");
        }
        const MappedBuffer& buffer = result.map.buffer(row->buffer);
        if (const Bytes slack = buffer.slackBytes(); !slack.isZero() && !buffer.isReservation()) {
            const Rect beside{whole.right() + 6, whole.y, box.right() - whole.right() - 6, whole.height};
            scene.label(beside, "+ " + toText(slack) + " slack", {smallBoldFont, Ink::Warning});
        }
        axis.box.y += pitch;
    }
}

/// Named pools and their tables, to one scale.
void drawPoolsThumbnail(Scene& scene, Rect box, const Result& result) {
    const Pool& pool = result.map.pool();
    std::vector<StackedBar> bars;
    for (const PoolRow& row : poolRows(pool, pool.requestLength))
        bars.push_back(poolBar(pool, row));
    bars.push_back({.segments = {{.size = result.ledger[Category::Tables], .ink = Ink::Table}}});
    const Bytes extent = std::ranges::max(bars, {}, &StackedBar::total).total();
    std::erase_if(bars, [&](const StackedBar& bar) { return bar.total() < extent / 20; });
    const double pitch = (box.height + 2) / static_cast<double>(bars.size());
    for (StackedBar& bar : bars) {
        for (Segment& segment : bar.segments)
            segment = {.size = segment.size, .ink = segment.ink};
        drawBar(scene, {box.x, box.y, box.width, pitch - 2}, bar, extent);
        box.y += pitch;
    }
}

} // namespace

Scene sampleCard(const Sample& sample, const Result& result, double width) {
    Scene scene(width);
    Rect box{12, 12, width - 24, 40};
    if (result.map.pool().hasNamedPools())
        drawPoolsThumbnail(scene, box, result);
    else
        drawThumbnail(scene, box, result);
    box.y = box.bottom() + 8;
    box.y = scene.paragraph(box, sample.title, {boldFont});
    box.y = scene.paragraph(box, sample.lesson, {smallFont}) + 2;
    scene.setHeight(scene.paragraph(box,
                                    result.plan.engine.empty() ? result.plan.model
                                                               : result.scenario.modelName + " · " + result.plan.engine,
                                    {smallFont, Ink::Muted}) +
                    10);
    return scene;
}

} // namespace kvatlas
