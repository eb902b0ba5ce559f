#include "pipeline/advice/hits.h"

#include "pipeline/replay/parallel_replays.h"
#include "pipeline/replay/replay_wording.h"

#include <algorithm>
#include <iterator>

namespace kvatlas::advising {
namespace {

struct ReplayedTrial {
    Trial trial;
    Replay replay;
    std::size_t lever = 0;
};

class HitSearch {
public:
    HitSearch(Search& search, const ReplayReport& report, const ReplayProgress& progress)
        : m_search(search), m_report(report), m_progress(progress) {}

    /// Those against the causes, the first cause's first.
    [[nodiscard]] std::vector<Lever> leversAgainst(const std::vector<MissCause>& causes) const {
        std::vector<Lever> levers;
        for (const MissCause cause : causes) {
            if (cause == MissCause::Evicted)
                levers.push_back(largerBudget());
            std::ranges::move(m_search.levers().forHits(m_search.present().planned(), m_report.facts, cause),
                              std::back_inserter(levers));
        }
        return levers;
    }

    /// Nothing unless it starts as surely as the present one, and takes the same requests.
    [[nodiscard]] std::optional<Trial> plan(std::vector<Move> moves) {
        std::optional<Trial> trial = m_search.attempt(std::move(moves));
        if (!trial || !trial->result->scheduler || trial->result->map.pool().refusal || trial->edit == CommandEdit() ||
            std::ranges::count(m_tried, trial->edit) > 0)
            return std::nullopt;
        m_tried.push_back(trial->edit);
        const Trial& present = m_search.present();
        const Count length = trial->result->scheduler->facts().maxModelLen;
        const bool isRiskier =
            (present.isSure() && !trial->isSure()) || (trial->result->refusal && !present.result->refusal);
        const bool takesOthers = std::min(length, m_report.longestPrompt + 1) !=
                                 std::min(m_report.facts.maxModelLen, m_report.longestPrompt + 1);
        return isRiskier || takesOthers ? std::nullopt : trial;
    }

    /// Each move, on top of `from`.
    [[nodiscard]] std::vector<ReplayedTrial> replayMoves(const std::vector<Lever>& levers, const Trial& from) {
        std::vector<ReplayedTrial> planned;
        std::vector<ReplayJob> jobs;
        for (std::size_t lever = 0; lever < levers.size(); ++lever) {
            for (const Move& move : levers[lever]) {
                if (std::optional<Trial> trial = plan(from.with(move))) {
                    jobs.push_back({trial->result->scheduler.get(), trial->result->scheduler->facts().numBlocks});
                    planned.push_back({std::move(*trial), {}, lever});
                }
            }
        }
        std::vector<std::optional<Replay>> replays = replayEach(jobs, m_report.source, "Trying flags", m_progress);
        std::vector<ReplayedTrial> done;
        for (std::size_t index = 0; index < planned.size(); ++index) {
            if (std::optional<Replay>& each = replays[index])
                done.push_back({std::move(planned[index].trial), std::move(*each), planned[index].lever});
        }
        return done;
    }

    /// Where one change leaves much of `missed` tokens, a second may win the rest: what is kept also needs room.
    [[nodiscard]] std::vector<ReplayedTrial> replayPairs(const std::vector<ReplayedTrial>& singles,
                                                         std::vector<Lever> levers, Count missed) {
        if (singles.empty())
            return {};
        // If none helps alone, the first is the likeliest to help with another.
        const ReplayedTrial* best = bestOf(singles);
        const ReplayedTrial& first = best != nullptr ? *best : singles.front();
        if (first.replay.hitTokens >= m_report.replay.hitTokens + missed - missed / 4)
            return {};
        levers[first.lever].clear();
        if (first.replay.evictions > 0)
            std::ranges::move(leversAgainst({MissCause::Evicted}), std::back_inserter(levers));
        std::vector<ReplayedTrial> pairs = replayMoves(levers, first.trial);
        const Count toBeat = std::max(first.replay.hitTokens, m_report.replay.hitTokens) + 2 * point();
        std::erase_if(pairs, [&](const ReplayedTrial& pair) {
            return pair.replay.hitTokens < toBeat || pair.trial.moves.size() < 2;
        });
        return pairs;
    }

