#include "engines/vllm/backends/selector.h"

#include "base/text.h"
#include "engines/vllm/backends/priorities.h"
#include "engines/vllm/backends/registry.h"
#include "engines/vllm/config/model_runner.h"
#include "engines/vllm/models/model_class.h"

#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

SelectorConfig selectorConfigOf(const VllmConfig& config, const CacheLayer& layer, const CacheFormat& format) {
    const auto* latent = std::get_if<LatentAttention>(&layer.kind);
    const Draft* draft = config.draft && layer.isDraft ? &*config.draft : nullptr;
    Attention attention =
        latent ? Attention{.headSize = latent->latentSize + latent->ropeSize} : std::get<Attention>(layer.kind);
    attention.hasSinks |= !draft && config.model.traits.hasSinks;
    return {config, format, attention, latent != nullptr, draft};
}

/// Empty if the platform is to choose. Model runner V2 lets an EAGLE draft inherit the served model's backend, but not
/// DFlash or DSpark: load_dflash_model in v1/worker/gpu/spec_decode/dflash/utils.py.
const std::string& backendNameFor(const VllmConfig& config, const CacheLayer& layer) {
    const std::optional<SpeculativeArgs>& speculative = config.args.speculative;
    if (!layer.isDraft || !speculative)
        return config.attention.backend;
    const bool isInheritingDSpark = speculative->method == SpeculativeArgs::Method::DSpark &&
                                    config.has(Change::DSparkInheritsBackend) &&
                                    !config.has(Change::DSparkChoosesBackend);
    const bool choosesAnew = config.draft && !isInheritingDSpark && config.has(Change::DraftChoosesBackend) &&
                             (!usesModelRunnerV2(config) || speculative->draftsInBlocks());
    return choosesAnew || !speculative->backend.empty() ? speculative->backend : config.attention.backend;
}

AttentionKind attentionKindOf(const SelectorConfig& layer) {
    if (!layer.useMla)
        return AttentionKind::Standard;
    return layer.useSparse() ? AttentionKind::SparseMla : AttentionKind::Mla;
}

/// TurboQuant and UltraQuant leave the outer layers unquantised, so that these need a second backend.
bool mixesBackendsOnRocm(const SelectorConfig& layer) {
    return layer.isRocm() && layer.config.cacheFormat().sparesOuterLayers();
}

/// _shares_layout_with_turboquant in platforms/rocm.py
bool sharesQuantizedLayout(const Backend& backend, const SelectorConfig& layer) {
    const std::span<const KvCacheLayout> layouts = backend.supportedLayouts;
    return !mixesBackendsOnRocm(layer) || !layer.has(Change::RocmSharesQuantizedLayout) || layouts.empty() ||
           std::ranges::find(layouts, KvCacheLayout::LBNHC) != layouts.end();
}

/// No one backend runs both the quantised layers and the outer ones, so the one that was asked for gives way.
bool yieldsOnRocm(const BackendRow& asked, const SelectorConfig& layer) {
    if (!mixesBackendsOnRocm(layer) || !layer.has(Change::RocmBackendYields))
        return false;
    const auto [backend, supports] = asked.classFor(layer);
    return !supports.kvCacheDtype || !sharesQuantizedLayout(backend, layer);
}

/// The block size that a backend must take; none if it is free to choose.
std::optional<Count> requiredBlockSize(const VllmConfig& config) {
    // Before Change::BackendStateStep, a hybrid's block has already been raised to a size that suits.
    const bool isRaised = config.model.traits.hybrid && !config.has(Change::BackendStateStep);
    return config.has(Change::BackendBlockSize) && !isRaised ? config.args.cache.blockSize : std::nullopt;
}

