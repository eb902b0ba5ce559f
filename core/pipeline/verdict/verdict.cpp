#include "pipeline/verdict/verdict.h"

#include "analysis/pools.h"
#include "base/text.h"
#include "engines/engines.h"
#include "map/occupancy.h"
#include "map/pool_wording.h"
#include "map/wording.h"
#include "pipeline/replay/replay_wording.h"
#include "pipeline/transfer/transfer_wording.h"
#include "pipeline/verdict/faults.h"
#include "pipeline/verdict/outlook.h"
#include "pipeline/verdict/recorded_verdict.h"
#include "pipeline/verdict/running_limit.h"
#include "source/device_names.h"

#include <algorithm>
#include <cctype>
#include <fmt/core.h>

namespace kvatlas {
namespace {

std::string continuing(std::string sentence) {
    // An acronym or a name such as FlashAttention keeps its capital.
    const std::string_view word = std::string_view(sentence).substr(0, sentence.find(' '));
    if (std::ranges::count_if(word, [](unsigned char letter) { return std::isupper(letter) != 0; }) == 1)
        sentence[0] = static_cast<char>(std::tolower(static_cast<unsigned char>(sentence[0])));
    return sentence;
}

/// As a clause; empty if there is no error.
std::string leadingErrorOf(const Result& result) {
    const std::vector<Finding>& findings = result.review.findings;
    return !findings.empty() && findings.front().severity == Severity::Error ? continuing(findings.front().title) : "";
}

/// The reason, and what device_too_small adds of cards that would do, which is too long for a headline.
std::pair<std::string, std::string> refusalParts(const Result& result) {
    const std::string& message = result.refusal->message;
    const std::size_t end = result.refusal->name == "device_too_small" ? message.find(". ") : std::string::npos;
    return end == std::string::npos ? std::pair(message, std::string())
                                    : std::pair(message.substr(0, end + 1), message.substr(end + 2));
}

std::string tooCloseText(const Result& result) {
    const Pool& pool = result.map.pool();
    const std::optional<EstimateRange>& range = result.plan.range;
    const std::optional<Bytes>& needed = result.plan.neededBytes;
    if (range && !range->low.starts && range->high.starts && result.plan.stages.size() < 2 && !pool.hasNamedPools() &&
        needed > range->low.budget && needed <= range->high.budget) {
        return fmt::format("one request of {} needs {} of cache, and there is ~{} ({} to {}).",
                           counted(result.plan.maxModelLen.value_or(0), "token"), toText(needed.value_or(Bytes())),
                           toText(pool.budget.value_or(Bytes())), toText(range->low.budget),
                           toText(range->high.budget));
    }
    if (range && (!range->low.starts || !range->high.starts || pool.refusal)) {
        return fmt::format("it starts with {}, and not with {}; the likely budget is ~{}, which is {}.",
                           toText(range->high.budget), toText(range->low.budget), toText(pool.budget.value_or(Bytes())),
                           result.refusal ? "too little" : "enough");
    }
    const Guess free = result.plan.device.free.value();
    return fmt::format("the card may be {} short, or have {} to spare; most likely it is {}.",
                       toText(bytesFrom(-free.least)), toText(bytesFrom(free.most)),
                       result.refusal ? "too small" : "enough");
}

/// ", limited by the state pool"; empty if the one pool that there is sets the limit.
std::string limitText(const Result& result) {
    const Pool& pool = result.map.pool();
    const std::optional<IdSpace> limit = occupancyOf(pool, pool.requestLength).value().limitedBy;
    if (!limit)
        return ", the most that " + runningLimitOf(result).value().flag + " allows";
    if (!pool.hasNamedPools() || pool.spaceCount() == 1 || pool.arena)
        return "";
    return ", limited by the " + poolText(pool, *limit);
}

/// "4 GiB holds 12 requests of 8,192 tokens at once"
std::string holdingText(const Result& result, Count requests) {
    const Pool& pool = result.map.pool();
    const std::string_view mark = estimateMark(pool);
    const std::string length = counted(pool.requestLength, "token");
    const std::string size = markedFigure(pool, toText(result.map.allocatedBytes() - result.ledger[Category::Tables]));
    if (isLongerThanAdmitted(pool, pool.requestLength))
        return admissionText(pool);
    if (requests == 0)
        return fmt::format("{} cannot hold one request of {}",
                           pool.hasNamedPools() ? "the " + limitingPoolText(pool) : size, length);
    std::string text = fmt::format("{} holds {}{} of {}{}", size, mark, counted(requests, "request"), length,
                                   requests > 1 ? " at once" : "");
    const Count engines = result.plan.dataParallel.value_or(1);
    if (engines > 1)
        text += fmt::format(" on each of {}, {}{} in all", replicasText(pool, engines), mark,
                            grouped(checkedProduct(requests, engines)));
    if (const std::optional<RunningLimit> limit = runningLimitOf(result); limit && limit->requests < requests) {
        text +=
            fmt::format(", but {} lets {} run{}", limit->flag, grouped(limit->requests), engines > 1 ? " on each" : "");
    }
    return text + limitText(result);
}

std::string headlineOf(const Result& result) {
    const Pool& pool = result.map.pool();
    if (outlookOf(result) == Outlook::TooCloseToCall)
        return "Too close to call: " + tooCloseText(result);
    if (result.refusal)
        return fmt::format("Does not start: {}", continuing(refusalParts(result).first));
    const std::optional<Count> requests = requestsThatFit(pool);
    if (!requests)
        return "Starts, and keeps no KV cache: no layer of this model reuses anything between steps.";
    const std::string capacity = holdingText(result, *requests);
    if (firstFinding(result, "failed-after-start") != nullptr)
        return fmt::format("Started, and then failed: {}.", capacity);
    if (rejectsRequestLength(result))
        return fmt::format("Starts, but rejects requests of {}; {}.", counted(*result.scenario.requestLength, "token"),
                           capacity);
    if (const std::string error = leadingErrorOf(result); !error.empty())
        return fmt::format("Starts, but {}; {}.", error, capacity);
    return fmt::format("Starts{} {}.", *requests == 0 ? ", but" : ":", capacity);
}

std::optional<std::string> estimateRangeText(const Result& result) {
    const Pool& pool = result.map.pool();
    if (!result.plan.range || !requestsThatFit(pool))
        return std::nullopt;
    const auto& [low, high] = *result.plan.range;
    if (const DeviceBudget& device = result.plan.device; high.budget.isZero() && device.weights) {
        if (!pool.refusal) // The headline has said so.
            return std::nullopt;
        if (!result.scenario.availableGib.empty()) // Then it follows from a measurement, not from the weights.
            return "The budget is an estimate, and is nothing even at its high end.";
        return fmt::format("The budget is an estimate, and is nothing even at its high end: of the card's {}, the "
                           "weights on this rank take ~{}.",
                           toText(device.total), toText(*device.weights));
    }
    const auto span = [](Count least, Count most, std::string_view noun) {
        return least == most ? counted(most, noun) : fmt::format("{} to {}", grouped(least), counted(most, noun));
    };
    std::string text = fmt::format("The budget is an estimate: {} to {}", toText(low.budget), toText(high.budget));
    if (!high.starts)
        return text + ".";
    text += fmt::format(", which holds {} {} {}.", span(requestsAt(low, pool), requestsAt(high, pool), "request"),
                        pool.hasNamedPools() && !pool.arena ? "in a pool of" : "and would be logged as",
                        span(low.kvCacheTokens.value_or(0), high.kvCacheTokens.value_or(0), "token"));
    const bool hasState = std::ranges::count(pool.groups, GroupKind::Mamba, &Group::kind) > 0;
    if (!low.starts && hasState && !pool.hasNamedPools() && low.blocks < result.plan.maxSequences &&
        low.maxModelLenThatFits >= result.plan.maxModelLen) {
        text += fmt::format(
            " Its low end has {}, and the engine needs one Mamba cache block for each of the {} that {} allows.",
            counted(low.blocks, "block"), counted(*result.plan.maxSequences, "request"),
            flagNamesOf(result.scenario).maxSequences);
    }
    return text;
}

/// Only where the range decides something, or is wide enough to change how many requests fit.
std::optional<std::string> unknownText(const Result& result) {
    const std::optional<Unknown>& unknown = result.plan.device.widestUnknown;
    const std::optional<EstimateRange>& range = result.plan.range;
    const Outlook outlook = outlookOf(result);
    const Pool& pool = result.map.pool();
    const bool isWide = range && outlook == Outlook::Starts &&
                        range->high.budget.beyond(range->low.budget) > range->high.budget / 5 &&
                        requestsAt(range->low, pool) != requestsAt(range->high, pool);
    // A cache that keeps to a budget that is surely enough can only be too close by what lies beyond that budget.
    if (outlook == Outlook::TooCloseToCall && range && range->low.starts && range->high.starts && !pool.refusal &&
        result.map.peakBytes() <= pool.budget) {
        const FlagNames& flags = flagNamesOf(result.scenario);
        return fmt::format(
            "The unknown is what the driver and the warm-up take beyond the budget. To settle it, lower {} or {}.",
            flags.utilization, flags.maxSequences);
    }
    if (!unknown || (!isWide && outlook != Outlook::TooCloseToCall))
        return std::nullopt;
    return fmt::format("The largest unknown, worth up to {}, is {}. To settle it, {}.",
                       toText(bytesFrom(unknown->width)), unknown->what, unknown->settledBy);
}

std::optional<std::string> limitingRankText(const Result& result) {
    const PlanReport& plan = result.plan;
    std::vector<std::string> stranded;
    for (const PipelineStage& stage : plan.stages) {
        if (stage.stranded.isZero())
            continue;
        const Count lastRank = stage.firstRank + plan.tensorParallel - 1;
        stranded.push_back(fmt::format("{}{} on {}", sizeMark(result.map.pool()), toText(stage.stranded),
                                       lastRank == stage.firstRank
                                           ? fmt::format("rank {}", lastRank)
                                           : fmt::format("each of ranks {}-{}", stage.firstRank, lastRank)));
    }
    if (plan.stages.size() < 2 || result.map.buffers().empty())
        return std::nullopt;
    const auto isLikeFirst = [&](const auto& stage) {
        return stage.plannedBlocks == plan.stages.front().plannedBlocks;
    };
    if (result.map.pool().hasNamedPools() && !stranded.empty()) {
        return fmt::format("Rank {} limits every stage to {}{}, which leaves budget unspent: {}.", plan.limitingRank,
                           estimateMark(result.map.pool()), roomText(result.map.pool()), joined(stranded, ", "));
    }
    if (std::ranges::all_of(plan.stages, isLikeFirst) && !result.refusal)
        return fmt::format("All {} pipeline stages hold the same number of {}s, so no rank limits another.",
                           plan.stages.size(), idNoun(result.map.pool()));
    return fmt::format("Rank {} limits every stage to {}{}{}{}.", plan.limitingRank, estimateMark(result.map.pool()),
                       roomText(result.map.pool()), stranded.empty() ? "" : ", which leaves unused ",
                       joined(stranded, ", "));
}

std::string allocationText(const Result& result) {
    const AllocationRecord& record = *result.allocation;
    const std::string standIn =
        !isStandIn(result) ? "" : fmt::format(", standing in for the {}", result.plan.acceleratorTitle);
    const std::string through = record.device.framework.empty() ? "" : " through " + record.device.framework;
    const bool backsAll = !through.empty() && record.predictedDrop > result.map.allocatedBytes() &&
                          std::ranges::any_of(result.map.buffers(), &MappedBuffer::isReservation);
    return fmt::format("Allocated on {} ({}{}){}: free memory fell by {}, against {} predicted.{}", record.device.id,
                       continuing(record.device.name), standIn, through, toText(record.measuredDrop),
                       toText(record.predictedDrop),
                       backsAll ? " That includes the addresses which the engine would only reserve." : "");
}

std::string verificationText(const Result& result) {
    const Verification& verification = *result.verification;
    std::string text = fmt::format("Wrote {} through the views and read it back: ", toText(verification.checked));
    if (verification.corruptedBlocks == 0)
        return text + (result.map.pool().hasNamedPools() ? "all of it is intact." : "every block is intact.");
    text += fmt::format("{} corrupted.", counted(verification.corruptedBlocks, "block"));
    if (!verification.first.empty()) {
        const Corruption& first = verification.first.front();
        text += fmt::format(" First, {} was overwritten by {}.", blockText(result.map, first.victim),
                            blockText(result.map, first.writer));
    }
    return text;
}

std::string assumptionsOf(const Result& result) {
    const PlanReport& plan = result.plan;
    const Pool& pool = result.map.pool();
    std::vector<std::string> parts = {fmt::format("{} on {}", plan.engine, plan.acceleratorTitle)};
    if (result.scenario.proposal)
        parts.emplace_back("the proposal's steps in place of its own allocation");
    else if (result.scenario.strategy == Strategy::Packed)
        parts.emplace_back("the packed strategy in place of its own allocation");
    if (!plan.backend.empty())
        parts.push_back(plan.backend + " backend");
    parts.push_back(fmt::format("rank {} of {}", plan.rank, plan.tensorParallel * plan.pipelineParallel));
    if (pool.budget && pool.budgetIsEstimate && !result.scenario.availableGib.empty()) {
        parts.push_back(fmt::format("a budget of ~{} estimated from the logged one, as the engine would measure again",
                                    toText(*pool.budget)));
    } else if (pool.budget && pool.budgetIsEstimate) {
        parts.push_back(
            fmt::format("a budget of ~{} estimated from the card and the weights (open a start-up log, or give "
                        "--kv-cache-memory-bytes, for exact figures)",
                        toText(*pool.budget)));
    } else if (pool.budget) {
        parts.push_back(
            fmt::format("a budget of {}{} from {}", pageMark(pool), toText(*pool.budget), nameOf(plan.device.origin)));
    }
    if (plan.device.weights && plan.device.free && plan.device.origin == BudgetOrigin::Fixed)
        parts.push_back(fmt::format("beside ~{} of weights", toText(*plan.device.weights)));
    else if (result.refusal && result.refusal->name == "out_of_memory" && !pool.refusal && !pool.budgetIsEstimate &&
             !pool.reserve)
        parts.emplace_back("and that weights and activations fill the rest of what utilisation allows");
    return fmt::format("Assumes {}.", joined(parts, ", "));
}

} // namespace

bool isStandIn(const Result& result) {
    const std::string& card = result.plan.accelerator;
    if (!result.allocation || card.empty())
        return false;
    // An attached card that is not listed is planned for as one of its generation and its own size.
    const DeviceInfo& device = result.allocation->device;
    const bool hasItsSize = result.scenario.deviceGib && device.total.distanceTo(result.plan.device.total) < MiB * 16;
    return !isDeviceOfCard(device.name, card) &&
           !((device.capability || fromName<Platform>(device.platform)) && hasItsSize);
}

Verdict verdictOf(const Result& result) {
    Verdict verdict{
        .severity = worstSeverity(result), .headline = headlineOf(result), .assumptions = assumptionsOf(result)};
    if (showsRecording(result))
        wordRecording(verdict, result, leadingErrorOf(result));
    if (result.refusal && !refusalParts(result).second.empty())
        verdict.details.push_back(refusalParts(result).second);
    if (const Finding* failure = firstFinding(result, "failed-after-start"))
        verdict.details.push_back(failure->message);
    if (std::optional<std::string> text = agreementText(result))
        verdict.details.push_back(std::move(*text));
    if (std::optional<std::string> text = estimateRangeText(result))
        verdict.details.push_back(std::move(*text));
    if (std::optional<std::string> text = unknownText(result))
        verdict.details.push_back(std::move(*text));
    if (std::optional<std::string> text = limitingRankText(result))
        verdict.details.push_back(std::move(*text));
    if (result.allocation)
        verdict.details.push_back(allocationText(result));
    if (result.verification)
        verdict.details.push_back(verificationText(result));
    std::ranges::move(caveatsIn(result.plan.notes), std::back_inserter(verdict.caveats));
    if (result.transfer)
        leadWithTransfer(verdict, result);
    else if (result.replay)
        leadWithReplay(verdict, result);
    return verdict;
}

} // namespace kvatlas
