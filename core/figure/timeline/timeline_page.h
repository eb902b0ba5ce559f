#pragma once

#include "figure/timeline/pane.h"
#include "figure/timeline/pool_grid.h"
#include "figure/timeline/track_chart.h"
#include "pipeline/result.h"
#include "replay/replay.h"
#include "source/server/server_watch.h"

// The Timeline view: a page that stays as it is, and the pool, which follows the cursor.
namespace kvatlas {

struct TimelineOptions {
    double width = 0;
    double height = 0; ///< Of what is in sight, which the tracks and the pool fill.
    std::optional<TimeRange> zoom;
    bool isUnfolded = false;
    bool isSearching = false; ///< The curve may yet come.
};

struct TimelinePage : Pane {
    TrackAxis axis;
    Rect poolBox; ///< Left empty, for drawPoolPanel. It spans the margins.
};

[[nodiscard]] TimeRange wholeRange(const TrackChart& chart);

/// The tracks alone, under a heading and their legend.
[[nodiscard]] TimelinePage stepsPane(const TrackChart& chart, double width, std::optional<TimeRange> zoom = {},
                                     double stretch = 1);
/// The result must have a replay.
[[nodiscard]] TimelinePage replayPage(const Result& result, const TrackChart& chart, const TimelineOptions& options);
/// It has no pool: counters do not tell which blocks are in use. `chart` is null until the server has answered.
[[nodiscard]] TimelinePage serverPage(const ServerWatch& watch, const TrackChart* chart, std::string_view address,
                                      bool isWatching, const TimelineOptions& options);

/// The running requests and the blocks, or those of `closeUp` alone.
PoolGrid drawPoolPanel(Pane& pane, Rect box, const PoolTally& pool, std::optional<IdRange> closeUp,
                       const Subject& selection);
/// Marks on the tracks when the request ran, and when its prefix was evicted.
void drawRequestLife(Scene& scene, const TrackAxis& axis, const RequestOutcome& outcome);

} // namespace kvatlas
