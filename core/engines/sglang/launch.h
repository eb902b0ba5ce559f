#pragma once

#include "engines/sglang/args/server_args.h"
#include "engines/sglang/configs/model_shape.h"
#include "plan/accelerator.h"

namespace kvatlas::sglang {

/// The card's generation, as is_sm90_supported and its like in utils/device.py tell them apart.
enum class Sm { Sm75, Sm80, Sm90, Sm100, Sm120 };

/// What a start begins from.
struct Launch {
    Version version;
    Accelerator card;
    ServerArgs args;
    ModelShape model;
    /// The draft worker's model: the one that the flags name, or else the checkpoint's own prediction layers.
    std::optional<ModelShape> draft;
    WeightSpec weights;                  ///< The model's, with --quantization.
    std::optional<PoolCounts> runCounts; ///< What this very launch had in a log, in place of what its budget gives.

    [[nodiscard]] bool has(Change change) const { return version.has(change); }
    [[nodiscard]] Sm sm() const;
};

[[nodiscard]] Accelerator cardOf(const Scenario& scenario);

/// The first stage: the flags parsed, and the model and its draft read. Throws InputError, also for what kvatlas does
/// not model.
[[nodiscard]] Launch readLaunch(const Scenario& scenario, const Version& version);

} // namespace kvatlas::sglang
