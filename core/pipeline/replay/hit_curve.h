#pragma once

#include "pipeline/replay/replay_report.h"
#include "plan/plan.h"

namespace kvatlas {

/// Replays the report's workload at twenty sizes, at the ends of an estimate's `range`, and at a few more that narrow
/// down the cliff and the target.
[[nodiscard]] HitCurve hitCurveOf(const ReplayReport& report, const std::optional<EstimateRange>& range,
                                  const ReplayProgress& progress);

} // namespace kvatlas
