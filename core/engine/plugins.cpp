#include "engine/plugins.h"

#include "engine/step_writer.h"

#include <fmt/core.h>

namespace kvatlas {

EngineProfile pluginProfile(Release release) {
    EngineProfile profile = vllmProfile(release);
    profile.usualBatch = 2048; // vLLM raises it only for cards that it can ask about their memory.
    for (const Rule rule : {Rule::GraphsInBudget, Rule::ExtensibleCache})
        profile.rules.reset(static_cast<std::size_t>(rule));
    return profile;
}

void requireQuantization(const Deployment& deployment, std::span<const std::string_view> methods, Worksheet& sheet) {
    const std::string& method = deployment.model.weights.quantization.method;
    if (!method.empty() && std::ranges::find(methods, method) == methods.end()) {
        sheet.refuse(
            "dtype_unsupported",
            fmt::format("This engine cannot load {:.40} weights on the {}.", method, deployment.accelerator.title),
            "Serve an unquantised checkpoint, or one that is quantised for this hardware.");
    } else if (!method.empty() && deployment.dtype == DType::Float32) {
        sheet.refuse("dtype_unsupported", "Quantised weights cannot run in float32.", "Use --dtype bfloat16.");
    }
}

void settleCheckpoints(Deployment& deployment) {
    const std::optional<CacheKind>& state = deployment.model.state;
    const Release release = deployment.engine.vllm;
    deployment.savesCheckpoints = state && deployment.stateMode == StateMode::Align &&
                                  ((std::holds_alternative<Mamba2>(*state) && release >= Release{0, 32, 0}) ||
                                   (std::holds_alternative<ShortConv>(*state) && release >= Release{0, 35, 0}));
}

void planTensorsBySlot(const Stage& stage, Pool& pool) {
    pool.tensors.clear();
    for (const std::vector<Tenant>& tenants : stage.grouping.tensors) {
        PlannedTensor& tensor = pool.tensors.emplace_back();
        for (const Tenant& tenant : tenants) {
            tensor.size = std::max(tensor.size, stage.specOf(tenant).pageSize * pool.plannedBlocks);
            tensor.sharedBy.push_back(tenant.layer);
        }
    }
}

View denseState(const StateTensor& state, Count blocks) {
    return {.role = state.role, .dtype = state.dtype, .axes = stateAxes(state, blocks)};
}

} // namespace kvatlas
