#include "engine/own_kernels.h"

#include "engine/class_limits.h"
#include "engine/kernels.h"
#include "engine/profile.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr Release ownKernelsCheckedOn{0, 35, 0};

constexpr std::array blocksThenHeads = {Layout::BLHNC};
constexpr std::array blocksThenTokens = {Layout::BLNHC};
constexpr std::array blocksThenHeadsOrTokens = {Layout::BLHNC, Layout::BLNHC};
constexpr std::array blocksThenTokensOrHeads = {Layout::BLNHC, Layout::BLHNC};
constexpr std::array layersThenHeads = {Layout::LBHNC};

/// What a class's kernels take.
struct Demands {
    bool suitsCard = true;
    bool suitsFormat = true;
    bool needsBFloat16 = true;
};

Demands demandsOf(const Deployment& deployment) {
    const int capability = deployment.accelerator.capability;
    const int generation = capability / 10;
    const bool isDataCentre = generation == 9 || generation == 10;
    const CacheFormat& format = deployment.cacheFormat();
    const bool isPlain = !format.isQuantized();
    const bool isUsual = isPlain || format.isE4M3();
    const bool isPacked = format.name == "fp8_ds_mla";
    switch (deployment.model.traits.kernels) {
    case OwnKernels::DeepSeekV41:
        return {true, isPacked || (format.name == "nvfp4_ds_mla" && (generation == 10 || capability == 80)), false};
    case OwnKernels::Glm5Next:
        return {isDataCentre, isUsual || (isPacked && generation == 9), generation == 9 && !isPlain};
    case OwnKernels::HyV4Flash:
        return {isDataCentre, isUsual || isPacked, false};
    case OwnKernels::Qwen4:
        return {true, isUsual};
    case OwnKernels::Step5:
        return {isDataCentre, isPlain || (isUsual && generation == 9)};
    case OwnKernels::Dots3:
        return {isDataCentre, isPlain, false};
    case OwnKernels::Inkling:
        return {};
    case OwnKernels::Inkling2:
        return {true, isPlain || (isUsual && (generation < 9 || generation == 12))};
    case OwnKernels::NemotronSparse:
        return {generation == 10, isUsual || format.name == "nvfp4"};
    case OwnKernels::Dash:
        return {true, deployment.options.cacheDtype == "auto", false};
    default:
        return {.needsBFloat16 = false};
    }
}

/// What --kv-cache-dtype comes to.
std::string ownFormat(const Deployment& deployment) {
    const std::string& asked = deployment.options.cacheDtype;
    const ModelSpec& model = deployment.model;
    const bool isBlackwell = deployment.accelerator.capability / 10 == 10;
    if (model.traits.kernels == OwnKernels::DeepSeekV41 && (asked == "auto" || asked == "fp8")) {
        // Blackwell's fused kernel takes eight heads for each output group.
        const bool isFused = isBlackwell && model.traits.headsInOutputGroup == 8;
        return isFused || deployment.accelerator.capability == 80 ? "nvfp4_ds_mla" : "fp8_ds_mla";
    }
    if (model.traits.kernels == OwnKernels::Glm5Next && asked == "auto" && isBlackwell)
        return "fp8";
    if (model.traits.kernels == OwnKernels::HyV4Flash && asked.ends_with("_per_token_head"))
        return "fp8_ds_mla";
    if (model.traits.kernels == OwnKernels::KimiSparse && model.traits.multimodal) {
        if (isBlackwell && deployment.options.backend.empty())
            return asked == "auto" ? "fp8_e4m3" : asked;
        return asked == "auto" || asked.starts_with("fp8") ? "fp8_ds_mla" : asked;
    }
    return asked;
}

