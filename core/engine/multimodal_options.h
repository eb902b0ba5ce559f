#pragma once

#include "base/release.h"
#include "engine/scenario.h"
#include "model/media.h"

namespace kvatlas {

class FlagValues;

/// The flags for images, video and audio.
struct MultimodalOptions {
    std::array<bool, allModalities.size()> isOff{}; ///< Its count in --limit-mm-per-prompt is 0.
    std::optional<Count> videoFrames;               ///< num_frames in --limit-mm-per-prompt
    std::optional<Count> maxPixels;                 ///< From --mm-processor-kwargs,
    std::optional<Count> maxSoftTokens;             ///< as is this.
    bool resizesOtherwise = false;                  ///< It has keys beyond those, or the limits give a size.
    bool takesEmbeddings = false;                   ///< --enable-mm-embeds
    bool needsWholeItems = false;                   ///< --disable-chunked-mm-input
    Bytes frontendBytes; ///< What the API servers take of the card to decode video, if the model is multimodal.

    friend bool operator==(const MultimodalOptions&, const MultimodalOptions&) = default;
};

/// Throws InputError.
[[nodiscard]] MultimodalOptions readMultimodalOptions(FlagValues& flags, const Environment& environment,
                                                      Release release, Count dataParallel);

} // namespace kvatlas
