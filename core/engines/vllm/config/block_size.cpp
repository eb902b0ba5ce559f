#include "engines/vllm/config/block_size.h"

#include "base/text.h"
#include "engines/vllm/backends/registry.h"
#include "engines/vllm/kv_cache/layer_spec.h"
#include "engines/vllm/models/model_class.h"

#include <algorithm>
#include <fmt/core.h>
#include <numeric>

namespace kvatlas::vllm {
namespace {

bool isHopperOrBlackwell(const Launch& launch) {
    return launch.generation() == 9 || launch.generation() == 10 || launch.generation() == 12;
}

/// kda_prefill_checkpoint_alignment, with is_flashkda_supported in models/kimi_k3/nvidia/kda.py. FlashKDA also needs a
/// bounded gate, which the family's state_checkpoints asks for.
Count kdaCheckpointAlignment(const KimiDelta& state, const VllmConfig& config) {
    if (config.has(Change::TritonCheckpoints))
        return 64;
    return isHopperOrBlackwell(config) && state.headSize == 128 && config.dtype == DType::BFloat16 ? 16 : 0;
}

/// _resolve_gdn_prefill_backend in model_executor/layers/mamba/gdn/qwen_gdn_linear_attn.py
bool prefillsWithFlashInfer(const GatedDeltaNet& state, const VllmConfig& config) {
    const std::string& asked = config.args.attention.gdnPrefillBackend;
    return (asked.empty() || asked == "auto" || asked == "flashinfer") && isHopperOrBlackwell(config) &&
           (config.card.capability == 90 || state.keySize == 128);
}

Count gdnCheckpointAlignment(const GatedDeltaNet& state, const VllmConfig& config) {
    if (config.has(Change::TritonCheckpoints))
        return config.args.attention.gdnPrefillBackend == "cutedsl" ? 0 : 64;
    return config.has(Change::GdnCheckpoints) && prefillsWithFlashInfer(state, config) ? 64 : 0;
}

/// The multiple of tokens at which the prefill kernels can save a state; 0 if they cannot.
/// get_kv_cache_checkpoint_alignment in model_executor/layers/mamba/abstract.py
Count checkpointAlignment(const VllmConfig& config) {
    if (config.mambaCacheMode != MambaCacheMode::Align || !config.has(Change::StateCheckpoints) ||
        !config.model.stateRules.checkpoints)
        return 0;
    if (const std::optional<Count> step = config.model.stateRules.checkpointStep)
        return *step;
    const auto from = [&](Change change, Count step) { return config.has(change) ? step : 0; };
    return std::visit(Overloaded{[&](const KimiDelta& state) { return kdaCheckpointAlignment(state, config); },
                                 [&](const Mamba2&) { return from(Change::Mamba2Checkpoints, 1); },
                                 [&](const GatedDeltaNet& state) { return gdnCheckpointAlignment(state, config); },
                                 [&](const ShortConv&) { return from(Change::ShortConvCheckpoints, 1); },
                                 [&](const LinearAttention&) { return from(Change::LinearAttentionCheckpoints, 1); },
                                 [](const auto&) { return Count{0}; }},
                      *config.model.state);
}

std::vector<const Backend*> backendsOf(const VllmConfig& config) {
    std::vector<const Backend*> backends;
    for (const AttentionLayer& setup : config.layers.each) {
        if (setup.backend)
            backends.push_back(&*setup.backend);
    }
    return backends;
}

/// Platform._preferred_block_size_for_backends
void takePreferredBlockSize(BlockSizes& blocks, const VllmConfig& config) {
    blocks.setBlockSize(defaultBlockSize(config), "the default on a GPU");
    std::vector<const Backend*> backends = backendsOf(config);
    if (config.model.traits.hybrid && !config.has(Change::BackendStateStep))
        return;
    if (!config.has(Change::EveryBackendSetsBlock) && !backends.empty())
        backends.resize(1);
    for (const Backend* backend : backends) {
        if (backend->preferredBlockSize > 0 || blocks.blockSize % backend->kernelBlockMultiple != 0) {
            blocks.setBlockSize(std::max(backend->preferredBlockSize, backend->kernelBlockMultiple),
                                fmt::format("preferred by {}", backend->title));
        }
    }
}

/// Before Change::BackendBlockSize, check_and_update_config in platforms/cuda.py predicted the MLA backend and forced
/// its block size.
void forceMlaBlockSize(BlockSizes& blocks, const VllmConfig& config) {
    const std::string& asked = config.attention.backend;
    const auto force = [&](Count size, std::string_view title) {
        if (blocks.blockSize % size != 0)
            blocks.setBlockSize(size, fmt::format("forced for {}", title));
    };
    const bool picksFlashInfer = config.has(Change::FlashInferMlaFirst);
    if (config.model.traits.sparse)
        blocks.setBlockSize(64, "forced for FlashMLA sparse");
    else if ((asked.empty() || asked == "FLASHMLA") && config.generation() == 9)
        force(64, "FlashMLA");
    else if (asked == "CUTLASS_MLA" || (asked.empty() && countsAsSm100(config) && !picksFlashInfer))
        force(128, "CUTLASS MLA");
    else if ((asked == "FLASHINFER_MLA" || (asked.empty() && countsAsSm100(config))) && blocks.blockSize != 32)
        force(64, "FlashInfer MLA");
}

/// kernel_block_alignment_size: a hybrid's block size is a multiple of this.
Count kernelBlockAlignment(const BlockSizes& blocks, const VllmConfig& config) {
    if (!config.has(Change::KernelStateStep))
        return 16;
    if (!config.has(Change::BackendStateStep)) {
        if (config.usesMla())
            return config.attention.backend == "CUTLASS_MLA" ? 128 : 64;
        const bool needs32 = countsAsSm100(config) && !config.has(Change::FlashInferSmallBlocks) &&
                             std::get<Attention>(*config.model.attention).headSize == 256 &&
                             (config.attention.backend.empty() || config.attention.backend == "FLASHINFER");
        return needs32 ? 32 : 16;
    }
    const std::vector<const Backend*> backends = backendsOf(config);
    const Count step = std::max({blocks.blockSize, backends.empty() ? 1 : backends.front()->kernelBlockMultiple,
                                 Count{config.usesMla() && config.has(Change::LatentStateStep) ? 128U : 1U}});
    return std::lcm(step,
                    config.has(Change::BlockAlignsToCheckpoint) ? std::max<Count>(checkpointAlignment(config), 1) : 1);
}

/// attn_page_size_1_token: the attention page for one token, as the block size is fitted to a state.
Bytes attentionPageForOneToken(const VllmConfig& config) {
    // Where the layer packs NVFP4 itself, and not its backend's customize_spec, each value counts as a byte.
    const std::optional<Backend>& backend = config.layers.backend;
    const bool isUnpacked =
        config.cacheFormat().family == CacheFormat::Family::Nvfp4 && backend && backend->joinsNvfp4Halves;
    const CacheFormat& format = isUnpacked ? findCacheFormat("fp8", config.version) : config.cacheFormat();
    const Bytes own = specInFormat(config.model.attention.value(), format, config).bytesPerToken();
    if (!config.draft || !config.has(Change::DraftSizesStatePage) || config.usesMla() || format.sparesOuterLayers())
        return own;
    const std::optional<CacheKind>& kind = config.draft->model.attention;
    if (!kind || !std::holds_alternative<Attention>(*kind))
        return own;
    KvCacheSpec spec = specInFormat(*kind, format, config);
    if (config.args.speculative.value().tensorParallel == 1U)
        spec.heads = std::get<Attention>(*kind).kvHeads;
    return spec.bytesPerToken() > own ? commonMultiple(own, spec.bytesPerToken()) : own;
}

/// Platform._align_hybrid_block_size; before Change::BackendStateStep, HybridAttentionMambaModelConfig in
/// model_executor/models/config.py.
void alignHybridBlockSize(BlockSizes& blocks, const VllmConfig& config) {
    const Bytes state = plannedStateSize(config);
    const Bytes perToken = attentionPageForOneToken(config);
    if (std::optional<BlockSizes> packed =
            modelClassOf(config.model).packedHybridBlocks(blocks, state, perToken, config)) {
        blocks = std::move(*packed);
        return;
    }
    Count step = kernelBlockAlignment(blocks, config);
    if (config.mambaCacheMode == MambaCacheMode::All) {
        // ModelConfig.get_mamba_chunk_size: Mamba 2's configs default to 256; Mamba 1's have none, and get 2,048.
        const Count usual = std::holds_alternative<Mamba1>(*config.model.state) ? 2048 : 256;
        const Count chunk = config.model.stateRules.chunk;
        step = std::lcm(step, config.args.cache.mambaBlockSize.value_or(chunk > 0 ? chunk : usual));
    }
    const Count needed = roundUp(ceilDiv(state.count(), perToken.count()), std::max<Count>(step, 1));
    blocks.fitToState(needed, step, state, perToken);
    if (blocks.mambaPageSizePadded == state && config.version.isForGpus()) // Then no smaller state is padded either.
        blocks.mambaPageSizePadded.reset();
    blocks.mambaBlockSize = config.mambaCacheMode == MambaCacheMode::All ? needed : blocks.blockSize;
}

/// Whether the first attention layer's backend, whose customize_spec sizes the quantised page, packs this format. It is
/// asked even if its own layer skips quantisation.
bool firstBackendKnowsFormat(const VllmConfig& config) {
    const CacheFormat& own = config.cacheFormat();
    const auto attends = [](const AttentionLayer& setup) { return setup.backend.has_value(); };
    const AttentionLayer& first = *std::ranges::find_if(config.layers.each, attends);
    return first.format == &own || first.backend.value().customizesSpecFor == own.family;
}

/// ModelConfig.get_head_size and get_total_num_kv_heads in config/model.py, where the layers differ.
Attention widestAttention(const ModelSpec& model) {
    Attention widest;
    for (const CacheLayer& layer : model.layers) {
        if (const auto* heads = std::get_if<Attention>(&layer.kind); heads && !layer.isDraft) {
            widest = {std::max(widest.queryHeads, heads->queryHeads), std::max(widest.kvHeads, heads->kvHeads),
                      std::max(widest.headSize, heads->headSize)};
        }
    }
    return widest;
}

/// Sliding-window layers with a wider format are padded to the quantised layers' page, so that page must hold their
/// smallest block: Platform._align_heterogeneous_kv_block_size.
void alignHeterogeneousBlockSize(BlockSizes& blocks, const VllmConfig& config) {
    const CacheFormat& own = config.cacheFormat();
    Backend first = *backendsOf(config).front();
    CacheKind kind = *config.model.attention;
    if (config.model.traits.statesWidestHeads) { // The backend is asked about the model, not about its own layer.
        const Attention widest = widestAttention(config.model);
        kind = widest;
        first = first.id ? describeBackend(*first.id, {config, own, widest}) : first;
    }
    const bool knowsFormat = !config.has(Change::BackendCustomizesSpec) ? own.family != CacheFormat::Family::TurboQuant
                                                                        : firstBackendKnowsFormat(config);
    const std::string wider = config.attention.skipLayers.empty() ? config.args.cache.slidingWindowCacheDtype : "auto";
    const Bytes wide = specInFormat(kind, findCacheFormat(wider, config.version), config).bytesPerToken();
    const Bytes quantized =
        specInFormat(kind, knowsFormat ? own : findCacheFormat("fp8", config.version), config).bytesPerToken();
    if (wide <= quantized)
        return;
    const Bytes least = std::max(wide * first.kernelBlockMultiple, blocks.mambaPageSizePadded.value_or(Bytes()));
    const Count step = std::max(first.kernelBlockMultiple, blocks.blockSize);
    blocks.setBlockSize(std::max(blocks.blockSize, roundUp(ceilDiv(least.count(), quantized.count()), step)),
                        "raised until a quantised page is as large as a page of the unquantised layers");
    blocks.slidingWindowPageSize = quantized * blocks.blockSize;
    if (blocks.mambaPageSizePadded)
        blocks.mambaPageSizePadded = blocks.slidingWindowPageSize;
}

} // namespace

Count defaultBlockSize(const Launch& launch) {
    return launch.has(Change::LargerDefaultBlock) ? 64 : 16;
}

bool countsAsSm100(const VllmConfig& config) {
    return config.card.capability == 100 || (config.generation() == 10 && config.has(Change::Sm100Family));
}

BlockSizes givenBlockSize(const Launch& launch) {
    return {.blockSize = launch.args.cache.blockSize.value_or(0), .origin = "--block-size"};
}

void explainBlockSize(const VllmConfig& config, Worksheet& sheet) {
    const Count size = config.blocks.blockSize;
    sheet.report().blockSize = size;
    sheet.derive(Quantity::BlockSize, Topic::Page, "Block size", counted(size, "token"), config.blocks.origin);
    if (const std::optional<Count> asked = config.args.cache.blockSize; asked && asked != size)
        sheet.remark(fmt::format("vLLM replaces --block-size {} with {}.", *asked, size));
}

void explainStatePadding(const VllmConfig& config, Worksheet& sheet) {
    if (!config.blocks.mambaPageSizePadded || !config.model.state)
        return;
    const Bytes page = *config.blocks.mambaPageSizePadded;
    const Bytes state = plannedStateSize(config);
    if (page > state)
        sheet.report().loggedPaddingPercent = 100 * (page - state).toDouble() / state.toDouble();
    sheet.derive(Quantity::StatePadding, Topic::Page, "State padding", percentText(page - state, state),
                 fmt::format("{} of state is padded to the attention page of {}; as logged, a share of the state",
                             toExactText(state), toExactText(page)));
}

BlockSizes gpuBlockSizes(const VllmConfig& config) {
    BlockSizes blocks = givenBlockSize(config);
    const bool asksBackends = config.has(Change::BackendBlockSize);
    if (blocks.blockSize == 0 && asksBackends)
        takePreferredBlockSize(blocks, config);
    if (blocks.blockSize == 0)
        blocks.setBlockSize(16, "the default on a GPU");
    blocks.mambaBlockSize = config.args.cache.mambaBlockSize.value_or(blocks.blockSize);
    if (config.model.traits.hybrid && config.model.attention && config.model.state)
        alignHybridBlockSize(blocks, config);
    if (!asksBackends && config.usesMla() && config.card.platform == Platform::Cuda)
        forceMlaBlockSize(blocks, config);
    const bool mixesFormats =
        !config.attention.skipLayers.empty() || !config.args.cache.slidingWindowCacheDtype.empty();
    if (mixesFormats && config.has(Change::SmallWindowBlocks) && !backendsOf(config).empty())
        alignHeterogeneousBlockSize(blocks, config);
    blocks.savesCheckpoints = config.model.state && checkpointAlignment(config) > 0;
    return blocks;
}

Count checkpointSpacing(const VllmConfig& config) {
    const auto* delta = std::get_if<GatedDeltaNet>(&config.model.state.value());
    if (!modelClassOf(config.model).checkpointsOnGrid() && !(delta && prefillsWithFlashInfer(*delta, config)))
        return checkpointAlignment(config);
    const std::optional<Count> unit = config.args.cache.prefixMatchUnit;
    return unit ? std::lcm(*unit, checkpointAlignment(config)) : config.blocks.mambaBlockSize;
}

std::optional<VllmConfig> configOfStage(const VllmConfig& config, LayerRange range) {
    if (config.args.parallel.ppSize == 1 || !config.version.isForGpus() || !config.has(Change::BackendStateStep))
        return std::nullopt;
    using Choice = std::pair<std::optional<AttentionBackendEnum>, const CacheFormat*>;
    std::optional<Choice> firstOfModel;
    std::optional<Choice> firstOfStage;
    for (std::size_t index = 0; index < config.layers.each.size(); ++index) {
        const AttentionLayer& layer = config.layers.each[index];
        if (layer.backend && !firstOfModel)
            firstOfModel = {layer.backend->id, layer.format};
        if (layer.backend && !firstOfStage && range.holds(config.model.layers[index].depth))
            firstOfStage = {layer.backend->id, layer.format};
    }
    if (firstOfStage == firstOfModel)
        return std::nullopt;

    VllmConfig own = config;
    own.blocks = {};
    for (std::size_t index = 0; index < own.layers.each.size(); ++index) {
        if (!range.holds(own.model.layers[index].depth))
            own.layers.each[index].backend.reset();
    }
    if (firstOfStage) {
        own.blocks = gpuBlockSizes(own);
    } else { // Without attention it never aligns anything.
        const Count size = config.args.cache.blockSize.value_or(defaultBlockSize(config));
        own.blocks = {.blockSize = size,
                      .mambaBlockSize = config.args.cache.mambaBlockSize.value_or(size),
                      .savesCheckpoints = config.blocks.savesCheckpoints};
    }
    if (config.has(Change::MambaBlockAcrossStages)) // resolve_mamba_block_size in v1/core/kv_cache_planning.py
        own.blocks.mambaBlockSize = config.blocks.mambaBlockSize;
    return own;
}

} // namespace kvatlas::vllm
