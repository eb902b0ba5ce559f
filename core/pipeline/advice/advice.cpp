#include "pipeline/advice/advice.h"

#include "analysis/capacity.h"
#include "base/text.h"
#include "pipeline/advice/first_change.h"
#include "pipeline/advice/hits.h"
#include "pipeline/inspect.h"
#include "pipeline/replay/replay_result.h"
#include "pipeline/verdict/causes.h"
#include "pipeline/verdict/outlook.h"
#include "source/options/options.h"

#include <algorithm>
#include <bit>
#include <fmt/core.h>
#include <span>

namespace kvatlas {
namespace advising {
namespace {

/// With --max-model-len auto, more room makes the requests longer before it makes them more.
Count wholeTokens(const Trial& trial) {
    return trial.load ? checkedProduct(trial.load->requests, trial.load->length) : 0;
}

/// It is as sure to start as the present one.
bool isNoWorse(const Trial& trial, const Trial& present) {
    return trial.load && (trial.isSure() || !present.isSure());
}

/// It must hold a whole request more, and gain a fiftieth for each point of cost that it adds.
bool holdsMore(const Trial& trial, const Trial& other) {
    if (!trial.load || !other.load || wholeTokens(trial) <= wholeTokens(other))
        return false;
    const double leastGain = std::max(trial.cost() - other.cost(), 1.0) / 50;
    return static_cast<double>(trial.load->tokens) > static_cast<double>(other.load->tokens) * (1 + leastGain);
}

/// The least disturbing one that helps, and the roomiest if it is clearly better still.
std::vector<Trial> bestLayouts(const Search& search, std::vector<Trial> layouts) {
    // A layout that frees a fixed budget must beat the present layout with that freed too.
    std::erase_if(layouts, [&](const Trial& trial) {
        const bool isFreed = search.unfixed() && search.unfixed()->load && trial.result->map.pool().budgetIsEstimate;
        return !isNoWorse(trial, search.present()) || !holdsMore(trial, search.present()) ||
               (isFreed && !holdsMore(trial, *search.unfixed()));
    });
    std::ranges::stable_sort(layouts, std::greater{}, wholeTokens);
    if (layouts.empty())
        return {};
    std::vector<Trial> best = {std::ranges::min(layouts, {}, &Trial::cost)};
    const auto roomier = std::ranges::find_if(layouts, [&](const Trial& trial) { return holdsMore(trial, best[0]); });
    if (roomier != layouts.end())
        best.push_back(*roomier);
    return best;
}

std::vector<Lever> leversForMore(const Search& search) {
    const Trial& present = search.present();
    const PlanReport& plan = present.result->plan;
    std::vector<Lever> levers = search.levers().forMemory(present.planned());
    if (present.load->length < plan.maxModelLen)
        levers.push_back({search.levers().limitContext(present.load->length, *plan.maxModelLen)});
    // An engine keeps memory for as many requests as may be scheduled, though far fewer of the user's may fit.
    const Count twice = std::bit_ceil(std::max<Count>(64, 2 * present.requests() / search.split().engines()));
    if (twice < plan.maxSequences && search.scenario().requestLength && !search.flags().fixedBudget)
        levers.push_back({search.levers().limitSequences(twice)});
    return levers;
}

std::vector<Trial> findMore(Search& search, std::vector<Trial> layouts) {
    const Trial& present = search.present();
    if (!present.load)
        return {};
    const auto worth = [&](const Trial& trial) {
        return std::pair(search.suggest(trial).mends.size(), wholeTokens(trial));
    };
    std::vector<Trial> found;
    for (const Lever& lever : leversForMore(search)) {
        std::optional<Trial> best;
        for (const Move& move : lever) {
            std::optional<Trial> trial = search.attempt({move});
            if (!trial || !isNoWorse(*trial, present) || trial->load->length < present.load->length)
                continue;
            const std::size_t mended = worth(*trial).first;
            const std::size_t toBeat = best ? worth(*best).first : 0;
            if (mended > toBeat || (mended == toBeat && holdsMore(*trial, best ? *best : present)))
                best = std::move(trial);
        }
        if (best)
            found.push_back(std::move(*best));
    }
    std::ranges::move(bestLayouts(search, std::move(layouts)), std::back_inserter(found));
    std::ranges::stable_sort(found, std::greater{}, worth);

    // Halving the context makes no request cheaper, so it comes last, and only while the longest is what is counted.
    if (const Count half = present.load->length / 2;
        half >= 2048 && !search.scenario().requestLength && present.isSure()) {
        Move move = search.levers().limitContext(half, present.load->length);
        move.price += " Shorter ones fit no better than before; --request-len counts those.";
        if (std::optional<Trial> trial = search.attempt({move});
            trial && trial->isSure() && trial->requests() > present.requests())
            found.push_back(std::move(*trial));
    }
    return found;
}

/// If it is only too close to call, what would hold more follows what makes sure of it.
std::vector<Trial> findStart(Search& search, const std::vector<Trial>& layouts) {
    std::vector<Trial> found = rescue(search, layouts);
    // What ends the fault behind a refusal beats what only makes room for it.
    if (const std::vector<RootCause> causes = causesIn(*search.present().result);
        !causes.empty() && causes.front().finding.rule == "duplicate-allocation") {
        std::ranges::stable_partition(found, [](const Trial& trial) {
            return trial.isSure() && trial.result->ledger[Category::Duplicate].isZero();
        });
    }
    if (search.present().requests() == 0)
        return found;
    for (Trial& trial : findMore(search, layouts)) {
        const auto limitsSequences = [&](const Trial& one) {
            return one.result->plan.maxSequences < search.present().result->plan.maxSequences;
        };
        const auto isSame = [&](const Trial& other) {
            return other.edit == trial.edit || (limitsSequences(other) && limitsSequences(trial));
        };
        if (!trial.isSure() && std::ranges::none_of(found, isSame))
            found.push_back(std::move(trial));
    }
    return found;
}

/// Without --request-len the longest requests are counted, which hides a state pool that caps all shorter ones. These
/// gain the most at a usual length for what they cost.
std::vector<Suggestion> findForShortRequests(Search& search) {
    constexpr Count length = 4096;
    constexpr std::size_t most = 3;
    const Pool& pool = search.present().result->map.pool();
    if (search.scenario().requestLength || pool.requestLength <= length || !pool.hasNamedPools() ||
        std::ranges::count(pool.groups, GroupKind::Mamba, &Group::kind) == 0)
        return {};
    const Setting counting{"--request-len", std::to_string(length)};
    const std::optional<Trial> from = search.attempt({{.cost = 0, .settings = {counting}}});
    if (!from || !from->load || from->requests() / search.split().engines() < pool.requestSlots)
        return {};
    std::vector<Trial> found;
    for (Lever& lever : search.levers().forMemory(from->planned())) {
        std::optional<Trial> best;
        for (Move& move : lever) {
            move.title = fmt::format("for requests of {}, {}", counted(length, "token"), move.title);
            move.price += fmt::format(" Without it, {} of these run.", requestsText(*from->load));
            move.settings.push_back(counting);
            if (std::optional<Trial> trial = search.attempt({move});
                trial && trial->isSure() && holdsMore(*trial, best ? *best : *from))
                best = std::move(trial);
        }
        if (best)
            found.push_back(std::move(*best));
    }
    std::ranges::stable_sort(found, std::greater{}, [&](const Trial& trial) {
        return static_cast<double>(trial.requests() - from->requests()) / trial.cost();
    });
    std::vector<Suggestion> suggestions;
    for (const Trial& trial : std::span(found).first(std::min(found.size(), most))) {
        // What another length does not show is not mended.
        suggestions.emplace_back(search.suggest(trial)).mends.clear();
    }
    return suggestions;
}

/// One that a log or a capture shows, and that is not the plan's own.
std::optional<Refusal> otherFailure(const Result& shown, const Result& planned) {
    const std::optional<StartupLog>& log = shown.observation.log;
    std::optional<Refusal> failure = log && log->failure ? log->failure : shown.refusal;
    // The same refusal with other numbers is of other settings than ours.
    const bool differs = log && shown.agreement && !std::ranges::all_of(shown.agreement->checks, &Check::agrees);
    const bool isPlanned = failure && planned.refusal && planned.refusal->name == failure->name && !differs;
    return isPlanned ? std::nullopt : failure;
}

/// The Overview and `inspect` name one whatever the workload, so advice that has none must account for theirs.
std::string changeWithoutWorkload(const Result& result) {
    const FirstChange change = searchFirstChange(std::make_shared<const Result>(withoutReplay(result)));
    if (change.title.empty())
        return "";
    return fmt::format("{}: {}", change.endsFault ? "Whatever the workload, change this first" : "For a heavier one",
                       change.edit ? fmt::format("{} ({}). {}", change.title, change.flags, change.gain)
                                   : change.title);
}

/// Fills in the table of layouts, and gives the trials of all but the present one.
std::vector<Trial> addLayouts(Advice& advice, Search& search) {
    std::vector<Trial> others;
    for (auto& [split, trial] : tryLayouts(search, search.split().cards(), search.present())) {
        const Result& planned = *trial.result;
        advice.layouts.push_back({split, split == search.split(), trial.edit, trial.result, copiesIn(planned),
                                  planned.refusal ? Bytes() : duplicatedBytes(planned)});
        if (split != search.split())
            others.push_back(std::move(trial));
    }
    std::ranges::stable_sort(advice.layouts, std::greater{}, [](const ParallelLayout& layout) {
        return std::pair(loadOf(*layout.result).value_or(Load()).tokens, UINT64_MAX - layout.copies);
    });
    return others;
}

} // namespace
} // namespace advising

std::optional<Load> loadOf(const Result& result) {
    const Pool& pool = result.map.pool();
    const std::optional<Capacity> capacity = capacityOf(pool, pool.requestLength);
    if (result.refusal || !capacity)
        return std::nullopt;
    const Count engines = result.plan.dataParallel.value_or(1);
    const Count requests = checkedProduct(capacity->requests, engines);
    Load load{pool.requestLength,   requests, requests, requests, checkedProduct(capacity->tokens, engines),
              pool.budgetIsEstimate};
    if (const std::optional<EstimateRange>& range = result.plan.range) {
        const auto inAll = [&](const EstimateEnd& end) {
            return end.starts ? checkedProduct(requestsAt(end, pool), engines) : 0;
        };
        load.fewest = std::min(requests, inAll(range->low));
        load.most = std::max(requests, inAll(range->high));
    }
    if (const std::optional<RunningLimit> limit = runningLimitOf(result); limit && limit->requests < capacity->requests)
        load.scheduled = RunningLimit{checkedProduct(limit->requests, engines), limit->flag};
    return load;
}

std::optional<Bytes> leastBudget(const Result& result) {
    const std::vector<PipelineStage>& stages = result.plan.stages;
    return stages.empty() ? result.map.pool().budget : std::ranges::min(stages, {}, &PipelineStage::budget).budget;
}

std::optional<Count> takeTargetRequests(std::vector<std::string>& words) {
    constexpr Count most = 1'000'000;
    const std::optional<std::string> text = takeOption(words, Option::TargetRequests);
    const std::optional<Count> requests = parseCount(text.value_or(""));
    if (text && (requests < 1U || requests > most))
        throw badOptionValue(Option::TargetRequests, *text, "a whole number from 1 to " + grouped(most));
    return requests;
}

Advice advise(std::shared_ptr<const Result> result, std::optional<Count> targetRequests,
              const ReplayProgress& progress) {
    using namespace advising;
    Advice advice{.result = std::move(result),
                  .goal = targetRequests ? Advice::Goal::FewestCards : Advice::Goal::MoreRequests,
                  .targetRequests = targetRequests};
    if (!canReplan(*advice.result))
        return advice;
    Search search(*advice.result);
    advice.caveat = search.caveat();
    // A saved prediction can be older than the rules that the search plans by.
    const Observation& observed = advice.result->observation;
    if (!observed.recording && !observed.log && outlookOf(*advice.result) != outlookOf(*search.present().result))
        advice.result = std::make_shared<const Result>(inspect(advice.result->scenario));
    // What a run showed stands. A plan that denies its start is no ground for advice.
    if (!targetRequests && outlookOf(*advice.result) == Outlook::Starts && search.present().result->refusal) {
        advice.caveat = "kvatlas's prediction does not reproduce this run, so no change is tried. It predicts: " +
                        search.present().result->refusal->message;
        return advice;
    }
    if (!targetRequests && advice.result->refusal && search.present().isSure()) {
        advice.goal = Advice::Goal::Unexplained;
        // Before the cache is sized, a smaller one frees nothing.
        if (advice.result->refusal->name == "out_of_memory" && !advice.result->map.pool().budgetIsEstimate) {
            for (const Trial& trial : leaveRoom(search))
                advice.suggestions.push_back(search.suggest(trial));
        }
        advice.plans = search.plans();
        return advice;
    }
    if (const std::optional<Refusal> failure = otherFailure(*advice.result, *search.present().result))
        advice.caveat = failure->message + " These changes fix what kvatlas predicts, and may not fix that failure. " +
                        failure->advice;
    std::vector<Trial> others = addLayouts(advice, search);
    std::vector<Trial> found;
    if (targetRequests) {
        found = fewestCards(search, *targetRequests);
    } else if (advice.result->replay && search.present().isSure()) {
        advice.goal = Advice::Goal::MoreHits;
        ReplayReport report = *advice.result->replay;
        report.source = workloadOf(report, progress);
        advice.suggestions = findMoreHits(search, report, others, progress);
        if (advice.suggestions.empty())
            advice.withoutWorkload = changeWithoutWorkload(*advice.result);
    } else if (search.present().isSure()) {
        found = findMore(search, std::move(others));
    } else {
        advice.goal = Advice::Goal::Start;
        found = findStart(search, others);
    }
    for (const Trial& trial : found)
        advice.suggestions.push_back(search.suggest(trial));
    if (!targetRequests && advice.goal != Advice::Goal::MoreHits)
        std::ranges::move(findForShortRequests(search), std::back_inserter(advice.suggestions));
    advice.plans = search.plans();
    return advice;
}

} // namespace kvatlas
