#include "engines/vllm/ascend/platform.h"

#include "base/text.h"
#include "engines/vllm/ascend/allocate.h"
#include "engines/vllm/ascend/checks.h"
#include "engines/vllm/ascend/deepseek_v4.h"
#include "engines/vllm/ascend/planes.h"
#include "engines/vllm/config/block_size.h"
#include "engines/vllm/kv_cache/layer_spec.h"
#include "engines/vllm/platforms/plugins.h"
#include "engines/vllm/worker/kernel_blocks.h"

#include <fmt/core.h>
#include <utility>

namespace kvatlas::vllm::ascend {
namespace {

/// A hybrid's block size from Change::AscendPages, and on the 310P: patch_mamba_config.py and patch_mamba_config_310.py
/// in vllm_ascend/patch/platform.
BlockSizes raisedForPages(BlockSizes blocks, const VllmConfig& config) {
    const Bytes state = plannedStateSize(config);
    const Bytes perToken = specOf(config.model.attention.value(), config).bytesPerToken();
    const Count step = isTiled(config) ? kernelTokens : std::max(kernelTokens, blocks.blockSize);
    const Count needed = roundUp(roundUp(ceilDiv(state.count(), perToken.count()), step), kernelTokens);
    blocks.fitToState(needed, step, state, perToken);
    return blocks;
}

/// Before Change::AscendPages an indexer has no spec of its own: its keys are the rest of the next latent's entry.
std::vector<LayerSpec> withIndexersInLatents(const std::vector<LayerSpec>& caches) {
    std::vector<LayerSpec> joined;
    std::optional<Bytes> keys;
    for (const LayerSpec& cache : caches) {
        if (cache.spec.role == Role::Indexer) {
            keys = cache.spec.entryBytes();
            continue;
        }
        KvCacheSpec& latent = joined.emplace_back(cache).spec;
        if (keys) {
            latent.entrySize = latent.entryBytes() + *std::exchange(keys, std::nullopt);
            latent.setBlockSize(latent.blockSize);
        }
    }
    return joined;
}

/// The planner assumes that groups overlay one another. Where each layer gets its own buffers instead, the worker
/// reports only the widest group's share of its memory: _scale_kv_cache_memory_for_multi_group in
/// vllm_ascend/worker/worker.py.
AvailableMemory reducedToOneGroup(AvailableMemory memory, const VllmConfig& config, const WorkerSpec& worker,
                                  bool isLogged) {
    CachePlan scratch;
    Worksheet unread(scratch);
    Bytes widest;
    Bytes all;
    for (const KvCacheGroup& group : getKvCacheGroups(config, worker.caches, unread).groups) {
        widest = std::max(widest, group.blockBytes());
        all += group.blockBytes();
    }
    if (all == widest)
        return memory;
    if (isLogged)
        memory.budget = Bytes(scale(memory.budget.count(), all.count(), widest.count()));
    else // In floating point, as the worker has it.
        memory.forPlanner = Bytes(static_cast<Count>(memory.budget.toDouble() * (widest.toDouble() / all.toDouble())));
    memory.forPlannerWorking =
        fmt::format(" x {} for the widest group / {} for all groups, as each layer gets buffers of its "
                    "own; the log prints this reduced figure",
                    toText(widest), toText(all));
    return memory;
}

/// NPUPlatform in vllm_ascend/platform.py, and NPUWorker in vllm_ascend/worker/worker.py
class NpuPlatform final : public PlatformPlugin {
public:
    [[nodiscard]] std::optional<Count> mostBatchesInFlight(const Launch& launch) const override {
        const Count stages = launch.args.parallel.ppSize;
        return hasPlanes(launch) && stages > 1 ? std::optional(stages) : std::nullopt;
    }

    void checkConfig(const VllmConfig& config, Worksheet& sheet) const override { checkAscendConfig(config, sheet); }

    /// patch_async_swa_kv_lifetime.py, patch_mamba_manager.py and patch_kv_cache_coordinator.py in
    /// vllm_ascend/patch/platform, as 0.23 has them.
    [[nodiscard]] SchedulerPatches schedulerPatches() const override {
        return {.settlesWindowsOnly = true, .reservesStateToLoad = true, .managesCompressed = true};
    }

