#include "engines/vllm/v0_10/core.h"

#include "engines/vllm/v0_10/backends.h"
#include "engines/vllm/worker/kernel_blocks.h"
#include "map/strides.h"

#include <fmt/core.h>

namespace kvatlas::vllm::v0_10 {
namespace {

bool holdsAttention(const KvCacheConfig& stage) {
    return std::ranges::any_of(stage.caches, [](const auto& cache) { return cache.spec.kind != GroupKind::Mamba; });
}

/// The backend's get_kv_cache_shape, permuted by its get_kv_cache_stride_order.
View attentionView(const VllmConfig& config, const KvCacheConfig& stage, const KvCacheSpec& spec, bool besideState) {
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
    // _update_hybrid_attention_mamba_layout: a Mamba block lies within its page, so beside one K and V must too. Only
    // their strides change, not the shape.
    if (config.layers.backend.value().blocksFirst)
        std::swap(axes[0], axes[1]);
    else if (besideState)
        std::swap(order[0], order[1]);
    if (config.layout == KvCacheLayout::LBHNC)
        std::swap(order[2], order[3]);
    return {.role = Role::KeyValue, .dtype = spec.dtype, .axes = packAxes(std::move(axes), spec.dtype, order)};
}

/// GPUModelRunner.initialize_kv_cache in v1/worker/gpu_model_runner.py
class GpuCore final : public Core {
public:
    [[nodiscard]] std::string reasonForV0(const VllmConfig& config) const override { return gpuReasonForV0(config); }

    [[nodiscard]] BlockSizes blockSizes(BlockSizes blocks, const VllmConfig& config) const override {
        return withForcedBlockSize(std::move(blocks), config);
    }

    [[nodiscard]] Backend attentionBackend(const VllmConfig& config, Worksheet& sheet) const override {
        return chooseGpuBackend(config, sheet);
    }

    void checkKvCache(const VllmConfig& config, const std::vector<KvCacheConfig>& stages,
                      Worksheet& sheet) const override {
        const Backend backend = config.layers.backend.value_or(Backend());
        for (const KvCacheConfig& stage : stages) {
            // may_reinitialize_input_batch asserts this.
            if (config.args.offload.cpuOffloadGb > 0 && (stage.groups.size() != 1 || stage.holdsState())) {
                sheet.refuse("flags_conflict",
                             "--cpu-offload-gb works only if all layers keep one kind of attention cache.",
                             "Remove --cpu-offload-gb.");
            }
            if (holdsAttention(stage) && config.blocks.blockSize % backend.kernelBlockMultiple != 0) {
                sheet.refuse("block_size_unsupported",
                             fmt::format("{} needs blocks of a multiple of {} tokens, not {}.", backend.title,
                                         backend.kernelBlockMultiple, config.blocks.blockSize),
                             fmt::format("Use --block-size {}.", backend.kernelBlockMultiple));
            }
            if (holdsAttention(stage) && stage.holdsState() && stage.blocks == 2)
                refuseTwoBlocks(sheet);
        }
        if (config.args.parallel.dcpSize > 1 && !backend.supportsDcp) {
            sheet.refuse("dcp_unsupported",
                         "In this release, --decode-context-parallel-size needs an MLA model on FlashMLA, "
                         "FlashAttention MLA or CUTLASS MLA.",
                         "Remove --decode-context-parallel-size.");
        }
    }

    void allocate(const VllmConfig& config, const KvCacheConfig& stage, CacheBinder& steps) const override {
        const bool besideState = stage.holdsState();
        for (std::size_t index = 0; index < stage.tensors.sharedBy.size(); ++index) {
            const std::vector<LayerRef>& sharedBy = stage.tensors.sharedBy[index];
            const TensorId tensor = steps.zeros(stage.tensorSize(), {index}, "cache of " + layersText(sharedBy));
            for (const LayerRef& ref : sharedBy) {
                if (const KvCacheSpec& spec = stage.specOf(ref); spec.kind == GroupKind::Mamba)
                    steps.bindStates(tensor, ref);
                else
                    steps.bind(tensor, ref, attentionView(config, stage, spec, besideState));
            }
        }
    }
};

} // namespace

const Core& gpuCore() {
    static const GpuCore core;
    return core;
}

} // namespace kvatlas::vllm::v0_10
