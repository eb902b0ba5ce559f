#include "engines/vllm/kv_cache/kv_cache_config.h"

#include "base/text.h"
#include "engines/vllm/config/scheduler.h"
#include "engines/vllm/kv_cache/tuple_groups.h"
#include "engines/vllm/platforms/interface.h"

#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

/// The bytes that the start-up check counts for one block. Older releases count more than they allocate.
Bytes chargedBlockBytes(const VllmConfig& config, const KvCacheConfig& stage, const Grouping& whole) {
    if (groupsInTuples(config) && !stage.groups.empty() && !config.has(Change::OneBuffer))
        return widestTuples(stage.groups);
    return config.has(Change::FitByStage) ? stage.tensors.blockBytes : bytesPerBlock(config, whole.groups);
}

/// The memory and the groups that plan_kv_cache hands to _fit_and_check_kv_cache_memory.
StartupCheck checkByGroups(const VllmConfig& config, const KvCacheConfig& stage, const Grouping& whole) {
    const Bytes block = stage.tensors.blockBytes;
    const Bytes charged = chargedBlockBytes(config, stage, whole);
    const std::optional<Count> forced = stage.memory.numBlocksOverride;
    const Bytes given = forced && config.has(Change::OverrideIsBudget)
                            ? stage.tensors.overriddenBlockBytes.value_or(block) * *forced
                            : stage.memory.forPlanner;
    const auto slides = [](const KvCacheGroup& group) {
        return group.spec.kind == GroupKind::SlidingWindow && !group.spec.isRing;
    };
    return {.available = config.has(Change::NullBlockSetAside) ? given.beyond(block) : given,
            .charges = chargesByGroups(config, stage.groups, charged),
            .hasNoMemory = stage.memory.forPlanner.isZero(),
            .hasSlidingWindow = std::ranges::any_of(stage.groups, slides),
            .chargesAllStages = charged > block && !config.has(Change::FitByStage)};
}

/// get_kv_cache_config_from_groups
KvCacheConfig configFromGroups(const VllmConfig& config, const PlatformPlugin& platform, WorkerSpec worker,
                               AvailableMemory memory, const Grouping& whole) {
    KvCacheConfig stage{std::move(worker), std::move(memory)};
    if (stage.caches.empty() || whole.groups.empty()) {
        stage.affordableBlocks = stage.caches.empty() ? 1 : 0;
    } else {
        stage.groups = projectGroups(whole.groups, stage.range);
        stage.groupsWorking = whole.working;
        stage.tensors = platform.kvCacheTensors(config, stage.groups);
        stage.affordableBlocks =
            stage.memory.numBlocksOverride.value_or(stage.memory.forPlanner / stage.tensors.blockBytes);
    }
    stage.check = config.has(Change::FitByGroups) ? checkByGroups(config, stage, whole)
                                                  : checkByLayers(config, stage, stage.memory.forPlanner);
    return stage;
}

void checkEveryStage(const VllmConfig& config, std::span<const StartupCheck> checks, Count maxModelLen,
                     Worksheet& sheet) {
    for (std::size_t stage = 0; stage < checks.size(); ++stage)
        checkEnoughMemory(config, checks, stage, maxModelLen, sheet);
}

} // namespace

Count smallestBlockSize(const KvCacheConfig& stage) {
    const auto blockSizeOf = [](const KvCacheGroup& group) { return group.spec.blockSize; };
    return blockSizeOf(*std::ranges::min_element(stage.groups, {}, blockSizeOf));
}

std::vector<StartupCheck> checksOf(std::span<const KvCacheConfig> stages) {
    std::vector<StartupCheck> checks;
    std::ranges::transform(stages, std::back_inserter(checks), &KvCacheConfig::check);
    return checks;
}

Count fitAndCheckMemory(const VllmConfig& config, std::span<const StartupCheck> checks, Count maxModelLen, bool isFinal,
                        Worksheet& sheet) {
    const Count longest = config.args.model.autoFitsMaxModelLen ? longestThatFits(checks, maxModelLen) : 0;
    if (longest > 0 && isFinal) {
        sheet.derive(Topic::Capacity, "Fitted length", sheet.budgeted(counted(longest, "token")),
                     fmt::format("--max-model-len auto: the longest request, up to {}, that passes the start-up check",
                                 grouped(config.maxModelLen)));
    }
    const Count fitted = longest > 0 ? longest : maxModelLen;
    if (config.has(Change::FitByGroups))
        checkEveryStage(config, checks, fitted, sheet);
    return fitted;
}

std::vector<KvCacheConfig> getKvCacheConfigs(const VllmConfig& config, const PlatformPlugin& platform,
                                             std::span<const StageBudget> budgets, Worksheet& sheet) {
    std::vector<WorkerSpec> workers;
    std::vector<AvailableMemory> memories;
    std::vector<LayerSpec> caches;
    for (const StageBudget& budget : budgets) {
        const WorkerSpec& worker = workers.emplace_back(platform.kvCacheSpec(config, budget.range, sheet));
        memories.push_back(platform.availableMemory(config, worker, budget, sheet));
        caches.insert(caches.end(), worker.caches.begin(), worker.caches.end());
    }
    if (!config.has(Change::FitByGroups)) { // The check came first, so its refusal outranks the grouping's.
        std::vector<StartupCheck> early;
        for (std::size_t stage = 0; stage < workers.size(); ++stage)
            early.push_back(checkByLayers(config, workers[stage], memories[stage].forPlanner));
        checkEveryStage(config, early, config.maxModelLen, sheet);
    }

    const bool hasCaches = !caches.empty();
    const Grouping whole = hasCaches ? getKvCacheGroups(config, std::move(caches), sheet) : Grouping();
    checkLayoutHoldsPages(config, whole.groups, sheet);

    std::vector<KvCacheConfig> stages;
    for (std::size_t stage = 0; stage < workers.size(); ++stage)
        stages.push_back(
            configFromGroups(config, platform, std::move(workers[stage]), std::move(memories[stage]), whole));

    const Count maxModelLen =
        hasCaches ? fitAndCheckMemory(config, checksOf(stages), config.maxModelLen, !config.isExtensible, sheet)
                  : lengthWithoutCache(config, sheet);
    const Count fewest = std::ranges::min_element(stages, {}, &KvCacheConfig::affordableBlocks)->affordableBlocks;
    for (KvCacheConfig& stage : stages) {
        stage.blocks = config.has(Change::ShrunkTensors) ? fewest : stage.affordableBlocks;
        stage.maxModelLen = maxModelLen;
    }
    return stages;
}

} // namespace kvatlas::vllm