    [[nodiscard]] std::string otherScheduler(const VllmConfig& config) const override {
        for (const char* key : {"enable_balance_scheduling", "recompute_scheduler_enable"}) {
            if (additionalSetting(config, key).isTrue())
                return key;
        }
        if (additionalSetting(config, "profiling_chunk_config.enabled").isTrue())
            return "profiling_chunk_config";
        const Value limits = additionalSetting(config, "SLO_limits_for_dynamic_batch");
        return limits.isNull() || limits.number() == -1 ? "" : "SLO_limits_for_dynamic_batch";
    }

    [[nodiscard]] std::optional<bool> enablesHybridManager(const VllmConfig& config) const override {
        const std::optional<bool> asked = config.args.scheduler.enableHybridManager;
        if (asked == false && groupsCompressedItself(config))
            return true;
        return hasOwnConnectors(config) ? asked.value_or(true) : asked;
    }

    [[nodiscard]] MambaCacheMode mambaCacheMode(const VllmConfig& config, Worksheet& sheet) const override {
        const MambaCacheMode mode = PlatformPlugin::mambaCacheMode(config, sheet);
        const bool storesStates =
            hasPlanes(config) && std::ranges::count(config.args.kvTransfer.connectors, "AscendStoreConnector") > 0;
        return storesStates && mode == MambaCacheMode::None ? MambaCacheMode::Align : mode;
    }

    [[nodiscard]] Backend attentionBackend(const VllmConfig& config, const CacheLayer& /*layer*/,
                                           const CacheFormat& /*format*/, Worksheet& /*sheet*/) const override {
        const std::string_view latent = config.model.traits.sparse ? "Ascend sparse attention" : "Ascend MLA";
        return {.title = config.usesMla() ? latent : "Ascend attention",
                .kernelBlockMultiple = isTiled(config) ? kernelTokens / 2 : kernelTokens,
                .largestKernelBlock = kernelTokens,
                .supportsDcp = true};
    }

    [[nodiscard]] BlockSizes blockSizes(const VllmConfig& config) const override {
        const EngineArgs& args = config.args;
        const ModelSpec& model = config.model;
        if (model.traits.compressed)
            return compressedBlockSizes(config);
        BlockSizes blocks = givenBlockSize(config);
        if (blocks.blockSize == 0)
            blocks.setBlockSize(kernelTokens, "the default on Ascend");
        const bool usual = model.traits.causal && !model.hasReach(Reach::Encoder);
        if (!model.traits.hybrid &&
            (args.cache.enablePrefixCaching.value_or(usual) || args.scheduler.enableChunkedPrefill.value_or(usual)))
            blocks.setBlockSize(kernelTokens, "forced on Ascend by prefix caching or chunked prefill");
        if (model.state && model.attention)
            blocks = hasPlanes(config) && !isTiled(config) ? raisedForPlanes(blocks, config)
                                                           : raisedForPages(blocks, config);
        blocks.mambaBlockSize = config.mambaCacheMode == MambaCacheMode::Align ? blocks.blockSize : config.maxModelLen;
        blocks.savesCheckpoints = pluginSavesCheckpoints(config);
        return blocks;
    }

    void explainStatePadding(const VllmConfig& config, Worksheet& sheet) const override {
        if (config.blocks.mambaPageSizePadded && hasPlanes(config) && !isTiled(config))
            explainPlanes(config, sheet);
        else
            PlatformPlugin::explainStatePadding(config, sheet);
    }

    [[nodiscard]] KvCacheSpec layerSpec(const VllmConfig& config, std::size_t index) const override {
        if (config.model.traits.compressed)
            return compressedSpec(config, config.model.layers[index]);
        KvCacheSpec spec = PlatformPlugin::layerSpec(config, index);
        if (const auto* indexer = std::get_if<SideCache>(&config.model.layers[index].kind)) {
            // The indexer's keys are not quantised here, and every DCP rank keeps those of all ranks.
            spec.dtype = config.dtype;
            spec.headSize = indexer->size;
            spec.entrySize = sizeOf(spec.dtype) * spec.headSize * config.args.parallel.dcpSize;
            spec.setBlockSize(spec.blockSize);
        } else if (spec.kind != GroupKind::Mamba && hasPlanes(config)) {
            spec.pageSize = std::max(spec.pageSize, config.blocks.mambaPageSizePadded.value_or(Bytes()));
        }
        return spec;
    }

    [[nodiscard]] WorkerSpec kvCacheSpec(const VllmConfig& config, LayerRange range, Worksheet& sheet) const override {
        WorkerSpec worker = PlatformPlugin::kvCacheSpec(config, range, sheet);
        // The plugin lists an indexer's compressor after its layer's own, and all states last.
        std::ranges::stable_partition(worker.caches,
                                      [](const auto& cache) { return cache.spec.role != Role::IndexerCompressor; });
        std::ranges::stable_partition(worker.caches,
                                      [](const auto& cache) { return cache.spec.kind != GroupKind::Mamba; });
        if (hasPlanes(config) && !config.model.traits.compressed)
            worker.caches = withIndexersInLatents(worker.caches);
        return worker;
    }

