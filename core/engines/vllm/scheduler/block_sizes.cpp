#include "engines/vllm/scheduler/block_sizes.h"

#include <fmt/core.h>
#include <numeric>

namespace kvatlas::vllm {
namespace {

bool isState(const ManagerRules& manager) {
    return manager.kind == ManagerKind::Mamba;
}

/// partial_hash_hits_enabled: a state can be cached inside a block, and no group needs hits to end on its own blocks.
bool allowsPartialHits(const SchedulerRules& rules, bool splitsContext) {
    const Tokens unit = rules.hashBlockSize;
    const bool needsEveryGroup = rules.has(Change::PartialHitsNeedEveryGroup);
    const auto isCoarseState = [&](const ManagerRules& manager) {
        return isState(manager) && (splitsContext ? needsEveryGroup : manager.blockSize > unit);
    };
    const auto needsWholeBlocks = [&](const ManagerRules& manager) {
        return manager.isCacheable && manager.blockSize != unit && !isState(manager) &&
               manager.kind != ManagerKind::FullAttention;
    };
    return rules.has(Change::PartialBlocksCached) && rules.state.isAligned && rules.managers.size() > 1 &&
           std::ranges::any_of(rules.managers, isCoarseState) &&
           !(needsEveryGroup && std::ranges::any_of(rules.managers, needsWholeBlocks));
}

void refuseMatchUnit(Tokens unit, const std::string& reason, Worksheet& sheet) {
    sheet.refuse("flags_conflict", fmt::format("--prefix-match-unit {} {}.", unit, reason),
                 "Remove --prefix-match-unit.");
}

} // namespace

void resolveBlockSizes(SchedulerRules& rules, const VllmConfig& config, const std::vector<KvCacheGroup>& groups,
                       Worksheet& sheet) {
    Tokens common = 0;
    rules.schedulerBlockSize = rules.hitAlignment = 1;
    rules.engineBlockSize = noLimit;
    for (std::size_t group = 0; group < groups.size(); ++group) {
        const ManagerRules& manager = rules.managers[group];
        const Tokens stated = manager.blockSize / manager.compressRatio;
        rules.schedulerBlockSize = std::lcm(rules.schedulerBlockSize, stated);
        rules.hitAlignment = std::lcm(rules.hitAlignment, manager.blockSize);
        if (manager.isCacheable) {
            common = std::gcd(common, stated);
            rules.engineBlockSize = std::min(rules.engineBlockSize, static_cast<Tokens>(groups[group].spec.blockSize));
        }
    }
    const auto differs = [&](const ManagerRules& manager) {
        return isState(manager) && manager.blockSize != rules.engineBlockSize;
    };
    const bool hashesWhole = !rules.cachesPrefixes || common == 0 ||
                             (!rules.has(Change::StateBlockMayDiffer) && std::ranges::any_of(rules.managers, differs));
    rules.hashBlockSize = hashesWhole ? rules.schedulerBlockSize : common;

    const auto asked = static_cast<Tokens>(config.args.cache.prefixMatchUnit.value_or(0));
    const bool takesAsked = asked > 0 && !hashesWhole && groups.size() > 1;
    if (takesAsked && common % asked != 0)
        refuseMatchUnit(asked, fmt::format("must divide {}, to divide every group's block size", common), sheet);
    else if (takesAsked)
        rules.hashBlockSize = asked;
    rules.hasPartialHits = allowsPartialHits(rules, config.args.parallel.dcpSize > 1);
    if (rules.hasPartialHits)
        rules.hitAlignment = rules.hashBlockSize;

    const bool connectorUsesIt = config.args.kvTransfer.isGiven && groups.size() > 1;
    if (asked > 0 && rules.cachesPrefixes && asked != rules.hitAlignment && !connectorUsesIt &&
        rules.has(Change::IdleMatchUnitRefused))
        refuseMatchUnit(asked, fmt::format("has no effect, as prefix hits end on multiples of {}", rules.hitAlignment),
                        sheet);
}

} // namespace kvatlas::vllm
