#include "engine/memory_use.h"

#include "engine/profile.h"
#include "model/weight_shard.h"

// The figures here come from published start-up logs; docs/budget.md has their sources and the error that remains.
namespace kvatlas {
namespace {

double gibibytes(double count) {
    return count * GiB.toDouble();
}

Guess inGibibytes(double least, double likely, double most) {
    return {gibibytes(least), gibibytes(likely), gibibytes(most)};
}

bool loadsTowers(const Deployment& deployment, LayerRange range) {
    const bool onEveryStage = deployment.engine.vllm < Release{0, 33, 0};
    return deployment.model.weights.hasTowers && !deployment.options.textOnly && (onEveryStage || range.first == 0);
}

WeightShard shardOf(const Deployment& deployment, LayerRange range) {
    const ServeOptions& options = deployment.options;
    WeightShard shard{.firstLayer = range.first,
                      .endLayer = range.end,
                      .tensorRanks = options.tensorParallel,
                      .expertRanks = options.tensorParallel * options.dataParallel * options.prefillContextParallel,
                      .wholeExperts = options.expertParallel,
                      .spareExperts = options.spareExperts,
                      .loadsTowers = loadsTowers(deployment, range),
                      .elementSize = sizeOf(deployment.dtype)};
    const std::string& method = deployment.model.weights.quantization.method;
    const int capability = deployment.accelerator.capability;
    if (method == "mxfp4") {
        shard.expertWidthStep = capability == 90 ? 64 : 128;
        shard.modelWidthStep = capability == 90 ? 1 : 256;
    } else if (method.empty() && deployment.dtype == DType::BFloat16 && deployment.engine.vllm >= Release{0, 31, 0}) {
        shard.expertWidthStep = capability == 100 ? 128 : capability == 90 ? 32 : 1;
    }
    return shard;
}

/// It runs on the last pipeline stage.
Guess guessDraftWeights(const Deployment& deployment, LayerRange range) {
    if (!deployment.draft || range.end != deployment.model.depth)
        return {};
    const WeightSpec& weights = deployment.draft->model.weights;
    const Count ranks = deployment.options.tensorParallel;
    const Bytes element = sizeOf(deployment.dtype);
    Guess loaded = Guess::within(
        shardBytes(
            weights,
            {.endLayer = weights.layers.size(), .tensorRanks = ranks, .expertRanks = ranks, .elementSize = element}),
        0.9, 1.1);
    // Only its weights tell whether a head has embeddings of its own.
    if (deployment.options.speculation.value().readsHiddenStates())
        loaded.most += (element * deployment.model.weights.vocabulary * weights.width / ranks).toDouble();
    return loaded;
}

Guess guessWeights(const Deployment& deployment, LayerRange range, std::optional<double> scale) {
    const WeightSpec& weights = deployment.model.weights;
    const WeightShard shard = shardOf(deployment, range);
    WeightShard unpadded = shard;
    WeightShard padded = shard;
    unpadded.expertWidthStep = unpadded.modelWidthStep = 1;
    // Which kernels run, and so how they pad, is open but for plain weights on NVIDIA's cards up to Hopper.
    const int capability = deployment.accelerator.capability;
    if (!weights.quantization.method.empty() || capability < 70 || capability > 90)
        padded.expertWidthStep = 128;
    const double measured = scale.value_or(1);
    const double fromConfig = weights.quantization.isKnown ? 1 : measured;
    // Which layers a quantised checkpoint leaves alone, and how its kernels repack it, a config tells only roughly.
    const double slack = weights.quantization.method.empty() || scale ? 1.02 : 1.06;
    Guess loaded{shardBytes(weights, unpadded) * std::min(measured, fromConfig) * 0.99,
                 shardBytes(weights, shard) * measured,
                 shardBytes(weights, padded) * std::max(measured, fromConfig) * slack};
    if (shard.loadsTowers)
        loaded.most += weights.towerParameters > 0 ? weights.towerParameters : gibibytes(2);
    const auto kept = [&](double bytes) { return std::max(bytes - gibibytes(deployment.options.cpuOffloadGib), 0.0); };
    return {kept(loaded.least), kept(loaded.likely), kept(loaded.most)};
}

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
    const std::optional<double> scale = checkpointScale(deployment.model.weights);
    return {.weights = guessWeights(deployment, range, scale) + guessDraftWeights(deployment, range),
            .followsCheckpoint = scale.has_value(),
            .activations = guessActivations(deployment, range),
            .workspaces = guessWorkspaces(deployment),
            .graphs = guessGraphs(deployment)};
}

} // namespace kvatlas
