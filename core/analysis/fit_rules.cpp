#include "analysis/rules.h"
#include "base/text.h"
#include "map/wording.h"

#include <fmt/core.h>

namespace kvatlas {

std::string adviceOnExcess(const MemoryMap& map, const Ledger& ledger, const FlagNames& flags) {
    const Pool& pool = map.pool();
    const Bytes peak = map.peakBytes();
    const Bytes slack = ledger[Category::AlignmentPadding];
    if (pool.reserve) {
        if (ledger[Category::Tables] < peak.beyond(*pool.budget) / 2)
            return fmt::format("Lower {}, which leaves more beside the budget.", flags.utilization);
        return fmt::format("Lower {} or {}, which size the request table; `kvatlas advise` finds a value.",
                           flags.maxModelLen, flags.maxSequences);
    }
    if (pool.plannedBytes() > *pool.budget)
        return fmt::format("The engine is told to allocate more blocks than the budget holds. Lower or drop {}.",
                           flags.blockCount);
    const Bytes affordable(scale(pool.plannedBytes().count(), pool.budget->beyond(slack).count(),
                                 std::max(peak - slack, Bytes(1)).count()));
    // An estimate deserves no ten digits, so it is rounded down to whole MiB.
    const std::string value = pool.budgetIsEstimate || (affordable % MiB).isZero()
                                  ? fmt::format("{}M", affordable / MiB)
                                  : std::to_string(affordable.count());
    return fmt::format("Use --kv-cache-memory-bytes {}, so that the engine plans for {}{} and what it really "
                       "allocates fits.",
                       value, sizeMark(pool), toText(affordable));
}

Finding refusalFinding(const Refusal& refusal, std::string title) {
    return {.rule = "does-not-start",
            .severity = Severity::Error,
            .bytes = refusal.shortfall,
            .title = std::move(title),
            .message = refusal.message,
            .advice = refusal.advice};
}

std::optional<Finding> rules::doesNotStart(const Evidence& evidence) {
    const std::optional<Refusal>& refusal = evidence.pool.refusal;
    return refusal ? std::optional(refusalFinding(*refusal, "The engine refuses to start")) : std::nullopt;
}

std::optional<Finding> rules::overBudget(const Evidence& evidence) {
    const Bytes allocated = evidence.map.allocatedBytes();
    const Bytes excess = allocated.beyond(*evidence.pool.budget);
    const std::optional<Bytes>& reserve = evidence.pool.reserve;
    if (excess <= reserve.value_or(Bytes()))
        return std::nullopt;
    const bool bySlackAlone = excess <= evidence.ledger[Category::AlignmentPadding];
    std::string message = fmt::format("{} stay allocated, {} more than the budget of {}.", evidence.sizeText(allocated),
                                      evidence.sizeText(excess), evidence.sizeText(*evidence.pool.budget));
    if (bySlackAlone)
        message += " The excess is alignment padding, which the engine does not count.";
    if (reserve) {
        message += fmt::format(" Tables take {} of that, and only ~{} are kept free beside the budget.",
                               evidence.sizeText(evidence.ledger[Category::Tables]), toText(*reserve));
    }
    if (evidence.map.peakBytes() > allocated)
        message += fmt::format(" Temporary copies raise the peak to {}.", evidence.sizeText(evidence.map.peakBytes()));
    return Finding{.severity = bySlackAlone ? Severity::Warning : Severity::Error,
                   .bytes = excess,
                   .title = bySlackAlone ? "Alignment padding takes the cache over its budget"
                            : reserve    ? "The cache and its tables take more than is left beside the budget"
                                         : "The cache is over its budget",
                   .message = std::move(message),
                   .advice = adviceOnExcess(evidence.map, evidence.ledger, evidence.flags)};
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
