#include "engines/vllm/models/classes/classes.h"
#include "engines/vllm/models/classes/own_kernels.h"

#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

/// models/glm5next: sparse latent attention, whose indexer keeps one key for each pool of tokens.
class Glm5Next final : public OwnKernelsClass {
public:
    /// Glm5NextModelConfig in model_executor/models/config.py.
    [[nodiscard]] std::string cacheDtype(const std::string& asked, const Launch& launch) const override {
        return asked == "auto" && launch.generation() == 10 ? "fp8" : asked;
    }

    void checkStages(const std::vector<KvCacheConfig>& /*stages*/, const VllmConfig& config,
                     Worksheet& sheet) const override {
        // Its backend is chosen like any other, for the block size that was asked for.
        const std::optional<Backend>& backend = config.layers.backend;
        if (const Count asked = config.args.cache.blockSize.value_or(0);
            backend && asked % backend->kernelBlockMultiple != 0) {
            sheet.refuse("backend_unsupported",
                         fmt::format("{} cannot run blocks of {} tokens.", backend->title, asked),
                         fmt::format("Use a multiple of {} for --block-size.", backend->kernelBlockMultiple));
        }
        checkRingsDivideBlock(config, sheet);
    }

protected:
    [[nodiscard]] Support support(const VllmConfig& config) const override {
        const CacheFormat& format = config.cacheFormat();
        const bool isHopper = config.generation() == 9;
        return {.takesCard = isHopperOrB200(config),
                .takesFormat = isPlainOrE4M3(format) || (format.isFp8DsMla() && isHopper),
                .needsBFloat16 = isHopper && format.isQuantized()};
    }

    void checkFlags(const VllmConfig& config, Worksheet& sheet) const override {
        noteIgnoredBackend(config, sheet);
        // DCP interleaves the tokens over the ranks, and the tokens of one pooled key must stay on one rank.
        for (const CacheLayer& layer : config.model.layers) {
            const auto* keys = std::get_if<SideCache>(&layer.kind);
            if (keys && config.args.parallel.dcpSize > 1 &&
                config.args.parallel.interleaveSize % keys->tokensPerEntry != 0) {
                sheet.refuse("dcp_unsupported",
                             fmt::format("The indexer pools {} tokens into one key, so --cp-kv-cache-interleave-size "
                                         "must be a multiple of that.",
                                         keys->tokensPerEntry),
                             fmt::format("Add --cp-kv-cache-interleave-size {}.", keys->tokensPerEntry));
            }
        }
    }

    [[nodiscard]] std::optional<Backend> latentBackend(const LatentAttention& latent,
                                                       const SelectorConfig& selector) const override {
        if (selector.format.isFp8DsMla())
            return describeBackend(AttentionBackendEnum::FlashMlaSparse, selector);
        if (latent.ropeSize > 0)
            return std::nullopt;
        Backend backend = describeBackend(selector.generation() == 10 ? AttentionBackendEnum::FlashInferMlaSparse
                                                                      : AttentionBackendEnum::FlashInferMlaSparseSm90,
                                          selector);
        backend.supportsDcp = true;
        return backend;
    }

    [[nodiscard]] Backend sideBackend(const SideCache& cache, const VllmConfig& /*config*/) const override {
        return pooledIndexerBackend(cache, 32);
    }

    /// Glm5NextIndexerCache and Glm5NextTailCache in common/attention.py.
    [[nodiscard]] KvCacheSpec sideSpec(KvCacheSpec spec, const SideCache& cache, std::size_t /*index*/,
                                       const VllmConfig& /*config*/) const override {
        spec.heads = cache.heads;
        spec.isReplicated = spec.isRing;
        spec.headAxis = isIndexer(cache) ? KvCacheSpec::HeadAxis::Dropped : KvCacheSpec::HeadAxis::Kept;
        return isIndexer(cache) ? alignedToKernelPages(spec, 64 * cache.tokensPerEntry) : spec;
    }
};

} // namespace

const ModelClass& glm5NextClass() {
    static const Glm5Next instance;
    return instance;
}

} // namespace kvatlas::vllm
