#pragma once

#include "base/arithmetic.h"

#include <string>

namespace kvatlas {

struct Deployment;
class Worksheet;

/// The attention kernels, as far as they shape the cache or limit what it can hold.
struct Backend {
    std::string_view title;
    bool blocksFirst = false;   ///< (blocks, 2, ...) in place of (2, blocks, ...).
    bool followsLayout = false; ///< If not, it is NHD whatever is asked for.
    Count blockMultiple = 1;
    bool splitsContext = false; ///< Works with decode context parallelism.
    bool needsHeadsFirst = false;
};

/// The block size that vLLM's GPU platforms settle on, after any raise for a hybrid model.
void settleGpuBlockSize(Deployment& deployment);

/// Whether the V1 engine takes these settings; the reason if it does not.
[[nodiscard]] std::string gpuReasonForV0(const Deployment& deployment);

/// Also refuses what the backend cannot do for this model.
[[nodiscard]] Backend chooseGpuBackend(const Deployment& deployment, Worksheet& sheet);

} // namespace kvatlas
