#include "engine/batch_invariance.h"

#include "base/text.h"
#include "engine/profile.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

/// override_envs_for_invariance in vllm/model_executor/layers/batch_invariant.py
std::vector<std::string> invariantBackendNames(Release release) {
    if (release < Release{0, 12, 0})
        return {"FLASH_ATTN", "FLASHINFER", "FLASH_ATTN_MLA", "FLASHINFER_MLA", "TRITON_MLA"};
    if (release < Release{0, 13, 0})
        return {"FLASH_ATTN", "FLASHINFER", "FLASH_ATTN_MLA"};
    return {"FLASH_ATTN", release < Release{0, 16, 0} ? "FLASHINFER" : "TRITON_ATTN", "FLASH_ATTN_MLA", "TRITON_MLA"};
}

} // namespace

void settleInvariantBackend(Deployment& deployment, Worksheet& sheet) {
    ServeOptions& options = deployment.options;
    if (!options.isBatchInvariant || !deployment.isOnGpu() || deployment.engine.has(Rule::InvariantBackends))
        return;
    const std::vector<std::string> names = invariantBackendNames(deployment.engine.vllm);
    if (std::ranges::find(names, options.backend) != names.end())
        return;
    if (deployment.engine.vllm < Release{0, 12, 0}) {
        options.backend = names.front();
        return;
    }
    sheet.refuse("backend_unsupported",
                 fmt::format("In this release, VLLM_BATCH_INVARIANT=1 needs one of these attention backends to be "
                             "named: {}.",
                             joined(names, ", ")),
                 "Name one, or unset VLLM_BATCH_INVARIANT.");
}

// supports_batch_invariance of each backend in vllm/v1/attention/backends
bool suitsInvariance(Kernels kernels, const KernelNeed& need) {
    using enum Kernels;
    if (!need.deployment.options.isBatchInvariant || !need.deployment.engine.has(Rule::InvariantBackends))
        return true;
    return kernels == FlashAttention || kernels == Triton || kernels == FlashAttentionMla || kernels == TritonMla ||
           (kernels == Flex && need.since(21));
}

// get_mamba_attn_backend in vllm/v1/attention/selector.py, and init_attn_backend in vllm/v1/worker/gpu/attn_utils.py
void checkInvariantLayers(const Deployment& deployment, Worksheet& sheet) {
    const EngineProfile& engine = deployment.engine;
    if (!deployment.options.isBatchInvariant || !engine.has(Rule::InvariantBackends))
        return;
    for (const CacheLayer& layer : deployment.model.layers) {
        const bool isInvariantState = std::holds_alternative<ShortConv>(layer.kind) &&
                                      layer.kernels == OwnKernels::None && engine.kernels >= Release{0, 34, 0};
        const bool isOwn = std::holds_alternative<SideCache>(layer.kind) && deployment.isOnGpu() &&
                           engine.kernels >= Release{0, 32, 0};
        if ((keepsState(layer.kind) && !isInvariantState) || isOwn) {
            sheet.refuse("backend_unsupported",
                         fmt::format("VLLM_BATCH_INVARIANT=1 is not supported for {} layers.", titleOf(layer.kind)),
                         "Unset VLLM_BATCH_INVARIANT.");
            return;
        }
    }
    if (deployment.model.traits.kernels != OwnKernels::None || deployment.model.traits.compressed)
        sheet.unmodelled("Whether this model's own kernels run with VLLM_BATCH_INVARIANT=1 is not checked.");
    else if (deployment.model.weights.hasExperts() && !deployment.model.weights.quantization.method.empty())
        sheet.unmodelled("Whether any kernels run these quantised experts with VLLM_BATCH_INVARIANT=1 is not checked.");
}

} // namespace kvatlas
