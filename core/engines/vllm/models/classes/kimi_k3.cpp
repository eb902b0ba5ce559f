#include "engines/vllm/models/classes/classes.h"
#include "engines/vllm/models/classes/own_kernels.h"

#include <numeric>

namespace kvatlas::vllm {
namespace {

/// models/kimi_k3, with a dsa_config: delta attention, and sparse latent attention in the other layers.
class KimiK3 final : public OwnKernelsClass {
public:
    [[nodiscard]] std::string cacheDtype(const std::string& asked, const Launch& launch) const override {
        if (!launch.model.traits.multimodal)
            return asked;
        if (launch.generation() == 10 && launch.args.attention.backend.empty())
            return asked == "auto" ? "fp8_e4m3" : asked;
        return asked == "auto" || asked.starts_with("fp8") ? "fp8_ds_mla" : asked;
    }

    /// packed_dsa_block_size in common/dsa_cache.py.
    [[nodiscard]] std::optional<BlockSizes> packedHybridBlocks(const BlockSizes& usual, Bytes state,
                                                               Bytes latentPerToken,
                                                               const VllmConfig& config) const override {
        PackedRow row;
        for (const CacheLayer& layer : config.model.layers) {
            if (const auto* keys = std::get_if<SideCache>(&layer.kind); keys && !layer.isDraft) {
                ++row.layers;
                row.perToken += latentPerToken + Bytes(keys->size + 4);
            }
        }
        // The size is worked out for 16 ranks and scaled, so that servers of different TP sizes can trade blocks.
        const Count ranks = config.args.parallel.tpSize;
        return fitRowToStates(usual, row, state, 64 * (std::lcm<Count, Count>(16, ranks) / ranks), config.model);
    }

protected:
    /// KimiK3IndexerBackend in common/dsa_cache.py.
    [[nodiscard]] Backend sideBackend(const SideCache& cache, const VllmConfig& /*config*/) const override {
        return pooledIndexerBackend(cache, 64);
    }

    /// KimiK3IndexerCache, in the same file.
    [[nodiscard]] KvCacheSpec sideSpec(KvCacheSpec spec, const SideCache& cache, std::size_t /*index*/,
                                       const VllmConfig& /*config*/) const override {
        spec.headSize = cache.size + 4; // One float32 scale, whatever the size.
        return alignedToKernelPages(spec, 64 * cache.tokensPerEntry);
    }
};

} // namespace

const ModelClass& kimiK3Class() {
    static const KimiK3 instance;
    return instance;
}

} // namespace kvatlas::vllm
