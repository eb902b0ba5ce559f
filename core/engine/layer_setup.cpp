#include "engine/layer_setup.h"

#include "base/text.h"
#include "engine/own_kernels.h"
#include "engine/profile.h"

#include <fmt/core.h>
#include <numeric>

namespace kvatlas {
namespace {

using Family = CacheFormat::Family;

/// A latent model's kernels decide what "fp8" means.
void settleLatentFormat(Deployment& deployment, Worksheet& sheet) {
    const auto isPacked = [](const LayerSetup& setup) { return setup.backend.title == "FlashMLA sparse"; };
    const CacheFormat& asked = deployment.cacheFormat();
    const bool hasNoOther = deployment.model.traits.compressed ||
                            (deployment.model.traits.sparse && deployment.accelerator.capability / 10 == 12);
    if (deployment.accelerator.platform > Platform::Rocm || asked.family == Family::PackedLatent ||
        !(hasNoOther || (asked.isQuantized() && std::ranges::any_of(deployment.layerSetups, isPacked))))
        return;
    if (asked.name == "auto" && deployment.model.traits.compressed && !deployment.engine.has(Rule::OneBuffer)) {
        sheet.refuse("dtype_unsupported", "This release does not choose this model's fp8 cache by itself.",
                     "Add --kv-cache-dtype fp8.");
    } else if (asked.name != "auto" && asked.family != Family::Fp8) {
        sheet.refuse("dtype_unsupported", "This model's kernels keep their cache in fp8 alone.",
                     "Remove --kv-cache-dtype.");
    }
    deployment.options.cacheDtype = "fp8_ds_mla";
    deployment.cacheDtype = DType::UInt8;
    for (std::size_t index = 0; index < deployment.layerSetups.size(); ++index) {
        if (!deployment.isOfDraftModel(deployment.model.layers[index]))
            deployment.layerSetups[index].format = &deployment.cacheFormat();
    }
    sheet.derive(Topic::Settings, "Cache format", "fp8_ds_mla", "the form in which the sparse kernels keep fp8");
}

void checkPackedFormat(const Deployment& deployment, Worksheet& sheet) {
    const CacheFormat& format = deployment.cacheFormat();
    const ModelSpec& model = deployment.model;
    if (format.family == Family::Mxfp4Latent && deployment.isLatent() &&
        deployment.accelerator.platform == Platform::Rocm && model.traits.sparse &&
        std::get<LatentAttention>(model.attention.value()).ropeSize > 0)
        sheet.refuse("dtype_unsupported", "mxfp4_mla has no room for this model's RoPE.", "Use --kv-cache-dtype fp8.");
    if (format.name == "nvfp4_ds_mla" && model.traits.compressed && model.traits.kernels == OwnKernels::None)
        sheet.refuse("dtype_unsupported", "This model's kernels keep their cache in fp8 alone.",
                     "Remove --kv-cache-dtype.");
    if (format.sparesOuterLayers() && (model.type == "zamba2" || model.type == "falcon_h1")) {
        sheet.refuse("dtype_unsupported",
                     fmt::format("The engine cannot tell which of this model's layers to keep in {}.", format.name),
                     "Use --kv-cache-dtype fp8.");
    }
}

void skipOuterLayers(Deployment& deployment) {
    const Count depth = deployment.model.depth;
    if (!deployment.cacheFormat().sparesOuterLayers() || deployment.model.traits.hybrid)
        return;
    for (Count index = 0; index < std::min<Count>(2, depth / 2); ++index) {
        for (const Count layer : {index, depth - 1 - index})
            deployment.options.unquantizedLayers.push_back(std::to_string(layer));
    }
    deployment.options.flashAttentionVersion = 2;
}

bool staysUnquantized(const CacheLayer& layer, const Deployment& deployment) {
    // Falcon's class does not pass the cache's settings on to its attention.
    if (deployment.model.type == "falcon" || deployment.model.type.starts_with("RefinedWeb"))
        return deployment.engine.has(Rule::KernelBlocks);
    const ServeOptions& options = deployment.options;
    const auto* attention = std::get_if<Attention>(&layer.kind);
    return attention && attention->reach != Reach::Encoder &&
           std::ranges::any_of(options.unquantizedLayers, [&](const std::string& entry) {
               return entry == std::to_string(layer.number) ||
                      (entry == "sliding_window" && attention->reach == Reach::SlidingWindow);
           });
}

const CacheFormat& formatOf(const CacheLayer& layer, const Deployment& deployment) {
    const std::optional<Speculation>& speculation = deployment.options.speculation;
    if (staysUnquantized(layer, deployment))
        return findCacheFormat("auto", deployment.engine.vllm);
    if (layer.isDraft && speculation && !speculation->cacheDtype.empty())
        return findCacheFormat(speculation->cacheDtype, deployment.engine.vllm);
    return deployment.cacheFormat();
}

/// Gemma 4 keeps to one backend for its two head sizes.
void settleMixedHeadSizes(Deployment& deployment) {
    const auto hasWideHeads = [](const CacheLayer& layer) {
        const auto* attention = std::get_if<Attention>(&layer.kind);
        return attention && attention->headSize > 256;
    };
    const auto& layers = deployment.model.layers;
    if (std::ranges::none_of(layers, hasWideHeads) || std::ranges::all_of(layers, hasWideHeads) ||
        (!deployment.model.type.starts_with("gemma4") && deployment.model.type != "diffusion_gemma"))
        return;
    ServeOptions& options = deployment.options;
    const Release release = deployment.engine.kernels;
    const int generation = deployment.accelerator.capability / 10;
    if (release >= Release{0, 24, 0} && generation >= 9 && generation <= 11) {
        const bool picksByLayer =
            release >= Release{0, 31, 0} && generation == 9 && options.cacheDtype.starts_with("fp8");
        if (!options.flashAttentionVersion && !picksByLayer)
            options.flashAttentionVersion = 4;
    } else if (options.backend.empty()) {
        options.backend = options.cacheDtype == "nvfp4" && release >= Release{0, 35, 0} ? "FLASHINFER" : "TRITON_ATTN";
    }
}

void settleStateMode(Deployment& deployment, Worksheet& sheet) {
    const EngineProfile& engine = deployment.engine;
    const ServeOptions& options = deployment.options;
    const ModelSpec& model = deployment.model;
    const bool usual = model.traits.hybrid && engine.has(Rule::HybridPrefixCaching) && !deployment.pools();
    const bool keepsAll =
        engine.has(Rule::StateInEveryBlock) && (model.traits.hybrid || engine.has(Rule::StateModes)) &&
        (std::holds_alternative<Mamba1>(*model.state) || std::holds_alternative<Mamba2>(*model.state));
    const StateMode asked = options.stateMode.value_or(StateMode::None);
    if (!options.prefixCaching.value_or(usual))
        deployment.stateMode = StateMode::None;
    else if (keepsAll && (asked == StateMode::All || (asked == StateMode::None && !engine.has(Rule::AlignByDefault))))
        deployment.stateMode = StateMode::All;
    else
        deployment.stateMode = engine.has(Rule::StateModes) ? StateMode::Align : StateMode::None;

    if (std::holds_alternative<KimiDelta>(*model.state) && model.stateRules.takesSsmDtype &&
        options.ssmDtype == DType::Float16) {
        sheet.refuse("state_dtype_unsupported", "Kimi delta attention cannot keep its state in float16.",
                     "Use --mamba-ssm-cache-dtype bfloat16 or float32.");
    }
    if (deployment.stateMode == StateMode::None &&
        options.stateBlockSize.value_or(deployment.maxModelLen) != deployment.maxModelLen) {
        sheet.refuse("flags_conflict", "--mamba-block-size needs prefix caching.",
                     "Add --enable-prefix-caching, or remove --mamba-block-size.");
    }
    if (deployment.stateMode == StateMode::Align && options.chunkedPrefill == false &&
        engine.vllm < Release{0, 35, 0}) {
        sheet.refuse("flags_conflict", "Prefix caching for state needs chunked prefill.",
                     "Remove --no-enable-chunked-prefill, or add --no-enable-prefix-caching.");
    }
    constexpr std::array<std::string_view, 3> meanings = {"no prefix caching: a request holds one state",
                                                          "prefix caching: a request holds its last two states",
                                                          "prefix caching: a request holds a state for every block"};
    sheet.derive(Topic::Settings, "Mamba cache mode", std::string(nameOf(deployment.stateMode)),
                 std::string(meanings.at(static_cast<std::size_t>(deployment.stateMode))));
}

/// The step in which its prefill kernels can save a state on the way; 0 if they cannot.
Count checkpointStep(const Deployment& deployment) {
    if (deployment.stateMode != StateMode::Align || !deployment.engine.has(Rule::StateCheckpoints) ||
        !deployment.model.stateRules.checkpoints)
        return 0;
    const auto from = [&](int minor, Count step) {
        return deployment.engine.kernels >= Release{0, minor, 0} ? step : 0;
    };
    return std::visit(
        Overloaded{[&](const KimiDelta&) { return from(29, 64); }, [&](const Mamba2&) { return from(32, 1); },
                   [&](const GatedDeltaNet&) { return from(33, 64); }, [&](const ShortConv&) { return from(35, 1); },
                   [&](const LinearAttention&) { return from(35, 1); }, [](const auto&) { return Count{0}; }},
        *deployment.model.state);
}

CacheSpec attentionSpec(const CacheKind& kind, const CacheFormat& format, const Deployment& deployment) {
    CacheSpec spec = specOf(kind, deployment);
    if (std::holds_alternative<SideCache>(kind))
        return spec;
    spec.dtype = format.storage.value_or(deployment.dtype);
    if (const std::optional<Bytes> entry = format.entrySize(spec.headSize, spec.valueSize))
        spec.entrySize = entry;
    spec.setBlockSize(spec.blockSize);
    return spec;
}

std::vector<const Backend*> backendsOf(const Deployment& deployment) {
    std::vector<const Backend*> backends;
    for (const LayerSetup& setup : deployment.layerSetups) {
        if (!setup.backend.title.empty())
            backends.push_back(&setup.backend);
    }
    return backends;
}

void takePreferredBlockSize(Deployment& deployment) {
    const Count usual = deployment.engine.has(Rule::LargerDefaultBlock) ? 64 : 16;
    deployment.setBlockSize(usual, "the default on a GPU");
    std::vector<const Backend*> backends = backendsOf(deployment);
    if (deployment.model.traits.hybrid && !deployment.engine.has(Rule::BackendStateStep))
        return;
    if (deployment.engine.kernels < Release{0, 31, 0} && !backends.empty())
        backends.resize(1);
    for (const Backend* backend : backends) {
        if (backend->preferredBlock > 0 || deployment.blockSize % backend->blockMultiple != 0) {
            deployment.setBlockSize(std::max(backend->preferredBlock, backend->blockMultiple),
                                    fmt::format("preferred by {}", backend->title));
        }
    }
}

/// Until backends were asked, the platform guessed which would run a latent cache.
void forceLatentBlockSize(Deployment& deployment) {
    const std::string& asked = deployment.options.backend;
    const int capability = deployment.accelerator.capability;
    const auto force = [&](Count size, std::string_view title) {
        if (deployment.blockSize % size != 0)
            deployment.setBlockSize(size, fmt::format("forced for {}", title));
    };
    const bool picksFlashInfer = deployment.engine.kernels >= Release{0, 15, 0};
    if (deployment.model.traits.sparse)
        deployment.setBlockSize(64, "forced for FlashMLA sparse");
    else if ((asked.empty() || asked == "FLASHMLA") && capability / 10 == 9)
        force(64, "FlashMLA");
    else if (asked == "CUTLASS_MLA" || (asked.empty() && capability == 100 && !picksFlashInfer))
        force(128, "CUTLASS MLA");
    else if ((asked == "FLASHINFER_MLA" || (asked.empty() && capability == 100)) && deployment.blockSize != 32)
        force(64, "FlashInfer MLA");
}

Count stateStep(const Deployment& deployment) {
    const EngineProfile& engine = deployment.engine;
    if (!engine.has(Rule::BackendStateStep)) {
        if (deployment.isLatent())
            return deployment.options.backend == "CUTLASS_MLA" ? 128 : 64;
        const bool needs32 = deployment.accelerator.capability == 100 && engine.kernels < Release{0, 14, 0} &&
                             std::get<Attention>(*deployment.model.attention).headSize == 256 &&
                             (deployment.options.backend.empty() || deployment.options.backend == "FLASHINFER");
        return needs32 ? 32 : 16;
    }
    const std::vector<const Backend*> backends = backendsOf(deployment);
    const Count step = std::max({deployment.blockSize, backends.empty() ? 1 : backends.front()->blockMultiple,
                                 Count{deployment.isLatent() && engine.has(Rule::LatentStateStep) ? 128U : 1U}});
    return std::lcm(step, engine.kernels >= Release{0, 33, 0} ? std::max<Count>(checkpointStep(deployment), 1) : 1);
}

/// What the engine takes one token of attention to need, as it fits the block to a state.
Bytes plannedTokenSize(const Deployment& deployment) {
    const CacheFormat& format = deployment.cacheFormat();
    const Bytes own = attentionSpec(deployment.model.attention.value(), format, deployment).bytesPerToken();
    if (!deployment.draft || !deployment.engine.has(Rule::DraftSizesStatePage) || deployment.isLatent() ||
        format.sparesOuterLayers())
        return own;
    const std::optional<CacheKind>& kind = deployment.draft->model.attention;
    if (!kind || !std::holds_alternative<Attention>(*kind))
        return own;
    CacheSpec spec = attentionSpec(*kind, format, deployment);
    if (deployment.options.speculation.value().tensorParallel == 1U)
        spec.heads = std::get<Attention>(*kind).kvHeads;
    return spec.bytesPerToken() > own ? Bytes(std::lcm(own.count(), spec.bytesPerToken().count())) : own;
}

void raiseForState(Deployment& deployment) {
    const Bytes state = plannedStateSize(deployment);
    const Bytes perToken = plannedTokenSize(deployment);
    if (raiseForPackedState(deployment, state, perToken))
        return;
    Count step = stateStep(deployment);
    if (deployment.stateMode == StateMode::All) {
        // Mamba 2's config classes default to 256; Mamba 1's have no such key, and the engine takes 2,048.
        const Count usual = std::holds_alternative<Mamba1>(*deployment.model.state) ? 2048 : 256;
        const Count chunk = deployment.model.stateRules.chunk;
        step = std::lcm(step, deployment.options.stateBlockSize.value_or(chunk > 0 ? chunk : usual));
    }
    const Count needed = roundUp(ceilDiv(state.count(), perToken.count()), std::max<Count>(step, 1));
    if (deployment.blockSize < needed) {
        deployment.setBlockSize(needed, fmt::format("{} of state / {} of attention for each token, rounded up to a "
                                                    "multiple of {}",
                                                    toExactText(state), toExactText(perToken), step));
    }
    deployment.statePage = perToken * deployment.blockSize;
    deployment.stateBlockSize = deployment.stateMode == StateMode::All ? needed : deployment.blockSize;
}

/// Sliding layers that skip quantisation share the page of the quantised ones, which must hold their smallest block.
void raiseForUnquantized(Deployment& deployment) {
    const Backend& first = *backendsOf(deployment).front();
    const CacheKind& kind = *deployment.model.attention;
    const Release release = deployment.engine.vllm;
    const CacheFormat& own = deployment.cacheFormat();
    // The first layer's backend sizes the page, and knows only its own formats.
    const bool knowsFormat =
        release < Release{0, 29, 0} ? own.family != Family::TurboQuant : deployment.layerSetups.front().format == &own;
    const Bytes plain = attentionSpec(kind, findCacheFormat("auto", release), deployment).bytesPerToken();
    const Bytes quantized =
        attentionSpec(kind, knowsFormat ? own : findCacheFormat("fp8", release), deployment).bytesPerToken();
    if (plain <= quantized)
        return;
    const Bytes least = std::max(plain * first.blockMultiple, deployment.statePage.value_or(Bytes()));
    const Count step = std::max(first.blockMultiple, deployment.blockSize);
    deployment.setBlockSize(std::max(deployment.blockSize, roundUp(ceilDiv(least.count(), quantized.count()), step)),
                            "raised until a quantised page holds a block of an unquantised layer");
    deployment.windowPage = quantized * deployment.blockSize;
    if (deployment.statePage)
        deployment.statePage = deployment.windowPage;
}

Count windowBlockSize(const Deployment& deployment, const Backend& backend, Bytes perToken) {
    const bool fits = deployment.engine.has(Rule::FittedWindowBlocks);
    if (!fits && (!deployment.windowPage || backend.largestBlock == 0))
        return backend.blockMultiple;
    const Count most = deployment.windowPage ? *deployment.windowPage / perToken : deployment.blockSize;
    const bool mustDivide = !deployment.windowPage && deployment.engine.kernels >= Release{0, 34, 0};
    Count size = most / backend.blockMultiple * backend.blockMultiple;
    while (size > backend.blockMultiple && (!backend.runsBlocksOf(size) || (mustDivide && most % size != 0)))
        size = backend.largestBlock > 0 ? std::bit_floor(size - 1) : size - backend.blockMultiple;
    return std::max(size, backend.blockMultiple);
}

} // namespace

void settleLayers(Deployment& deployment, Worksheet& sheet) {
    checkPackedFormat(deployment, sheet);
    settleOwnKernels(deployment, sheet);
    skipOuterLayers(deployment);
    if (!deployment.options.unquantizedLayers.empty() && deployment.options.pipelineParallel > 1) {
        sheet.unmodelled("With some layers left unquantised, each pipeline stage may settle on a block size of its "
                         "own, which pads the pages and leaves far fewer blocks than these.");
    }
    settleMixedHeadSizes(deployment);
    if (deployment.model.state)
        settleStateMode(deployment, sheet);
    std::vector<std::string> titles;
    for (const CacheLayer& layer : deployment.model.layers) {
        LayerSetup setup{.format = &formatOf(layer, deployment)};
        if (!keepsState(layer.kind))
            setup.backend = deployment.engine.layerBackend(deployment, layer, *setup.format, sheet);
        deployment.layerSetups.push_back(setup);
        const std::string_view title = setup.backend.title;
        if (!title.empty() && title != "Indexer" && std::ranges::find(titles, title) == titles.end()) {
            titles.emplace_back(title);
            deployment.backend = setup.backend;
        }
    }
    if (titles.empty())
        return;
    sheet.report().backend = joined(titles, " and ");
    sheet.derive(Topic::Settings, "Attention backend", sheet.report().backend,
                 deployment.options.backend.empty() ? "the first in this card's order that can run the layer"
                                                    : "chosen as " + deployment.options.backend);
    settleLatentFormat(deployment, sheet);
}

void settleBackendBlockSize(Deployment& deployment) {
    const bool asksBackends = deployment.engine.has(Rule::BackendBlockSize);
    if (deployment.blockSize == 0 && asksBackends)
        takePreferredBlockSize(deployment);
    if (deployment.blockSize == 0)
        deployment.setBlockSize(16, "the default on a GPU");
    deployment.stateBlockSize = deployment.options.stateBlockSize.value_or(deployment.blockSize);
    if (deployment.model.traits.hybrid && deployment.model.attention && deployment.model.state)
        raiseForState(deployment);
    if (!asksBackends && deployment.isLatent() && deployment.accelerator.platform == Platform::Cuda)
        forceLatentBlockSize(deployment);
    if (!deployment.options.unquantizedLayers.empty() && deployment.engine.has(Rule::SmallWindowBlocks) &&
        !backendsOf(deployment).empty())
        raiseForUnquantized(deployment);
    deployment.savesCheckpoints = deployment.model.state && checkpointStep(deployment) > 0;
}

CacheSpec layerSpec(const Deployment& deployment, std::size_t index) {
    const CacheKind& kind = deployment.model.layers[index].kind;
    const LayerSetup& setup = deployment.layerSetups[index];
    if (keepsState(kind)) {
        CacheSpec spec = specOf(kind, deployment);
        for (StateTensor& state : spec.states) {
            const bool hasOwnOrder = std::holds_alternative<ShortConv>(kind) && spec.states.size() > 1;
            if (state.role == Role::Conv && deployment.options.convChannelsFirst && !hasOwnOrder)
                std::ranges::reverse(state.shape);
        }
        if (deployment.stateMode != StateMode::None)
            spec.blockSize = deployment.stateBlockSize;
        return spec;
    }
    CacheSpec spec = attentionSpec(kind, *setup.format, deployment);
    amendOwnSpec(spec, deployment, index);
    if (spec.kind == GroupKind::Cross && deployment.engine.has(Rule::EncoderBatch))
        spec.reachTokens = deployment.batchedTokens;
    if (spec.kind == GroupKind::SlidingWindow && !spec.isLatent() && deployment.engine.has(Rule::SmallWindowBlocks)) {
        spec.setBlockSize(windowBlockSize(deployment, setup.backend, spec.bytesPerToken()));
        spec.pageSize = std::max(spec.pageSize, deployment.windowPage.value_or(Bytes()));
        spec.keepsTailOnly = deployment.isOfDraftModel(deployment.model.layers[index]) &&
                             deployment.engine.has(Rule::DraftKeepsTail) &&
                             deployment.options.speculation.value().draftsInBlocks();
    }
    return spec;
}

} // namespace kvatlas
