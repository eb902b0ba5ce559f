#include "figure/map/sample_card.h"

#include "base/text.h"
#include "figure/charts/pool_bars.h"
#include "figure/map/map_figure.h"
#include "figure/map/plane_drawing.h"
#include "figure/wording/cache_use.h"

#include <cmath>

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

void drawThumbnailCells(Scene& scene, Rect box, const std::vector<Ink>& inks) {
    const double pitch = (box.width + 2) / static_cast<double>(inks.size());
    for (const Ink ink : inks) {
        scene.fill({box.x, box.y, pitch - 2, box.height}, ink);
        box.x += pitch;
    }
}

/// A cell for each of the first layers, by whether the save copies it before it is written.
void drawSaveThumbnail(Scene& scene, Rect box, const Result& result, const Finding& stale) {
    constexpr std::size_t most = 16;
    std::vector<Ink> layers;
    for (ViewId id; id.index < std::min(result.map.views().size(), most); ++id.index)
        layers.push_back(std::ranges::count(stale.views, id) > 0 ? Ink::Collision : Ink::Moved);
    drawThumbnailCells(scene, box, layers);
}

/// What one of so many readers takes from a block, in each order. A sketch, with four tokens to the block.
void drawRunsThumbnail(Scene& scene, Rect box, std::size_t readers) {
    constexpr std::size_t tokens = 4;
    constexpr double gutter = 34;
    const double height = (box.height - 2) / 2;
    for (const auto& [order, runs] : {std::pair("NHD", tokens), std::pair("HND", std::size_t{1})}) {
        std::vector<Ink> cells(runs * readers, Ink::Unused);
        for (std::size_t run = 0; run < runs; ++run)
            cells[run * readers] = Ink::Moved;
        scene.label({box.x, box.y, gutter, height}, order, {smallFont, Ink::Muted});
        drawThumbnailCells(scene, {box.x + gutter, box.y, box.width - gutter, height}, cells);
        box.y += height + 2;
    }
}

/// The map, unless the sample's point does not show in it.
void drawPointOf(Scene& scene, Rect box, const Sample& sample, const Result& result) {
    const std::vector<Finding>& findings = result.review.findings;
    const auto stale = std::ranges::find(findings, "stale-blocks", &Finding::rule);
    const CacheUse use = cacheUseOf(result);
    const std::optional<CachePart> waste = use.largestWaste();
    if (stale != findings.end()) {
        drawSaveThumbnail(scene, box, result, *stale);
    } else if (const Count readers =
                   sample.scenario.decodeTp.value_or(0) / std::max<Count>(result.plan.tensorParallel, 1);
               readers > 1) {
        drawRunsThumbnail(scene, box, readers);
    } else if (sample.view == "overview" && waste && waste->ink == Ink::RankCopy && !use.usable().isZero()) {
        const auto copies = static_cast<std::size_t>(std::lround(waste->size.toDouble() / use.usable().toDouble()));
        std::vector<Ink> ranks(copies + 1, Ink::RankCopy);
        ranks.front() = Ink::Packed;
        drawThumbnailCells(scene, box, ranks);
    } else if (result.map.pool().hasNamedPools()) {
        drawPoolsThumbnail(scene, box, result);
    } else {
        drawThumbnail(scene, box, result);
    }
}

} // namespace

Scene sampleCard(const Sample& sample, const Result& result, double width) {
    Scene scene(width);
    Rect box{12, 12, width - 24, 40};
    drawPointOf(scene, box, sample, result);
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
