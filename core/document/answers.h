#pragma once

#include "pipeline/compare/comparison.h"
#include "pipeline/replay/replay_report.h"
#include "source/open/open_source.h"

// From the words of a command to its answer, which a saved file gives for as long as the words change nothing.
// `environment` is as for addArguments. Everything here throws InputError.
namespace kvatlas {

/// What a saved file recorded, or else the inspection of the rank asked for, or of rank 0.
[[nodiscard]] Result resultOf(OpenedSource opened);

/// An excerpt of a log that has counts and no budget would take any flag for its run's own. This lets `words` complete
/// it, and makes every later flag a change.
void closeExcerpt(OpenedSource& opened, const std::vector<std::string>& words);

/// As resultOf, with the transfer that --decode-tp asks for.
[[nodiscard]] Result inspectOpened(OpenedSource opened);

/// The words that follow `kvatlas inspect`.
[[nodiscard]] Result inspectSource(std::vector<std::string> words, const Environment& environment = {});

/// The replay of the source's own workload with `given` laid over it, or else of the chat preset. A saved replay stays
/// as it was recorded for as long as nothing changes.
[[nodiscard]] Result replayedResultOf(OpenedSource opened, const std::optional<WorkloadSettings>& given,
                                      const ReplayExtras& extras, const ReplayProgress& progress);

/// One side of a comparison, and the workload that was asked for it.
struct ReplayedSide {
    Result result;
    std::optional<WorkloadSettings> own; ///< Its source's.
    std::optional<WorkloadSettings> given;
};

/// Replays all sides, if any has a workload. One that only a source brings is dropped if a side cannot replay it. Among
/// more than two, a side that cannot replay one that was asked for goes without.
void replaySides(std::vector<ReplayedSide>& sides, const ReplayProgress& progress);

/// The words of --before, and of each --after.
struct SideWords {
    std::vector<std::string> before;
    std::vector<std::vector<std::string>> afters;
    bool areGiven = false;
};

[[nodiscard]] SideWords takeSideWords(std::vector<std::string>& words);

/// The words name a source for each side, one for all, or a saved comparison. Their flags count for every side. More
/// than two sides make a lineup.
[[nodiscard]] Comparison compareSources(std::vector<std::string> words, const SideWords& sides,
                                        const Environment& environment, const ReplayProgress& progress = {});

/// The words that follow `kvatlas transfer`, to the prefill side's result with its transfer. They name one source or
/// two. Flags count for both sides, but --rank is prefill's; --decode-tp, --decode-rank and --decode-flags are
/// decode's.
[[nodiscard]] Result transferBetweenSources(std::vector<std::string> words, const Environment& environment);

} // namespace kvatlas
