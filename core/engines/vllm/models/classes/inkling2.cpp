#include "engines/vllm/models/classes/classes.h"
#include "engines/vllm/models/classes/own_kernels.h"

#include <bit>

namespace kvatlas::vllm {
namespace {

/// models/inkling2: as Inkling, but every rank keeps the whole of its two streams.
class Inkling2 final : public OwnKernelsClass {
protected:
    [[nodiscard]] Support support(const VllmConfig& config) const override {
        const CacheFormat& format = config.cacheFormat();
        const bool takesFp8 = config.generation() < 9 || config.generation() == 12;
        return {.takesFormat = !format.isQuantized() || (format.isE4M3() && takesFp8), .needsBFloat16 = true};
    }

    [[nodiscard]] KvCacheSpec sideSpec(KvCacheSpec spec, const SideCache& cache, std::size_t /*index*/,
                                       const VllmConfig& config) const override {
        spec.heads = headsOnRank(cache, config);
        spec.headSize = std::bit_ceil(cache.size + cache.streamWidth / 2 / spec.heads * 2);
        spec.headAxis = KvCacheSpec::HeadAxis::Kept;
        spec.takesSameStepHits = !config.has(Change::ConvWindowsStayWindows);
        return spec;
    }
};

} // namespace

const ModelClass& inkling2Class() {
    static const Inkling2 instance;
    return instance;
}

} // namespace kvatlas::vllm
