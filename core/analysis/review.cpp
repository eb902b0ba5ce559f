#include "analysis/rules.h"
#include "analysis/unknowns.h"
#include "base/text.h"
#include "map/wording.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas {
namespace {

/// What a rule needs to know before it can say anything.
enum class Needs { Nothing, Layout, Budget, Alignment, NamedPools };

struct Rule {
    std::string_view name;
    std::optional<Finding> (*run)(const rules::Evidence&);
    Needs needs = Needs::Layout;
};

constexpr std::array allRules = {
    Rule{"does-not-start", rules::doesNotStart, Needs::Nothing},
    Rule{"block-collision", rules::blockCollision},
    Rule{"block-out-of-range", rules::blockOutOfRange},
    Rule{"duplicate-allocation", rules::duplicateAllocation},
    Rule{"over-budget", rules::overBudget, Needs::Budget},
    Rule{"transfer-misaligned", rules::transferMisaligned, Needs::Alignment},
    Rule{"too-many-regions", rules::tooManyRegions},
    Rule{"region-short", rules::regionShort},
    Rule{"region-overlap", rules::regionOverlap},
    Rule{"accessor-mismatch", rules::accessorMismatch},
    Rule{"scratch-over-limit", rules::scratchOverLimit, Needs::Nothing},
    Rule{"oversized-table", rules::oversizedTable, Needs::NamedPools},
    Rule{"stranded-pool", rules::strandedPool, Needs::NamedPools},
    Rule{"unspent-budget", rules::unspentBudget, Needs::NamedPools},
    Rule{"uncharged-memory", rules::unchargedMemory, Needs::NamedPools},
    Rule{"alignment-padding", rules::alignmentPadding},
    Rule{"uncovered-bytes", rules::uncoveredBytes},
    Rule{"page-padding", rules::pagePadding},
    Rule{"padding-layers", rules::paddingLayers},
    Rule{"head-padding", rules::headPadding},
    Rule{"replicated-across-ranks", rules::replicatedAcrossRanks},
    Rule{"offset-past-32-bits", rules::offsetPast32Bits},
};

std::optional<std::string> missingFact(const MemoryMap& map, Needs needs) {
    if (needs == Needs::Nothing)
        return std::nullopt;
    if (map.buffers().empty() && map.pool().refusal)
        return "no layout could be worked out";
    if (needs == Needs::Budget && !map.pool().budget)
        return "the budget is unknown";
    const auto isPlaced = [&](const View& view) { return view.guaranteedAlignment || map.buffer(view.buffer).address; };
    if (needs == Needs::Alignment && map.pool().limits.transferAlignment && !std::ranges::all_of(map.views(), isPlaced))
        return "some views have neither an address nor a guaranteed alignment";
    return std::nullopt;
}

template <typename Ids>
void sortDistinct(Ids& ids) {
    std::ranges::sort(ids);
    ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
}

} // namespace

std::string rules::Evidence::sizeText(Bytes size) const {
    return markedText(toText(size));
}

std::string rules::Evidence::countText(Count count) const {
    return markedText(grouped(count));
}

std::string rules::Evidence::markedText(std::string_view figure) const {
    return markedFigure(pool, figure);
}

void Review::add(Finding finding) {
    const auto place = std::ranges::upper_bound(findings, finding.severity, std::greater{}, &Finding::severity);
    findings.insert(place, std::move(finding));
}

void Review::addFirst(Finding finding) {
    const auto place = std::ranges::lower_bound(findings, finding.severity, std::greater{}, &Finding::severity);
    findings.insert(place, std::move(finding));
}

Review reviewMap(const MemoryMap& map, const FlagNames& flags) {
    const rules::Evidence evidence{map, map.pool(), makeLedger(map), groupUses(map), flags};
    Review review;
    for (const Rule& rule : allRules) {
        if (rule.needs == Needs::NamedPools && !map.pool().hasNamedPools())
            continue; // It lacks no fact; it has nothing to judge.
        std::optional<std::string> reason = unknownFact(map, rule.name);
        if (!reason)
            reason = missingFact(map, rule.needs);
        if (reason) {
            review.skipped.push_back({std::string(rule.name), std::move(*reason)});
        } else if (std::optional<Finding> finding = rule.run(evidence)) {
            finding->rule = rule.name;
            for (const ViewId view : finding->views)
                finding->buffers.push_back(map.view(view).buffer);
            sortDistinct(finding->buffers);
            sortDistinct(finding->views);
            review.findings.push_back(std::move(*finding));
        }
    }
    // Faults keep the order above, which puts causes before their effects; remarks go by size.
    std::ranges::stable_sort(review.findings, std::greater{}, [](const Finding& finding) {
        return std::pair(finding.severity, finding.severity == Severity::Info ? finding.bytes : Bytes());
    });
    return review;
}

} // namespace kvatlas
