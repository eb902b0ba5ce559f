#include "engines/vllm/models/classes/classes.h"
#include "engines/vllm/models/classes/own_kernels.h"

#include <bit>
#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

/// models/inkling: the last inputs of its short convolutions are cached as a small sliding window.
class Inkling final : public OwnKernelsClass {
public:
    /// nvidia/mtp.py builds no more draft layers than there are draft tokens.
    [[nodiscard]] bool builds(const CacheLayer& layer, const Launch& launch) const override {
        return !layer.isDraft || static_cast<Count>(layer.number) < launch.draftTokens();
    }

protected:
    [[nodiscard]] Support support(const VllmConfig& /*config*/) const override { return {.needsBFloat16 = true}; }

    void checkFlags(const VllmConfig& config, Worksheet& sheet) const override {
        if (const CacheFormat& format = config.cacheFormat(); !isPlainOrE4M3(format))
            sheet.unmodelled(fmt::format("This model's page sizes with {} are not modelled.", format.name));
    }

    /// InklingConvState in nvidia/sconv_swa_attn.py. Each head holds its K and V and a share of the two streams.
    [[nodiscard]] KvCacheSpec sideSpec(KvCacheSpec spec, const SideCache& cache, std::size_t /*index*/,
                                       const VllmConfig& config) const override {
        spec.heads = headsOnRank(cache, config);
        spec.headSize = std::bit_ceil(cache.size + cache.streamWidth / 2 / cache.heads * 2);
        spec.headAxis = KvCacheSpec::HeadAxis::Kept;
        spec.takesSameStepHits = !config.has(Change::ConvWindowsStayWindows);
        return spec;
    }
};

} // namespace

const ModelClass& inklingClass() {
    static const Inkling instance;
    return instance;
}

} // namespace kvatlas::vllm
