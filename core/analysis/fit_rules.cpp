#include "analysis/rules.h"
#include "base/text.h"
#include "map/wording.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

/// What to do about memory beyond the budget, by what takes the most of it.
std::string adviceOnExcess(const MemoryMap& map, const Ledger& ledger) {
    const Pool& pool = map.pool();
    const Bytes peak = map.peakBytes();
    const Bytes slack = ledger[Category::AlignmentPadding];
    if (pool.plannedBytes() > *pool.budget)
        return "The plan itself is larger than the budget. Lower or drop --num-gpu-blocks-override.";
    const Bytes affordable(scale(pool.plannedBytes().count(), pool.budget->beyond(slack).count(),
                                 std::max(peak - slack, Bytes(1)).count()));
    return fmt::format("Let the engine plan for {}{} instead, with --kv-cache-memory-bytes {}; or see "
                       "--strategy packed, which counts every byte.",
                       estimateMark(pool), toText(affordable), affordable.count());
}

} // namespace

std::optional<Refusal> refusalOf(const MemoryMap& map) {
    const Pool& pool = map.pool();
    if (pool.refusal || !pool.budget || !pool.headroom)
        return pool.refusal;
    const Bytes shortfall = map.peakBytes().beyond(*pool.budget + *pool.headroom);
    if (shortfall.isZero())
        return std::nullopt;
    const Ledger ledger = makeLedger(map);
    const bool isByDuplicates = ledger[Category::Duplicate] >= shortfall;
    return Refusal{
        .name = "out_of_memory",
        .message = fmt::format(
            "{4} {0}{1}, and the device has only the budget of {0}{2} and the {3} that utilisation leaves free.",
            estimateMark(pool), toText(map.peakBytes()), toText(*pool.budget), toText(*pool.headroom),
            isByDuplicates ? "Duplicates take the cache to" : "The plan passes, but allocating it takes"),
        .advice = adviceOnExcess(map, ledger),
        .shortfall = shortfall};
}

std::optional<Finding> rules::doesNotStart(const Evidence& evidence) {
    const std::optional<Refusal> refusal = refusalOf(evidence.map);
    if (!refusal)
        return std::nullopt;
    return Finding{.severity = Severity::Error,
                   .bytes = refusal->shortfall,
                   .title = evidence.pool.refusal ? "The engine refuses to start" : "Start-up runs out of memory",
                   .message = refusal->message,
                   .advice = refusal->advice};
}

std::optional<Finding> rules::overBudget(const Evidence& evidence) {
    const Bytes allocated = evidence.map.allocatedBytes();
    const Bytes excess = allocated.beyond(*evidence.pool.budget);
    if (excess.isZero())
        return std::nullopt;
    const bool bySlackAlone = excess <= evidence.ledger[Category::AlignmentPadding];
    std::string message = fmt::format("{} stay allocated, {} more than the budget of {}.", evidence.sizeText(allocated),
                                      evidence.sizeText(excess), evidence.sizeText(*evidence.pool.budget));
    if (bySlackAlone)
        message += " The excess is alignment slack, which the plan does not count.";
    if (evidence.map.peakBytes() > allocated)
        message += fmt::format(" Temporary copies raise the peak to {}.", evidence.sizeText(evidence.map.peakBytes()));
    return Finding{.severity = bySlackAlone ? Severity::Warning : Severity::Error,
                   .bytes = excess,
                   .title = bySlackAlone ? "Slack takes the cache over its budget" : "The cache is over its budget",
                   .message = std::move(message),
                   .advice = adviceOnExcess(evidence.map, evidence.ledger)};
}

std::optional<Finding> rules::scratchOverLimit(const Evidence& evidence) {
    const EngineLimits& limits = evidence.pool.limits;
    if (!limits.scratchNeeded || !limits.scratchLimit || *limits.scratchNeeded <= *limits.scratchLimit)
        return std::nullopt;
    return Finding{.severity = Severity::Error,
                   .bytes = *limits.scratchNeeded - *limits.scratchLimit,
                   .title = "The update kernel's scratch does not fit",
                   .message = fmt::format("The kernel that writes new tokens stages whole pages in {} of on-chip "
                                          "memory, and may use {}.",
                                          toText(*limits.scratchNeeded), toText(*limits.scratchLimit)),
                   .advice = "Copy fewer slices at a time, counting the page with K, V and all its padding. More "
                             "tensor-parallel ranks or an fp8 cache also shrink the page."};
}

} // namespace kvatlas
