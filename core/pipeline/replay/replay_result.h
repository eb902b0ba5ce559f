#pragma once

#include "pipeline/replay/replay_report.h"
#include "pipeline/result.h"

// From a result and a workload to the replay. Everything throws InputError, and what `progress` throws.
namespace kvatlas {

/// Removes --curve, --no-curve and --target-hit-rate from the words, and lays them over `base`.
[[nodiscard]] ReplayExtras takeReplayExtras(std::vector<std::string>& words, ReplayExtras base = {});

/// A sentence; nothing if a workload can be replayed on it. A reopened result is planned again to tell.
[[nodiscard]] std::optional<std::string> whyNoReplay(const Result& result);

/// The result with its `replay` and that one's findings, in place of any earlier. If the engine does not start, that
/// is the result, and `replay` is null. Any other reason of whyNoReplay is thrown. The curve takes all cores.
[[nodiscard]] Result withReplay(Result result, const WorkloadSettings& settings, const ReplayExtras& extras = {},
                                const ReplayProgress& progress = {});
/// The same for a workload that is open already, as a report's `source` is.
[[nodiscard]] Result withReplay(Result result, const OpenedWorkload& workload, const ReplayExtras& extras = {},
                                const ReplayProgress& progress = {});

/// Without its replay and that one's findings.
[[nodiscard]] Result withoutReplay(Result result);

/// The report's `source`, opened again if the report was saved.
[[nodiscard]] OpenedWorkload workloadOf(const ReplayReport& report, const ReplayProgress& progress = {});
/// Throws for saved settings whose trace came from standard input.
void requireReopenable(const WorkloadSettings& saved);

} // namespace kvatlas
