#pragma once

#include "engines/vllm/scheduler/rules.h"
#include "engines/vllm/worker/cache_binder.h"

namespace kvatlas::vllm {

/// The stages from flags to tensors, as EngineCore._initialize_kv_caches in v1/engine/core.py runs them. Each takes
/// what the last one gave, and refuses in the engine's order.
class EngineCore {
public:
    virtual ~EngineCore() = default;

    [[nodiscard]] virtual VllmConfig resolve(Launch launch, Worksheet& sheet) const = 0;
    /// One for each pipeline stage.
    [[nodiscard]] virtual std::vector<KvCacheConfig>
    kvCacheConfigs(const VllmConfig& config, std::span<const StageBudget> budgets, Worksheet& sheet) const = 0;
    /// Corrects the reported pool and its explanation, where the worker departs from the plan.
    virtual void amendReport(const VllmConfig& /*config*/, const KvCacheConfig& /*stage*/, Worksheet& /*sheet*/) const {
    }
    virtual void allocate(const VllmConfig& config, const KvCacheConfig& stage, CacheBinder& steps) const = 0;

    [[nodiscard]] virtual SchedulerPatches schedulerPatches() const { return {}; }
    /// The setting that makes a plugin run a scheduler of its own; empty if none does.
    [[nodiscard]] virtual std::string otherScheduler(const VllmConfig& /*config*/) const { return ""; }
};

} // namespace kvatlas::vllm
