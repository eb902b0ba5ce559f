#include "engines/vllm/models/classes/classes.h"
#include "engines/vllm/models/classes/own_kernels.h"

#include <algorithm>
#include <array>
#include <bit>
#include <fmt/ranges.h>
#include <numeric>

namespace kvatlas::vllm {
namespace {

/// models/deepseek_v41: every layer has a window, and a few keep compressed latents for the layers that follow them.
class DeepseekV41 final : public OwnKernelsClass {
public:
    [[nodiscard]] bool replaysWindows(const VllmConfig& config) const override {
        return config.args.cache.replaysWindows;
    }

    /// _resolve_dsv4_kv_cache_dtype in attention.py.
    [[nodiscard]] std::string cacheDtype(const std::string& asked, const Launch& launch) const override {
        if (asked != "auto" && asked != "fp8")
            return asked;
        // Blackwell's fused kernel takes eight heads for each output group.
        const bool isFused = launch.generation() == 10 && launch.model.traits.headsInOutputGroup == 8;
        return isFused || launch.card.capability == 80 ? "nvfp4_ds_mla" : "fp8_ds_mla";
    }

    /// A stage that starts between two layers with a compressed cache needs the earlier one's sent on to it:
    /// get_pipeline_boundaries in nvidia/pipeline.py.
    void checkStages(const std::vector<KvCacheConfig>& stages, const VllmConfig& config,
                     Worksheet& sheet) const override {
        std::vector<Count> sources;
        for (const CacheLayer& layer : config.model.layers) {
            const auto* cache = std::get_if<SideCache>(&layer.kind);
            if (cache && cache->part == SideCache::Part::Compressed)
                sources.push_back(layer.depth);
        }
        const auto needsRelay = [&](const KvCacheConfig& stage) {
            return !sources.empty() && stage.range.first > sources.front() &&
                   !std::ranges::binary_search(sources, stage.range.first);
        };
        if (std::ranges::none_of(stages, needsRelay))
            return;
        const EngineArgs& args = config.args;
        if ((config.generation() != 10 && config.attention.backend.empty()) || args.speculative ||
            args.kvTransfer.isGiven) {
            sheet.refuse(
                "pipeline_unsupported",
                "A pipeline stage would read the compressed cache of an earlier one. Only FlashMLA's kernels can "
                "send it on, and only without speculation or a connector.",
                fmt::format("With VLLM_PP_LAYER_PARTITION, start each stage at one of the layers {}.",
                            fmt::join(sources, ", ")));
        } else {
            sheet.unmodelled(
                "A pipeline stage that starts after the layer whose compressed cache it reads keeps a copy of "
                "that cache, which is not counted.");
        }
    }

protected:
    [[nodiscard]] Support support(const VllmConfig& config) const override {
        const CacheFormat& format = config.cacheFormat();
        const bool takesNvfp4 = config.generation() == 10 || config.card.capability == 80;
        return {.takesFormat = format.isFp8DsMla() || (format.isNvfp4DsMla() && takesNvfp4)};
    }

    void checkFlags(const VllmConfig& config, Worksheet& sheet) const override {
        noteIgnoredBackend(config, sheet);
        if (config.card.capability != 80 && !isHopperOrB200(config))
            sheet.unmodelled("This model's cache was checked only on the A100, Hopper and data-centre Blackwell.");
    }

    /// DeepseekV4SparseMLABackend in sparse_mla.py.
    [[nodiscard]] Backend sideBackend(const SideCache& cache, const VllmConfig& config) const override {
        static constexpr std::array layouts = {KvCacheLayout::BLHNC, KvCacheLayout::BLNHC};
        Backend backend{.title = "FlashMLA sparse", .packsFp8 = true};
        if (cache.window > 0 || cache.ringTokens > 0)
            return backend;
        backend.supportedLayouts = layouts;
        return withFixedBlocks(backend, config.generation() == 9 || config.generation() == 12 ? 64 : 128);
    }

    [[nodiscard]] KvCacheSpec sideSpec(KvCacheSpec spec, const SideCache& cache, std::size_t /*index*/,
                                       const VllmConfig& config) const override {
        using enum SideCache::Part;
        const int capability = config.card.capability;
        // Hopper keeps RoPE in bfloat16; Ampere and Blackwell keep all 512 values in fp8, with a scale for every 32.
        const bool isAllFp8 = capability == 80 || config.generation() == 10;
        const Bytes windowRow(isAllFp8 ? 528 : 584);
        const Bytes compressedRow = config.cacheFormat().isNvfp4DsMla() ? Bytes(288) : windowRow;
        if (cache.part == Compressor)
            return spec;
        spec.pageAlignment = Bytes(isAllFp8 ? 512 : 576);
        spec.dtype = DType::UInt8;
        if (cache.part != Indexer)
            spec.entrySize = cache.part == Window ? windowRow : compressedRow;
        else if (capability == 80)
            spec.headSize = cache.size / 2 + cache.size / 32; // MXFP4.
        else if (config.generation() == 10 && config.model.traits.picksCandidates)
            spec.strideAlignment = Bytes(256);
        if (cache.part == Window && isAllFp8)
            spec.strideAlignment = Bytes(std::lcm(windowRow.count(), compressedRow.count()));
        return spec;
    }

    /// CompressorStateCache in compressor.py.
    [[nodiscard]] Count ringSize(Count pool, const VllmConfig& config) const override {
        return std::max<Count>(8, std::bit_ceil(pool + config.draftTokens()));
    }
};

} // namespace

const ModelClass& deepseekV41Class() {
    static const DeepseekV41 instance;
    return instance;
}

} // namespace kvatlas::vllm
