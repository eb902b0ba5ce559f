#pragma once

#include "figure/timeline/track_chart.h"
#include "pipeline/replay/replay_report.h"
#include "source/server/server_watch.h"

namespace kvatlas {

/// Unless it is unfolded, groups of one kind and block size share a track.
[[nodiscard]] TrackChart replayTracks(const ReplayReport& report, bool isUnfolded);
[[nodiscard]] bool hasGroupsAlike(const SchedulerFacts& facts);

/// The same tracks, as far as a server's counters tell them. It must have answered once.
[[nodiscard]] TrackChart serverTracks(const ServerWatch& watch);

} // namespace kvatlas
