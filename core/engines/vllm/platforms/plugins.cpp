#include "engines/vllm/platforms/plugins.h"

#include "engines/vllm/worker/cache_binder.h"

#include <fmt/core.h>

namespace kvatlas::vllm {

Version pluginVersion(Release release, const EngineCore& core) {
    Version version = gpuVersion(release);
    version.core = &core;
    version.hardware.usualBatch = 2048; // get_batch_defaults cannot query the device's memory.
    version.changes.set(Change::GraphsInBudget, false);
    version.changes.set(Change::ExtensibleCache, false);
    return version;
}

Value additionalSetting(const Launch& launch, std::string_view path) {
    return launch.args.additionalConfig ? Value::of(*launch.args.additionalConfig).member(path) : Value();
}

void requireQuantization(const VllmConfig& config, std::span<const std::string_view> methods, Worksheet& sheet) {
    const std::string& method = config.model.weights.quantization.method;
    if (!method.empty() && std::ranges::find(methods, method) == methods.end()) {
        sheet.refuse("dtype_unsupported",
                     fmt::format("This engine cannot load {:.40} weights on the {}.", method, config.card.title),
                     "Serve an unquantised checkpoint, or one that is quantised for this hardware.");
    } else if (!method.empty() && config.dtype == DType::Float32) {
        sheet.refuse("dtype_unsupported", "Quantised weights cannot run in float32.", "Use --dtype bfloat16.");
    }
}

bool pluginSavesCheckpoints(const VllmConfig& config) {
    const std::optional<CacheKind>& state = config.model.state;
    return state && config.mambaCacheMode == MambaCacheMode::Align &&
           ((std::holds_alternative<Mamba2>(*state) && config.has(Change::Mamba2Checkpoints)) ||
            (std::holds_alternative<ShortConv>(*state) && config.has(Change::ShortConvCheckpoints)));
}

void planTensorsBySlot(const KvCacheConfig& stage, Pool& pool) {
    pool.tensors.clear();
    for (const std::vector<LayerRef>& sharedBy : stage.tensors.sharedBy) {
        PlannedTensor& tensor = pool.tensors.emplace_back();
        for (const LayerRef& ref : sharedBy) {
            tensor.size = std::max(tensor.size, stage.specOf(ref).pageSize * pool.plannedBlocks);
            tensor.sharedBy.push_back(ref.layer);
        }
    }
}

View denseState(const StateTensor& state, Count blocks) {
    return {.role = state.role, .dtype = state.dtype, .axes = stateAxes(state, blocks)};
}

} // namespace kvatlas::vllm
