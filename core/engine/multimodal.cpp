#include "engine/multimodal.h"

#include "base/text.h"
#include "engine/profile.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

bool isTurnedOff(const Deployment& deployment, Modality modality) {
    const ServeOptions& options = deployment.options;
    return options.textOnly || options.multimodal.isOff.at(static_cast<std::size_t>(modality));
}

/// Embeddings can still arrive for an input that is turned off.
bool isActive(const Deployment& deployment, Modality modality) {
    const bool embeds = deployment.options.multimodal.takesEmbeddings && deployment.engine.vllm >= Release{0, 16, 0};
    return deployment.model.media.input(modality).isTaken && (embeds || !isTurnedOff(deployment, modality));
}

bool takesMedia(const Deployment& deployment) {
    return std::ranges::any_of(allModalities, [&](Modality modality) { return isActive(deployment, modality); });
}

/// As each class's get_mm_max_tokens_per_item, or the dummy input that stands in for it.
std::optional<Count> itemTokens(const Deployment& deployment, Modality modality) {
    const MediaSpec& media = deployment.model.media;
    const MultimodalOptions& options = deployment.options.multimodal;
    std::optional<Count> tokens = media.input(modality).tokens;
    if (!tokens || modality == Modality::Audio)
        return tokens;
    if (media.pixelsPerToken > 0 && options.maxPixels)
        tokens = std::max<Count>(*options.maxPixels / media.pixelsPerToken, 1);
    constexpr std::array<Count, 5> softTokens = {70, 140, 280, 560, 1120}; // Any other is ignored.
    if (modality == Modality::Image) {
        const bool isSet =
            media.takesSoftTokens && std::ranges::count(softTokens, options.maxSoftTokens.value_or(0)) > 0;
        return isSet ? options.maxSoftTokens : tokens;
    }
    Count frames = media.videoFrames;
    if (media.takesSoftTokens)
        frames = std::min(frames, options.videoFrames.value_or(frames));
    if (media.pixelsPerToken > 0)
        frames = std::clamp<Count>(deployment.maxModelLen / *tokens, 1, frames);
    return checkedProduct(*tokens, frames);
}

} // namespace

std::optional<MediaItem> largestMediaItem(const Deployment& deployment) {
    const MediaSpec& media = deployment.model.media;
    const MultimodalOptions& options = deployment.options.multimodal;
    const bool isAssumed = media.isAssumed && (media.pixelsPerToken == 0 || !options.maxPixels);
    std::optional<MediaItem> largest;
    for (const Modality modality : allModalities) {
        const std::optional<Count> tokens = itemTokens(deployment, modality);
        if (isActive(deployment, modality) && tokens && (!largest || *tokens > largest->tokens))
            largest = MediaItem{modality, *tokens, isAssumed || options.resizesOtherwise};
    }
    return largest;
}

Bytes frontendReserve(const Deployment& deployment) {
    const bool reserves = deployment.model.traits.multimodal && deployment.isOnGpu();
    return reserves ? deployment.options.multimodal.frontendBytes : Bytes();
}

void settleModalities(Deployment& deployment) {
    const auto isLeftOn = [&](Modality modality) {
        return deployment.model.media.input(modality).isTaken && !isTurnedOff(deployment, modality);
    };
    if (deployment.model.traits.multimodal && std::ranges::none_of(allModalities, isLeftOn))
        deployment.options.textOnly = true;
}

bool usesImagePrefix(const Deployment& deployment) {
    return deployment.model.traits.prefixLm &&
           (takesMedia(deployment) || !deployment.engine.has(Rule::TextNeedsNoPrefix));
}

bool needsWholeItems(const Deployment& deployment) {
    const EngineProfile& engine = deployment.engine;
    if (deployment.options.multimodal.needsWholeItems || deployment.model.hasReach(Reach::Encoder))
        return true;
    // check_and_update_config in vllm/platforms
    switch (deployment.accelerator.platform) {
    case Platform::Cuda:
        return usesImagePrefix(deployment) && engine.has(Rule::WholeImages);
    case Platform::Rocm:
        return usesImagePrefix(deployment) && engine.has(Rule::WholeImagesOnRocm);
    case Platform::Tpu:
        return deployment.model.traits.multimodal && engine.vllm < Release{0, 14, 0};
    default:
        return false;
    }
}

Count batchForWholeItem(const Deployment& deployment) {
    if (!deployment.engine.has(Rule::BatchHoldsItem) || !usesImagePrefix(deployment) ||
        !deployment.model.media.statesSizes)
        return 0;
    // _get_min_mm_batched_tokens in vllm/engine/arg_utils.py also counts the inputs that are turned off.
    Count most = 0;
    for (const Modality modality : allModalities)
        most = std::max(most, itemTokens(deployment, modality).value_or(0));
    return most;
}

// compute_mm_encoder_budget in vllm/v1/core/encoder_cache_manager.py
void checkMediaItems(const Deployment& deployment, Worksheet& sheet) {
    if (!takesMedia(deployment) || !needsWholeItems(deployment))
        return;
    const std::optional<MediaItem> item = largestMediaItem(deployment);
    const Count batch = deployment.batchedTokens;
    if (!item) {
        sheet.unmodelled(fmt::format("vLLM does not start if this model's largest multimodal item is more than a batch "
                                     "of {}. Its size is set by the processor, which is not read.",
                                     counted(batch, "token")));
        return;
    }
    if (item->tokens <= batch)
        return;
    if (item->isAssumed) {
        sheet.unmodelled(fmt::format("The largest {} is taken to have {}; the processor's own settings decide.",
                                     nameOf(item->modality), counted(item->tokens, "token")));
    }
    const std::string other = deployment.model.hasReach(Reach::Encoder)
                                  ? ""
                                  : fmt::format(", or --limit-mm-per-prompt.{} 0", nameOf(item->modality));
    sheet.refuse("batch_too_small",
                 fmt::format("One {} item of up to {} must fit in a batch, and --max-num-batched-tokens is {}.",
                             nameOf(item->modality), counted(item->tokens, "token"), grouped(batch)),
                 fmt::format("Use --max-num-batched-tokens {} or more{}.", item->tokens, other));
}

} // namespace kvatlas
