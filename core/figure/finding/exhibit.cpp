#include "figure/finding/exhibit.h"

#include "base/scan.h"
#include "figure/capacity/pool_figure.h"
#include "figure/finding/pictures.h"
#include "figure/map/map_figure.h"
#include "figure/timeline/replay_figures.h"
#include "figure/transfer/move_timeline.h"
#include "figure/transfer/transfer_runs.h"
#include "pipeline/replay/replay_findings.h"

namespace kvatlas {
namespace {

Subject subjectOfFinding(const Result& result, const Finding* finding) {
    if (finding == nullptr)
        return {};
    return {.finding = static_cast<std::size_t>(finding - result.review.findings.data())};
}

/// The rows around the finding's own. A side that is free of it shows the same bytes, if it has them.
Scene zoomedMapPicture(const Exhibit& exhibit, const Result& side, double width) {
    constexpr double tallest = 280;
    if (side.map.buffers().empty())
        return Scene(width);
    const Finding* own = exhibit.findingIn(side);
    const MapFigure figure(side);
    MapOptions options{.width = width, .selection = subjectOfFinding(side, own), .rowsOnly = true};
    options.zoom = own != nullptr
                       ? figure.zoomFor(options.selection)
                       : MapFigure(*exhibit.faulty).zoomFor(subjectOfFinding(*exhibit.faulty, exhibit.finding));
    if (options.zoom && options.zoom->end > figure.extent())
        options.zoom.reset();
    Scene scene = figure.head(options).scene;
    const MapBody body = figure.body(options);
    const double height = body.scene.height();
    const double top = body.selectedRow && height > tallest ? std::min(body.selectedRow->y, height - tallest) : 0;
    scene.append(body.scene.strip(top, std::min(top + tallest, height)), scene.height());
    return scene;
}

Scene pictureOfRule(const Exhibit& exhibit, const Result& side, double width) {
    const std::string& rule = exhibit.finding->rule;
    Scene scene(width);
    if (rule == "block-collision")
        return overlapPicture(exhibit, side, width);
    if (rule == "transfer-misaligned")
        return boundaryPicture(exhibit, side, width);
    if (scan::isAmong(rule, {"duplicate-allocation", "over-budget", "unspent-budget", "oversized-table"}))
        return copiesPicture(exhibit, side, width);
    if (rule == "scratch-over-limit")
        return scratchPicture(exhibit, side, width);
    if (rule == "replicated-across-ranks")
        return rankCopiesPicture(exhibit, side, width);
    if (rule == shortestHitRule)
        return shortestHitPicture(exhibit, side, width);
    if (scan::isAmong(rule, {"does-not-start", "too-close-to-call", "no-request-fits", "uncharged-memory",
                             "failed-after-start", "prediction-mismatch", "not-modelled"}))
        return fitPicture(side, width);
    if (isReplayRule(rule) && side.replay)
        return rule.starts_with("missed-") ? causesFigure(side, width) : timelineFigure(side, width);
    if (rule == "stale-blocks") {
        scene.setHeight(drawSaveOrder(scene, 0, side));
    } else if (scan::isAmong(rule, {"fragmented-transfer", "pd-incompatible"}) && side.transfer) {
        const Count most = exhibit.most(
            [](const Result& each) { return each.transfer ? totalsOf(each.transfer->runs.lanes).runs : Count{0}; });
        scene.setHeight(drawOwnRuns(scene, 0, side, most));
    } else if (rule == "stranded-pool" && requestsThatFit(side.map.pool())) {
        scene.setHeight(drawFilledPool(scene, 0, side, side.map.pool().requestLength));
    }
    return scene;
}

} // namespace

const Finding* Exhibit::findingIn(const Result& side) const {
    return &side == faulty ? finding : firstFinding(side, finding->rule);
}

Scene exhibitFigure(const Exhibit& exhibit, const Result& side, double width) {
    Scene scene = pictureOfRule(exhibit, side, width);
    // The scratch is on the chip, so no picture of the cache can stand in for it.
    if (exhibit.finding->rule == "scratch-over-limit")
        return scene;
    if (scene.marks().empty())
        scene = zoomedMapPicture(exhibit, side, width);
    if (scene.marks().empty())
        scene = fitPicture(side, width);
    return std::move(scene).withoutSubjects();
}

void drawGutterName(Scene& scene, Rect bar, std::string_view name, std::string_view remark) {
    const double middle = bar.y + bar.height / 2;
    const double room = exhibitGutter - margin - 8;
    scene.label({margin, middle - (remark.empty() ? 8 : 15), room, 16}, name, {smallBoldFont});
    scene.label({margin, middle + 1, room, 14}, remark, {smallFont, Ink::Muted});
}

} // namespace kvatlas
