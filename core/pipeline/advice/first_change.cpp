#include "pipeline/advice/first_change.h"

#include "analysis/transfer_rules.h"
#include "base/text.h"
#include "pipeline/advice/search.h"
#include "pipeline/replay/replay_findings.h"
#include "pipeline/replay/replay_wording.h"
#include "pipeline/verdict/causes.h"
#include "pipeline/verdict/faults.h"
#include "pipeline/verdict/outlook.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas {
namespace advising {
namespace {

constexpr Count mostQuickPlans = 8;

/// What is not modelled, or is predicted wrongly, is a fault of ours, and no reason to change a server.
std::optional<Finding> faultToMend(const Result& result) {
    for (RootCause& cause : causesIn(result)) {
        const Finding& finding = cause.finding;
        if (finding.severity > Severity::Info && finding.rule != notModelledRule &&
            finding.rule != "prediction-mismatch")
            return std::move(cause.finding);
    }
    return std::nullopt;
}

/// A milder remark under the same rule is not that fault.
bool showsFault(const Result& result, const Finding& fault) {
    const std::vector<Finding>& findings = result.review.findings;
    for (std::size_t index = 0; index < findings.size(); ++index) {
        if (findings[index].rule == fault.rule && withConsequences(result, index).finding.severity >= fault.severity)
            return true;
    }
    return false;
}

/// Whether a plan with other flags can tell anything about it: what a transfer or a run showed is in no plan, and the
/// faults of a proposal lie in its steps.
bool isInPlan(const Result& result, const Search& search, const Finding& fault) {
    const Result& planned = *search.present().result;
    return !result.scenario.proposal && !isOnDecodeSide(fault) && outlookOf(result) == outlookOf(planned) &&
           firstFinding(planned, fault.rule) != nullptr;
}

FirstChange changeOf(const Result& result, const Suggestion& suggestion, const std::optional<Finding>& ended) {
    // It does not own the result, and does not outlive this call.
    const Advice advice{.result = std::shared_ptr<const Result>(std::shared_ptr<const Result>(), &result),
                        .goal =
                            outlookOf(result) != Outlook::Starts ? Advice::Goal::Start : Advice::Goal::MoreRequests};
    std::string gain = gainText(advice, suggestion);
    if (ended && !result.refusal && !restatesVerdict(*ended))
        gain = "Ends the fault. " + gain;
    std::vector<std::string> prices = suggestion.caveats;
    prices.insert(prices.begin(), suggestion.price);
    return {suggestion.title, editText(suggestion.edit, "without"),
            std::move(gain),  joined(prices, " "),
            suggestion.edit,  ended.has_value()};
}

/// An error in a layout is in the engine's code, so only another release can end it.
std::optional<Trial> quickCure(Search& search, const Finding& fault) {
    const bool isOfCode = fault.severity == Severity::Error && !search.present().result->map.pool().hasNamedPools();
    for (const Lever& lever : search.levers().forMemory(search.present().planned())) {
        if (lever.empty() || (isOfCode && std::ranges::count(lever.front().settings, "--engine", &Setting::name) == 0))
            continue;
        for (const Move& move : lever) {
            if (search.plans() >= mostQuickPlans)
                return std::nullopt;
            if (std::optional<Trial> trial = search.attempt({move});
                trial && trial->isSure() && !showsFault(*trial->result, fault))
                return trial;
        }
    }
    return std::nullopt;
}

/// Ending copies costs no precision and no further memory, so it comes first.
std::optional<Trial> quickGain(Search& search) {
    const Trial& present = search.present();
    const auto helps = [&](const std::optional<Trial>& trial) {
        return trial && trial->isSure() && trial->load && trial->load->length == present.load->length &&
               trial->requests() > present.requests() + present.requests() / 10;
    };
    const ParallelSplit split = search.split();
    if (const Count copies = copiesIn(*present.result); copies > 1) {
        std::vector<ParallelSplit> splits;
        if (const std::optional<ParallelSplit> spread = search.levers().spread(split, copies))
            splits.push_back(*spread);
        if (split.tensor % copies == 0 && split.context == 1 && split.attentionData == 1) {
            splits.push_back({split.tensor / copies, split.pipeline, split.data * copies});
            splits.push_back({split.tensor / copies, split.pipeline * copies, split.data});
        }
        for (const ParallelSplit other : splits) {
            std::optional<Trial> trial = search.attempt({moveTo(search, other)});
            // A split that frees a fixed budget must beat the present split with that freed too.
            const bool isFreed = trial && search.unfixed() && trial->result->map.pool().budgetIsEstimate;
            if (helps(trial) && (!isFreed || trial->requests() > search.unfixed()->requests()))
                return trial;
        }
    }
    if (helps(search.unfixed()))
        return search.unfixed();
    const std::optional<Move> quantize = search.levers().quantizeCache();
    const std::optional<Trial> trial = quantize ? search.attempt({*quantize}) : std::nullopt;
    return helps(trial) ? trial : std::nullopt;
}

FirstChange changeForReplay(const Result& result) {
    const Cure& cure = result.replay->cure.value();
    std::string gain = cure.hitTokens ? hitGainText(result, *cure.hitTokens, cure.isEstimate) : "";
    return {cure.title, editText(cure.edit, "without"), std::move(gain), cure.price, cure.edit};
}

FirstChange quickChange(const Result& result, const std::optional<Finding>& fault) {
    if (result.replay && result.replay->cure && (!fault || isReplayRule(fault->rule)))
        return changeForReplay(result);
    // A refusal's own advice names the flag, and a way out of one takes too many plans to find.
    // A request table that fills the card is one too.
    const bool isTabled = result.refusal && result.map.pool().hasNamedPools();
    if (fault && (fault->rule == "does-not-start" || isTabled || restatesVerdict(*fault) || !canReplan(result)))
        return {.title = fault->advice, .endsFault = true};
    if (!fault && (!canReplan(result) || result.replay || result.transfer || !loadOf(result)))
        return {};
    if (const std::optional<Load> load = fault ? std::nullopt : loadOf(result); load && load->scheduled) {
        return {.title = fmt::format("Raise {}: it lets {} requests run, and the cache holds {}.",
                                     load->scheduled->flag, grouped(load->scheduled->requests), requestsText(*load))};
    }
    Search search(result);
    if (fault) {
        const std::optional<Trial> cure = isInPlan(result, search, *fault) ? quickCure(search, *fault) : std::nullopt;
        if (!cure)
            return {.title = fault->advice, .endsFault = true};
        FirstChange change = changeOf(result, search.suggest(*cure), fault);
        // A fixed budget can cost far more requests than a poor split of it.
        if (const std::optional<Trial>& freed = search.unfixed(); fault->severity < Severity::Error && freed &&
                                                                  freed->load && freed->isSure() &&
                                                                  freed->requests() > 2 * cure->requests()) {
            change.gain += fmt::format(" Much of the card is free too: {}, it holds {}.",
                                       editText(freed->edit, "without"), requestsText(*freed->load));
        }
        return change;
    }
    const Trial& present = search.present();
    const std::optional<Trial> gain = present.isSure() && present.load ? quickGain(search) : std::nullopt;
    return gain ? changeOf(result, search.suggest(*gain), std::nullopt) : FirstChange();
}

} // namespace
} // namespace advising