/// As in "Triton cannot run heads of this size"; none if the backend can run the layer.
/// validate_configuration in v1/attention/backend.py
std::optional<std::string> invalidReason(const BackendRow& row, const SelectorConfig& layer) {
    const VllmConfig& config = layer.config;
    const auto [backend, supports] = row.classFor(layer);
    const Reach reach = layer.attention.reach;
    const bool needsDcp = config.args.parallel.dcpSize > 1 && layer.has(Change::SelectorChecksDcp);
    const bool needsInvariance = config.args.attention.isBatchInvariant && layer.has(Change::InvariantBackends);
    const auto faults = std::to_array<std::pair<bool, std::string_view>>({
        {row.kind != attentionKindOf(layer), "this kind of attention"},
        {!supports.computeCapability, "on this card"},
        {config.dtype == DType::Float16 && !supports.float16, "in this dtype"},
        {config.dtype == DType::Float32 && !supports.float32, "in this dtype"},
        {!supports.kvCacheDtype, "a cache of this dtype here"},
        {!supports.headSize, "heads of this size"},
        {layer.attention.hasSinks && !supports.sink, "attention sinks"},
        {layer.useMmPrefix() && !supports.mmPrefix, "attention within images"},
        {reach == Reach::SlidingWindow && !supports.slidingWindow, "a sliding window"},
        {reach == Reach::Encoder && !supports.encoderDecoder, "an encoder"},
        {!config.model.traits.causal && !supports.encoderOnly, "an encoder"},
        {requiredBlockSize(config).value_or(0) % backend.kernelBlockMultiple != 0, "blocks of this size"},
        {needsDcp && !backend.supportsDcp, "context parallelism"},
        {needsInvariance && !supports.batchInvariance, "with VLLM_BATCH_INVARIANT=1"},
        {!sharesQuantizedLayout(backend, layer), "in the layout of the quantised layers"},
    });
    for (const auto& [applies, what] : faults) {
        if (applies)
            return fmt::format("{} cannot run {}", backend.title, what);
    }
    return std::nullopt;
}

/// Refuses what a backend rejects only once it is chosen, as it builds the layer or its metadata.
Backend buildBackend(AttentionBackendEnum id, const SelectorConfig& layer, Worksheet& sheet) {
    using enum AttentionBackendEnum;
    const Accelerator& card = layer.config.card;
    const bool lacksFp8 = layer.format.holdsFp8() && !layer.isRocm() && card.capability < 89;
    if (id == TritonMla && lacksFp8 && layer.has(Change::TritonMlaFp8NeedsAda)) {
        sheet.refuse("backend_unsupported", fmt::format("Triton MLA cannot keep an fp8 cache on the {}.", card.title),
                     "Remove --kv-cache-dtype.");
    }
    if (id == TritonAttn && lacksFp8 && layer.has(Change::TritonFp8NeedsAda)) {
        sheet.refuse("backend_unsupported",
                     fmt::format("Triton attention cannot keep an fp8 cache on the {}.", card.title),
                     "Remove --kv-cache-dtype, or choose FLASHINFER with --attention-backend.");
    }
    if (id == FlashInfer && card.capability == 90 && layer.attention.reach == Reach::SlidingWindow &&
        layer.has(Change::FlashInferRefusesHopperWindow) && !layer.has(Change::FlashInferHopperWindow)) {
        sheet.refuse("backend_unsupported", "In this release FlashInfer cannot run a sliding window on this card.",
                     "Use --kv-cache-dtype fp8 or auto, and leave the backend to the engine.");
    }
    if (id == FlashInfer && layer.config.args.attention.usesCake && layer.generation() != 10) {
        sheet.refuse("backend_unsupported", fmt::format("The CAKE attention backend cannot run on the {}.", card.title),
                     "Use --attention-backend FLASHINFER, or leave the choice to the engine.");
    }
    if (id == FlashAttn && layer.config.model.traits.hasAlibi && layer.format.isQuantized() &&
        layer.has(Change::FlashAttnChecksAlibi)) {
        sheet.refuse("backend_unsupported", "With ALiBi, FlashAttention cannot keep an fp8 cache.",
                     "Remove --kv-cache-dtype, or choose TRITON_ATTN with --attention-backend.");
    }
    if (id == RocmOctave)
        sheet.remark("Octave's kernels also need 64 rotary dimensions in each head, which is assumed.");
    return describeBackend(id, layer);
}

/// After a refusal, the backend with the fewest demands lets the plan go on.
Backend standInBackend(const SelectorConfig& layer) {
    return describeBackend(layer.useMla ? AttentionBackendEnum::TritonMla : AttentionBackendEnum::TritonAttn, layer);
}

