#include "engines/vllm/models/classes/classes.h"
#include "engines/vllm/models/classes/own_kernels.h"

#include <numeric>

namespace kvatlas::vllm {
namespace {

/// models/hy_v4_flash: latent attention with a window in some layers, and a pooled indexer in the others.
class HyV4Flash final : public OwnKernelsClass {
public:
    [[nodiscard]] std::string cacheDtype(const std::string& asked, const Launch& /*launch*/) const override {
        return asked.ends_with("_per_token_head") ? "fp8_ds_mla" : asked;
    }

protected:
    [[nodiscard]] Support support(const VllmConfig& config) const override {
        const CacheFormat& format = config.cacheFormat();
        const bool takesSm120 = config.generation() == 12 && config.has(Change::HyV4FlashOnSm120);
        return {.takesCard = isHopperOrB200(config) || takesSm120,
                .takesFormat =
                    (takesSm120 ? format.isAuto() : !format.isQuantized()) || format.isE4M3() || format.isFp8DsMla()};
    }

    /// FlashSparseBackend and FlashSWABackend in nvidia/swa.py, or their counterparts in nvidia/sm120.py.
    [[nodiscard]] std::optional<Backend> latentBackend(const LatentAttention& /*latent*/,
                                                       const SelectorConfig& selector) const override {
        if (selector.generation() != 12)
            return describeBackend(AttentionBackendEnum::FlashMlaSparse, selector);
        Backend backend = describeBackend(AttentionBackendEnum::FlashInferMlaSparseSm120, selector);
        backend.supportsDcp = false;
        backend.blockAlignmentRows = 64;
        return backend;
    }

    /// IndexPoolBackend in common/indexpool_cache.py.
    [[nodiscard]] Backend sideBackend(const SideCache& cache, const VllmConfig& /*config*/) const override {
        Backend backend = pooledIndexerBackend(cache, 64);
        backend.supportsDcp = false;
        return backend;
    }

    /// IndexPoolCache, in the same file.
    [[nodiscard]] KvCacheSpec sideSpec(KvCacheSpec spec, const SideCache& cache, std::size_t /*index*/,
                                       const VllmConfig& config) const override {
        spec.isReplicated = spec.isRing;
        if (!isIndexer(cache))
            return spec;
        const Count kernelPage = 64 * cache.tokensPerEntry;
        spec.blockSize = std::lcm(spec.blockSize, std::lcm(kernelPage, ringSize(cache.tokensPerEntry, config)));
        return alignedToKernelPages(spec, kernelPage);
    }
};

} // namespace

const ModelClass& hyV4FlashClass() {
    static const HyV4Flash instance;
    return instance;
}

} // namespace kvatlas::vllm
