#include "engines/vllm/kv_cache/startup_check.h"

#include "base/scan.h"
#include "base/text.h"

#include <fmt/core.h>

namespace kvatlas::vllm {

std::string adviceOnMemory(const VllmConfig& config, Count longest, std::string_view shortfall) {
    std::vector<std::string> ways;
    if (longest > 0)
        ways.push_back(fmt::format("use --max-model-len {} or less", longest));
    const bool hasFp8 = config.card.platform != Platform::Ascend;
    if (hasFp8 && !config.hasQuantizedCache() && config.model.attention && longest > 0)
        ways.emplace_back("halve the attention cache with --kv-cache-dtype fp8");
    if (config.args.cache.numGpuBlocksOverride && config.has(Change::OverrideIsBudget))
        ways.emplace_back("raise --num-gpu-blocks-override");
    else if (longest > 0)
        ways.push_back(fmt::format("give the cache {} more", shortfall));
    ways.emplace_back("spread the model over more cards or larger ones");
    const std::string advice = joined(ways, ", or ");
    return scan::uppered(advice.substr(0, 1)) + advice.substr(1) + ".";
}

Bytes StartupCheck::neededFor(Count length) const {
    Bytes total;
    for (const Charge& charge : charges)
        total += charge.blockBytes * charge.demand.blocksFor(length);
    return total;
}

Count StartupCheck::longestThatFits(Count limit) const {
    return largestThatFits(limit, [&](Count length) { return neededFor(length) <= available; });
}

StartupCheck checkByLayers(const VllmConfig& config, const WorkerSpec& worker, Bytes available) {
    StartupCheck check{.available = available,
                       .hasNoMemory = available.isZero(),
                       .hasSlidingWindow = worker.holds(GroupKind::SlidingWindow)};
    for (const LayerSpec& cache : worker.caches)
        check.charges.push_back({cache.spec.pageSize, demandOf(cache.spec, config)});
    return check;
}

std::vector<StartupCheck::Charge> chargesByGroups(const VllmConfig& config, const std::vector<KvCacheGroup>& groups,
                                                  Bytes blockBytes) {
    std::vector<StartupCheck::Charge> charges;
    for (const KvCacheGroup& group : groups) {
        if (charges.empty() || config.has(Change::FitSumsGroups))
            charges.push_back({blockBytes, demandOf(group.spec, config)});
    }
    return charges;
}

Count longestThatFits(std::span<const StartupCheck> checks, Count limit) {
    for (const StartupCheck& check : checks)
        limit = check.longestThatFits(limit);
    return limit;
}

void checkEnoughMemory(const VllmConfig& config, std::span<const StartupCheck> checks, std::size_t stage,
                       Count maxModelLen, Worksheet& sheet) {
    const StartupCheck& check = checks[stage];
    // SlidingWindowManager.max_allocated_blocks_per_request in v1/core/single_type_kv_cache_manager.py asserts this.
    if (config.args.parallel.dcpSize > 1 && check.hasSlidingWindow) {
        sheet.refuse("dcp_unsupported", "--decode-context-parallel-size does not work with sliding-window attention.",
                     "Remove --decode-context-parallel-size.");
    }
    const Bytes needed = check.neededFor(maxModelLen);
    if (needed <= check.available || sheet.pool().refusal)
        return;

    // These are the figures in the engine's message, whichever rank is shown.
    sheet.report().neededBytes = needed;
    sheet.report().maxModelLenThatFits = check.longestThatFits(maxModelLen);
    std::string where = checks.size() > 1 ? fmt::format(" on pipeline stage {}", stage) : "";
    if (check.chargesAllStages)
        where += ", which this release wrongly charges for the layers of all stages";
    std::string supply = fmt::format("only {} is available", sheet.budgeted(toText(check.available)));
    if (check.hasNoMemory) {
        supply = check.hadMemory ? "the warm-up and the margin after it take all of the budget"
                                 : "the weights and activations leave no memory for it";
    }
    const Bytes shortfall = needed - check.available;
    sheet.refuse("not_enough_memory",
                 fmt::format("One request of {} needs {} of cache{}, but {}.", counted(maxModelLen, "token"),
                             toText(needed), where, supply),
                 adviceOnMemory(config, longestThatFits(checks, maxModelLen), sheet.budgeted(toText(shortfall))),
                 shortfall);
}

} // namespace kvatlas::vllm