void noteUnchecked(const Deployment& deployment, Worksheet& sheet) {
    const OwnKernels kernels = deployment.model.traits.kernels;
    const int capability = deployment.accelerator.capability;
    if (deployment.engine.vllm < ownKernelsCheckedOn) {
        sheet.unmodelled(fmt::format("This model's class builds caches of its own. These are the ones that it builds "
                                     "in vLLM {}; they were not checked against this release.",
                                     toText(ownKernelsCheckedOn)));
    }
    if (!deployment.options.backend.empty() &&
        (kernels == OwnKernels::DeepSeekV41 || kernels == OwnKernels::Glm5Next || kernels == OwnKernels::Dots3))
        sheet.unmodelled("This is the cache of the backend that the model picks by itself, not of the one asked for.");
    if (const CacheFormat& format = deployment.cacheFormat();
        kernels == OwnKernels::Inkling && format.isQuantized() && !format.isE4M3())
        sheet.unmodelled(fmt::format("The pages that this model's class makes of {} are not modelled.", format.name));
    if (kernels == OwnKernels::DeepSeekV41 && capability != 80 && capability / 10 != 9 && capability / 10 != 10)
        sheet.unmodelled("This model's cache was checked only on the A100, Hopper and data-centre Blackwell.");
}

/// The context is dealt to the ranks in turns, and a pool of tokens must not be parted.
void checkPoolsStayWhole(const Deployment& deployment, Worksheet& sheet) {
    for (const CacheLayer& layer : deployment.model.layers) {
        const auto* keys = std::get_if<SideCache>(&layer.kind);
        if (keys && deployment.options.contextParallel > 1 &&
            deployment.options.contextTurn % keys->tokensPerEntry != 0) {
            sheet.refuse("dcp_unsupported",
                         fmt::format("The indexer pools {} tokens, which must lie on one rank.", keys->tokensPerEntry),
                         fmt::format("Add --cp-kv-cache-interleave-size {}.", keys->tokensPerEntry));
        }
    }
}

Backend fixedBlocks(std::string_view title, Count size, std::span<const Layout> layouts = {}) {
    return {.title = title, .blockMultiple = size, .largestBlock = size, .packsKeyValue = true, .layouts = layouts};
}

Backend ownSideBackend(const Deployment& deployment, OwnKernels kernels, const SideCache& cache) {
    const int generation = deployment.accelerator.capability / 10;
    const bool isKeys = cache.part == SideCache::Part::Indexer;
    // The pooled indexers find their own small pages inside a block of any multiple of these.
    const auto paged = [&](Count entries) {
        return Backend{.title = indexerTitle,
                       .blockMultiple = isKeys ? entries * cache.tokensPerEntry : 1,
                       .splitsContext = kernels != OwnKernels::HyV4Flash,
                       .layouts = blocksThenHeads};
    };
    switch (kernels) {
    case OwnKernels::DeepSeekV41:
        if (cache.window > 0 || cache.ringTokens > 0)
            return {.title = sparseMlaTitle};
        return fixedBlocks(sparseMlaTitle, generation == 9 || generation == 12 ? 64 : 128, blocksThenHeadsOrTokens);
    case OwnKernels::Glm5Next:
        return paged(32);
    case OwnKernels::HyV4Flash:
    case OwnKernels::KimiSparse:
        return paged(64);
    case OwnKernels::MiniMaxM3:
        return fixedBlocks(indexerTitle, 128);
    case OwnKernels::Qwen4:
        return {.title = indexerTitle, .layouts = blocksThenTokensOrHeads};
    case OwnKernels::Dots3:
    case OwnKernels::NemotronSparse:
        return fixedBlocks(indexerTitle, 64);
    default:
        return {.title = indexerTitle};
    }
}

std::optional<Backend> ownLatentBackend(OwnKernels kernels, const LatentAttention& latent, const KernelNeed& need) {
    if (kernels == OwnKernels::HyV4Flash || (kernels == OwnKernels::Glm5Next && need.format.name == "fp8_ds_mla"))
        return describeKernels(Kernels::FlashMlaSparse, need);
    if (kernels == OwnKernels::Glm5Next && latent.ropeSize == 0) {
        Backend backend =
            describeKernels(need.generation() == 10 ? Kernels::FlashInferSparse : Kernels::FlashInferSparseSm90, need);
        backend.splitsContext = true;
        return backend;
    }
    if (kernels != OwnKernels::Dots3)
        return std::nullopt;
    Backend backend = describeKernels(latent.window > 0 ? Kernels::TritonMla : Kernels::FlashAttentionSparse, need);
    backend.layouts = blocksThenHeads;
    return backend;
}

} // namespace

