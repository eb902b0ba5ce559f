#pragma once

#include "figure/timeline/pane.h"
#include "figure/timeline/pool_tally.h"
#include "pipeline/replay/replay_report.h"

// What is known of one request or one block of a replay. Links carry the step, request or block that they lead to.
namespace kvatlas {

/// Its prompt as hit and missed spans. The report must have that request's outcome.
[[nodiscard]] Pane requestPane(const ReplayReport& report, RequestIndex request, double width);
/// Who holds it at the pool's step, and its duplicates.
[[nodiscard]] Pane blockPane(const ReplayReport& report, const PoolTally& pool, Count block, double width);

/// "Request #12, line 13"
[[nodiscard]] std::string requestTitle(const ReplayReport& report, RequestIndex request);
/// For a block, or for those of one column.
[[nodiscard]] std::string blocksTooltip(const ReplayReport& report, const PoolTally& pool, Count first, Count count);

} // namespace kvatlas
