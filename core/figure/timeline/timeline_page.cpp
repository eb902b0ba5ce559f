#include "figure/timeline/timeline_page.h"

#include "base/text.h"
#include "figure/charts/cards.h"
#include "figure/charts/chart.h"
#include "figure/timeline/hit_curve.h"
#include "figure/timeline/prompt_spans.h"
#include "figure/timeline/tracks.h"
#include "figure/wording/server_facts.h"
#include "pipeline/replay/replay_wording.h"

#include <cmath>
#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr double widthForCurveBeside = 900;
constexpr double widthForTwoColumns = 1380;
constexpr double sideColumnWidth = 460;
constexpr double poolHeadHeight = 24;
constexpr double poolFootHeight = 20;

std::vector<Segment> trackLegend(const TrackChart& chart) {
    std::vector<Segment> legend;
    const auto add = [&](const std::string& label, Ink ink) {
        if (std::ranges::find(legend, ink, &Segment::ink) == legend.end())
            legend.push_back({.label = label, .ink = ink});
    };
    for (const CounterTrack& track : chart.tracks) {
        if (track.kind != CounterTrack::Kind::Levels)
            continue;
        for (const CounterTrack::Series& series : track.series)
            add(series.label, series.ink);
        if (!track.restLabel.empty())
            add(track.restLabel, track.restInk);
    }
    return legend;
}

/// Words to click, at the left of the line.
void addLeftLink(Pane& pane, Rect line, std::string_view text, Pane::Action action, std::string tip = {}) {
    line.width = std::min(line.width, textWidth(text, smallFont));
    pane.scene.label(line, text, {smallFont, Ink::Accent});
    pane.spots.push_back({line, action, std::move(tip)});
}

/// The verdict's headline and what must not be hidden. Its other sentences would push the pool out of sight.
double drawReplayCard(Pane& pane, const Verdict& verdict, const std::optional<Cure>& cure) {
    Scene card(pane.scene.width());
    Rect text = cardText(card, 6);
    const bool isShort = wrapToWidth(verdict.headline, largeFont, text.width).size() <= (card.width() > 1200 ? 2U : 1U);
    text.y = card.paragraph(text, verdict.headline, {isShort ? largeFont : boldFont});
    for (const std::string& caveat : verdict.caveats)
        text.y = card.paragraph(text, caveat, {smallBoldFont, Ink::Warning});
    card.setHeight(text.y + 6 + (cure ? 18 : 0));
    constexpr double top = 8;
    const double bottom = placeCard(pane.scene, top, card, verdict.severity);
    if (cure)
        addLeftLink(pane, {text.x, top + text.y, text.width, 18}, "Apply: " + cure->title + " ›", Pane::Action::Cure,
                    cure->price);
    return bottom;
}

Pane curvePane(const Result& result, double width, double plotHeight, bool isSearching) {
    const bool hasCurve = result.replay->curve.has_value();
    Pane pane{Scene(width)};
    const double y = drawHeading(pane.scene, 4, "Hit rate by cache size",
                                 hasCurve || !isSearching ? "on one rank" : "is being worked out");
    pane.scene.setHeight(y + 24);
    if (hasCurve)
        pane.append(hitCurvePane(result, width, plotHeight), y);
    else if (!isSearching)
        addLeftLink(pane, {margin, y, pane.scene.innerWidth(), 18}, "Replay it at other sizes ›", Pane::Action::Curve);
    return pane;
}

Pane explanationPane(const Result& result, const Verdict& verdict, double width, bool withCurve, bool isSearching) {
    Pane pane{Scene(width)};
    Scene& scene = pane.scene;
    const std::string tokens = counted(result.replay->replay.promptTokens, "prompt token");
    double y = drawCauses(scene, drawHeading(scene, 4, "Hits and misses", "of " + tokens), result) + 4;
    if (withCurve) {
        pane.append(curvePane(result, width, 180, isSearching), y);
        y = scene.height();
    }
    const double textWidth = std::min(scene.innerWidth(), 1200.0);
    for (const std::string& detail : verdict.details)
        y = scene.paragraph({margin, y, textWidth}, detail, {bodyFont}) + 4;
    scene.setHeight(scene.paragraph({margin, y, textWidth}, verdict.assumptions, {smallFont, Ink::Muted}) + margin);
    return pane;
}

void placeSteps(TimelinePage& page, const TimelinePage& steps, double y) {
    page.append(steps, y);
    page.axis = steps.axis;
    page.axis.box.y += y;
}

/// At the left of the ruler.
Rect rulerCorner(const TrackAxis& axis) {
    return {margin, axis.box.y - rulerHeight + 2, trackGutter - 8, 18};
}

