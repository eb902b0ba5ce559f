#include "engines/vllm/backends/batch_invariance.h"

#include "base/text.h"

#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

/// override_envs_for_invariance in model_executor/layers/batch_invariant.py
std::vector<std::string> invariantBackendNames(const VllmConfig& config) {
    if (!config.has(Change::InvariantBackendNamed))
        return {"FLASH_ATTN", "FLASHINFER", "FLASH_ATTN_MLA", "FLASHINFER_MLA", "TRITON_MLA"};
    std::vector<std::string> names = {"FLASH_ATTN", config.has(Change::InvariantTriton) ? "TRITON_ATTN" : "FLASHINFER",
                                      "FLASH_ATTN_MLA"};
    if (config.has(Change::InvariantTritonMla))
        names.emplace_back("TRITON_MLA");
    return names;
}

bool lacksInvariantBackend(const VllmConfig& config) {
    const AttentionArgs& asked = config.args.attention;
    return asked.isBatchInvariant && config.isOnGpu() && !config.has(Change::InvariantBackends) &&
           std::ranges::count(invariantBackendNames(config), asked.backend) == 0;
}

} // namespace

std::optional<std::string> forcedInvariantBackend(const VllmConfig& config) {
    if (!lacksInvariantBackend(config) || config.has(Change::InvariantBackendNamed))
        return std::nullopt;
    return invariantBackendNames(config).front();
}

void checkInvariantBackend(const VllmConfig& config, Worksheet& sheet) {
    if (!lacksInvariantBackend(config) || forcedInvariantBackend(config))
        return;
    const std::vector<std::string> names = invariantBackendNames(config);
    sheet.refuse(
        "backend_unsupported",
        fmt::format(
            "In this release, VLLM_BATCH_INVARIANT=1 needs an attention backend to be chosen explicitly, among: {}.",
            joined(names, ", ")),
        "Name one, or unset VLLM_BATCH_INVARIANT.");
}

// get_mamba_attn_backend in v1/attention/selector.py, and init_attn_backend in v1/worker/gpu/attn_utils.py
void checkInvariantLayers(const VllmConfig& config, Worksheet& sheet) {
    if (!config.args.attention.isBatchInvariant || !config.has(Change::InvariantBackends))
        return;
    for (const CacheLayer& layer : config.model.layers) {
        const bool isInvariantState = std::holds_alternative<ShortConv>(layer.kind) && !layer.hasOwnKernels &&
                                      config.has(Change::InvariantShortConv);
        const bool isCheckedSideCache = std::holds_alternative<SideCache>(layer.kind) && config.isOnGpu() &&
                                        config.has(Change::InvariantSideCaches);
        if ((keepsState(layer.kind) && !isInvariantState) || isCheckedSideCache) {
            sheet.refuse("backend_unsupported",
                         fmt::format("VLLM_BATCH_INVARIANT=1 is not supported for {} layers.", titleOf(layer.kind)),
                         "Unset VLLM_BATCH_INVARIANT.");
            return;
        }
    }
    if (config.model.traits.hasOwnKernels || config.model.traits.compressed)
        sheet.unmodelled("Whether this model's own kernels run with VLLM_BATCH_INVARIANT=1 is not checked.");
    else if (config.model.weights.hasExperts() && !config.model.weights.quantization.method.empty())
        sheet.unmodelled("Whether any kernels run these quantised experts with VLLM_BATCH_INVARIANT=1 is not checked.");
}

} // namespace kvatlas::vllm
