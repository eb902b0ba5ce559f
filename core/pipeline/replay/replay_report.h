#pragma once

#include "pipeline/advice/edit.h"
#include "replay/replay.h"
#include "source/workload/open_workload.h"

namespace kvatlas {

/// The workload replayed with another number of blocks.
struct HitPoint {
    Count numBlocks = 0;
    Bytes bytes; ///< Of one rank.
    Count hitTokens = 0;
    Count preemptions = 0;
    Count evictions = 0;
};

/// Hits against the cache's size. They need not rise at every point.
struct HitCurve {
    /// Where they rise steeply.
    struct Cliff {
        HitPoint foot;
        HitPoint top;
    };

    std::vector<HitPoint> points; ///< By size. The present one is among them, and so are those below.
    std::optional<Cliff> cliff;
    double targetPercent = 90;
    std::optional<HitPoint> target; ///< The smallest from which on every point reaches the target.
    HitPoint enough;                ///< The same for 99% of the hits of the largest.
};

/// A change of flags against the chief cause of misses.
struct Cure {
    std::string title; ///< "Keep the cache in fp8"
    std::string price;
    CommandEdit edit;
    std::optional<Count> hitTokens; ///< With it; none if it was planned but not replayed.
    bool isEstimate = false;        ///< Its budget is one.
};

struct RejectedRequest {
    std::string name; ///< "line 18"
    Count promptTokens = 0;
};

/// What to work out beyond the replay itself.
struct ReplayExtras {
    /// Whether to replay at other sizes, for the curve, and with other flags, for the cure. By default that is done for
    /// all but large workloads.
    std::optional<bool> searches;
    std::optional<double> targetPercent;
    std::size_t mostSamples = 1024; ///< Of the timeline.

    friend bool operator==(const ReplayExtras&, const ReplayExtras&) = default;
};

/// A workload on a result's cache. Its findings are in that result's review.
struct ReplayReport {
    /// Of a reopened file, `source.workload` is null and `source.nameOf` empty, and so is `scheduler`. PoolPlayer needs
    /// both; withReplay gives them again.
    OpenedWorkload source;
    std::shared_ptr<const SchedulerModel> scheduler;
    ReplayExtras extras;
    SchedulerFacts facts;
    /// A saved file keeps every request's hits, but its causes and steps only for up to mostSavedOutcomes requests.
    Replay replay;
    bool hasOutcomes = true;
    std::vector<RejectedRequest> rejected; ///< The first few.
    Count longestPrompt = 0;
    std::optional<HitCurve> curve;
    std::optional<Cure> cure;

    /// From 0 to 1, of the prompts' tokens.
    [[nodiscard]] double shareOf(Count tokens) const {
        return replay.promptTokens == 0 ? 0 : static_cast<double>(tokens) / static_cast<double>(replay.promptTokens);
    }
    [[nodiscard]] double hitRate() const { return shareOf(replay.hitTokens); }
    /// Those that give `replay` again, for a PoolPlayer.
    [[nodiscard]] ReplayOptions options() const {
        return {.concurrency = replay.concurrency, .numBlocks = replay.numBlocks};
    }
};

inline constexpr std::size_t mostSavedOutcomes = 20'000;

} // namespace kvatlas