void addFitLink(TimelinePage& page, const TimelineOptions& options) {
    if (options.zoom)
        page.spots.push_back({drawLink(page.scene, rulerCorner(page.axis), "Fit (0)"), Pane::Action::Fit});
}

} // namespace

TimeRange wholeRange(const TrackChart& chart) {
    // A watch that has just begun fills a minute from the left, and so does not change its scale with each reading.
    const double least = chart.unit == TrackChart::Unit::Seconds ? 60 : 1;
    return {chart.edges.front(), std::max(chart.edges.back(), chart.edges.front() + least)};
}

TimelinePage stepsPane(const TrackChart& chart, double width, std::optional<TimeRange> zoom, double stretch) {
    TimelinePage pane{{Scene(width)}};
    Scene& scene = pane.scene;
    scene.label({margin, 4, trackGutter - 8, 20},
                chart.unit == TrackChart::Unit::Steps ? "Over the steps" : "Over time", {boldFont});
    const double y = drawLegend(scene, {margin + trackGutter, 4, scene.innerWidth() - trackGutter}, trackLegend(chart));
    pane.axis = drawTracks(scene, {margin, y, scene.innerWidth()}, chart, zoom.value_or(wholeRange(chart)), stretch);
    scene.setHeight(pane.axis.box.bottom() + 4);
    return pane;
}

TimelinePage replayPage(const Result& result, const TrackChart& chart, const TimelineOptions& options) {
    TimelinePage page{{Scene(options.width)}};
    const Verdict verdict = verdictOf(result);
    const double top = std::round(drawReplayCard(page, verdict, result.replay->cure)) + 4;
    const bool hasSide = options.width >= widthForTwoColumns;
    const double width = hasSide ? options.width - sideColumnWidth : options.width;
    // Under the pool the curve would be out of sight, so with no side column it takes a third of the tracks' room.
    const bool isCurveBeside = !hasSide && width >= widthForCurveBeside;
    const double stepsWidth = isCurveBeside ? std::round(width * 0.63) : width;

    constexpr double leastPool = 144;
    // Where there is room, what is selected does not cover the pool.
    const double height = options.height - (options.height >= 660 ? 108 : 0);
    TimelinePage steps = stepsPane(chart, stepsWidth, options.zoom);
    if (const double spare = height - top - steps.scene.height() - leastPool - 48; spare > 0)
        steps = stepsPane(chart, stepsWidth, options.zoom, std::min(1 + spare / 2 / steps.axis.box.height, 1.8));
    placeSteps(page, steps, top);
    if (isCurveBeside) {
        constexpr double aroundPlot = 124; // Its heading, axis and legend.
        const double plotHeight = std::clamp(steps.scene.height() - aroundPlot, 88.0, 240.0);
        const double left = stepsWidth - margin;
        page.append(curvePane(result, width - left, plotHeight, options.isSearching), top, left);
    }
    addFitLink(page, options);
    if (hasGroupsAlike(result.replay->facts)) {
        addLeftLink(page, rulerCorner(page.axis), options.isUnfolded ? "Fold groups" : "Unfold groups",
                    Pane::Action::FoldGroups);
    }

    const double y = page.scene.height();
    const Rect room{margin + trackGutter, 0, width - 2 * margin - trackGutter,
                    std::clamp(height - y, leastPool, 360.0) - poolHeadHeight - poolFootHeight};
    const double needed = PoolGrid(room, {0, std::max<Count>(result.replay->replay.numBlocks, 1)}).box().height;
    page.poolBox = {0, y, width, std::max(needed, std::min(room.height, 120.0)) + poolHeadHeight + poolFootHeight};
    page.scene.setHeight(page.poolBox.bottom());
    const Pane explanation =
        explanationPane(result, verdict, hasSide ? sideColumnWidth : width, !isCurveBeside, options.isSearching);
    page.append(explanation, hasSide ? top : page.poolBox.bottom() + 4, hasSide ? width : 0);
    return page;
}

