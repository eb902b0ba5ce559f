#pragma once

#include "pipeline/advice/search.h"
#include "pipeline/replay/replay_report.h"

// The search for changes that serve a workload better. Each is planned, and then replayed.
namespace kvatlas::advising {

/// The change that does most against the replay's chief cause. Unless it `replays`, the likeliest that can be planned.
[[nodiscard]] std::optional<Cure> findCure(const Result& result, const ReplayReport& report, bool replays,
                                           const ReplayProgress& progress);

/// The best first. The report must have its workload; `layouts` are the other splits of the same cards.
[[nodiscard]] std::vector<Suggestion> findMoreHits(Search& search, const ReplayReport& report,
                                                   const std::vector<Trial>& layouts, const ReplayProgress& progress);

} // namespace kvatlas::advising
