#include "engine/memory_use.h"

#include "engine/profile.h"

namespace kvatlas {
namespace {

/// The sampler sorts and masks float32 logits, and holds about this many copies of them at its peak.
constexpr double logitCopies = 9.5;

double gibibytes(double count) {
    return count * GiB.toDouble();
}

Guess guessWeights(const Deployment& deployment, LayerRange range) {
    const ServeOptions& options = deployment.options;
    const WeightSpec& weights = deployment.model.weights;
    const Bytes all = estimateWeights(weights, {.firstLayer = range.first,
                                                .endLayer = range.end,
                                                .tensorRanks = options.tensorParallel,
                                                .expertRanks = options.tensorParallel * options.dataParallel,
                                                .elementSize = sizeOf(deployment.dtype)});
    const Guess loaded = Guess::within(all.toDouble(), 0.99, weights.quantization.method.empty() ? 1.03 : 1.08);
    const auto kept = [&](double bytes) { return std::max(bytes - gibibytes(options.cpuOffloadGib), 0.0); };
    return {kept(loaded.least), kept(loaded.likely), kept(loaded.most)};
}

/// The profile run pushes one full batch through the layers and then samples, so its peak is the larger of the two.
Guess guessActivations(const Deployment& deployment, LayerRange range) {
    const double forward = activationsPerToken(deployment) * static_cast<double>(deployment.batchedTokens);
    const bool samples = range.end == deployment.model.depth && !deployment.pools();
    const Bytes logits =
        sizeOf(DType::Float32) * deployment.model.weights.vocabulary * (samples ? deployment.maxSequences : 0);
    const Guess peak = Guess::within(std::max(forward, logits.toDouble() * logitCopies), 0.5, 1.5);
    // An extensible cache keeps the peak free, and 1 GiB or three quarters of it more.
    const auto kept = [&](double bytes) {
        return bytes + (deployment.isExtensible ? std::max(gibibytes(1), bytes * 3 / 4) : 0);
    };
    return {kept(peak.least), kept(peak.likely), kept(peak.most)};
}

} // namespace

double activationsPerToken(const Deployment& deployment) {
    const WeightSpec& weights = deployment.model.weights;
    Count widest = 0;
    for (const LayerWeights& layer : weights.layers)
        widest = std::max(widest, layer.mlpWidth + weights.expertsPerToken * layer.expertWidth);
    return (sizeOf(deployment.dtype) * (4 * weights.width + 3 * widest / deployment.options.tensorParallel)).toDouble();
}

MemoryUse estimateMemoryUse(const Deployment& deployment, LayerRange range) {
    const ServeOptions& options = deployment.options;
    const bool communicates = options.tensorParallel * options.pipelineParallel * options.dataParallel > 1;
    const bool countsGraphs = deployment.engine.has(Rule::GraphsInBudget) && options.capturesGraphs;
    return {.weights = guessWeights(deployment, range),
            .activations = guessActivations(deployment, range),
            .outsideTorch = Guess::within(gibibytes(communicates ? 0.6 : 0.1), 0.3, 4),
            .graphs = Guess::within(gibibytes(countsGraphs ? 0.5 : 0), 0.2, 4)};
}

} // namespace kvatlas
