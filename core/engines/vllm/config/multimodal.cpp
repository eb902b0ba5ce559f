#include "engines/vllm/config/multimodal.h"

#include "base/text.h"

#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

bool isTurnedOff(const VllmConfig& config, Modality modality) {
    const EngineArgs& args = config.args;
    return config.isTextOnly || args.multimodal.turnedOff.contains(modality);
}

/// Embeddings can still arrive for an input that is turned off.
bool isActive(const VllmConfig& config, Modality modality) {
    const bool embeds = config.args.multimodal.takesEmbeddings && config.has(Change::EmbedsWithoutInputs);
    return config.model.media.input(modality).isTaken && (embeds || !isTurnedOff(config, modality));
}

bool takesMedia(const VllmConfig& config) {
    return std::ranges::any_of(allModalities, [&](Modality modality) { return isActive(config, modality); });
}

/// As each class's get_mm_max_tokens_per_item, or the dummy input that stands in for it.
std::optional<Count> itemTokens(const VllmConfig& config, Modality modality) {
    const MediaSpec& media = config.model.media;
    const MultimodalArgs& args = config.args.multimodal;
    std::optional<Count> tokens = media.input(modality).tokens;
    if (!tokens || modality == Modality::Audio)
        return tokens;
    if (media.pixelsPerToken > 0 && args.maxPixels)
        tokens = std::max<Count>(*args.maxPixels / media.pixelsPerToken, 1);
    constexpr std::array<Count, 5> softTokens = {70, 140, 280, 560, 1120}; // Any other is ignored.
    if (modality == Modality::Image) {
        const bool isSet = media.takesSoftTokens && std::ranges::count(softTokens, args.maxSoftTokens.value_or(0)) > 0;
        return isSet ? args.maxSoftTokens : tokens;
    }
    Count frames = media.videoFrames;
    if (media.takesSoftTokens)
        frames = std::min(frames, args.videoFrames.value_or(frames));
    if (media.pixelsPerToken > 0)
        frames = std::clamp<Count>(config.maxModelLen / *tokens, 1, frames);
    return checkedProduct(*tokens, frames);
}

} // namespace

std::optional<MediaItem> largestMediaItem(const VllmConfig& config) {
    const MediaSpec& media = config.model.media;
    const MultimodalArgs& args = config.args.multimodal;
    const bool isAssumed = media.isAssumed && (media.pixelsPerToken == 0 || !args.maxPixels);
    std::optional<MediaItem> largest;
    for (const Modality modality : allModalities) {
        const std::optional<Count> tokens = itemTokens(config, modality);
        if (isActive(config, modality) && tokens && (!largest || *tokens > largest->tokens))
            largest = MediaItem{modality, *tokens, isAssumed || args.resizesOtherwise};
    }
    return largest;
}

Bytes frontendReserve(const VllmConfig& config) {
    const bool reserves = config.model.traits.multimodal && config.isOnGpu();
    return reserves ? config.args.multimodal.frontendBytes : Bytes();
}

bool isTextOnly(const Launch& launch) {
    const MultimodalArgs& given = launch.args.multimodal;
    const auto isLeftOn = [&](Modality modality) {
        return launch.model.media.input(modality).isTaken && !given.turnedOff.contains(modality);
    };
    return given.languageModelOnly || (launch.model.traits.multimodal && std::ranges::none_of(allModalities, isLeftOn));
}

bool usesImagePrefix(const VllmConfig& config) {
    return config.model.traits.prefixLm && (takesMedia(config) || !config.has(Change::TextNeedsNoPrefix));
}

bool needsWholeItems(const VllmConfig& config) {
    if (config.args.multimodal.needsWholeItems || config.model.hasReach(Reach::Encoder))
        return true;
    // check_and_update_config in platforms/cuda.py, rocm.py and tpu.py
    switch (config.card.platform) {
    case Platform::Cuda:
        return usesImagePrefix(config) && config.has(Change::WholeImages);
    case Platform::Rocm:
        return usesImagePrefix(config) && config.has(Change::WholeImagesOnRocm);
    case Platform::Tpu:
        return config.model.traits.multimodal && !config.has(Change::TpuPlatformMovedOut);
    default:
        return false;
    }
}

Count batchForWholeItem(const VllmConfig& config) {
    if (!config.has(Change::BatchHoldsItem) || !usesImagePrefix(config) || !config.model.media.statesSizes)
        return 0;
    // vLLM also counts the modalities that are turned off.
    Count most = 0;
    for (const Modality modality : allModalities)
        most = std::max(most, itemTokens(config, modality).value_or(0));
    return most;
}

void checkMediaItems(const VllmConfig& config, Worksheet& sheet) {
    if (!takesMedia(config) || !needsWholeItems(config))
        return;
    const std::optional<MediaItem> item = largestMediaItem(config);
    const Count batch = config.scheduler.maxNumBatchedTokens;
    if (!item) {
        sheet.unmodelled(fmt::format("vLLM does not start if this model's largest multimodal item is more than a batch "
                                     "of {}. The model's processor sets that size, and kvatlas does not read it.",
                                     counted(batch, "token")));
        return;
    }
    if (item->tokens <= batch)
        return;
    if (item->isAssumed) {
        sheet.unmodelled(fmt::format("The largest {} is taken to have {}; the processor's own settings decide.",
                                     nameOf(item->modality), counted(item->tokens, "token")));
    }
    const std::string other = config.model.hasReach(Reach::Encoder)
                                  ? ""
                                  : fmt::format(", or --limit-mm-per-prompt.{} 0", nameOf(item->modality));
    sheet.refuse("batch_too_small",
                 fmt::format("One {} item of up to {} must fit in a batch, and --max-num-batched-tokens is {}.",
                             nameOf(item->modality), counted(item->tokens, "token"), grouped(batch)),
                 fmt::format("Use --max-num-batched-tokens {} or more{}.", item->tokens, other));
}

} // namespace kvatlas::vllm
