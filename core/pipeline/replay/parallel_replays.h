#pragma once

#include "pipeline/replay/replay_report.h"

namespace kvatlas {

struct ReplayJob {
    const SchedulerModel* scheduler = nullptr;
    Count numBlocks = 0;
};

/// The totals of each job, worked out on all cores. Nothing for one on which the engine would stall.
[[nodiscard]] std::vector<std::optional<Replay>> replayEach(const std::vector<ReplayJob>& jobs,
                                                            const OpenedWorkload& workload, std::string_view phase,
                                                            const ReplayProgress& progress);

} // namespace kvatlas