    [[nodiscard]] AvailableMemory availableMemory(const VllmConfig& config, const WorkerSpec& worker,
                                                  const StageBudget& budget, Worksheet& sheet) const override {
        // determine_available_memory in vllm_ascend/_310p/worker_310p.py keeps half of what is free as workspace.
        const bool halves = isTiled(config) && !budget.isLogged && !config.args.cache.kvCacheMemoryBytes;
        if (halves && worker.range.first == 0)
            sheet.remark("On the 310P the cache gets half of the memory that is left; the rest is workspace.");
        AvailableMemory memory = AvailableMemory::of(halves ? budget.bytes / 2 : budget.bytes, config);
        if (hasPlanes(config) || worker.caches.empty() || config.model.traits.compressed ||
            (sharesOneBuffer(config, worker) && isBlockCompact(config.layout)))
            return memory;
        return reducedToOneGroup(std::move(memory), config, worker, budget.isLogged);
    }

    [[nodiscard]] KvCacheTensors kvCacheTensors(const VllmConfig& config,
                                                const std::vector<KvCacheGroup>& groups) const override {
        const bool hasTuples = config.model.traits.compressed && !groups.front().members.empty();
        return hasTuples ? compressedTensors(config, groups) : tensorsByIndex(config, groups);
    }

    void checkKvCache(const VllmConfig& config, const std::vector<KvCacheConfig>& stages,
                      Worksheet& sheet) const override {
        for (const KvCacheConfig& stage : stages) {
            for (const KvCacheGroup& group : stage.groups) {
                // initialize_kv_cache in vllm_ascend/worker/model_runner_v1.py reads every group's first layer.
                if (hasPlanes(config) && stages.size() > 1 && group.members.empty())
                    refuseStages(sheet, "vllm-ascend crashes on a pipeline stage with no layer of some cache group.");
                const Count kernel = kernelBlockOf(config, group.spec);
                if (group.spec.kind != GroupKind::Mamba && !config.model.traits.compressed &&
                    group.spec.blockSize % kernel != 0) {
                    sheet.refuse("block_size_unsupported",
                                 fmt::format("Ascend's kernels need blocks of a multiple of {} tokens, not {}.", kernel,
                                             group.spec.blockSize),
                                 "Remove --block-size.");
                }
            }
            if (stage.holdsState())
                checkStateBlocks(config, stage, sheet);
        }
        if (hasPlanes(config) && isTiled(config) && config.blocks.blockSize % kernelTokens != 0)
            sheet.unmodelled("With this block size, the 310P's worker allocates too few blocks, or none.");
    }

    void amendReport(const VllmConfig& config, const KvCacheConfig& stage, Worksheet& sheet) const override {
        if (hasPlanes(config) || !sharesOneBuffer(config, stage))
            planTensorsBySlot(stage, sheet.pool());
        if (!stage.memory.forPlannerWorking.empty()) {
            sheet.remark(fmt::format(
                "vllm-ascend gives each layer its own tensor here, so it tells vLLM's planner of only {} of its {}.",
                percentText(stage.memory.forPlanner, stage.memory.budget), toText(stage.memory.budget)));
        }
        if (isTiled(config) || asksForTiles(config)) {
            sheet.derive(
                Topic::Settings, "Format", "NZ",
                "tiles of 16 columns: in a block of n tokens, column c of token t is element (c / 16 x n + t) x 16 "
                "+ c % 16");
        }
        if (asksForTiles(config)) {
            sheet.remark(
                "With enable_kv_nz, the kernels order each block in tiles of 16 columns. Sizes and block offsets "
                "hold, but the tensors' inner strides do not show that order.");
        }
    }

    void allocate(const VllmConfig& config, const KvCacheConfig& stage, CacheBinder& steps) const override {
        if (config.model.traits.compressed)
            allocateCompressed(config, stage, steps);
        else if (hasPlanes(config))
            allocateInPlanes(config, stage, steps);
        else
            allocateInPages(config, stage, steps);
    }
};

} // namespace

const PlatformPlugin& npuPlatform() {
    static const NpuPlatform platform;
    return platform;
}

} // namespace kvatlas::vllm::ascend
