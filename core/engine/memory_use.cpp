#include "engine/memory_use.h"

#include "engine/profile.h"

#include <cmath>

// The figures here come from published start-up logs; docs/budget.md has their sources and the error that remains.
namespace kvatlas {
namespace {

/// For each token of the batch. It is kept from step to step, so it adds to any other peak.
double expertWorkspace(const Deployment& deployment) {
    const WeightSpec& weights = deployment.model.weights;
    const ServeOptions& options = deployment.options;
    Count widest = 0;
    for (const LayerWeights& layer : weights.layers)
        widest = std::max(widest, layer.expertWidth);
    if (widest == 0)
        return 0;
    const Count share = widest / (options.expertParallel ? 1 : options.tensorParallel * options.dataParallel);
    const Count columns = std::max(2 * share, weights.width) + std::max(share, weights.width);
    // Data-parallel ranks gather each other's tokens.
    return (sizeOf(deployment.dtype) * columns * weights.expertsPerToken).toDouble() *
           static_cast<double>(options.dataParallel);
}

double layerPeakPerToken(const Deployment& deployment) {
    const WeightSpec& weights = deployment.model.weights;
    Count widest = 0;
    for (const LayerWeights& layer : weights.layers)
        widest = std::max(widest, layer.mlpWidth);
    return (sizeOf(deployment.dtype) * (4 * weights.width + 3 * widest / deployment.options.tensorParallel)).toDouble();
}

double samplerPeak(const Deployment& deployment) {
    const WeightSpec& weights = deployment.model.weights;
    // So many copies of the float32 logits are alive at once. Before 0.17 it sorted them.
    const double copies = deployment.engine.vllm >= Release{0, 17, 0} ? 3.5 : 9.5;
    const Bytes logits = sizeOf(DType::Float32) * weights.vocabulary * deployment.maxSequences;
    return copies * logits.toDouble() +
           (sizeOf(deployment.dtype) * 2 * weights.width * deployment.batchedTokens).toDouble();
}

/// The profile run pushes one full batch through the layers and then samples, so its peak is the larger of the two.
Guess guessActivations(const Deployment& deployment, LayerRange range) {
    const auto tokens = static_cast<double>(deployment.batchedTokens);
    const bool samples = range.end == deployment.model.depth && !deployment.pools();
    const double passing = std::max(layerPeakPerToken(deployment) * tokens, samples ? samplerPeak(deployment) : 0);
    Guess peak = Guess::within(passing, 0.6, 1.4) + Guess::within(expertWorkspace(deployment) * tokens, 0, 1.5);
    // These depend on kernels that expand a latent context, scan states or encode the largest image.
    if (deployment.isLatent() || deployment.model.traits.hybrid)
        peak.most += gibibytes(4) / static_cast<double>(deployment.options.tensorParallel);
    if (loadsTowers(deployment, range))
        peak.most += gibibytes(3);
    // An extensible cache keeps the peak free, and 1 GiB or three quarters of it more.
    const auto kept = [&](double bytes) {
        return bytes + (deployment.isExtensible ? std::max(gibibytes(1), bytes * 3 / 4) : 0);
    };
    return {kept(peak.least), kept(peak.likely), kept(peak.most)};
}

Guess guessWorkspaces(const Deployment& deployment) {
    const Accelerator& card = deployment.accelerator;
    const auto* attention = deployment.model.attention ? std::get_if<Attention>(&*deployment.model.attention) : nullptr;
    const Bytes row = sizeOf(deployment.dtype) * (attention ? attention->headSize : 0);
    const double positions = row.toDouble() * static_cast<double>(deployment.model.context.positions.value_or(0));
    const Guess tables = Guess::within(positions, 0.5, 2);
    if (deployment.options.tensorParallel * deployment.options.dataParallel == 1)
        return tables + inGibibytes(0, 0.2, 0.6);
    // Cards behind an NVLink switch set aside buffers for multicast.
    const bool multicasts = card.capability == 90 || card.capability == 100;
    return tables + (multicasts ? inGibibytes(0.5, 2.1, 3.6) : inGibibytes(0.1, 0.5, 2));
}

Guess guessGraphs(const Deployment& deployment) {
    if (!deployment.engine.has(Rule::GraphsInBudget) || !deployment.options.capturesGraphs)
        return {};
    // One is captured for each batch size, up to twice the requests or 512.
    const double captured = std::clamp(static_cast<double>(deployment.maxSequences) / 256, 0.25, 1.0);
    return Guess::within(gibibytes(0.9) * captured, 0.4, 2.5);
}

} // namespace

double activationsPerToken(const Deployment& deployment) {
    return layerPeakPerToken(deployment) + expertWorkspace(deployment);
}

MemoryUse estimateMemoryUse(const Deployment& deployment, LayerRange range) {
    return {.weights = loadedWeights(deployment, range),
            .activations = guessActivations(deployment, range),
            .workspaces = guessWorkspaces(deployment),
            .graphs = guessGraphs(deployment)};
}

void explainProfile(const Deployment& deployment, const MemoryUse& use, Worksheet& sheet) {
    deriveGuess(sheet, "Activations", use.activations,
                fmt::format("the peak of running {} or of sampling for {}", counted(deployment.batchedTokens, "token"),
                            counted(deployment.maxSequences, "request")));
    deriveGuess(sheet, "Workspaces", use.workspaces, "those of libraries and communicators, and the position tables");
    if (use.graphs.likely > 0)
        deriveGuess(sheet, "Graphs", use.graphs, "this release sets their memory aside before it sizes the cache");
}

Guess estimateBudget(const Deployment& deployment, const MemoryUse& use, Bytes card) {
    const double allowed = card.toDouble() * deployment.utilization;
    const Guess used = use.weights.bytes + use.besideWeights();
    // In whole bytes, so that the parts of the device bar add up.
    const double likely = std::floor(use.weights.bytes.likely) + std::floor(use.besideWeights().likely);
    return {allowed - std::ceil(used.most), allowed - likely, allowed - std::min(used.least, likely)};
}

Guess keptOfLogged(const Deployment& /*deployment*/, const MemoryUse& /*use*/, Bytes /*card*/, double logged) {
    return {logged, logged, logged};
}

} // namespace kvatlas
