#pragma once

#include "pipeline/replay/replay_report.h"
#include "pipeline/verdict/verdict.h"

// A replay in words. A result here must have one.
namespace kvatlas {

/// Makes the headline the hit rate beside the best possible, the chief cause, and the cure.
void leadWithReplay(Verdict& verdict, const Result& result);

/// "Shorter than a block"
[[nodiscard]] std::string_view causeTitle(MissCause cause);
/// One sentence on what it means on this cache.
[[nodiscard]] std::string causeMeaning(MissCause cause, const SchedulerFacts& facts);

/// Those that a cache could avoid, and that cost over a hundredth of the prompts. The dearest comes first.
[[nodiscard]] std::vector<MissCause> avoidableCauses(const Replay& replay);
[[nodiscard]] std::optional<MissCause> chiefCause(const Replay& replay);

/// "93.5%" of a share from 0 to 1. It says 0% and 100% only if they are exact.
[[nodiscard]] std::string hitRateText(double share);
/// Its hit rate, marked if that is an estimate.
[[nodiscard]] std::string hitRateText(const Result& result);

/// "Hits 71.8% of the prompts, against 0% now."
[[nodiscard]] std::string hitGainText(const Result& result, Count hitTokens, bool isEstimate);

/// The options that give its workload, each after a space.
[[nodiscard]] std::string workloadText(const ReplayReport& report);
/// A shell command that gives this replay again.
[[nodiscard]] std::string replayCommand(const Result& result);

} // namespace kvatlas
