#include "engines/vllm/config/attention.h"

#include "base/text.h"
#include "engines/vllm/backends/batch_invariance.h"
#include "engines/vllm/config/model.h"
#include "engines/vllm/models/class_limits.h"
#include "engines/vllm/models/model_class.h"
#include "engines/vllm/platforms/interface.h"

#include <fmt/core.h>
#include <tuple>

namespace kvatlas::vllm {
namespace {

using Family = CacheFormat::Family;

/// fp8_ds_mla, if sparse MLA's kernels replace the format that was asked for; else null.
/// _canonicalize_sparse_mla_kv_cache_dtype in model_executor/layers/attention/mla_attention.py, and
/// _resolve_dsv4_kv_cache_dtype in models/deepseek_v4/attention.py
const CacheFormat* packedFormatOf(const VllmConfig& config, const std::vector<AttentionLayer>& layers,
                                  Worksheet& sheet) {
    const auto isPacked = [](const AttentionLayer& layer) { return layer.backend && layer.backend->packsFp8; };
    const CacheFormat& asked = config.cacheFormat();
    const bool hasNoOther = config.model.traits.compressed || (config.model.traits.sparse && config.generation() == 12);
    if (!config.isOnGpu() || asked.family == Family::PackedLatent ||
        !(hasNoOther || (asked.isQuantized() && std::ranges::any_of(layers, isPacked))))
        return nullptr;
    if (asked.isAuto() && config.model.traits.compressed && !config.has(Change::DeepseekV4AutoFp8)) {
        sheet.refuse("dtype_unsupported",
                     "This model needs an fp8 cache, and this release does not choose one for --kv-cache-dtype auto.",
                     "Add --kv-cache-dtype fp8.");
    } else if (!asked.isAuto() && asked.family != Family::Fp8) {
        sheet.refuse("dtype_unsupported", "This model's attention kernels support only an fp8 cache.",
                     "Remove --kv-cache-dtype.");
    }
    sheet.derive(Topic::Settings, "Cache format", "fp8_ds_mla", "the fp8 format that the sparse MLA kernels use");
    return &findCacheFormat("fp8_ds_mla", config.version);
}

void checkPackedFormat(const VllmConfig& config, Worksheet& sheet) {
    const CacheFormat& format = config.cacheFormat();
    const ModelSpec& model = config.model;
    if (format.family == Family::Mxfp4Latent && config.usesMla() && config.card.platform == Platform::Rocm &&
        model.traits.sparse && std::get<LatentAttention>(model.attention.value()).ropeSize > 0)
        sheet.refuse("dtype_unsupported", "--kv-cache-dtype mxfp4_mla has no room for this model's RoPE dimensions.",
                     "Use --kv-cache-dtype fp8.");
    if (format.isNvfp4DsMla() && model.traits.compressed && !model.traits.hasOwnKernels)
        sheet.refuse("dtype_unsupported", "This model's attention kernels support only an fp8 cache.",
                     "Remove --kv-cache-dtype.");
    if (format.sparesOuterLayers() && !model.limits.skipsBoundaryLayers) {
        sheet.refuse("dtype_unsupported",
                     fmt::format("vLLM cannot tell which of this model's layers are attention, so it cannot use {}.",
                                 format.name),
                     "Use --kv-cache-dtype fp8.");
    }
}

/// TurboQuant leaves the first and last two layers unquantised, and they run on FlashAttention 2:
/// TurboQuantConfig.get_boundary_skip_layers in model_executor/layers/quantization/turboquant/config.py.
AttentionConfig withBoundaryLayersSkipped(AttentionConfig attention, const VllmConfig& config) {
    if (!config.cacheFormat().sparesOuterLayers() || config.model.traits.hybrid)
        return attention;
    const Count depth = config.model.depth;
    for (Count index = 0; index < std::min<Count>(2, depth / 2); ++index) {
        for (const Count layer : {index, depth - 1 - index})
            attention.skipLayers.push_back(std::to_string(layer));
    }
    attention.flashAttnVersion = 2;
    return attention;
}

bool staysUnquantized(const CacheLayer& layer, const VllmConfig& config) {
    if (config.model.traits.ignoresCacheDtype)
        return true;
    const auto* attention = std::get_if<Attention>(&layer.kind);
    return attention && attention->reach != Reach::Encoder &&
           std::ranges::any_of(config.attention.skipLayers, [&](const std::string& entry) {
               return entry == std::to_string(layer.number) ||
                      (entry == "sliding_window" && attention->reach == Reach::SlidingWindow);
           });
}

const CacheFormat& formatOf(const CacheLayer& layer, const VllmConfig& config) {
    const std::optional<SpeculativeArgs>& speculation = config.args.speculative;
    if (staysUnquantized(layer, config))
        return findCacheFormat("auto", config.version);
    const auto* attention = std::get_if<Attention>(&layer.kind);
    const std::string& forWindows = config.args.cache.slidingWindowCacheDtype;
    if (attention && attention->reach == Reach::SlidingWindow && !forWindows.empty())
        return findCacheFormat(forWindows, config.version);
    if (layer.isDraft && speculation && !speculation->cacheDtype.empty())
        return findCacheFormat(speculation->cacheDtype, config.version);
    // DeepSeek-V4's layers have by then written their format into the config that a draft model reads.
    if (config.isOfDraftModel(layer) && config.model.traits.compressed && !config.model.traits.hasOwnKernels &&
        config.isOnGpu())
        return findCacheFormat("fp8_ds_mla", config.version);
    return config.cacheFormat();
}

void checkLayerSuitsBackend(const CacheLayer& layer, const CacheFormat& format, const Backend& backend,
                            const VllmConfig& config, Worksheet& sheet) {
    // FlexAttentionImpl.__init__ in v1/attention/backends/flex_attention.py
    if (layer.kvSharingTarget && backend.id == AttentionBackendEnum::FlexAttention) {
        sheet.refuse("backend_unsupported", "FlexAttention cannot run a layer that shares another layer's KV cache.",
                     "Choose another attention backend with --attention-backend.");
    }
    // ChunkedLocalAttention picks its backend for the model's format, even in a layer that skips it.
    if (layer.hasReach(Reach::Chunk) && format.isAuto() &&
        config.cacheFormat().family == CacheFormat::Family::TurboQuant) {
        sheet.refuse("dtype_unsupported",
                     "TurboQuant leaves the first and last layers unquantised, and chunked local attention does "
                     "not support that mix.",
                     "Use --kv-cache-dtype fp8.");
    }
    // FlashInferMetadataBuilder.__init__ in v1/attention/backends/flashinfer.py asserts the target's dtype.
    if (backend.id == AttentionBackendEnum::FlashInfer && format.isAuto() && keepsBfloat16(layer, config)) {
        sheet.refuse("dtype_unsupported", "FlashInfer cannot keep a bfloat16 draft's cache beside a float16 model.",
                     "Use --dtype bfloat16.");
    }
}

} // namespace

AttentionConfig resolveAttention(const VllmConfig& config, Worksheet& sheet) {
    const EngineArgs& args = config.args;
    checkPackedFormat(config, sheet);
    checkClassLimits(config, sheet);
    const ModelClass& modelClass = modelClassOf(config.model);
    modelClass.checkConfig(config, sheet);
    AttentionConfig attention{forcedInvariantBackend(config).value_or(args.attention.backend),
                              args.attention.flashAttnVersion, args.cache.skipLayers};
    if (attention.backend.empty() && config.card.platform == Platform::Cuda)
        attention.backend = config.model.traits.usualBackend;
    return modelClass.attentionConfig(withBoundaryLayersSkipped(std::move(attention), config), config);
}

AttentionLayers resolveLayers(const VllmConfig& config, const PlatformPlugin& platform, Worksheet& sheet) {
    // An encoder keeps no cache, but EncoderOnlyAttention must still find a backend.
    const ModelSpec& model = config.model;
    if (model.layers.empty() && !model.traits.causal && model.attention && config.version.isForGpus())
        std::ignore = platform.attentionBackend(config, {.kind = *model.attention}, config.cacheFormat(), sheet);

    AttentionLayers layers;
    std::vector<std::string> titles;
    for (const CacheLayer& layer : config.model.layers) {
        AttentionLayer& each = layers.each.emplace_back(AttentionLayer{.format = &formatOf(layer, config)});
        if (keepsState(layer.kind))
            continue;
        const Backend& backend = each.backend.emplace(platform.attentionBackend(config, layer, *each.format, sheet));
        checkLayerSuitsBackend(layer, *each.format, backend, config, sheet);
        if (!backend.isIndexer && std::ranges::count(titles, backend.title) == 0) {
            titles.emplace_back(backend.title);
            layers.backend = backend;
        }
    }
    if (!layers.backend)
        return layers;
    sheet.report().backend = joined(titles, " and ");
    sheet.derive(Topic::Settings, "Attention backend", sheet.report().backend,
                 config.attention.backend.empty()
                     ? "the first in vLLM's priority list for this card that can run the layer"
                     : "chosen as " + config.attention.backend);

    layers.packedFormat = packedFormatOf(config, layers.each, sheet);
    for (std::size_t index = 0; layers.packedFormat && index < layers.each.size(); ++index) {
        if (!config.isOfDraftModel(config.model.layers[index]))
            layers.each[index].format = layers.packedFormat;
    }
    return layers;
}

} // namespace kvatlas::vllm
