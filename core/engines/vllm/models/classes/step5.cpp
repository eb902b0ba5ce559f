#include "engines/vllm/models/classes/classes.h"
#include "engines/vllm/models/classes/own_kernels.h"

#include <array>

namespace kvatlas::vllm {
namespace {

/// models/step5: its full-attention layers keep a summary of every eight tokens, and a ring of the latest.
class Step5 final : public OwnKernelsClass {
protected:
    [[nodiscard]] Support support(const VllmConfig& config) const override {
        const CacheFormat& format = config.cacheFormat();
        return {.takesCard = isHopperOrB200(config),
                .takesFormat = !format.isQuantized() || (format.isE4M3() && config.generation() == 9),
                .needsBFloat16 = true};
    }

    /// Step5DSAAttentionBackend in nvidia/sparse_attention.py.
    [[nodiscard]] Backend attentionBackend(const SelectorConfig& selector) const override {
        static constexpr std::array layouts = {KvCacheLayout::BLNHC};
        Backend backend = OwnKernelsClass::attentionBackend(selector);
        backend.supportedLayouts = layouts;
        return backend;
    }

    [[nodiscard]] KvCacheSpec attentionSpec(KvCacheSpec spec, const VllmConfig& /*config*/) const override {
        return spec.kind == GroupKind::Full ? alignedToKernelPages(spec, 8) : spec;
    }

    /// common/sparse_summary_cache.py and common/csa_tail_ring.py.
    [[nodiscard]] KvCacheSpec sideSpec(KvCacheSpec spec, const SideCache& cache, std::size_t index,
                                       const VllmConfig& config) const override {
        spec.headAxis = KvCacheSpec::HeadAxis::Kept;
        if (isIndexer(cache))
            return spec;
        // The ring takes as many bytes as a page of K and V.
        constexpr Bytes ringRow{1024};
        const DType stored = config.layers.each[index].format->storage.value_or(config.dtype);
        spec.headSize = sizeOf(stored) * headsOnRank(cache, config) * cache.size / sizeOf(spec.dtype);
        spec.strideAlignment = ringRow;
        return spec;
    }

    [[nodiscard]] Count ringSize(Count /*pool*/, const VllmConfig& config) const override {
        return config.blocks.blockSize;
    }
};

} // namespace

const ModelClass& step5Class() {
    static const Step5 instance;
    return instance;
}

} // namespace kvatlas::vllm