TimelinePage serverPage(const ServerWatch& watch, const TrackChart* chart, std::string_view address, bool isWatching,
                        const TimelineOptions& options) {
    TimelinePage page{{Scene(options.width)}};
    Scene& scene = page.scene;
    Verdict verdict{.headline = fmt::format("{} {}.", isWatching ? "Watching" : "Stopped watching", address),
                    .assumptions =
                        "Its counters tell how much of the pool requests hold, but not which blocks, what is "
                        "shared, what is cached but free, or what is evicted."};
    if (!watch.fault().empty()) {
        verdict.severity = Severity::Warning;
        verdict.caveats = {watch.fault() + (isWatching ? ". It is asked again each second." : ".")};
    }
    double y = drawVerdictCard(scene, 8, verdict) + 8;
    scene.setHeight(y);
    if (chart == nullptr)
        return page;
    if (const std::vector<Fact> facts = serverTotalFacts(*watch.latest()); !facts.empty()) {
        y = drawHeading(scene, y, "Its last answer", "hits and preemptions count from the server's start");
        y = drawFactTiles(scene, y, facts) + 8;
    }
    placeSteps(page, stepsPane(*chart, options.width, options.zoom, options.height > 700 ? 1.6 : 1), std::round(y));
    addFitLink(page, options);
    return page;
}

PoolGrid drawPoolPanel(Pane& pane, Rect box, const PoolTally& pool, std::optional<IdRange> closeUp,
                       const Subject& selection) {
    Scene& scene = pane.scene;
    const Count numBlocks = pool.frame().blocks.size();
    const Rect room{box.x + margin + trackGutter, box.y + poolHeadHeight, box.width - 2 * margin - trackGutter,
                    box.height - poolHeadHeight - poolFootHeight};
    scene.label({margin, box.y, trackGutter - 8, 20}, "At step " + grouped(pool.frame().step), {boldFont});
    const PoolTally::Counts counts = pool.between(0, numBlocks);
    std::vector<Segment> legend;
    for (const BlockStatus use : allBlockStatuses)
        legend.push_back({std::string(titleOf(use)), grouped(counts.of(use)), Bytes(), inkOf(use)});
    legend.push_back({"Duplicates",
                      grouped(counts.duplicates),
                      Bytes(),
                      Ink::Duplicate,
                      {},
                      "Blocks that hold the same tokens as another block, under the same hash."});
    // Each has a place of its own, so that they hold still while it plays.
    Rect place{room.x, box.y, 0, 20};
    for (const Segment& entry : legend) {
        place.width = 19 + textWidth(entry.label + " " + grouped(numBlocks), smallFont);
        if (place.right() <= room.right())
            drawLegend(scene, place, {entry});
        place.x = place.right() + 12;
    }

    const PoolGrid grid(room, closeUp.value_or(IdRange{0, numBlocks}));
    drawPoolGrid(scene, grid, pool, selection);
    drawRunning(scene, {margin, room.y, trackGutter - 16, room.height + poolFootHeight - 4}, pool, selection);
    Rect foot{room.x, grid.box().bottom(), room.width, 18};
    if (closeUp) {
        pane.spots.push_back({drawLink(scene, foot, "The whole pool"), Pane::Action::WholePool});
        foot.width -= pane.spots.back().box.width + 8;
    }
    const IdRange ids = grid.ids();
    std::string hint =
        grid.hasSquares() ? "A double click leads to a block's bytes."
                          : fmt::format("A column is {}; click for a closer look.", counted(grid.idsInCell(), "block"));
    if (selection.request && pool.find(*selection.request) != nullptr)
        hint = fmt::format("Only those of {} are coloured.", requestTag(*selection.request));
    scene.label(foot, fmt::format("Blocks {} to {}, in rows. {}", grouped(ids.first), grouped(ids.end() - 1), hint),
                {smallFont, Ink::Muted});
    return grid;
}

void drawRequestLife(Scene& scene, const TrackAxis& axis, const RequestOutcome& outcome) {
    if (outcome.isRejected)
        return;
    const Rect& box = axis.box;
    const auto first = static_cast<double>(outcome.firstStep);
    const auto last = static_cast<double>(outcome.lastStep + 1);
    if (last > axis.visible.begin && first < axis.visible.end) {
        const double width = std::max(axis.xOf(last) - axis.xOf(first), 3.0);
        const double x = std::min(axis.xOf(first), box.right() - width);
        scene.fill({x, box.y - 3, width, 3}, Ink::Accent);
        scene.tint({x, box.y, width, box.height - 3}, Ink::Accent, 0.14);
    }
    const double evicted = outcome.eviction ? static_cast<double>(outcome.eviction->step) + 0.5 : -1;
    if (evicted >= axis.visible.begin && evicted <= axis.visible.end) {
        const double x = std::floor(axis.xOf(evicted));
        scene.line({{x + 0.5, box.y}, {x + 0.5, box.bottom() - 3}}, Ink::Evicted, 1, true);
        scene.add(Shape::Pin, {x - 4, box.y - 6, 9, 7}, Ink::Evicted);
    }
}

} // namespace kvatlas