    [[nodiscard]] bool hitsMore(const Replay& replay) const {
        return replay.hitTokens >= m_report.replay.hitTokens + point();
    }

    /// Half the preemptions, or a tenth more requests running, at no loss of hits.
    [[nodiscard]] bool runsBetter(const Replay& replay) const {
        const Replay& present = m_report.replay;
        return replay.hitTokens + point() / 2 >= present.hitTokens &&
               (2 * replay.preemptions + 1 < present.preemptions ||
                (replay.meanRunning > 1.1 * present.meanRunning && replay.preemptions <= present.preemptions));
    }

    /// The mildest of those that gain nine tenths of the most hits. Null if none gains a point.
    [[nodiscard]] const ReplayedTrial* bestOf(const std::vector<ReplayedTrial>& trials) const {
        Count most = m_report.replay.hitTokens;
        for (const ReplayedTrial& each : trials)
            most = std::max(most, each.replay.hitTokens);
        const Count enough = most - (most - m_report.replay.hitTokens) / 10;
        const ReplayedTrial* best = nullptr;
        for (const ReplayedTrial& each : trials) {
            if (hitsMore(each.replay) && each.replay.hitTokens >= enough &&
                (best == nullptr || each.trial.cost() < best->trial.cost()))
                best = &each;
        }
        return best;
    }

private:
    /// A hundredth of the prompts.
    [[nodiscard]] Count point() const { return std::max<Count>(m_report.replay.promptTokens / 100, 1); }

    /// Where a flag fixes the budget, and only as far as the engine itself would surely go.
    [[nodiscard]] Lever largerBudget() const {
        const std::optional<Trial>& unfixed = m_search.unfixed();
        if (!unfixed || !unfixed->result->plan.range)
            return {};
        const Bytes present = m_report.facts.blockBytes * m_report.replay.numBlocks;
        std::vector<Bytes> sizes = {present * 2, present * 4};
        if (m_report.curve && m_report.curve->enough.bytes > present)
            sizes = {m_report.curve->enough.bytes};
        Lever lever;
        for (const Bytes size : sizes) {
            const Bytes round = size.roundedUpTo(size > GiB * 4 ? GiB : MiB * 64);
            if (const std::optional<Move> move = m_search.levers().fixBudget(round);
                move && round <= unfixed->result->plan.range->low.budget)
                lever.push_back(*move);
        }
        return lever;
    }

