#include "engines/vllm/worker/expert_workspace.h"

#include <algorithm>
#include <cmath>
#include <utility>

// The shapes are those of workspace_shapes in model_executor/layers/fused_moe/experts. No published log
// has an all-to-all backend, so those terms rest on the source alone.
namespace kvatlas::vllm {
namespace {

/// One rank's experts, in bytes where they are widths.
struct ExpertShape {
    double input = 0;
    double inner = 0; ///< This rank's share of an expert's width.
    double count = 0; ///< Over all ranks.
    double perToken = 0;
    double ranks = 1;
    double tokens = 0;    ///< Of one batch.
    double allTokens = 0; ///< Of every data-parallel rank's batch.

    /// One token at one expert: the two projections' outputs, and the activation between them.
    [[nodiscard]] double row() const { return std::max(2 * inner, input) + std::max(inner, input); }
};

ExpertShape expertShape(const VllmConfig& config) {
    const WeightSpec& weights = config.model.weights;
    const EngineArgs& args = config.args;
    const double element = sizeOf(config.dtype).toDouble();
    ExpertShape shape{.input = element * static_cast<double>(weights.width),
                      .perToken = static_cast<double>(weights.expertsPerToken),
                      .ranks = static_cast<double>(args.parallel.tpSize * args.parallel.dpSize),
                      .tokens = static_cast<double>(config.scheduler.maxNumBatchedTokens)};
    for (const LayerWeights& layer : weights.layers) {
        shape.inner = std::max(shape.inner, element * static_cast<double>(layer.expertWidth));
        shape.count = std::max(shape.count, layer.expertCount + args.parallel.numRedundantExperts);
    }
    shape.inner /= args.parallel.enableExpertParallel ? 1 : shape.ranks;
    shape.allTokens = shape.tokens * static_cast<double>(args.parallel.dpSize);
    return shape;
}

double inOneChunk(const VllmConfig& config, double tokens) {
    const std::optional<Count> chunk = config.args.envs.expertChunk;
    return chunk ? std::min(tokens, static_cast<double>(*chunk)) : tokens;
}

/// The workspace for one token at one expert, in the kernels that are likely to run. ExpertShape::row is Triton's.
Guess kernelRow(const VllmConfig& config, const ExpertShape& shape) {
    const Quantization& quantization = config.model.weights.quantization;
    const int capability = config.card.capability;
    // triton_kernels keeps only the activation.
    if (quantization.method == "mxfp4" && capability >= 90)
        return {shape.inner, shape.inner, shape.row()};
    // AITER adds each expert's output straight into the result.
    if (config.card.platform == Platform::Rocm)
        return {shape.inner, shape.row(), shape.row() * 1.1};
    // FlashInfer, and DeepGEMM with Fp8ExpertWorkspace, gather their input in fp8.
    const bool gathersFp8 =
        quantization.blockWidth > 1 && capability >= 90 && (config.has(Change::Fp8ExpertWorkspace) || capability > 90);
    return {shape.row() * (capability > 90 ? 0.5 : 0.7), shape.row() * (gathersFp8 ? 0.75 : 1),
            shape.row() * (gathersFp8 ? 1 : 1.1)};
}

ExpertWorkspace gatheredWorkspace(const VllmConfig& config, const ExpertShape& shape) {
    const bool gathers = config.args.parallel.dpSize > 1;
    return {.kept = kernelRow(config, shape) * (inOneChunk(config, shape.allTokens) * shape.perToken),
            .passing = Guess::within(gathers ? 2 * shape.allTokens * shape.input : 0, 0.5, 1.5),
            .settledBy = gathers && config.args.parallel.enableExpertParallel
                             ? "lower --max-num-batched-tokens, or use --all2all-backend deepep_low_latency"
                             : "lower --max-num-batched-tokens"};
}

/// DeepEP allocates one buffer for NVLink, and another once the ranks span nodes.
Guess deepEpBuffers(const VllmConfig& config, const ExpertShape& shape) {
    const double buffer = config.args.envs.deepEpBuffer.toDouble();
    return shape.ranks > 8 ? Guess{buffer, 2 * buffer + gibibytes(0.5), 2 * buffer + gibibytes(2)}
                           : Guess{buffer, buffer, buffer + gibibytes(0.5)};
}

ExpertWorkspace routedWorkspace(const VllmConfig& config, const ExpertShape& shape) {
    const EnvArgs& envs = config.args.envs;
    const double even = shape.allTokens * shape.perToken / shape.ranks;
    // The profile run's tokens are all alike, so all go to the same experts. The peak is in the layer where the most
    // of those lie on this rank.
    const double mostHits = std::min(shape.perToken, std::ceil(shape.count / shape.ranks));
    const auto hit = [&](double extra) { return std::min(mostHits, extra + 2 * shape.perToken / shape.ranks); };
    Guess rows = envs.randomizesInputs ? Guess{even, 2 * even, 4 * even}
                                       : Guess{std::min(1.0, hit(0)), hit(1.5), hit(3)} * shape.allTokens;
    if (envs.expertChunk) {
        // No more than a chunk is processed at once, and the profile run may allocate for a whole one.
        const double chunk = static_cast<double>(*envs.expertChunk) * shape.perToken;
        const double least = config.has(Change::ProfiledExpertChunk) ? chunk : 0;
        rows = {std::clamp(rows.least, least, chunk), std::clamp(rows.likely, least, chunk),
                std::clamp(rows.most, least, chunk)};
    }
    const Guess row = kernelRow(config, shape);
    const double received = envs.randomizesInputs ? std::min(2 * even, shape.allTokens) : shape.allTokens;
    return {.kept = Guess{rows.least * row.least, rows.likely * row.likely, rows.most * row.most} +
                    deepEpBuffers(config, shape),
            .passing = Guess::within(1.5 * received * shape.input, 0.3, 1.5),
            .settledBy = envs.randomizesInputs ? "lower --max-num-batched-tokens"
                                               : "set VLLM_RANDOMIZE_DP_DUMMY_INPUTS=1, or lower "
                                                 "--max-num-batched-tokens"};
}

ExpertWorkspace batchedWorkspace(const VllmConfig& config, const ExpertShape& shape) {
    const EnvArgs& envs = config.args.envs;
    const double rows =
        shape.count * static_cast<double>(envs.dispatchChunk.value_or(config.scheduler.maxNumBatchedTokens));
    const double workspace =
        rows * (std::max(2 * shape.inner, shape.input) + shape.inner) * (config.args.parallel.overlapsBatches ? 2 : 1);
    // DeepEP's get_low_latency_rdma_size_hint: two buffers to send from and two to receive in.
    const Guess buffers = Guess::within(4 * rows * shape.input + envs.deepEpBuffer.toDouble(), 0.4, 1.1);
    return {.kept = Guess::within(workspace, 0.9, 1.8) + buffers + inGibibytes(0, 0.5, 2),
            .passing = Guess::within(rows * shape.input, 0.5, 1.5),
            .settledBy = envs.dispatchChunk ? "lower VLLM_MOE_DP_CHUNK_SIZE" : "lower --max-num-batched-tokens"};
}

ExpertWorkspace dispatchedWorkspace(const VllmConfig& config, const ExpertShape& shape) {
    const EngineArgs& args = config.args;
    const bool dispatches = args.parallel.enableExpertParallel && args.parallel.dpSize > 1;
    // vllm-ascend picks its own way to dispatch.
    const Dispatch dispatch = !dispatches        ? Dispatch::Gathered
                              : config.isOnGpu() ? args.parallel.dispatch
                                                 : Dispatch::Other;
    if (dispatch == Dispatch::Batched)
        return batchedWorkspace(config, shape);
    if (dispatch == Dispatch::Routed)
        return routedWorkspace(config, shape);
    ExpertWorkspace workspace = gatheredWorkspace(config, shape);
    if (dispatch == Dispatch::Other) {
        workspace.kept.least /= shape.ranks;
        workspace.kept.most += 2 * shape.allTokens * shape.input + gibibytes(2);
        workspace.passing.least = 0;
        workspace.settledBy = "lower --max-num-batched-tokens";
    }
    return workspace;
}

} // namespace

ExpertWorkspace expertWorkspace(const VllmConfig& config) {
    const ExpertShape shape = expertShape(config);
    if (shape.inner == 0)
        return {};
    ExpertWorkspace workspace = dispatchedWorkspace(config, shape);
    // At first only ranks that exchange tokens kept the workspace between steps. vllm-ascend never does.
    const bool exchanges = config.args.parallel.enableExpertParallel && config.args.parallel.dpSize > 1;
    if (!config.isOnGpu() || (!config.has(Change::KeptExpertWorkspace) && !exchanges))
        workspace.passing = workspace.passing + std::exchange(workspace.kept, {});
    else if (config.args.parallel.dpSize == 1) // Some kernels allocate for themselves, and free it again.
        workspace.kept.least = 0;
    return workspace;
}

} // namespace kvatlas::vllm
