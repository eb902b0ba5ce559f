#include "engine/backend_block_size.h"

#include "engine/layer_setup.h"
#include "engine/own_kernels.h"
#include "engine/profile.h"

#include <algorithm>
#include <fmt/core.h>
#include <numeric>

namespace kvatlas {
namespace {

/// The step in which its prefill kernels can save a state on the way; 0 if they cannot.
Count checkpointStep(const Deployment& deployment) {
    if (deployment.stateMode != StateMode::Align || !deployment.engine.has(Rule::StateCheckpoints) ||
        !deployment.model.stateRules.checkpoints)
        return 0;
    const auto from = [&](int minor, Count step) {
        return deployment.engine.kernels >= Release{0, minor, 0} ? step : 0;
    };
    return std::visit(
        Overloaded{[&](const KimiDelta&) { return from(29, 64); }, [&](const Mamba2&) { return from(32, 1); },
                   [&](const GatedDeltaNet&) {
                       return from(33, deployment.options.deltaPrefillBackend == "cutedsl" ? 0 : 64);
                   },
                   [&](const ShortConv&) { return from(35, 1); }, [&](const LinearAttention&) { return from(35, 1); },
                   [](const auto&) { return Count{0}; }},
        *deployment.model.state);
}

std::vector<const Backend*> backendsOf(const Deployment& deployment) {
    std::vector<const Backend*> backends;
    for (const LayerSetup& setup : deployment.layerSetups) {
        if (!setup.backend.title.empty())
            backends.push_back(&setup.backend);
    }
    return backends;
}

void takePreferredBlockSize(Deployment& deployment) {
    const Count usual = deployment.engine.has(Rule::LargerDefaultBlock) ? 64 : 16;
    deployment.setBlockSize(usual, "the default on a GPU");
    std::vector<const Backend*> backends = backendsOf(deployment);
    if (deployment.model.traits.hybrid && !deployment.engine.has(Rule::BackendStateStep))
        return;
    if (deployment.engine.kernels < Release{0, 31, 0} && !backends.empty())
        backends.resize(1);
    for (const Backend* backend : backends) {
        if (backend->preferredBlock > 0 || deployment.blockSize % backend->blockMultiple != 0) {
            deployment.setBlockSize(std::max(backend->preferredBlock, backend->blockMultiple),
                                    fmt::format("preferred by {}", backend->title));
        }
    }
}

/// platforms/cuda.py asks for capability 10.0 exactly, and from 0.13 for its family, which takes in the B300.
bool countsAsSm100(const Deployment& deployment) {
    const int capability = deployment.accelerator.capability;
    return capability == 100 || (capability / 10 == 10 && deployment.engine.kernels >= Release{0, 13, 0});
}

/// Until backends were asked, the platform guessed which would run a latent cache.
void forceLatentBlockSize(Deployment& deployment) {
    const std::string& asked = deployment.options.backend;
    const int capability = deployment.accelerator.capability;
    const auto force = [&](Count size, std::string_view title) {
        if (deployment.blockSize % size != 0)
            deployment.setBlockSize(size, fmt::format("forced for {}", title));
    };
    const bool picksFlashInfer = deployment.engine.kernels >= Release{0, 15, 0};
    if (deployment.model.traits.sparse)
        deployment.setBlockSize(64, "forced for FlashMLA sparse");
    else if ((asked.empty() || asked == "FLASHMLA") && capability / 10 == 9)
        force(64, "FlashMLA");
    else if (asked == "CUTLASS_MLA" || (asked.empty() && countsAsSm100(deployment) && !picksFlashInfer))
        force(128, "CUTLASS MLA");
    else if ((asked == "FLASHINFER_MLA" || (asked.empty() && countsAsSm100(deployment))) && deployment.blockSize != 32)
        force(64, "FlashInfer MLA");
}

Count stateStep(const Deployment& deployment) {
    const EngineProfile& engine = deployment.engine;
    if (!engine.has(Rule::BackendStateStep)) {
        if (deployment.isLatent())
            return deployment.options.backend == "CUTLASS_MLA" ? 128 : 64;
        const bool needs32 = countsAsSm100(deployment) && engine.kernels < Release{0, 14, 0} &&
                             std::get<Attention>(*deployment.model.attention).headSize == 256 &&
                             (deployment.options.backend.empty() || deployment.options.backend == "FLASHINFER");
        return needs32 ? 32 : 16;
    }
    const std::vector<const Backend*> backends = backendsOf(deployment);
    const Count step = std::max({deployment.blockSize, backends.empty() ? 1 : backends.front()->blockMultiple,
                                 Count{deployment.isLatent() && engine.has(Rule::LatentStateStep) ? 128U : 1U}});
    return std::lcm(step, engine.kernels >= Release{0, 33, 0} ? std::max<Count>(checkpointStep(deployment), 1) : 1);
}

/// What the engine takes one token of attention to need, as it fits the block to a state.
Bytes plannedTokenSize(const Deployment& deployment) {
    const CacheFormat& format = deployment.cacheFormat();
    const Bytes own = specInFormat(deployment.model.attention.value(), format, deployment).bytesPerToken();
    if (!deployment.draft || !deployment.engine.has(Rule::DraftSizesStatePage) || deployment.isLatent() ||
        format.sparesOuterLayers())
        return own;
    const std::optional<CacheKind>& kind = deployment.draft->model.attention;
    if (!kind || !std::holds_alternative<Attention>(*kind))
        return own;
    CacheSpec spec = specInFormat(*kind, format, deployment);
    if (deployment.options.speculation.value().tensorParallel == 1U)
        spec.heads = std::get<Attention>(*kind).kvHeads;
    return spec.bytesPerToken() > own ? commonMultiple(own, spec.bytesPerToken()) : own;
}

void raiseForState(Deployment& deployment) {
    const Bytes state = plannedStateSize(deployment);
    const Bytes perToken = plannedTokenSize(deployment);
    if (raiseForPackedState(deployment, state, perToken))
        return;
    Count step = stateStep(deployment);
    if (deployment.stateMode == StateMode::All) {
        // Mamba 2's config classes default to 256; Mamba 1's have no such key, and the engine takes 2,048.
        const Count usual = std::holds_alternative<Mamba1>(*deployment.model.state) ? 2048 : 256;
        const Count chunk = deployment.model.stateRules.chunk;
        step = std::lcm(step, deployment.options.stateBlockSize.value_or(chunk > 0 ? chunk : usual));
    }
    const Count needed = roundUp(ceilDiv(state.count(), perToken.count()), std::max<Count>(step, 1));
    deployment.fitBlockToState(needed, step, state, perToken);
    deployment.stateBlockSize = deployment.stateMode == StateMode::All ? needed : deployment.blockSize;
}

/// The first attention layer's backend sizes the shared page, by its customize_spec. That knows the backend's own
/// formats, whether or not this layer skips quantisation.
bool firstBackendKnowsFormat(const Deployment& deployment) {
    const CacheFormat& own = deployment.cacheFormat();
    const auto attends = [](const LayerSetup& setup) { return !setup.backend.title.empty(); };
    const LayerSetup& first = *std::ranges::find_if(deployment.layerSetups, attends);
    return first.format == &own ||
           (own.family == CacheFormat::Family::Nvfp4 && first.backend.title == flashInferTitle) ||
           (own.family == CacheFormat::Family::TokenScaled && first.backend.title == tritonTitle);
}

/// Sliding layers that skip quantisation share the page of the quantised ones, which must hold their smallest block.
void raiseForUnquantized(Deployment& deployment) {
    const Backend& first = *backendsOf(deployment).front();
    const CacheKind& kind = *deployment.model.attention;
    const Release release = deployment.engine.vllm;
    const CacheFormat& own = deployment.cacheFormat();
    const bool knowsFormat = release < Release{0, 29, 0} ? own.family != CacheFormat::Family::TurboQuant
                                                         : firstBackendKnowsFormat(deployment);
    const Bytes plain = specInFormat(kind, findCacheFormat("auto", release), deployment).bytesPerToken();
    const Bytes quantized =
        specInFormat(kind, knowsFormat ? own : findCacheFormat("fp8", release), deployment).bytesPerToken();
    if (plain <= quantized)
        return;
    const Bytes least = std::max(plain * first.blockMultiple, deployment.statePage.value_or(Bytes()));
    const Count step = std::max(first.blockMultiple, deployment.blockSize);
    deployment.setBlockSize(std::max(deployment.blockSize, roundUp(ceilDiv(least.count(), quantized.count()), step)),
                            "raised until a quantised page holds a block of an unquantised layer");
    deployment.windowPage = quantized * deployment.blockSize;
    if (deployment.statePage)
        deployment.statePage = deployment.windowPage;
}

} // namespace

void settleBackendBlockSize(Deployment& deployment) {
    const bool asksBackends = deployment.engine.has(Rule::BackendBlockSize);
    if (deployment.blockSize == 0 && asksBackends)
        takePreferredBlockSize(deployment);
    if (deployment.blockSize == 0)
        deployment.setBlockSize(16, "the default on a GPU");
    deployment.stateBlockSize = deployment.options.stateBlockSize.value_or(deployment.blockSize);
    if (deployment.model.traits.hybrid && deployment.model.attention && deployment.model.state)
        raiseForState(deployment);
    if (!asksBackends && deployment.isLatent() && deployment.accelerator.platform == Platform::Cuda)
        forceLatentBlockSize(deployment);
    if (!deployment.options.unquantizedLayers.empty() && deployment.engine.has(Rule::SmallWindowBlocks) &&
        !backendsOf(deployment).empty())
        raiseForUnquantized(deployment);
    deployment.savesCheckpoints = deployment.model.state && checkpointStep(deployment) > 0;
}

} // namespace kvatlas
