#include "pipeline/compare/lineup.h"

#include "base/text.h"
#include "map/wording.h"
#include "pipeline/advice/advice.h"
#include "pipeline/compare/change_headline.h"
#include "pipeline/replay/replay_wording.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

bool isContender(const LineupRow& row) {
    return row.requests > 0U && row.severity < Severity::Error;
}

void noteWorstFault(LineupRow& row) {
    const Result& result = *row.result;
    // What is wrong with particular bytes is the cause; that the engine does not start only follows from it.
    const auto weight = [](const Finding& finding) {
        return std::tuple(finding.severity, !finding.collisions.empty(), finding.rule != "does-not-start");
    };
    const auto worst = std::ranges::max_element(result.review.findings, {}, weight);
    if (worst != result.review.findings.end() && worst->severity > Severity::Info) {
        row.severity = worst->severity;
        row.fault = worst->title;
    }
    if (row.severity < Severity::Error && corruptsBlocks(result)) {
        row.severity = Severity::Error;
        row.fault = "Blocks read back corrupted";
    }
}

bool haveOneLength(std::span<const LineupRow> rows) {
    std::optional<Count> length;
    return std::ranges::all_of(rows, [&](const LineupRow& row) {
        const Count own = row.result->map.pool().requestLength;
        return !isContender(row) || *(length = length.value_or(own)) == own;
    });
}

std::string namesWhere(std::span<const LineupRow> rows, const auto& holds) {
    constexpr std::size_t mostNamed = 3;
    std::vector<std::string> names;
    for (const LineupRow& row : rows) {
        if (holds(row))
            names.push_back(row.name);
    }
    if (const std::size_t count = names.size(); count > mostNamed) {
        names.resize(mostNamed - 1);
        names.push_back(counted(count - names.size(), "other"));
    }
    return listedWithAnd(std::move(names));
}

std::string requestsIn(const LineupRow& row) {
    return fmt::format("{}{}", estimateMark(row.result->map.pool()), grouped(row.requests.value_or(0)));
}

std::string lineupHeadline(std::span<const LineupRow> rows) {
    if (std::ranges::none_of(rows, isContender))
        return fmt::format("None of these {} layouts is known to hold a request without an error.", rows.size());
    const auto best = std::ranges::find_if(rows, &LineupRow::isBest);
    if (best == rows.end())
        return "These layouts are filled with requests of different lengths, so none is ranked. --request-len gives "
               "them one.";
    const auto ties = static_cast<std::size_t>(std::ranges::count_if(rows, &LineupRow::isBest));
    const Pool& pool = best->result->map.pool();
    const std::string held = fmt::format("{}{} of {}", estimateMark(pool), counted(*best->requests, "request"),
                                         counted(pool.requestLength, "token"));
    if (ties == rows.size())
        return fmt::format("All {} layouts hold {}.", ties, held);
    const bool someErr = std::ranges::any_of(
        rows, [](const LineupRow& row) { return row.severity == Severity::Error && !row.result->refusal; });
    const LineupRow& baseline = rows.front();
    return fmt::format("{} hold{} the most{}: {}{}.", namesWhere(rows, std::mem_fn(&LineupRow::isBest)),
                       ties == 1 ? "s" : "", someErr ? " without an error" : "", held,
                       isContender(baseline) && !baseline.isBest
                           ? fmt::format(", against {} for {}", requestsIn(baseline), baseline.name)
                           : "");
}

/// The ranking goes by memory alone. Empty unless a flag lets fewer requests run than fit in one of the best.
std::string capOfBestText(std::span<const LineupRow> rows) {
    for (const LineupRow& row : rows) {
        if (const std::optional<Load> load = row.isBest ? loadOf(*row.result) : std::nullopt; load && load->scheduled)
            return fmt::format(" But with {}, {} lets only {} run.", row.name, load->scheduled->flag,
                               grouped(load->scheduled->requests));
    }
    return "";
}

/// Empty if all take as many cards.
std::string perCardText(std::span<const LineupRow> rows) {
    const auto perCard = [](const LineupRow& row) {
        return isContender(row) ? static_cast<double>(*row.requests) / static_cast<double>(cardsOf(row.result->plan))
                                : 0;
    };
    const auto [fewest, most] =
        std::ranges::minmax_element(rows, {}, [](const LineupRow& row) { return cardsOf(row.result->plan); });
    if (cardsOf(fewest->result->plan) == cardsOf(most->result->plan) || std::ranges::none_of(rows, &LineupRow::isBest))
        return "";
    const LineupRow& best = *std::ranges::max_element(rows, {}, perCard);
    return fmt::format("For each card, the most is {}{:.1f}, with {}.", estimateMark(best.result->map.pool()),
                       perCard(best),
                       namesWhere(rows, [&](const LineupRow& row) { return perCard(row) == perCard(best); }));
}