/// The model's class picks it, whatever is asked for: DeepseekV4FlashMLABackend in models/deepseek_v4/sparse_mla.py,
/// or DeepseekV32IndexerBackend in v1/attention/backends/mla/indexer.py.
Backend sideCacheBackend(const VllmConfig& config, const SideCache& cache) {
    static constexpr std::array layouts = {KvCacheLayout::BLHNC, KvCacheLayout::BLNHC};
    if (config.model.traits.compressed) {
        const bool hasOwnBlockSize = cache.blockSize > 0;
        return {.title = "FlashMLA sparse",
                .kernelBlockMultiple = hasOwnBlockSize ? 1U : 256U,
                .largestKernelBlock = hasOwnBlockSize ? 0U : 256U,
                .preferredBlockSize = 256,
                .supportedLayouts = layouts,
                .packsFp8 = true};
    }
    const bool takesAnyBlock = config.card.platform == Platform::Rocm;
    return {.title = "Indexer",
            .kernelBlockMultiple = takesAnyBlock ? 1U : 64U,
            .largestKernelBlock = takesAnyBlock ? 0U : 64U,
            .supportsDcp = true,
            .isIndexer = true};
}

/// K and V of unequal size lie side by side: v1/attention/backends/flash_attn_diffkv.py and triton_attn_diffkv.py.
Backend diffKvBackend(const SelectorConfig& layer, Worksheet& sheet) {
    if (layer.format.isE4M3()) {
        sheet.unmodelled("Whether the kernels take an fp8 cache with K and V of unequal size is not checked.");
    } else if (layer.format.isQuantized()) {
        sheet.refuse(
            "backend_unsupported",
            fmt::format("No attention backend supports K and V of different head sizes in {}.", layer.format.name),
            "Remove --kv-cache-dtype.");
    }
    const bool usesTriton = layer.flashAttnVersion() == 2 && layer.has(Change::TritonDiffKv);
    Backend backend =
        buildBackend(usesTriton ? AttentionBackendEnum::TritonAttn : AttentionBackendEnum::FlashAttn, layer, sheet);
    backend.packsKeyValue = true;
    return backend;
}

Backend askedBackend(const BackendRow& asked, const SelectorConfig& layer, Worksheet& sheet) {
    const std::optional<std::string> reason = invalidReason(asked, layer);
    if (!reason)
        return buildBackend(asked.id, layer, sheet);
    sheet.refuse("backend_unsupported", *reason + ".",
                 "Choose another attention backend, or leave the choice to the engine.");
    return standInBackend(layer);
}

Backend firstValidBackend(const SelectorConfig& layer, Worksheet& sheet) {
    std::vector<std::string> reasons;
    for (const AttentionBackendEnum id : backendPriorities(layer)) {
        const BackendRow& row = backendRow(id);
        if (row.kind != attentionKindOf(layer))
            continue;
        std::optional<std::string> reason = invalidReason(row, layer);
        if (!reason)
            return buildBackend(id, layer, sheet);
        if (std::ranges::find(reasons, *reason) == reasons.end())
            reasons.push_back(std::move(*reason));
    }
    sheet.refuse("backend_unsupported",
                 fmt::format("No attention backend can run this model with these flags: {}.", joined(reasons, "; ")),
                 "Leave --block-size, --dtype and --kv-cache-dtype to their defaults, or use another card.");
    return standInBackend(layer);
}

} // namespace

Backend chooseLayerBackend(const VllmConfig& config, const CacheLayer& layer, const CacheFormat& format,
                           Worksheet& sheet) {
    if (const std::optional<Backend> own = modelClassOf(config.model).backend(layer, format, config))
        return *own;
    if (const auto* side = std::get_if<SideCache>(&layer.kind))
        return sideCacheBackend(config, *side);
    const SelectorConfig selector = selectorConfigOf(config, layer, format);
    if (const Count valueSize = selector.attention.valueSize;
        valueSize != 0 && valueSize != selector.attention.headSize)
        return diffKvBackend(selector, sheet);
    if (const std::string& name = backendNameFor(config, layer); !name.empty()) {
        if (const BackendRow& asked = findBackendRow(name); !yieldsOnRocm(asked, selector))
            return askedBackend(asked, selector, sheet);
    }
    return firstValidBackend(selector, sheet);
}

} // namespace kvatlas::vllm
