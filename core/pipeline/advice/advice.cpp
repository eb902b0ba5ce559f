#include "pipeline/advice/advice.h"

#include "analysis/capacity.h"
#include "base/text.h"
#include "pipeline/advice/search.h"
#include "source/options.h"

#include <algorithm>
#include <bit>

namespace kvatlas {
namespace advising {
namespace {

constexpr std::size_t mostLayoutsSuggested = 2;

/// With --max-model-len auto, more room makes the requests longer before it makes them more.
Count wholeTokens(const Trial& trial) {
    return trial.load ? checkedProduct(trial.load->requests, trial.load->length) : 0;
}

/// A gain of under a fiftieth is not worth a restart.
bool holdsMore(const Trial& trial, const Trial& other) {
    return trial.isSure() && wholeTokens(trial) > wholeTokens(other) + wholeTokens(other) / 50;
}

std::vector<Lever> leversForMore(const Search& search) {
    const Trial& present = search.present();
    const PlanReport& plan = present.result->plan;
    std::vector<Lever> levers = memoryLevers(search, present);
    if (present.load->length < plan.maxModelLen)
        levers.push_back({limitContext(present.load->length, *plan.maxModelLen)});
    // The profile run samples for as many requests as may be scheduled, though far fewer may fit.
    const Count twice = std::bit_ceil(std::max<Count>(64, 2 * present.requests() / search.split().data));
    if (twice < plan.maxSequences && !search.options().cacheBytes)
        levers.push_back({limitSequences(twice)});
    return levers;
}

std::vector<Suggestion> findMore(Search& search, std::vector<Trial> layouts) {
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
            if (!trial || !trial->isSure() || !trial->load || trial->load->length < present.load->length)
                continue;
            const std::size_t mended = worth(*trial).first;
            const std::size_t toBeat = best ? worth(*best).first : 0;
            if (mended > toBeat || (mended == toBeat && holdsMore(*trial, best ? *best : present)))
                best = std::move(trial);
        }
        if (best)
            found.push_back(std::move(*best));
    }
    // A layout that frees a fixed budget must beat the present layout with that freed too.
    std::erase_if(layouts, [&](const Trial& trial) {
        const bool isFreed = search.unfixed() && trial.result->map.pool().budgetIsEstimate;
        return !holdsMore(trial, present) || (isFreed && !holdsMore(trial, *search.unfixed()));
    });
    std::ranges::stable_sort(layouts, std::greater{}, &Trial::requests);
    layouts.resize(std::min(layouts.size(), mostLayoutsSuggested));
    std::ranges::move(layouts, std::back_inserter(found));
    std::ranges::stable_sort(found, std::greater{}, worth);

    // Halving the context makes no request cheaper, so it comes last, and only while the longest is what is counted.
    if (const Count half = present.load->length / 2; half >= 2048 && !search.scenario().requestLength) {
        Move move = limitContext(half, present.load->length);
        move.price += " Shorter ones fit no better than before; --request-len counts those.";
        if (std::optional<Trial> trial = search.attempt({move});
            trial && trial->isSure() && trial->requests() > present.requests())
            found.push_back(std::move(*trial));
    }
    std::vector<Suggestion> suggestions;
    for (const Trial& trial : found)
        suggestions.push_back(search.suggest(trial));
    return suggestions;
}

} // namespace
} // namespace advising

std::optional<Load> loadOf(const Result& result) {
    const Pool& pool = result.map.pool();
    const std::optional<Capacity> capacity = capacityOf(pool, pool.requestLength);
    if (result.refusal || !capacity)
        return std::nullopt;
    const Count engines = result.plan.dataParallel.value_or(1);
    const Count requests = checkedProduct(capacity->atPeak, engines);
    Load load{pool.requestLength,   requests, requests, requests, checkedProduct(capacity->tokens, engines),
              pool.budgetIsEstimate};
    if (const std::optional<EstimateRange>& range = result.plan.range) {
        const auto requestsAt = [&](const EstimateEnd& end) {
            return end.starts ? checkedProduct(requestsThatFit(end.resized(pool)).value_or(0), engines) : 0;
        };
        load.fewest = std::min(requests, requestsAt(range->low));
        load.most = std::max(requests, requestsAt(range->high));
    }
    return load;
}

std::optional<Count> takeTargetRequests(std::vector<std::string>& words) {
    constexpr Count most = 1'000'000;
    const std::optional<std::string> text = takeOption(words, "--target-requests");
    const std::optional<Count> requests = parseCount(text.value_or(""));
    if (text && (requests < 1U || requests > most))
        throw badOptionValue("--target-requests", *text, "a whole number from 1 to " + grouped(most));
    return requests;
}

Advice advise(std::shared_ptr<const Result> result, std::optional<Count> targetRequests) {
    using namespace advising;
    Advice advice{.result = std::move(result), .targetRequests = targetRequests};
    if (!canReplan(*advice.result))
        return advice;
    Search search(*advice.result);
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

    if (targetRequests || !search.present().isSure()) {
        advice.goal = targetRequests ? Advice::Goal::FewestCards : Advice::Goal::Start;
        for (const Trial& trial : targetRequests ? fewestCards(search, *targetRequests) : rescue(search, others))
            advice.suggestions.push_back(search.suggest(trial));
    } else {
        advice.suggestions = findMore(search, std::move(others));
    }
    advice.plans = search.plans();
    return advice;
}

} // namespace kvatlas
