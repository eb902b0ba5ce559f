#include "engines/vllm/mamba/mamba_config.h"

#include <fmt/core.h>

namespace kvatlas::vllm {

void checkMambaKernels(const VllmConfig& config, Worksheet& sheet) {
    const MambaArgs& mamba = config.args.mamba;
    if (!mamba.ssuAlgorithm.empty() && mamba.backend != MambaBackend::FlashInfer) {
        sheet.refuse("flags_conflict", "--mamba-ssu-algorithm needs --mamba-backend flashinfer.",
                     "Add --mamba-backend flashinfer, or remove --mamba-ssu-algorithm.");
    }
    if (mamba.prefillBackend == MambaBackend::FlashInfer && config.generation() != 10) {
        sheet.refuse("backend_unsupported",
                     fmt::format("FlashInfer cannot prefill Mamba layers on the {}.", config.card.title),
                     "Remove --mamba-prefill-backend.");
    }
    if (mamba.roundsStochastically && config.ssmDtype() != DType::Float16 && !config.args.cache.quantizesState()) {
        sheet.refuse("flags_conflict", "Stochastic rounding needs the Mamba state in float16.",
                     "Add --mamba-ssm-cache-dtype float16.");
    }
}

void checkQuantizedState(const VllmConfig& config, Worksheet& sheet) {
    if (!config.args.cache.quantizesState())
        return;
    const MambaArgs& mamba = config.args.mamba;
    const auto require = [&](bool isMet, std::string_view what) {
        if (!isMet) {
            sheet.refuse("state_dtype_unsupported", fmt::format("An 8-bit Mamba state needs {}.", what),
                         "Remove --mamba-ssm-cache-dtype.");
        }
    };
    require(mamba.useReplaySsm && mamba.backend == MambaBackend::FlashInfer,
            "--use-replayssm and --mamba-backend flashinfer");
    require(mamba.prefillBackend == MambaBackend::Triton, "--mamba-prefill-backend triton");
    require(mamba.ssuAlgorithm.empty() || mamba.ssuAlgorithm == "auto", "--mamba-ssu-algorithm auto");
    require(config.dtype == DType::BFloat16, "a model that runs in bfloat16");
    // The layers check the rest as they are built, so a class without ReplaySSM is refused for that first.
    // _mamba_state_dtype in model_executor/layers/mamba/mamba_utils.py, and MambaMixer2.__init__ in mamba_mixer2.py
    if (config.model.state && config.model.traits.replaysState) {
        const auto* layer = std::get_if<Mamba2>(&*config.model.state);
        require(layer && layer->headSize == 64 && layer->stateSize == 128,
                "Mamba 2 layers with heads of 64 and a state size of 128");
    }
}

} // namespace kvatlas::vllm
