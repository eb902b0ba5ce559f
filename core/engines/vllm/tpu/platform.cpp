#include "engines/vllm/tpu/platform.h"

#include "base/text.h"
#include "engines/vllm/config/block_size.h"
#include "engines/vllm/config/cache.h"
#include "engines/vllm/platforms/plugins.h"
#include "engines/vllm/tpu/arrays.h"
#include "engines/vllm/tpu/checks.h"
#include "engines/vllm/tpu/pallas.h"
#include "engines/vllm/tpu/state_pool.h"

#include <bit>
#include <fmt/core.h>

namespace kvatlas::vllm::tpu {
namespace {

/// Whether sliding-window layers get a SlidingWindowSpec: only in vLLM's own model classes, and if all padded head
/// sizes are equal. KVCacheManager.get_kv_cache_spec
bool keepsWindows(const VllmConfig& config) {
    const auto paddedSize = [](const CacheLayer& layer) {
        const auto* attention = std::get_if<Attention>(&layer.kind);
        return attention ? roundUp(attention->headSize, attention->headSize == 64 ? 64 : 128) : 0;
    };
    const std::vector<CacheLayer>& layers = config.model.layers;
    const Count widest = paddedSize(std::ranges::max(layers, {}, paddedSize));
    return !runsJaxModel(config) && std::ranges::all_of(layers, [&](const CacheLayer& layer) {
        return paddedSize(layer) == 0 || paddedSize(layer) == widest;
    });
}

/// TpuPlatform in tpu_inference/platforms/tpu_platform.py, and KVCacheManager in
/// tpu_inference/runner/kv_cache_manager.py
class TpuPlatform final : public PlatformPlugin {
public:
    void checkConfig(const VllmConfig& config, Worksheet& sheet) const override { checkTpuConfig(config, sheet); }

    [[nodiscard]] std::optional<bool> enablesHybridManager(const VllmConfig& config) const override {
        const std::optional<bool> asked = config.args.scheduler.enableHybridManager;
        return std::ranges::count(config.args.kvTransfer.connectors, "TPUConnectorHMA") > 0 ? asked.value_or(true)
                                                                                            : asked;
    }

    [[nodiscard]] MambaCacheMode mambaCacheMode(const VllmConfig& config, Worksheet& sheet) const override {
        return resolveMambaCacheMode(config, config.args.speculative ? false : config.args.cache.enablePrefixCaching,
                                     sheet);
    }

    [[nodiscard]] Backend attentionBackend(const VllmConfig& config, const CacheLayer& /*layer*/,
                                           const CacheFormat& /*format*/, Worksheet& /*sheet*/) const override {
        return {.title = config.usesMla() ? "Pallas MLA" : "Ragged paged attention"};
    }

    [[nodiscard]] BlockSizes blockSizes(const VllmConfig& config) const override {
        // PallasAttentionBackend.get_min_page_size: the block tables of all requests must fit in half of the chip's
        // 1 MiB of scalar memory, at 4 bytes an entry.
        constexpr Count tableEntries = 131072;
        BlockSizes blocks = givenBlockSize(config);
        if (blocks.blockSize == 0 && config.usesMla()) {
            blocks.setBlockSize(1024, "the default for latent attention on a TPU");
        } else if (blocks.blockSize == 0) {
            blocks = pallasBlockSize(blocks, config.maxModelLen);
            const Count perRequest = std::max<Count>(1, tableEntries / config.scheduler.maxNumSeqs);
            if (const Count least = std::bit_ceil(ceilDiv(config.maxModelLen, perRequest)); least > blocks.blockSize) {
                blocks.setBlockSize(least, fmt::format("raised until the block tables of {} fit in scalar memory",
                                                       counted(config.scheduler.maxNumSeqs, "request")));
            }
        }
        blocks.mambaBlockSize = blocks.blockSize;
        blocks.savesCheckpoints = pluginSavesCheckpoints(config);
        return blocks;
    }

