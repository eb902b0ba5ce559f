#include "engines/vllm/ascend/deepseek_v4.h"

#include "engines/vllm/ascend/allocate.h"
#include "engines/vllm/config/block_size.h"
#include "engines/vllm/kv_cache/tuple_groups.h"
#include "map/strides.h"

#include <fmt/core.h>
#include <utility>

namespace kvatlas::vllm::ascend {
namespace {

constexpr DType indexerScaleType = DType::Float16;

/// An indexer's page holds its keys, and after them a scale for each.
void bindCompressed(const KvCacheConfig& stage, const LayerRef& ref, TensorId buffer, Bytes start, CacheBinder& steps) {
    using enum AxisKind;
    const KvCacheSpec& spec = stage.specOf(ref);
    const auto bindPart = [&](DType dtype, Count width) {
        const Count entries = spec.blockSize / spec.tokensPerEntry;
        std::vector<Axis> axes =
            packAxes({{Block, stage.blocks}, {Token, entries}, {Head, 1}, {Element, width}}, dtype);
        const Bytes offset = std::exchange(start, start + axes.front().stride);
        axes.front().stride = spec.pageSize;
        steps.bind(buffer, ref, {.role = spec.role, .dtype = dtype, .axes = std::move(axes), .offset = offset});
    };
    bindPart(spec.dtype, spec.headSize);
    if (spec.role == Role::Indexer)
        bindPart(indexerScaleType, 1);
}

} // namespace

void checkCompressedSettings(const VllmConfig& config, Worksheet& sheet) {
    if (config.hasQuantizedCache())
        throw InputError("--kv-cache-dtype: a quantised cache for compressed attention on Ascend is not modelled");
    if (!config.has(Change::AscendPages))
        sheet.unmodelled("This model's layout follows this release's source; it was not compared with a run.");
    const Count most = config.model.queryHeads > 64 ? 16 : 8;
    if (config.args.parallel.tpSize > most && config.has(Change::AscendPages)) {
        sheet.refuse("model_unsupported",
                     fmt::format("vllm-ascend runs this model with a --tensor-parallel-size of at most {}.", most),
                     fmt::format("Use --tensor-parallel-size {}, and --data-parallel-size for the other cards.", most));
    }
    if (config.args.scheduler.enableHybridManager == false && groupsCompressedItself(config)) {
        sheet.remark("--disable-hybrid-kv-cache-manager has no effect: the plugin groups this model's caches itself.");
    }
}

bool groupsCompressedItself(const Launch& launch) {
    return launch.model.traits.compressed && launch.has(Change::AscendPages);
}

BlockSizes compressedBlockSizes(const VllmConfig& config) {
    BlockSizes blocks = givenBlockSize(config);
    if (blocks.blockSize == 0 && config.has(Change::LargerDefaultBlock))
        blocks.setBlockSize(64, "vLLM's default");
    if (blocks.blockSize != 32 && blocks.blockSize != 64 && blocks.blockSize != 128)
        blocks.setBlockSize(32, "the plugin's choice for compressed attention");
    return blocks;
}

KvCacheSpec compressedSpec(const VllmConfig& config, const CacheLayer& layer) {
    const auto& cache = std::get<SideCache>(layer.kind);
    KvCacheSpec spec = specOf(layer.kind, config);
    spec.pageAlignment = Bytes(1);
    spec.headSize = cache.size;
    Count tokens = config.blocks.blockSize * cache.tokensPerEntry;
    if (spec.role == Role::Indexer) {
        spec.dtype = DType::Int8;
        spec.entrySize = Bytes(cache.size) + sizeOf(indexerScaleType);
    } else if (spec.dtype == DType::Float32) { // A compressor's float32 state: fewer tokens fill a page.
        tokens = config.blocks.blockSize / (cache.window < 128 ? 16 : 4);
    } else {
        spec.dtype = config.dtype;
    }
    spec.setBlockSize(tokens);
    return spec;
}

KvCacheTensors compressedTensors(const VllmConfig& config, const std::vector<KvCacheGroup>& groups) {
    const std::vector<Bytes> tuple = tupleOf(groups);
    std::vector<std::vector<std::vector<LayerRef>>> bySize(tuple.size());
    std::vector<LayerRef> drafts;
    Bytes slots;
    for (std::vector<LayerRef>& slot : slotsByPage(groups)) {
        const auto size = std::ranges::lower_bound(tuple, layerAt(groups, slot.front()).spec.pageSize) - tuple.begin();
        slots += tuple.at(static_cast<std::size_t>(size));
        const auto isDraft = [&](const LayerRef& ref) { return layerAt(groups, ref).isDraft; };
        std::ranges::copy_if(slot, std::back_inserter(drafts), isDraft);
        std::erase_if(slot, isDraft);
        if (!slot.empty())
            bySize.at(static_cast<std::size_t>(size)).push_back(std::move(slot));
    }
    const std::size_t tuples = std::ranges::max(bySize, {}, &std::vector<std::vector<LayerRef>>::size).size();
    KvCacheTensors tensors;
    Bytes start;
    for (std::size_t index = 0; index < tuples + drafts.size(); ++index) {
        for (std::size_t size = 0; size < tuple.size(); ++size) {
            std::vector<LayerRef> slot = index < bySize[size].size() ? bySize[size][index] : std::vector<LayerRef>();
            if (index >= tuples && layerAt(groups, drafts[index - tuples]).spec.pageSize == tuple[size])
                slot = {drafts[index - tuples]};
            if (!slot.empty()) {
                tensors.sharedBy.push_back(std::move(slot));
                tensors.starts.push_back(start);
            }
            start += tuple[size];
        }
    }
    tensors.blockBytes = start;
    if (!config.has(Change::AscendPages))
        tensors.overriddenBlockBytes = slots;
    tensors.packing = config.has(Change::AscendPages) ? Packing::BySlot : Packing::None;
    return tensors;
}

void allocateCompressed(const VllmConfig& config, const KvCacheConfig& stage, CacheBinder& steps) {
    std::optional<TensorId> whole;
    if (stage.tensors.packing != Packing::None)
        whole = alignedZeros(config, steps, stage.tensors.blockBytes * stage.blocks, 0, "the whole cache");
    for (std::size_t slot = 0; slot < stage.tensors.sharedBy.size(); ++slot) {
        const std::vector<LayerRef>& sharedBy = stage.tensors.sharedBy[slot];
        const TensorId buffer =
            whole ? *whole
                  : alignedZeros(config, steps, stage.tensorSize(slot), slot, "cache of " + layersText(sharedBy));
        for (const LayerRef& ref : sharedBy)
            bindCompressed(stage, ref, buffer, whole ? stage.tensors.starts[slot] * stage.blocks : Bytes(), steps);
    }
}

} // namespace kvatlas::vllm::ascend