FirstChange firstChange(const Result& result) {
    const std::optional<Finding> fault = advising::faultToMend(result);
    try {
        return advising::quickChange(result, fault);
    } catch (const InputError&) { // A saved result whose flags today's rules reject.
        return {.title = fault ? fault->advice : "", .endsFault = fault.has_value()};
    }
}

FirstChange searchFirstChange(const std::shared_ptr<const Result>& result) {
    using namespace advising;
    FirstChange quick = firstChange(*result);
    const std::optional<Finding> fault = faultToMend(*result);
    if (quick.edit || !canReplan(*result) || result->replay || result->transfer || (!fault && !quick.title.empty()))
        return quick;
    try {
        if (fault && !isInPlan(*result, Search(*result), *fault))
            return quick;
        const Advice advice = advise(result);
        const std::optional<Load> now = loadOf(*result);
        for (const Suggestion& suggestion : advice.suggestions) {
            const Result& then = *suggestion.result;
            const std::optional<Load> load = loadOf(then);
            // Shorter requests are more requests, and no gain.
            const bool helps = fault ? !showsFault(then, *fault) : now && load && load->length >= now->length;
            if (helps && outlookOf(then) == Outlook::Starts && advice.goal != Advice::Goal::Unexplained)
                return changeOf(*result, suggestion, fault);
        }
    } catch (const InputError&) {
        return quick;
    }
    return quick;
}

} // namespace kvatlas
