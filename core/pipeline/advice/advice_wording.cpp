// Advice in words, the same in the window and in every report.
#include "base/text.h"
#include "map/pool_wording.h"
#include "map/wording.h"
#include "pipeline/advice/advice.h"
#include "pipeline/replay/replay_wording.h"
#include "pipeline/verdict/outlook.h"
#include "source/arguments.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <fmt/core.h>
#include <utility>

namespace kvatlas {
namespace {

std::string sizingOutcome(const Advice& advice) {
    const Result& result = *advice.result;
    const Count length = result.scenario.requestLength.value_or(result.map.pool().requestLength);
    const std::string load =
        fmt::format("{} of {}", counted(*advice.targetRequests, "request"), counted(length, "token"));
    if (advice.suggestions.empty()) {
        const char* reason =
            length > result.plan.maxModelLen ? ": the model may not take requests that long"
            : result.refusal && result.refusal->shortfall.isZero()
                ? " while the engine refuses these flags; advise without a target says how to mend that"
                : "";
        return fmt::format("No layout of up to {} of the {} holds {}{}.", grouped(mostCardsTried),
                           result.plan.acceleratorTitle, load, reason);
    }
    const Result& first = *advice.suggestions.front().result;
    const Count cards = cardsOf(first.plan);
    return fmt::format("{} x {} {} {}; that promises memory, not speed.", cards, result.plan.acceleratorTitle,
                       loadOf(first)->fewest < *advice.targetRequests ? "may hold"
                       : cards == 1                                   ? "holds"
                                                                      : "is the fewest that surely hold",
                       load);
}

std::string replayGainText(const Result& present, const Suggestion& suggestion) {
    const ReplayReport& report = *present.replay;
    const Replay& after = *suggestion.replay;
    const std::string_view mark = estimateMark(suggestion.result->map.pool());
    std::string text = hitGainText(present, after.hitTokens, !mark.empty());
    if (after.peakRunning != report.replay.peakRunning) {
        text += fmt::format(" Up to {}{} requests run, against {}.", mark, grouped(after.peakRunning),
                            grouped(report.replay.peakRunning));
    } else if (std::abs(after.meanRunning - report.replay.meanRunning) > report.replay.meanRunning / 10) {
        text += fmt::format(" On average {}{:.1f} requests run, against {:.1f}.", mark, after.meanRunning,
                            report.replay.meanRunning);
    }
    if (after.preemptions != report.replay.preemptions) {
        text += fmt::format(" It has {}{}, against {}.", mark, counted(after.preemptions, "preemption"),
                            grouped(report.replay.preemptions));
    }
    return text;
}

} // namespace

std::string toText(ParallelSplit split) {
    std::vector<std::string> parts;
    for (const auto& [name, size] :
         {std::pair("tp", split.tensor), std::pair("pp", split.pipeline), std::pair("dp", split.data),
          std::pair("dcp", split.context), std::pair("attention dp", split.attentionData)}) {
        if (size > 1)
            parts.push_back(fmt::format("{} {}", name, size));
    }
    return parts.empty() ? "one card" : joined(parts, " + ");
}

std::string commandLine(const Advice& advice) {
    const std::string command = commandLine(*advice.result, "advise");
    if (advice.result->replay && !advice.targetRequests)
        return command + workloadText(*advice.result->replay);
    return advice.targetRequests ? fmt::format("{} --target-requests {}", command, *advice.targetRequests) : command;
}

std::string requestsText(const Load& load) {
    const std::string likely = (load.isEstimate ? "~" : "") + grouped(load.requests);
    return load.fewest == load.most ? likely
                                    : fmt::format("{} ({} to {})", likely, grouped(load.fewest), grouped(load.most));
}

std::string gainText(const Advice& advice, const Suggestion& suggestion) {
    if (suggestion.replay)
        return replayGainText(*advice.result, suggestion);
    const std::optional<Load> before = loadOf(*advice.result);
    const std::optional<Load> after = loadOf(*suggestion.result);
    if (!after)
        return "Starts, with no cache.";
    const bool isClose = outlookOf(*suggestion.result) != Outlook::Starts || after->fewest < advice.targetRequests;
    std::string_view lead = advice.goal == Advice::Goal::Start ? "Starts, and holds" : "Holds";
    if (advice.goal == Advice::Goal::Start && outlookOf(*advice.result) == Outlook::TooCloseToCall)
        lead = "Is sure to start, and holds";
    if (isClose)
        lead = "Too close to call: it may hold";
    else if (advice.goal == Advice::Goal::Unexplained)
        lead = "If it starts, it holds";
    std::string change;
    if (before && advice.goal == Advice::Goal::MoreRequests) {
        const std::string_view mark = before->isEstimate || after->isEstimate ? "~" : "";
        const auto [less, more] = std::minmax(before->requests, after->requests);
        if (before->length != after->length)
            change = fmt::format(", against {} of {}", grouped(before->requests), grouped(before->length));
        else if (less == more)
            change = ", as now";
        else
            change = fmt::format(": {}{} {}", mark, grouped(more - less), more == after->requests ? "more" : "fewer");
    }
    if (after->scheduled)
        change += fmt::format(". {} lets {} run", after->scheduled->flag, grouped(after->scheduled->requests));
    return fmt::format("{} {} request{} of {}{}.", lead, requestsText(*after), after->most == 1 ? "" : "s",
                       counted(after->length, "token"), change);
}

std::string outcomeOf(const Advice& advice) {
    if (!canReplan(*advice.result))
        return std::string(whyNoReplan);
    if (advice.goal == Advice::Goal::FewestCards)
        return sizingOutcome(advice);
    const std::string tried = counted(advice.plans, "plan") + " tried";
    const std::size_t count = advice.suggestions.size();
    if (advice.goal == Advice::Goal::Unexplained) {
        return fmt::format(
            "kvatlas predicts that it starts, so it cannot explain this failure, and no change is sure to end it.{}",
            count == 0 ? " " + advice.result->refusal.value().advice : " These leave more of the card free.");
    }
    if (advice.goal == Advice::Goal::MoreHits) {
        if (count > 0)
            return fmt::format("{} would serve this workload better; each was replayed.", counted(count, "change"));
        return fmt::format("No change that was tried serves this workload better.{}{}",
                           advice.withoutWorkload.empty() ? "" : " ", advice.withoutWorkload);
    }
    if (advice.goal == Advice::Goal::MoreRequests) {
        if (!loadOf(*advice.result) && advice.result->map.pool().known.plan)
            return "This model keeps no cache, so there is nothing to gain.";
        if (advice.plans == 0)
            return "No change was tried.";
        return count == 0 ? fmt::format("None of the {} holds more requests.", tried)
                          : fmt::format("{} would help, of {}.", counted(count, "change"), tried);
    }
    if (const std::optional<Refusal>& refusal = advice.result->refusal; count == 0) {
        return fmt::format("None of the {} is sure to start and hold a request.{}", tried,
                           refusal && !refusal->advice.empty() ? " " + refusal->advice : "");
    }
    if (outlookOf(*advice.suggestions.front().result) != Outlook::Starts)
        return fmt::format("None of the {} is sure to start; the best is too close to call.", tried);
    const auto sure = std::ranges::count_if(advice.suggestions, [](const Suggestion& suggestion) {
        return outlookOf(*suggestion.result) == Outlook::Starts;
    });
    return fmt::format("{} to make {}, the best first, of {}.", counted(static_cast<Count>(sure), "way"),
                       outlookOf(*advice.result) == Outlook::DoesNotStart ? "it start"
                                                                          : "sure that it starts and holds a request",
                       tried);
}

std::optional<std::string> copiesNote(const Advice& advice) {
    const auto present = std::ranges::find_if(advice.layouts, &ParallelLayout::isPresent);
    if (present == advice.layouts.end() || present->copies < 2)
        return std::nullopt;
    std::string text =
        fmt::format("The cache is stored {}, as {} ranks hold the same values",
                    present->copies == 2 ? "twice" : fmt::format("{} times", present->copies), present->copies);
    if (!present->duplicated.isZero())
        text += fmt::format(": {}{} of all cards' memory is copies", sizeMark(present->result->map.pool()),
                            toText(present->duplicated));
    std::vector<std::string> starting;
    std::vector<std::string> lacking;
    std::vector<ParallelLayout> simplest = advice.layouts;
    std::ranges::stable_sort(simplest, {}, [](const ParallelLayout& layout) {
        const std::array sizes = {layout.split.tensor, layout.split.pipeline, layout.split.data};
        return std::pair(-std::ranges::count(sizes, 1U), layout.split.pipeline);
    });
    for (const ParallelLayout& layout : simplest) {
        if (std::vector<std::string>& names = layout.result->refusal ? lacking : starting;
            layout.copies == 1 && names.size() < 4)
            names.push_back(toText(layout.split));
    }
    if (!starting.empty())
        text += fmt::format(". These layouts of the same cards store it once: {}", joined(starting, "; "));
    else if (!lacking.empty())
        text +=
            fmt::format(". These would store it once, but lack the memory on these cards: {}", joined(lacking, "; "));
    return text + ".";
}

std::optional<std::string> schedulerNote(const Advice& advice) {
    const std::optional<Load> load = loadOf(*advice.result);
    if (!load || !load->scheduled || advice.goal == Advice::Goal::FewestCards || advice.goal == Advice::Goal::MoreHits)
        return std::nullopt;
    return fmt::format("The cache is not the limit at this length: {} lets {} of the {} requests run. "
                       "Raise that first.",
                       load->scheduled->flag, grouped(load->scheduled->requests), requestsText(*load));
}

Verdict verdictOf(const Advice& advice) {
    Verdict verdict = verdictOf(*advice.result);
    std::string outcome = outcomeOf(advice);
    if (advice.goal == Advice::Goal::FewestCards) {
        verdict.details = {"As given: " + std::exchange(verdict.headline, std::move(outcome))};
        verdict.severity = advice.suggestions.empty() ? Severity::Error : Severity::Info;
    } else if (advice.goal == Advice::Goal::MoreHits) {
        verdict.details.insert(verdict.details.begin(), std::move(outcome));
    } else {
        verdict.details.push_back(std::move(outcome));
    }
    if (advice.caveat)
        verdict.caveats.push_back(*advice.caveat);
    if (std::optional<std::string> note = schedulerNote(advice))
        verdict.details.push_back(std::move(*note));
    if (const Count engines = advice.result->plan.dataParallel.value_or(1);
        engines > 1 && advice.goal != Advice::Goal::MoreHits)
        verdict.details.push_back(
            fmt::format("The advice counts the requests of all {}.", replicasText(advice.result->map.pool(), engines)));
    if (std::optional<std::string> note = copiesNote(advice))
        verdict.details.push_back(std::move(*note));
    return verdict;
}

} // namespace kvatlas