std::string mostHitsText(std::span<const LineupRow> rows) {
    const auto hits = [](const LineupRow& row) {
        return row.result->replay && isContender(row) ? row.result->replay->hitRate() : -1;
    };
    const LineupRow& best = *std::ranges::max_element(rows, {}, hits);
    if (hits(best) < 0)
        return "";
    return fmt::format("On {}, the most hits are {}, with {}.", best.result->replay->source.title,
                       hitRateText(*best.result),
                       namesWhere(rows, [&](const LineupRow& row) { return hits(row) == hits(best); }));
}

/// Each once, with the layouts that it is about.
std::vector<std::string> caveatsOfAll(std::span<const LineupRow> rows) {
    std::vector<std::string> texts;
    std::map<const LineupRow*, std::vector<std::string>> own;
    for (const LineupRow& row : rows) {
        for (const std::string& caveat : own[&row] = verdictOf(*row.result).caveats) {
            if (std::ranges::count(texts, caveat) == 0)
                texts.push_back(caveat);
        }
    }
    for (std::string& text : texts) {
        const auto hasIt = [&](const LineupRow& row) { return std::ranges::count(own.at(&row), text) > 0; };
        if (!std::ranges::all_of(rows, hasIt))
            text = fmt::format("{}: {}", namesWhere(rows, hasIt), text);
    }
    return texts;
}

} // namespace

std::vector<LineupRow> lineupRows(std::span<const NamedLayout> layouts) {
    const std::vector<std::string> names = layoutNames(layouts);
    const bool atPeak =
        std::ranges::any_of(layouts, [](const NamedLayout& each) { return countsOnlyPeaks(*each.result); });
    std::vector<LineupRow> rows;
    std::optional<Count> most;
    for (const NamedLayout& layout : layouts) {
        const Result& result = *layout.result;
        LineupRow& row = rows.emplace_back(LineupRow{names.at(rows.size()), layout.result});
        noteWorstFault(row);
        Pool pool = result.map.pool();
        if (atPeak)
            pool.scheduling.reset();
        if (const std::optional<Count> each = requestsThatFit(pool); each && !result.refusal && !corruptsBlocks(result))
            row.requests = checkedProduct(*each, result.plan.dataParallel.value_or(1));
        if (isContender(row))
            most = std::max(most, row.requests);
    }
    const bool areRanked = haveOneLength(rows);
    for (LineupRow& row : rows)
        row.isBest = areRanked && isContender(row) && row.requests == most;
    return rows;
}

Verdict lineupVerdict(std::span<const LineupRow> rows) {
    const auto isCorrupt = [](const LineupRow& row) { return corruptsBlocks(*row.result); };
    const auto isRefused = [](const LineupRow& row) { return row.result->refusal.has_value(); };
    const auto isFixed = [](const LineupRow& row) { return row.result->plan.device.origin == BudgetOrigin::Fixed; };
    const auto hasOtherCard = [&](const LineupRow& row) {
        return row.result->plan.accelerator != rows.front().result->plan.accelerator;
    };
    const auto isAtPeak = [](const LineupRow& row) { return countsOnlyPeaks(*row.result); };
    Verdict verdict{.severity = std::ranges::any_of(rows, isContender) ? Severity::Info : Severity::Warning,
                    .headline = lineupHeadline(rows) + capOfBestText(rows),
                    .details = {perCardText(rows), mostHitsText(rows)},
                    .caveats = caveatsOfAll(rows),
                    .assumptions = fmt::format("The baseline is {}. {}", rows.front().name,
                                               verdictOf(*rows.front().result).assumptions)};
    if (std::ranges::any_of(rows, isCorrupt))
        verdict.details.push_back(fmt::format("Blocks are corrupted with {}.", namesWhere(rows, isCorrupt)));
    if (std::ranges::any_of(rows, isRefused))
        verdict.details.push_back(fmt::format("The engine does not start with {}.", namesWhere(rows, isRefused)));
    if (std::ranges::all_of(rows, isFixed) && std::ranges::any_of(rows, hasOtherCard))
        verdict.details.emplace_back("The flags fix the cache's size, so a larger card holds no more.");
    if (std::ranges::any_of(rows, isAtPeak)) {
        verdict.caveats.push_back(fmt::format("No scheduler is recorded for {}, so every request is counted at its "
                                              "prefill peak, and more may run.",
                                              namesWhere(rows, isAtPeak)));
    }
    std::erase(verdict.details, "");
    return verdict;
}

std::size_t challengerIn(std::span<const NamedLayout> layouts) {
    const std::vector<LineupRow> rows = lineupRows(layouts);
    const auto best = std::find_if(rows.begin() + 1, rows.end(), std::mem_fn(&LineupRow::isBest));
    return best == rows.end() ? 1 : static_cast<std::size_t>(best - rows.begin());
}

} // namespace kvatlas