    [[nodiscard]] KvCacheSpec layerSpec(const VllmConfig& config, std::size_t index) const override {
        const CacheKind& kind = config.model.layers[index].kind;
        if (keepsState(kind))
            return PlatformPlugin::layerSpec(config, index);
        KvCacheSpec spec = specOf(kind, config);
        if (spec.kind != GroupKind::Full && (spec.kind != GroupKind::SlidingWindow || !keepsWindows(config))) {
            spec.kind = GroupKind::Full;
            spec.reachTokens = 0;
        }
        if (config.model.traits.transformersBackend)
            spec.heads = std::max<Count>(1, spec.heads / config.args.parallel.tpSize);
        spec.pageSize = attentionArray(spec, 1).bytesPerBlock();
        return spec;
    }

    [[nodiscard]] WorkerSpec kvCacheSpec(const VllmConfig& config, LayerRange range, Worksheet& sheet) const override {
        WorkerSpec worker = PlatformPlugin::kvCacheSpec(config, range, sheet);
        if (const Count chips = config.args.parallel.tpSize; config.usesMla() && chips > 1) {
            for (LayerSpec& cache : worker.caches)
                cache.copies = chips / attentionReplicas(config);
        }
        return config.model.state ? withInflatedPages(std::move(worker), config, sheet) : worker;
    }

    [[nodiscard]] AvailableMemory availableMemory(const VllmConfig& config, const WorkerSpec& worker,
                                                  const StageBudget& budget, Worksheet& sheet) const override {
        const Count chips = config.args.parallel.tpSize;
        if (budget.isLogged && chips > 1)
            sheet.remark(fmt::format("--available-gib is taken as the log prints it, for all {} together.",
                                     counted(chips, "chip")));
        AvailableMemory memory = AvailableMemory::of(budget.isLogged ? budget.bytes / chips : budget.bytes, config);
        if (config.usesMla() && chips > 1) {
            memory.forPlanner = memory.budget * chips;
            memory.forPlannerWorking =
                fmt::format(" x {}, which split the blocks and not the pages", counted(chips, "chip"));
        }
        return config.model.state ? splitBetweenPools(std::move(memory), config, worker, sheet) : memory;
    }

    void checkKvCache(const VllmConfig& config, const std::vector<KvCacheConfig>& stages,
                      Worksheet& sheet) const override {
        const KvCacheConfig& stage = stages.front();
        if (stage.maxModelLen < config.maxModelLen) {
            sheet.refuse("flags_conflict",
                         "--max-model-len auto would lower the length, and the TPU worker cannot update it.",
                         fmt::format("Use --max-model-len {}.", stage.maxModelLen));
        }
        const bool hasLocalLayers = config.model.hasReach(Reach::SlidingWindow) || config.model.hasReach(Reach::Chunk);
        if (hasLocalLayers && !stage.holds(GroupKind::SlidingWindow))
            sheet.remark("This model's sliding-window and chunked layers keep every token on a TPU.");
        const bool hasDraft = std::ranges::any_of(config.model.layers, &CacheLayer::isDraft);
        std::optional<std::size_t> groupSize;
        for (const KvCacheGroup& group : stage.groups) {
            // A draft's layers may lengthen the attention groups.
            if (stage.memory.stateBlocks > 0 && (group.spec.kind == GroupKind::Mamba || !hasDraft)) {
                groupSize = groupSize.value_or(group.layers.size());
                if (groupSize != group.layers.size()) {
                    sheet.refuse("model_unsupported",
                                 "For a hybrid model, the TPU worker needs groups with equally many layers.",
                                 "Serve it with --engine vllm.");
                }
            }
            // vLLM makes pages equal by giving a smaller one more tokens, which the plugin's fixed page cannot follow.
            if (group.spec.kind != GroupKind::Mamba && group.spec.blockSize != config.blocks.blockSize) {
                sheet.refuse("page_sizes_differ",
                             "The layers' pages differ in size, and the TPU worker needs them equal.",
                             "Raise --tensor-parallel-size until every layer has one KV head on each chip.");
            }
        }
    }

    void amendReport(const VllmConfig& config, const KvCacheConfig& stage, Worksheet& sheet) const override {
        reportArrays(config, stage, sheet);
    }

    void allocate(const VllmConfig& config, const KvCacheConfig& stage, CacheBinder& steps) const override {
        allocateArrays(config, stage, steps);
    }
};

} // namespace

const PlatformPlugin& tpuPlatform() {
    static const TpuPlatform platform;
    return platform;
}

} // namespace kvatlas::vllm::tpu
