#include "base/scan.h"
#include "engines/vllm/args/readers.h"

namespace kvatlas::vllm {
namespace {

/// MambaConfig.validate_backend_before takes the name in either case.
MambaBackend readMambaBackend(FlagValues& flags, std::string_view flag) {
    const std::optional<MambaBackend> backend =
        fromName<MambaBackend>(scan::lowered(flags.text(flag).value_or("triton")));
    if (!backend)
        flags.reject(flag, "triton or flashinfer");
    return *backend;
}

} // namespace

MambaArgs readMambaArgs(FlagValues& flags) {
    return {.backend = readMambaBackend(flags, "--mamba-backend"),
            .prefillBackend = readMambaBackend(flags, "--mamba-prefill-backend"),
            .ssuAlgorithm =
                flags.choice("--mamba-ssu-algorithm", {"auto", "simple", "vertical", "horizontal"}).value_or(""),
            .roundsStochastically = flags.isSet("--enable-mamba-cache-stochastic-rounding"),
            .useReplaySsm = flags.isSet("--use-replayssm"),
            .replayBufferLength = flags.count("--replayssm-buffer-len", maxBlockSize).value_or(16)};
}

} // namespace kvatlas::vllm