    Search& m_search;
    const ReplayReport& m_report;
    const ReplayProgress& m_progress;
    std::vector<CommandEdit> m_tried;
};

/// Those that give the pool room for more tokens, whatever else they change.
std::vector<Lever> roomierLevers(Search& search, const std::vector<Trial>& layouts) {
    const Trial& present = search.present();
    const auto isRoomier = [&](const std::optional<Trial>& trial) {
        return trial && trial->load && present.load &&
               trial->load->tokens > present.load->tokens + present.load->tokens / 50;
    };
    std::vector<Lever> levers = search.levers().forMemory(present.planned());
    for (Lever& lever : levers)
        std::erase_if(lever, [&](const Move& move) { return !isRoomier(search.attempt({move})); });
    // With another number of engines, one of them would take another share of the workload.
    constexpr std::size_t mostLayouts = 3;
    std::vector<Trial> roomier;
    std::ranges::copy_if(layouts, std::back_inserter(roomier), [&](const Trial& trial) {
        return isRoomier(trial) && trial.result->plan.dataParallel == present.result->plan.dataParallel &&
               trial.moves.size() == 1;
    });
    std::ranges::stable_sort(roomier, std::greater{},
                             [](const Trial& trial) { return trial.load.value_or(Load()).tokens; });
    levers.emplace_back();
    for (std::size_t index = 0; index < std::min(roomier.size(), mostLayouts); ++index)
        levers.back().push_back(roomier[index].moves.front());
    return levers;
}

} // namespace

std::optional<Cure> findCure(const Result& result, const ReplayReport& report, bool replays,
                             const ReplayProgress& progress) {
    const std::optional<MissCause> cause = chiefCause(report.replay);
    if (!cause)
        return std::nullopt;
    Search search(result);
    HitSearch hits(search, report, progress);
    const auto cureBy = [&](const Trial& trial, std::optional<Count> hitTokens) {
        Suggestion suggestion = search.suggest(trial);
        return Cure{std::move(suggestion.title), std::move(suggestion.price), trial.edit, hitTokens,
                    trial.result->map.pool().budgetIsEstimate};
    };
    const std::vector<Lever> levers = hits.leversAgainst({*cause});
    if (!replays) {
        for (const Lever& lever : levers) {
            for (const Move& move : lever) {
                if (const std::optional<Trial> trial = hits.plan({move}))
                    return cureBy(*trial, std::nullopt);
            }
        }
        return std::nullopt;
    }
    std::vector<ReplayedTrial> trials = hits.replayMoves(levers, search.present());
    std::ranges::move(hits.replayPairs(trials, levers, report.replay.missedTokens.of(*cause)),
                      std::back_inserter(trials));
    const ReplayedTrial* best = hits.bestOf(trials);
    return best != nullptr ? std::optional(cureBy(best->trial, best->replay.hitTokens)) : std::nullopt;
}

std::vector<Suggestion> findMoreHits(Search& search, const ReplayReport& report, const std::vector<Trial>& layouts,
                                     const ReplayProgress& progress) {
    const Replay& present = report.replay;
    HitSearch hits(search, report, progress);
    std::vector<MissCause> causes = avoidableCauses(present);
    const bool lacksRoom = present.preemptions > 0 || present.peakRunning < present.concurrency ||
                           std::ranges::count(causes, MissCause::Evicted) > 0;
    if (lacksRoom && std::ranges::count(causes, MissCause::Evicted) == 0)
        causes.push_back(MissCause::Evicted);
    std::vector<Lever> levers = hits.leversAgainst(causes);
    if (lacksRoom)
        std::ranges::move(roomierLevers(search, layouts), std::back_inserter(levers));
    if (present.peakRunning < present.concurrency && search.present().result->plan.maxSequences == present.peakRunning)
        levers.push_back({search.levers().limitSequences(present.concurrency)});

    const std::vector<ReplayedTrial> singles = hits.replayMoves(levers, search.present());
    std::vector<std::vector<ReplayedTrial>> byLever(levers.size());
    for (const ReplayedTrial& single : singles)
        byLever[single.lever].push_back(single);
    if (chiefCause(present))
        byLever.push_back(hits.replayPairs(singles, levers, present.bestHitTokens - present.hitTokens));

    std::vector<Suggestion> suggestions;
    for (const std::vector<ReplayedTrial>& trials : byLever) {
        const ReplayedTrial* best = hits.bestOf(trials);
        const auto smoother =
            std::ranges::find_if(trials, [&](const auto& each) { return hits.runsBetter(each.replay); });
        if (best == nullptr && smoother == trials.end())
            continue;
        const ReplayedTrial& chosen = best != nullptr ? *best : *smoother;
        suggestions.emplace_back(search.suggest(chosen.trial)).replay = chosen.replay;
    }
    // Within half a point, the order of the levers stands, as the likelier and milder come first.
    const Count halfPoint = present.promptTokens / 200 + 1;
    std::ranges::stable_sort(suggestions, std::greater{},
                             [&](const Suggestion& each) { return each.replay.value().hitTokens / halfPoint; });
    return suggestions;
}

} // namespace kvatlas::advising
