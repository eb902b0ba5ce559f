#include "engines/sglang/arg_groups/model_overrides.h"

#include "base/errors.h"
#include "base/text.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas::sglang {
namespace {

void checkClassBackends(const Resolution& resolution, const ModelOverrides& overrides) {
    const PhaseBackends& attention = resolution.cfg.attention;
    const auto takes = [&](const std::string& name) { return std::ranges::count(overrides.backends, name) > 0; };
    if (overrides.backends.empty() ||
        (overrides.checksPhases ? takes(attention.forPrefill()) && takes(attention.forDecode())
                                : takes(attention.both)))
        return;
    const std::vector<std::string> names(overrides.backends.begin(), overrides.backends.end());
    resolution.sheet.refuse("backend_unsupported",
                            fmt::format("{} needs one of these backends for both phases: {}.",
                                        resolution.model.architecture, joined(names, ", ")),
                            "Name one with --attention-backend, or remove the backend flags.");
}

} // namespace

void handleModelSpecificAdjustments(Resolution& resolution) {
    const std::string& architecture = resolution.model.architecture;
    const ModelOverrides& overrides = overridesOf(architecture);
    const ServerArgs& cfg = resolution.cfg;
    if (overrides.draftsWithManyLayers && cfg.speculativeAlgorithm == "EAGLE") {
        throw InputError(fmt::format("--speculative-algorithm: with EAGLE, SGLang gives {} a draft worker for each "
                                     "step, which kvatlas does not model; drop the flag to see the pools without it",
                                     architecture));
    }
    if (!overrides.takesAttentionDp && cfg.parallel.attnDpSize > 1) {
        resolution.sheet.refuse("model_unsupported", fmt::format("{} cannot run with attention DP.", architecture),
                                "Remove --attn-dp-size.");
    }

    const std::string_view backend = overrides.backend.on(resolution.sm);
    if (!backend.empty() && (overrides.yieldsToPhaseFlags ? cfg.attention.isUnset() : cfg.attention.both.empty()))
        resolution.setClassBackend(backend);
    if (overrides.adjust)
        overrides.adjust(resolution);
    checkClassBackends(resolution, overrides);

    handleMambaRadixCache(resolution, resolution.model.mamba ? overrides.mambaRadix : MambaRadixSupport::None);
    if (!cfg.envs.text("SGLANG_EMBEDDINGS_SPARSE_HEAD").empty())
        resolution.disableOverlap("SGLANG_EMBEDDINGS_SPARSE_HEAD");
}

void handleModelCapabilityAdjustments(Resolution& resolution) {
    if (resolution.model.isMultimodal && !overridesOf(resolution.model.architecture).chunksMedia) {
        resolution.cfg.chunkedPrefillSize = 0;
        resolution.why.chunk = "the model class cannot split an image";
    }
}

} // namespace kvatlas::sglang
