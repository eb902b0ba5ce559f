#include "engine/layer_setup.h"

#include "base/text.h"
#include "engine/own_kernels.h"
#include "engine/profile.h"

#include <bit>
#include <fmt/core.h>

namespace kvatlas {
namespace {

using Family = CacheFormat::Family;

/// A latent model's kernels decide what "fp8" means.
void settleLatentFormat(Deployment& deployment, Worksheet& sheet) {
    const auto isPacked = [](const LayerSetup& setup) { return setup.backend.title == sparseMlaTitle; };
    const CacheFormat& asked = deployment.cacheFormat();
    const bool hasNoOther = deployment.model.traits.compressed ||
                            (deployment.model.traits.sparse && deployment.accelerator.capability / 10 == 12);
    if (!deployment.isOnGpu() || asked.family == Family::PackedLatent ||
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

/// For a model with state. is_prefix_caching_supported in vllm/config/model.py takes any that pools for a decoder.
bool cachesPrefixesByDefault(const Deployment& deployment) {
    const EngineProfile& engine = deployment.engine;
    const bool isHybrid = deployment.model.traits.hybrid;
    if (!deployment.pools())
        return isHybrid && engine.has(Rule::HybridPrefixCaching);
    // In 0.26 and 0.27 the parser leaves every hybrid out.
    const bool isLeftOut = isHybrid && engine.vllm >= Release{0, 26, 0} && !engine.has(Rule::HybridPrefixCaching);
    return engine.vllm >= Release{0, 12, 0} && deployment.model.traits.causal && !deployment.options.poolsWholePrompt &&
           !isLeftOut;
}

void settleStateMode(Deployment& deployment, Worksheet& sheet) {
    const EngineProfile& engine = deployment.engine;
    const ServeOptions& options = deployment.options;
    const ModelSpec& model = deployment.model;
    const bool usual = cachesPrefixesByDefault(deployment);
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
        if (!title.empty() && title != indexerTitle && std::ranges::find(titles, title) == titles.end()) {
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

CacheSpec specInFormat(const CacheKind& kind, const CacheFormat& format, const Deployment& deployment) {
    CacheSpec spec = specOf(kind, deployment);
    if (std::holds_alternative<SideCache>(kind))
        return spec;
    spec.dtype = format.storage.value_or(deployment.dtype);
    if (const std::optional<Bytes> entry = format.entrySize(spec.headSize, spec.valueSize))
        spec.entrySize = entry;
    spec.setBlockSize(spec.blockSize);
    return spec;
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
    CacheSpec spec = specInFormat(kind, *setup.format, deployment);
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
