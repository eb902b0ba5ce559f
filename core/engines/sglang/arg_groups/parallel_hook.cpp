#include "engines/sglang/arg_groups/hooks.h"

#include <fmt/core.h>

namespace kvatlas::sglang {

void handleDataParallelism(Resolution& resolution) {
    ServerArgs& cfg = resolution.cfg;
    const ParallelArgs& parallel = cfg.parallel;
    if (parallel.attnDpSize > 1 && parallel.dpSize > 1)
        resolution.refuseConflict("--dp-size cannot be combined with --attn-dp-size.",
                                  "Remove --dp-size or --attn-dp-size.");
    if (parallel.tpSize % parallel.attnDpSize != 0) {
        resolution.refuseConflict(
            fmt::format("Attention DP of {} does not divide --tp-size {}.", parallel.attnDpSize, parallel.tpSize),
            "Use a --tp-size that is a multiple of it.");
    }
    if (parallel.enableDpLmHead && parallel.dpSize > 1)
        resolution.refuseConflict("--enable-dp-lm-head needs attention DP, and --dp-size alone gives replicas.",
                                  "Remove it.");
    // handle_context_parallelism
    if (parallel.moeDpSize > 1)
        resolution.refuseConflict("--moe-dp-size needs an --attn-cp-size of the same size.", "Remove --moe-dp-size.");

    if (parallel.attnDpSize > 1 && cfg.chunkedPrefillSize > 0) {
        *cfg.chunkedPrefillSize /= parallel.attnDpSize;
        resolution.why.chunk += fmt::format(", over {} attention-DP ranks", parallel.attnDpSize);
    }
}

} // namespace kvatlas::sglang
