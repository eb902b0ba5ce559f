#include "engines/vllm/kv_cache/layer_spec.h"

#include "engines/vllm/config/model.h"
#include "engines/vllm/models/model_class.h"

#include <bit>

namespace kvatlas::vllm {
namespace {

/// The page that a sliding-window layer is fitted into and padded to, if there is one.
struct SharedPage {
    std::optional<Bytes> size;
    bool takesAnyBlock = false; ///< Otherwise its block must divide the other layers'.
};

/// Attention.get_kv_cache_config in model_executor/layers/attention/attention.py
SharedPage sharedPageOf(const CacheLayer& layer, Bytes perToken, const VllmConfig& config) {
    const BlockSizes& blocks = config.blocks;
    if (!layer.isDraft || !config.has(Change::DraftWindowFitsStatePage))
        return {blocks.slidingWindowPageSize, blocks.slidingWindowPageSize.has_value()};
    const bool isTooLarge = blocks.mambaPageSizePadded && perToken * blocks.blockSize > *blocks.mambaPageSizePadded;
    return {.size = isTooLarge ? blocks.mambaPageSizePadded : std::nullopt};
}

/// A sliding-window layer chooses its own block size, whatever --block-size says: _largest_kernel_block_within in the
/// same file.
Count windowBlockSize(const VllmConfig& config, const Backend& backend, Bytes perToken, const SharedPage& page) {
    const bool fits = config.has(Change::FittedWindowBlocks);
    if (!fits && (!page.size || backend.largestKernelBlock == 0))
        return backend.kernelBlockMultiple;
    const Count most = page.size ? *page.size / perToken : config.blocks.blockSize;
    const bool mustDivide = !page.takesAnyBlock && config.has(Change::WindowBlockDivides);
    Count size = most / backend.kernelBlockMultiple * backend.kernelBlockMultiple;
    while (size > backend.kernelBlockMultiple &&
           (!backend.supportsKernelBlockSize(size) || (mustDivide && config.blocks.blockSize % size != 0)))
        size = backend.largestKernelBlock > 0 ? std::bit_floor(size - 1) : size - backend.kernelBlockMultiple;
    return std::max(size, backend.kernelBlockMultiple);
}

} // namespace

KvCacheSpec specInFormat(const CacheKind& kind, const CacheFormat& format, const VllmConfig& config) {
    KvCacheSpec spec = specOf(kind, config);
    if (std::holds_alternative<SideCache>(kind))
        return spec;
    spec.dtype = format.storage.value_or(config.dtype);
    if (const std::optional<Bytes> entry = format.entrySize(spec.headSize, spec.valueSize))
        spec.entrySize = entry;
    spec.setBlockSize(spec.blockSize);
    return spec;
}

KvCacheSpec layerSpec(const VllmConfig& config, std::size_t index) {
    const CacheKind& kind = config.model.layers[index].kind;
    const AttentionLayer& setup = config.layers.each[index];
    if (keepsState(kind)) {
        KvCacheSpec spec = specOf(kind, config);
        for (StateTensor& state : spec.states) {
            const bool hasOwnOrder = std::holds_alternative<ShortConv>(kind) && spec.states.size() > 1;
            if (state.role == Role::Conv && config.args.cache.isConvStateDimFirst && !hasOwnOrder)
                std::ranges::reverse(state.shape);
        }
        if (config.mambaCacheMode != MambaCacheMode::None)
            spec.blockSize = config.blocks.mambaBlockSize;
        return spec;
    }
    KvCacheSpec spec = modelClassOf(config.model).spec(specInFormat(kind, *setup.format, config), index, config);
    if (setup.format->isAuto() && keepsBfloat16(config.model.layers[index], config))
        spec.dtype = DType::BFloat16;
    if (spec.kind == GroupKind::Cross && config.has(Change::EncoderBatch))
        spec.reachTokens = config.scheduler.maxNumBatchedTokens;
    if (spec.kind == GroupKind::SlidingWindow && !spec.isLatent() && config.has(Change::SmallWindowBlocks)) {
        const SharedPage page = sharedPageOf(config.model.layers[index], spec.bytesPerToken(), config);
        spec.setBlockSize(windowBlockSize(config, setup.backend.value(), spec.bytesPerToken(), page));
        spec.pageSize = std::max(spec.pageSize, page.size.value_or(Bytes()));
        spec.keepsTailOnly = config.isOfDraftModel(config.model.layers[index]) && config.has(Change::DraftKeepsTail) &&
                             config.args.speculative.value().draftsInBlocks();
    }
    return spec;
}

} // namespace kvatlas::vllm
