#include "engine/backend_block_size.h"
#include "engine/kernels.h"
#include "engine/layer_setup.h"
#include "engine/profile.h"
#include "engine/shared_buffer.h"
#include "engine/step_writer.h"
#include "engine/strided_views.h"
#include "map/strides.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

bool holdsAttention(const Stage& stage) {
    return std::ranges::any_of(stage.caches, [](const auto& cache) { return cache.spec.kind != GroupKind::Mamba; });
}

View attentionView(const Deployment& deployment, const Stage& stage, const CacheSpec& spec, bool besideState) {
    using enum AxisKind;
    if (spec.isLatent()) {
        return {.role = Role::Latent,
                .dtype = spec.dtype,
                .axes =
                    packAxes({{Block, stage.blocks}, {Token, spec.blockSize}, {Element, spec.headSize}}, spec.dtype)};
    }
    std::vector<Axis> axes = {
        {KeyValue, 2}, {Block, stage.blocks}, {Token, spec.blockSize}, {Head, spec.heads}, {Element, spec.headSize}};
    std::array<std::size_t, 5> order = {0, 1, 2, 3, 4};
    // A state block lies inside its own page, so beside state, K and V must too: they are re-strided, not reshaped.
    if (deployment.backend.blocksFirst)
        std::swap(axes[0], axes[1]);
    else if (besideState)
        std::swap(order[0], order[1]);
    if (deployment.layout == Layout::LBHNC)
        std::swap(order[2], order[3]);
    return {.role = Role::KeyValue, .dtype = spec.dtype, .axes = packAxes(std::move(axes), spec.dtype, order)};
}

/// One buffer for each planned tensor, which all its tenants view whole.
void allocateAsPlanned(const Deployment& deployment, const Stage& stage, StepWriter& steps) {
    const bool besideState = stage.holdsState();
    for (std::size_t index = 0; index < stage.grouping.tensors.size(); ++index) {
        const std::vector<Tenant>& tenants = stage.grouping.tensors[index];
        const TensorId tensor = steps.zeros(stage.tensorSize(), {index}, "cache of " + layersText(tenants));
        for (const Tenant& tenant : tenants) {
            if (const CacheSpec& spec = stage.specOf(tenant); spec.kind == GroupKind::Mamba)
                steps.bindStates(tensor, tenant);
            else
                steps.bind(tensor, tenant, attentionView(deployment, stage, spec, besideState));
        }
    }
}

void checkGpuPlan(const Deployment& deployment, const std::vector<Stage>& stages, Worksheet& sheet) {
    const Backend& backend = deployment.backend;
    for (const Stage& stage : stages) {
        if (deployment.options.cpuOffloadGib > 0 && (stage.grouping.groups.size() != 1 || stage.holdsState())) {
            sheet.refuse("flags_conflict",
                         "Weights can be offloaded only if all layers keep one kind of attention cache.",
                         "Remove --cpu-offload-gb.");
        }
        if (holdsAttention(stage) && deployment.blockSize % backend.blockMultiple != 0) {
            sheet.refuse("block_size_unsupported",
                         fmt::format("{} needs blocks of a multiple of {} tokens, not {}.", backend.title,
                                     backend.blockMultiple, deployment.blockSize),
                         fmt::format("Use --block-size {}.", backend.blockMultiple));
        }
        if (holdsAttention(stage) && stage.holdsState() && stage.blocks == 2)
            refuseTwoBlocks(sheet);
    }
    if (deployment.options.contextParallel > 1 && !backend.splitsContext) {
        sheet.refuse("dcp_unsupported",
                     "In this release, decode context parallelism needs a latent-attention model on FlashMLA, "
                     "FlashAttention MLA or CUTLASS MLA.",
                     "Remove --decode-context-parallel-size.");
    }
}

} // namespace

EngineProfile vllmProfile() {
    return {
        .name = "vllm-0.10.2",
        .description = "vLLM 0.10.2 on NVIDIA and AMD GPUs",
        .platforms = {Platform::Cuda, Platform::Rocm},
        .usualAccelerator = "h100",
        .allocatorVariables = {"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_HIP_ALLOC_CONF", "PYTORCH_ALLOC_CONF"},
        .fp8Storage = [](std::string_view flag) { return flag == "fp8_inc" ? DType::Float8E4M3 : DType::UInt8; },
        .reasonForV0 = gpuReasonForV0,
        .backend = chooseGpuBackend,
        .spec = [](const Deployment& deployment,
                   std::size_t index) { return specOf(deployment.model.layers[index].kind, deployment); },
        .blockSize = settleGpuBlockSize,
        .plannerBudget = [](const Deployment&, Bytes budget) { return budget; },
        .grouping = groupInRuns,
        .checkPlan = checkGpuPlan,
        .allocate = allocateAsPlanned,
    };
}

EngineProfile vllmProfile(Release release, std::optional<RuleSet> rules) {
    EngineProfile profile = vllmProfile();
    profile.name = "vllm-" + toText(release);
    profile.vllm = profile.kernels = release;
    profile.rules = rules.value_or(rulesInForce(release));
    if (profile.has(Rule::WholeModelGroups)) {
        profile.reasonForV0 = [](const Deployment&) { return std::string(); };
        profile.layerBackend = chooseLayerBackend;
        profile.spec = layerSpec;
        profile.blockSize = settleBackendBlockSize;
        profile.arrange = arrangeTensors;
        profile.checkPlan = checkKernels;
        profile.allocate = allocateStrided;
    }
    return profile;
}

} // namespace kvatlas
