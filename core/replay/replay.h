#pragma once

#include "base/names.h"
#include "replay/scheduler_model.h"

#include <functional>

namespace kvatlas {

/// Why a prompt's token was not found in the cache, in the order in which the spans follow a hit.
enum class MissCause { CachingOff, Evicted, NotKept, DroppedForDraft, ShorterThanBlock, NeverSeen };
inline constexpr std::size_t missCauseCount = 6;

constexpr Names<missCauseCount> namesOf(MissCause /*tag*/) {
    return {"caching_off", "evicted", "not_kept", "dropped_for_draft", "shorter_than_block", "never_seen"};
}

template <typename Number>
struct ByCause : std::array<Number, missCauseCount> {
    Number& of(MissCause cause) { return (*this)[static_cast<std::size_t>(cause)]; }
    [[nodiscard]] Number of(MissCause cause) const { return (*this)[static_cast<std::size_t>(cause)]; }
};

struct Eviction {
    Count step = 0;
    RequestIndex by = 0; ///< The request that was given the block.
};

/// A prompt, as it was first scheduled, is `hitTokens` and then one span for each cause, in their order.
struct RequestOutcome {
    bool isRejected = false;     ///< Longer than the model allows. It never runs, and counts in no total.
    std::uint32_t hitTokens = 0; ///< With those of the host tier, which are the last of them.
    std::uint32_t hostHitTokens = 0;
    ByCause<std::uint32_t> missed{};
    std::uint32_t preemptions = 0;
    Count firstStep = 0; ///< Steps count from 0.
    Count lastStep = 0;
    std::optional<Eviction> eviction; ///< Of the first block that it would otherwise have hit.
};

/// The pool after the last of some steps was scheduled, and what happened in those steps.
struct TimelineSample {
    Count step = 0;
    Count finished = 0; ///< Requests, so far.
    Count running = 0;
    Count waiting = 0;
    PoolCensus blocks;
    Count evictions = 0;
    Count preemptions = 0;
    Count promptTokens = 0; ///< Of the requests that were first scheduled.
    Count hitTokens = 0;
};

struct Replay {
    Count numBlocks = 0; ///< With the null block.
    Count concurrency = 0;
    Count steps = 0;
    Count rejected = 0;
    Count promptTokens = 0;
    Count hitTokens = 0;
    Count hostHitTokens = 0;
    /// What a cache without a size or blocks would hit: all that an earlier request held, but a prompt's last token.
    Count bestHitTokens = 0;
    ByCause<Count> missedTokens{}; ///< With hitTokens they sum to promptTokens.
    Count computedTokens = 0;      ///< With decoding, and what was done again after a preemption.
    Count preemptions = 0;
    Count evictions = 0;
    Count peakBlocks = 0;
    Count peakRunning = 0;
    double meanRunning = 0;
    std::vector<RequestOutcome> requests; ///< One for each of the workload's.
    std::vector<TimelineSample> timeline; ///< Evenly spaced, up to `mostSamples`; the last is the last step.
};

inline constexpr Count maxReplayBlocks = 16'000'000;

/// The engine would never finish the workload.
struct Stalled : InputError {
    using InputError::InputError;
};

struct ReplayOptions {
    Count concurrency = 1;          ///< The requests that are unfinished at once.
    std::optional<Count> numBlocks; ///< In place of the plan's; no fewer than SchedulerFacts::leastBlocks.
    bool isBrief = false;           ///< Totals alone, without causes, requests or a timeline: for curves and searches.
    std::size_t mostSamples = 1024;
    /// Called often with the requests that have finished, on the caller's thread. It stops the work by throwing.
    std::function<void(Count done, Count total)> progress;
};

/// Several threads may replay with one model and one workload. Throws InputError past a limit, or Stalled.
[[nodiscard]] Replay replay(const SchedulerModel& model, const Workload& workload, const ReplayOptions& options);

} // namespace kvatlas
