#pragma once

#include "engines/vllm/kv_cache/startup_check.h"
#include "engines/vllm/kv_cache/tensors.h"

namespace kvatlas::vllm {

/// The budget that the engine logs and plans for. Only an extensible cache then keeps another.
struct BudgetBeforeWarmUp {
    Bytes bytes;
    bool isEstimate = false;
};

/// The memory that a pipeline stage's ranks each have for the cache.
struct StageBudget {
    LayerRange range;
    Bytes bytes;
    bool isLogged = false; ///< Read from a log, where a plugin's worker prints it already scaled.
    BudgetBeforeWarmUp beforeWarmUp;
};

/// The addresses that an extensible cache sets aside before warm-up.
struct Reservation {
    BudgetBeforeWarmUp budget;
    Count blocks = 0;
    /// In address order. A segment has room for all those blocks, at its own stride.
    std::vector<Bytes> segmentStrides;
};

/// What a worker tells the planner: Worker.determine_available_memory in v1/worker/gpu_worker.py.
struct AvailableMemory {
    Bytes budget;     ///< What the cache may really take on one rank.
    Bytes forPlanner; ///< What it reports. A plugin scales that if it allocates more or less than is planned.
    std::string forPlannerWorking;          ///< How it was scaled, in words for the user.
    std::optional<Count> numBlocksOverride; ///< From the flag, or set by a plugin's worker.
    std::string numBlocksWorking;           ///< How the worker found it, if it did.
    Count stateBlocks = 0;                  ///< The size of a separate pool for Mamba state; 0 without one.

    /// For a worker that passes its budget on as it is.
    [[nodiscard]] static AvailableMemory of(Bytes budget, const VllmConfig& config) {
        return {.budget = budget, .forPlanner = budget, .numBlocksOverride = config.args.cache.numGpuBlocksOverride};
    }
};

/// The plan of one pipeline stage: KVCacheConfig in v1/kv_cache_interface.py, with what it was made from.
struct KvCacheConfig : WorkerSpec {
    AvailableMemory memory;
    std::vector<KvCacheGroup> groups; ///< Empty without caches, or if they cannot be grouped.
    std::string groupsWorking;
    KvCacheTensors tensors;
    StartupCheck check;
    Count affordableBlocks = 1; ///< With no cache, the engine still has its null block.
    Count blocks = 1;           ///< The same, lowered to the smallest of all stages.
    Count maxModelLen = 0;      ///< The config's, unless --max-model-len auto has shortened it.
    std::optional<Reservation> reservation;

    [[nodiscard]] const KvCacheSpec& specOf(const LayerRef& ref) const { return layerAt(groups, ref).spec; }
    [[nodiscard]] Bytes pageSize() const { return groups.at(0).spec.pageSize; }
    [[nodiscard]] Bytes tensorSize(std::size_t index = 0) const {
        return specOf(tensors.sharedBy.at(index).at(0)).pageSize * blocks;
    }
};

[[nodiscard]] Count smallestBlockSize(const KvCacheConfig& stage);

[[nodiscard]] std::vector<StartupCheck> checksOf(std::span<const KvCacheConfig> stages);

/// _fit_and_check_kv_cache_memory in v1/core/kv_cache_planning.py. Returns `maxModelLen`, or less with --max-model-len
/// auto. A fitted length is explained only if it `isFinal`.
[[nodiscard]] Count fitAndCheckMemory(const VllmConfig& config, std::span<const StartupCheck> checks, Count maxModelLen,
                                      bool isFinal, Worksheet& sheet);

/// From specs to groups to tensors, with one grouping for the whole model: get_global_kv_cache_groups and plan_kv_cache
/// in v1/core/kv_cache_planning.py.
[[nodiscard]] std::vector<KvCacheConfig> getKvCacheConfigs(const VllmConfig& config, const PlatformPlugin& platform,
                                                           std::span<const StageBudget> budgets, Worksheet& sheet);

} // namespace kvatlas::vllm
