#pragma once

#include "pipeline/advice/edit.h"
#include "pipeline/replay/replay_report.h"
#include "pipeline/verdict/running_limit.h"
#include "pipeline/verdict/verdict.h"
#include "plan/parallel_split.h"

namespace kvatlas {

/// What a server holds over all its data-parallel engines. Advice goes by this and never by the logged tokens, whose
/// meaning changes between releases. No speed is predicted.
struct Load {
    Count length = 0;
    Count requests = 0;
    Count fewest = 0; ///< At the ends of an estimated budget's range; else the same as `requests`.
    Count most = 0;
    Count tokens = 0; ///< Distinct ones, a part of a request included.
    bool isEstimate = false;
    std::optional<RunningLimit> scheduled; ///< If a flag lets fewer run than fit.
};

/// Nothing if it does not start, or keeps no cache.
[[nodiscard]] std::optional<Load> loadOf(const Result& result);

struct Suggestion {
    std::string title;
    std::string price;
    CommandEdit edit;
    std::shared_ptr<const Result> result; ///< Of the edited command.
    std::vector<std::string> mends;       ///< The titles of the faults that it ends.
    std::vector<std::string> caveats;     ///< Those of its result that the present one does not have.
    std::optional<Replay> replay;         ///< Its totals on the workload, if the advice goes by one.
};

/// "tp 8 + dcp 8"
[[nodiscard]] std::string toText(ParallelSplit split);

/// That of the poorest pipeline stage.
[[nodiscard]] std::optional<Bytes> leastBudget(const Result& result);

struct ParallelLayout {
    ParallelSplit split;
    bool isPresent = false;
    CommandEdit edit;
    std::shared_ptr<const Result> result;
    Count copies = 1; ///< How many ranks hold the same values.
    Bytes duplicated; ///< Over all cards, beyond one copy.
};

struct Advice {
    /// To start at all, to hold more requests, to hold the target on the fewest cards, to get past a failure that a log
    /// or a capture shows and the plan does not, or to serve the workload of the result's replay better.
    enum class Goal { Start, MoreRequests, FewestCards, Unexplained, MoreHits };

    std::shared_ptr<const Result> result;
    Goal goal = Goal::MoreRequests;
    std::optional<Count> targetRequests;
    std::vector<Suggestion> suggestions; ///< The best first.
    std::vector<ParallelLayout> layouts; ///< Those of the same cards that the engine accepts, the roomiest first.
    std::optional<std::string> caveat;   ///< What the log or capture shows that may spoil the promises.
    /// If no change serves the workload better: the first change of the plan without it, and its gain, in sentences.
    std::string withoutWorkload;
    Count plans = 0; ///< How many were tried.
};

constexpr Names<5> namesOf(Advice::Goal /*tag*/) {
    return {"start", "more_requests", "fewest_cards", "unexplained_failure", "more_hits"};
}

inline constexpr Count mostCardsTried = 1024;

/// Removes --target-requests from the words. Throws InputError.
[[nodiscard]] std::optional<Count> takeTargetRequests(std::vector<std::string>& words);

/// Plans each candidate anew. With a target, it looks for cards to hold that many requests of the request length.
/// Else, if the result has a replay, it replays each on all cores, and tells `progress` of that.
[[nodiscard]] Advice advise(std::shared_ptr<const Result> result, std::optional<Count> targetRequests = std::nullopt,
                            const ReplayProgress& progress = {});

/// The present verdict, with what the search found.
[[nodiscard]] Verdict verdictOf(const Advice& advice);
/// One sentence on what the search found.
[[nodiscard]] std::string outcomeOf(const Advice& advice);
/// Says so if ranks hold copies of the cache, and names the layouts that avoid it.
[[nodiscard]] std::optional<std::string> copiesNote(const Advice& advice);
/// Says so if the scheduler, and not the cache, limits the requests.
[[nodiscard]] std::optional<std::string> schedulerNote(const Advice& advice);
/// A shell command that gives this advice again.
[[nodiscard]] std::string commandLine(const Advice& advice);
/// "~21 (19 to 22)"
[[nodiscard]] std::string requestsText(const Load& load);
/// "20 requests of 8,192 tokens (+10)", or that it is too close to call.
[[nodiscard]] std::string gainText(const Advice& advice, const Suggestion& suggestion);

} // namespace kvatlas
