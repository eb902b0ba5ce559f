#pragma once

#include "engine/guess.h"
#include "engine/parallelism.h"

// The parts of the profile run and of the warm-up, each at its own peak. No two of them are alive at once.
namespace kvatlas {

struct EncoderPeak {
    Guess running;
    Guess outputs; ///< They stay in the encoder cache while the layers and the sampler run.
};

/// What one more token adds in a layer, experts aside.
[[nodiscard]] double layerBytesPerToken(const Deployment& deployment);

/// A full batch in the widest layer, experts aside. The profile run skips attention and the scan of a state.
[[nodiscard]] Guess layerPeak(const Deployment& deployment);

/// What attention or a scan adds to that in a real step.
[[nodiscard]] Guess mixerPeak(const Deployment& deployment);

/// One float32 copy of every request's logits. Zero on a stage that does not sample.
[[nodiscard]] double logitBytes(const Deployment& deployment, LayerRange range);

/// Sampling for every request. Zero on a stage that does not sample.
[[nodiscard]] Guess samplerPeak(const Deployment& deployment, LayerRange range);

/// Prompt logprobs, which only the warm-up of an extensible cache asks for.
[[nodiscard]] Guess promptLogprobsPeak(const Deployment& deployment, LayerRange range);

/// What torch.compile takes while it times its kernels. With a warm compile cache it is zero.
[[nodiscard]] Guess compilePeak(const Deployment& deployment, LayerRange range);

[[nodiscard]] EncoderPeak encoderPeak(const Deployment& deployment, LayerRange range);

} // namespace kvatlas
