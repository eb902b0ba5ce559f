#include "engines/vllm/models/classes/own_kernels.h"

#include "base/text.h"

#include <algorithm>
#include <bit>
#include <fmt/core.h>
#include <numeric>

namespace kvatlas::vllm {

void OwnKernelsClass::checkConfig(const VllmConfig& config, Worksheet& sheet) const {
    if (config.card.platform != Platform::Cuda || !config.version.isForGpus()) {
        throw InputError(fmt::format("{:.80} models bring attention kernels and caches of their own, which kvatlas "
                                     "models only for vLLM on NVIDIA cards",
                                     config.model.type));
    }
    if (!config.has(Change::OwnCachesAsModelled)) {
        sheet.unmodelled(fmt::format("This model's class builds caches of its own. These are the ones that it builds "
                                     "in vLLM {}; they were not checked against this release.",
                                     toText(firstReleaseWith(Change::OwnCachesAsModelled))));
    }
    checkFlags(config, sheet);
    const Support kernels = support(config);
    if (!kernels.takesCard) {
        sheet.refuse("backend_unsupported",
                     fmt::format("This model's attention kernels do not run on the {}.", config.card.title),
                     fmt::format("Use {}.", kernels.suitableCard));
    } else if (kernels.needsBFloat16 && config.dtype != DType::BFloat16) {
        sheet.refuse("backend_unsupported", "This model's attention kernels run only in bfloat16.",
                     "Use --dtype bfloat16.");
    } else if (!kernels.takesFormat) {
        sheet.refuse(
            "backend_unsupported",
            fmt::format("On this card, this model's kernels cannot keep their cache in {}.", config.cacheFormat().name),
            "Remove --kv-cache-dtype.");
    }
}

std::optional<Backend> OwnKernelsClass::backend(const CacheLayer& layer, const CacheFormat& format,
                                                const VllmConfig& config) const {
    if (!layer.hasOwnKernels)
        return std::nullopt;
    if (const auto* side = std::get_if<SideCache>(&layer.kind))
        return sideBackend(*side, config);
    if (const auto* latent = std::get_if<LatentAttention>(&layer.kind))
        return latentBackend(*latent, {config, format, {}, true});
    return attentionBackend({config, format, std::get<Attention>(layer.kind)});
}

KvCacheSpec OwnKernelsClass::spec(KvCacheSpec usual, std::size_t index, const VllmConfig& config) const {
    const CacheLayer& layer = config.model.layers[index];
    if (!layer.hasOwnKernels)
        return usual;
    const auto* cache = std::get_if<SideCache>(&layer.kind);
    if (!cache)
        return attentionSpec(std::move(usual), config);
    if (cache->dtype) {
        usual.dtype = *cache->dtype;
        usual.headSize = cache->size;
        usual.entrySize.reset();
    }
    if (cache->ringTokens > 0) {
        usual.kind = GroupKind::SlidingWindow;
        usual.isRing = true;
        usual.reachTokens = usual.blockSize = ringSize(cache->ringTokens, config);
    }
    KvCacheSpec own = sideSpec(std::move(usual), *cache, index, config);
    own.setBlockSize(own.blockSize);
    return own;
}

Backend OwnKernelsClass::attentionBackend(const SelectorConfig& selector) const {
    Backend flashAttn = describeBackend(AttentionBackendEnum::FlashAttn, selector);
    flashAttn.supportsDcp = false;
    return flashAttn;
}

Count OwnKernelsClass::ringSize(Count pool, const VllmConfig& config) const {
    return pool * std::bit_ceil(ceilDiv(pool + config.draftTokens(), pool));
}

Count OwnKernelsClass::headsOnRank(const SideCache& cache, const Launch& launch) {
    return std::max<Count>(1, cache.heads / launch.args.parallel.tpSize);
}

Backend OwnKernelsClass::pooledIndexerBackend(const SideCache& cache, Count entries) {
    Backend backend = indexerBackend();
    backend.kernelBlockMultiple = isIndexer(cache) ? entries * cache.tokensPerEntry : 1;
    backend.supportsDcp = true;
    backend.supportedLayouts = blocksThenHeads;
    return backend;
}

Backend OwnKernelsClass::withFixedBlocks(Backend backend, Count size) {
    backend.kernelBlockMultiple = backend.largestKernelBlock = size;
    backend.packsKeyValue = true;
    return backend;
}

KvCacheSpec OwnKernelsClass::alignedToKernelPages(KvCacheSpec spec, Count tokens) {
    KvCacheSpec page = spec;
    page.setBlockSize(std::gcd(tokens, spec.blockSize));
    if (page.blockSize != spec.blockSize)
        spec.strideAlignment = std::max(page.pageSize, Bytes(1));
    return spec;
}

std::optional<BlockSizes> OwnKernelsClass::fitRowToStates(BlockSizes blocks, const PackedRow& row, Bytes state,
                                                          Count step, const ModelSpec& model) {
    const auto states = static_cast<Count>(std::ranges::count_if(model.layers, keepsState, &CacheLayer::kind));
    if (states == 0 || row.layers == 0)
        return std::nullopt;
    const Count statesInBlock = ceilDiv(states, ceilDiv(states, row.layers));
    const Count needed = step * ceilDiv((state * statesInBlock).count(), (row.perToken * step).count());
    if (blocks.blockSize < needed) {
        blocks.setBlockSize(needed, fmt::format("{} x {} of state / {} of all attention layers for each token, "
                                                "rounded up to a multiple of {}",
                                                statesInBlock, toExactText(state), toExactText(row.perToken), step));
    }
    blocks.mambaBlockSize = blocks.blockSize;
    return blocks;
}

void OwnKernelsClass::noteIgnoredBackend(const VllmConfig& config, Worksheet& sheet) {
    if (!config.args.attention.backend.empty())
        sheet.unmodelled("This is the cache of the backend that the model picks by itself, not of the one asked for.");
}

void OwnKernelsClass::checkRingsDivideBlock(const VllmConfig& config, Worksheet& sheet) const {
    for (const CacheLayer& layer : config.model.layers) {
        const auto* cache = std::get_if<SideCache>(&layer.kind);
        if (!cache || cache->ringTokens == 0)
            continue;
        if (const Count ring = ringSize(cache->ringTokens, config); config.blocks.blockSize % ring != 0) {
            sheet.refuse(
                "block_size_unsupported",
                fmt::format("The indexer's ring buffer of {}, with the draft tokens, does not divide a block of {}.",
                            counted(ring, "token"), config.blocks.blockSize),
                "Change num_speculative_tokens, or give a --block-size that is a multiple of that ring buffer.");
        }
    }
}

} // namespace kvatlas::vllm