void settleOwnKernels(Deployment& deployment, Worksheet& sheet) {
    const ModelSpec& model = deployment.model;
    ServeOptions& options = deployment.options;
    const bool isCuda = deployment.accelerator.platform == Platform::Cuda;
    checkClassLimits(deployment, sheet);
    if (model.traits.kernels == OwnKernels::None) {
        if (options.backend.empty() && isCuda)
            options.backend = model.traits.usualBackend;
        return;
    }
    if (!isCuda || !deployment.engine.isForGpus()) {
        throw InputError(fmt::format("{:.80} models bring attention kernels and caches of their own, which kvatlas "
                                     "models only for vLLM on NVIDIA cards",
                                     model.type));
    }
    noteUnchecked(deployment, sheet);
    if (model.traits.kernels == OwnKernels::Glm5Next)
        checkPoolsStayWhole(deployment, sheet);
    if (model.traits.kernels == OwnKernels::Inkling) { // It builds no more draft layers than it has draft tokens.
        std::erase_if(deployment.model.layers, [&](const CacheLayer& layer) {
            return layer.isDraft && static_cast<Count>(layer.number) >= deployment.draftTokens();
        });
    }
    if (const std::string format = ownFormat(deployment); format != options.cacheDtype) {
        options.cacheDtype = format;
        deployment.cacheDtype = DType::UInt8;
        sheet.derive(Topic::Settings, "Cache format", format, "what this model's class takes on this card");
    }
    const Demands demands = demandsOf(deployment);
    if (!demands.suitsCard) {
        sheet.refuse("backend_unsupported",
                     fmt::format("This model's attention kernels do not run on the {}.", deployment.accelerator.title),
                     model.traits.kernels == OwnKernels::NemotronSparse ? "Use a B200." : "Use an H100 or a B200.");
    } else if (demands.needsBFloat16 && deployment.dtype != DType::BFloat16) {
        sheet.refuse("backend_unsupported", "This model's attention kernels run only in bfloat16.",
                     "Use --dtype bfloat16.");
    } else if (!demands.suitsFormat) {
        sheet.refuse(
            "backend_unsupported",
            fmt::format("On this card, this model's kernels cannot keep their cache in {}.", options.cacheDtype),
            "Remove --kv-cache-dtype.");
    }
}

std::optional<Backend> ownBackend(const Deployment& deployment, const CacheLayer& layer, const CacheFormat& format) {
    if (layer.kernels == OwnKernels::None)
        return std::nullopt;
    if (const auto* side = std::get_if<SideCache>(&layer.kind))
        return ownSideBackend(deployment, layer.kernels, *side);
    if (const auto* latent = std::get_if<LatentAttention>(&layer.kind))
        return ownLatentBackend(layer.kernels, *latent, {deployment, format, {}, true});

    const KernelNeed need{deployment, format, std::get<Attention>(layer.kind)};
    Backend backend =
        describeKernels(layer.kernels == OwnKernels::Dash ? Kernels::Triton : Kernels::FlashAttention, need);
    backend.splitsContext = false;
    switch (layer.kernels) {
    case OwnKernels::MiniMaxM3:
        return fixedBlocks("MiniMax sparse attention", 128);
    case OwnKernels::NemotronSparse:
        return fixedBlocks("FlashInfer sparse attention", 64, layersThenHeads);
    case OwnKernels::Qwen4:
        backend.title = "Qwen sparse attention";
        return backend;
    case OwnKernels::Step5:
        backend.layouts = blocksThenTokens;
        return backend;
    default:
        return backend;
    }
}

} // namespace kvatlas
