#include "engines/vllm/worker/overhead.h"

#include "engines/vllm/config/model_runner.h"

#include <algorithm>
#include <cmath>

// No source gives these sizes. They are fitted to the logs in tests/goldens/budgets/published.json, and
// tests/engines/test_budget.py prints the error that remains. Few of those runs are of recent releases or of AMD's
// data-centre cards.
namespace kvatlas::vllm {
namespace {

bool hasPeers(const EngineArgs& args) {
    return args.parallel.tpSize * args.parallel.dpSize * args.parallel.pcpSize > 1;
}

bool usesFlashInfer(const VllmConfig& config) {
    const auto usesWorkspace = [](const std::optional<Backend>& backend) {
        return backend && backend->usesFlashInferWorkspace;
    };
    return usesWorkspace(config.layers.backend) ||
           std::ranges::any_of(config.layers.each, usesWorkspace, &AttentionLayer::backend);
}

/// The builders of attention metadata allocate these once there is a cache. VLLM_FLASHINFER_WORKSPACE_BUFFER_SIZE is
/// 394 MiB, and sparse MLA expands five requests of the longest length.
Guess attentionWorkspace(const VllmConfig& config) {
    Guess workspace = usesFlashInfer(config) ? inGibibytes(0, 0.39, 0.8) : Guess{};
    if (config.model.traits.sparse)
        workspace.most += 5 * static_cast<double>(config.maxModelLen) * 576 * 2;
    return workspace;
}

/// Whether determine_available_memory in v1/worker/gpu_worker.py takes the graphs out of the budget.
bool countsGraphs(const VllmConfig& config) {
    if (config.isExtensible)
        return true;
    return config.args.envs.estimatesGraphs.value_or(config.has(Change::GraphsInBudget)) &&
           (config.has(Change::GraphEstimateInRunnerV2) || !usesModelRunnerV2(config)) &&
           (config.has(Change::GraphEstimateOnRocm) || config.card.platform == Platform::Cuda);
}

// _set_cudagraph_sizes in config/vllm.py
double largestGraph(const VllmConfig& config) {
    const bool isLarge = config.generation() == 10 && config.has(Change::LargerGraphsOnBlackwell);
    const Count decoded = std::min<Count>(config.scheduler.maxNumSeqs, 1024) * (1 + config.draftTokens());
    // A class can ask for its own, as GptOssForCausalLMConfig in model_executor/models/config.py does.
    const Count usual = config.model.traits.largestGraph.value_or(std::min<Count>(2 * decoded, isLarge ? 1024 : 512));
    return static_cast<double>(std::min(config.args.compilation.maxCudagraphCaptureSize.value_or(usual),
                                        config.scheduler.maxNumBatchedTokens));
}

double capturedBytes(const VllmConfig& config) {
    const EngineArgs& args = config.args;
    const double depth = static_cast<double>(config.model.depth) / static_cast<double>(args.parallel.ppSize);
    double graphs = gibibytes(0.04 + 0.55 * largestGraph(config) / 512 * std::sqrt(depth / 32));
    // Whole decode steps are captured only up to the number of requests.
    graphs *= config.scheduler.maxNumSeqs > 256 ? 1.4 : 1;
    graphs *= config.model.weights.hasExperts() ? 1.3 : 1;
    graphs *= args.lora ? 2 : 1;
    return graphs;
}

} // namespace

Guess libraryMemory(const VllmConfig& config) {
    const Accelerator& card = config.card;
    if (card.platform == Platform::Ascend) // At first vllm-ascend counted all that was in use, its context too.
        return inGibibytes(0, 0.16, config.has(Change::AscendMemoryProfiling) ? 0.8 : 3);
    if (card.platform == Platform::Rocm) // Builds of ROCm differ by this much on one card.
        return inGibibytes(0.1, card.memory > GiB * 60 ? 0.9 : 0.5, 3.2);
    if (card.sharesHostMemory()) // Whatever the host allocates meanwhile counts as the engine's.
        return inGibibytes(0, 2, 6);
    // profile_cudagraph_memory captures some graphs on trial, which leaves memory behind.
    const bool triesGraphs = config.has(Change::GraphEstimate) && !config.args.compilation.enforceEager;
    Guess memory = !triesGraphs           ? inGibibytes(0, 0.08, 0.9)
                   : card.capability < 90 ? inGibibytes(0, 0.12, 0.95)
                                          : inGibibytes(0.05, 0.25, 1.1);
    // With sleep mode's allocator, memory_profiling in utils/mem_utils.py could find the non-torch memory negative.
    if (config.args.model.enableSleepMode && !config.has(Change::TotalConsumedMemory))
        memory.least -= gibibytes(4);
    return memory;
}

Guess communicatorMemory(const VllmConfig& config) {
    const Accelerator& card = config.card;
    const EngineArgs& args = config.args;
    if (!hasPeers(args))
        return args.parallel.ppSize > 1 ? inGibibytes(0, 0, card.hasNvSwitch() ? 1.5 : 0.4) : Guess{};
    if (card.platform == Platform::Ascend)
        return inGibibytes(0, 0.8, 3);
    if (card.platform == Platform::Rocm)
        return card.memory > GiB * 60 ? inGibibytes(0, 1.2, 5) : inGibibytes(0, 0, 0.5);
    if (!config.has(Change::SnapshotAfterNccl))
        return card.hasNvSwitch() ? inGibibytes(0.3, 1.5, 4.5) : inGibibytes(0, 0.3, 1.5);
    if (!card.hasNvSwitch())
        return inGibibytes(0, 0.05, 0.6);
    // enable_allreduce_rms_fusion in config/vllm.py: the fused kernel has a workspace of FlashInfer's.
    if (!config.has(Change::FusedAllReduce) || args.compilation.enforceEager || args.parallel.tpSize == 1)
        return inGibibytes(0, 0.45, 2);
    return config.has(Change::SmallerAllReduceWorkspace) ? inGibibytes(0.2, 1.1, 2.5) : inGibibytes(0.3, 1.85, 2.5);
}

Guess runnerMemory(const VllmConfig& config, LayerRange range) {
    const WeightSpec& weights = config.model.weights;
    Guess memory;
    // The indexer gathers the keys of 40 requests of the longest length, 132 bytes each.
    if (config.model.traits.sparse && config.isOnGpu() && config.has(Change::IndexerWorkspace))
        memory = Guess::within(40 * 132 * static_cast<double>(config.maxModelLen), 0, 1.1);
    if (config.args.lora)
        memory.most += gibibytes(0.5);
    // The rest is counted only as part of all that the card has lost: PyTorch's part-used segments, and Model Runner
    // V2's int32 count of each token for each request.
    if (!config.has(Change::TotalConsumedMemory) || !config.isOnGpu())
        return memory;
    const bool countsTokens = usesModelRunnerV2(config) && !config.isPooling() && range.end == config.model.depth;
    const double tokenCounts =
        countsTokens ? 4 * static_cast<double>(config.scheduler.maxNumSeqs) * static_cast<double>(weights.vocabulary)
                     : 0;
    return memory + Guess::within(tokenCounts, 0.9, 1.1) + inGibibytes(0, 0.05, 0.6);
}

double graphsBeyondBudget(const VllmConfig& config) {
    const bool isLeftOut = config.isOnGpu() && !config.args.compilation.enforceEager && !countsGraphs(config);
    return isLeftOut ? capturedBytes(config) : 0;
}

Guess graphMemory(const VllmConfig& config) {
    const EngineArgs& args = config.args;
    if (args.compilation.enforceEager)
        return {};
    // vllm-ascend's releases leave them out, but builds between those have estimated them.
    if (!config.isOnGpu())
        return {0, 0, config.has(Change::AscendGraphEstimate) ? gibibytes(1) : 0};
    if (!countsGraphs(config))
        return {};
    const double graphs = capturedBytes(config);
    const double most = config.model.weights.hasExperts() && hasPeers(args) ? 3 : 2;
    return Guess::within(graphs, 0.2, most) + (config.isExtensible ? Guess{} : attentionWorkspace(config));
}

Guess warmUpMemory(const VllmConfig& config) {
    // On Blackwell, FlashInfer tunes the experts' kernels and keeps their workspaces.
    const bool tunes = config.model.weights.hasExperts() && config.card.capability >= 100;
    return attentionWorkspace(config) + (tunes ? inGibibytes(0, 0.4, 3) : inGibibytes(0, 0.05, 0.4));
}

Guess contextMemory(const VllmConfig& config) {
    const Accelerator& card = config.card;
    if (card.sharesHostMemory())
        return inGibibytes(3, 7, 12);
    Guess context = card.memory < GiB * 23 ? inGibibytes(0.1, 0.25, 0.5) : inGibibytes(0.35, 0.5, 0.7);
    if (card.name.starts_with("rtx-") || card.name.starts_with("radeon-")) // It may drive a desktop too.
        context.most += gibibytes(0.7);
    if (!hasPeers(config.args) && config.args.parallel.ppSize == 1)
        return context;
    const bool isSwitched = card.hasNvSwitch() || (card.platform == Platform::Rocm && card.memory > GiB * 60);
    return context + (isSwitched ? inGibibytes(0.3, 1.5, 3) : inGibibytes(0.1, 0.4, 1.5));
}

} // namespace kvatlas::vllm
