#include "engine/worker_overhead.h"

#include "engine/model_runner.h"
#include "engine/profile.h"

#include <algorithm>
#include <cmath>

// No source gives these sizes. They come from published logs; docs/budget.md has the error that remains.
namespace kvatlas {
namespace {

/// Hopper and Blackwell for data centres, whose ranks are joined by an NVLink switch.
bool multicasts(const Accelerator& card) {
    return card.capability >= 90 && card.capability < 110;
}

bool hasPeers(const ServeOptions& options) {
    return options.tensorParallel * options.dataParallel * options.prefillContextParallel > 1;
}

bool usesFlashInfer(const Deployment& deployment) {
    return deployment.backend.title.starts_with("FlashInfer") ||
           std::ranges::any_of(deployment.layerSetups,
                               [](const LayerSetup& setup) { return setup.backend.title.starts_with("FlashInfer"); });
}

/// The builders of attention metadata allocate these once there is a cache. VLLM_FLASHINFER_WORKSPACE_BUFFER_SIZE is
/// 394 MiB, and sparse MLA expands five requests of the longest length.
Guess attentionWorkspace(const Deployment& deployment) {
    Guess workspace = usesFlashInfer(deployment) ? inGibibytes(0, 0.39, 0.8) : Guess{};
    if (deployment.model.traits.sparse)
        workspace.most += 5 * static_cast<double>(deployment.maxModelLen) * 576 * 2;
    return workspace;
}

bool countsGraphs(const Deployment& deployment) {
    const Release release = deployment.engine.vllm;
    if (deployment.isExtensible)
        return true;
    // The second runner's profile_cudagraph_memory returns 0 until 0.29.
    return deployment.options.worker.estimatesGraphs.value_or(deployment.engine.has(Rule::GraphsInBudget)) &&
           (release >= Release{0, 29, 0} || usesFirstRunner(deployment)) &&
           (release >= Release{0, 26, 0} || deployment.accelerator.platform == Platform::Cuda);
}

// _set_cudagraph_sizes in vllm/config/vllm.py
double largestGraph(const Deployment& deployment) {
    const int capability = deployment.accelerator.capability;
    const bool isLarge = capability / 10 == 10 && deployment.engine.vllm >= Release{0, 28, 0};
    const Count decoded = std::min<Count>(deployment.maxSequences, 1024) * (1 + deployment.draftTokens());
    // GptOssForCausalLMConfig in vllm/model_executor/models/config.py asks for 1024, however few requests run.
    const Count usual = deployment.model.type == "gpt_oss" ? 1024 : std::min<Count>(2 * decoded, isLarge ? 1024 : 512);
    return static_cast<double>(
        std::min(deployment.options.worker.largestGraph.value_or(usual), deployment.batchedTokens));
}

double capturedBytes(const Deployment& deployment) {
    const ServeOptions& options = deployment.options;
    const double depth = static_cast<double>(deployment.model.depth) / static_cast<double>(options.pipelineParallel);
    double graphs = gibibytes(0.04 + 0.55 * largestGraph(deployment) / 512 * std::sqrt(depth / 32));
    // Whole decode steps are captured only up to the number of requests.
    graphs *= deployment.maxSequences > 256 ? 1.4 : 1;
    graphs *= deployment.model.weights.hasExperts() ? 1.3 : 1;
    graphs *= options.lora ? 2 : 1;
    return graphs;
}

} // namespace

Guess libraryMemory(const Deployment& deployment) {
    const Accelerator& card = deployment.accelerator;
    const Release release = deployment.engine.vllm;
    if (card.platform == Platform::Ascend) // Before 0.13 it counts all that is in use, its context too.
        return inGibibytes(0, 0.16, release < Release{0, 13, 0} ? 3 : 0.8);
    if (card.platform == Platform::Rocm) // Builds of ROCm differ by this much on one card.
        return inGibibytes(0.1, card.memory > GiB * 60 ? 0.9 : 0.5, 3.2);
    if (card.sharesHostMemory()) // Whatever the host allocates meanwhile counts as the engine's.
        return inGibibytes(0, 2, 6);
    // From 0.18 the trial capture of graphs leaves some behind.
    const bool triesGraphs = release >= Release{0, 18, 0} && !deployment.options.runsEagerly;
    Guess memory = !triesGraphs           ? inGibibytes(0, 0.08, 0.9)
                   : card.capability < 90 ? inGibibytes(0, 0.12, 0.95)
                                          : inGibibytes(0.05, 0.25, 1.1);
    // Sleep mode's allocator made the measure of memory outside PyTorch negative.
    if (deployment.options.sleeps && release < Release{0, 27, 0})
        memory.least -= gibibytes(4);
    return memory;
}

Guess communicatorMemory(const Deployment& deployment) {
    const Accelerator& card = deployment.accelerator;
    const ServeOptions& options = deployment.options;
    const Release release = deployment.engine.vllm;
    if (!hasPeers(options))
        return options.pipelineParallel > 1 ? inGibibytes(0, 0, multicasts(card) ? 1.5 : 0.4) : Guess{};
    if (card.platform == Platform::Ascend)
        return inGibibytes(0, 0.8, 3);
    if (card.platform == Platform::Rocm)
        return card.memory > GiB * 60 ? inGibibytes(0, 1.2, 5) : inGibibytes(0, 0, 0.5);
    // From 0.11 the worker measures the card after it has set NCCL up.
    if (release < Release{0, 11, 0})
        return multicasts(card) ? inGibibytes(0.3, 1.5, 4.5) : inGibibytes(0, 0.3, 1.5);
    if (!multicasts(card))
        return inGibibytes(0, 0.05, 0.6);
    // From 0.17 the compiler fuses all-reduce with the norm, in a workspace of FlashInfer's.
    if (release < Release{0, 17, 0} || options.runsEagerly || options.tensorParallel == 1)
        return inGibibytes(0, 0.45, 2);
    return release < Release{0, 21, 0} ? inGibibytes(0.3, 1.85, 2.5) : inGibibytes(0.2, 1.1, 2.5);
}

Guess runnerMemory(const Deployment& deployment, LayerRange range) {
    const Release release = deployment.engine.vllm;
    const WeightSpec& weights = deployment.model.weights;
    Guess memory;
    // The indexer gathers the keys of 40 requests of the longest length, 132 bytes each.
    if (deployment.model.traits.sparse && deployment.isOnGpu() && release >= Release{0, 13, 0})
        memory = Guess::within(40 * 132 * static_cast<double>(deployment.maxModelLen), 0, 1.1);
    if (deployment.options.lora)
        memory.most += gibibytes(0.5);
    // From 0.27 the worker counts all that the card has lost, with what PyTorch holds in part-used segments.
    if (release < Release{0, 27, 0} || !deployment.isOnGpu())
        return memory;
    const bool counts = !usesFirstRunner(deployment) && !deployment.pools() && range.end == deployment.model.depth;
    const double tokenCounts =
        counts ? 4 * static_cast<double>(deployment.maxSequences) * static_cast<double>(weights.vocabulary) : 0;
    return memory + Guess::within(tokenCounts, 0.9, 1.1) + inGibibytes(0, 0.05, 0.6);
}

double graphsBeyondBudget(const Deployment& deployment) {
    const bool isLeftOut = deployment.isOnGpu() && !deployment.options.runsEagerly && !countsGraphs(deployment);
    return isLeftOut ? capturedBytes(deployment) : 0;
}

Guess graphMemory(const Deployment& deployment) {
    const ServeOptions& options = deployment.options;
    if (options.runsEagerly)
        return {};
    // vllm-ascend's releases leave them out, but builds between those have estimated them.
    if (!deployment.isOnGpu())
        return {0, 0, deployment.engine.vllm >= Release{0, 17, 0} ? gibibytes(1) : 0};
    if (!countsGraphs(deployment))
        return {};
    const double graphs = capturedBytes(deployment);
    const double most = deployment.model.weights.hasExperts() && hasPeers(options) ? 3 : 2;
    return Guess::within(graphs, 0.2, most) + (deployment.isExtensible ? Guess{} : attentionWorkspace(deployment));
}

Guess warmUpMemory(const Deployment& deployment) {
    // On Blackwell, FlashInfer tunes the experts' kernels and keeps their workspaces.
    const bool tunes = deployment.model.weights.hasExperts() && deployment.accelerator.capability >= 100;
    return attentionWorkspace(deployment) + (tunes ? inGibibytes(0, 0.4, 3) : inGibibytes(0, 0.05, 0.4));
}

Guess contextMemory(const Deployment& deployment) {
    const Accelerator& card = deployment.accelerator;
    if (card.sharesHostMemory())
        return inGibibytes(3, 7, 12);
    Guess context = card.memory < GiB * 23 ? inGibibytes(0.1, 0.25, 0.5) : inGibibytes(0.35, 0.5, 0.7);
    if (card.name.starts_with("rtx-") || card.name.starts_with("radeon-")) // It may drive a desktop too.
        context.most += gibibytes(0.7);
    if (!hasPeers(deployment.options) && deployment.options.pipelineParallel == 1)
        return context;
    const bool isSwitched = multicasts(card) || (card.platform == Platform::Rocm && card.memory > GiB * 60);
    return context + (isSwitched ? inGibibytes(0.3, 1.5, 3) : inGibibytes(0.1, 0.4, 1.5));
}

} // namespace kvatlas
