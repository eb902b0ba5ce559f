#include "engine/loaded_weights.h"

#include "engine/profile.h"
#include "model/weight_shard.h"

namespace kvatlas {
namespace {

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

} // namespace

bool loadsTowers(const Deployment& deployment, LayerRange range) {
    const bool onEveryStage = deployment.engine.vllm < Release{0, 33, 0};
    return deployment.model.weights.hasTowers && !deployment.options.textOnly && (onEveryStage || range.first == 0);
}

LoadedWeights loadedWeights(const Deployment& deployment, LayerRange range) {
    const std::optional<double> scale = checkpointScale(deployment.model.weights);
    return {.bytes = guessWeights(deployment, range, scale) + guessDraftWeights(deployment, range),
            .followsCheckpoint = scale.has_value()};
}

void explainWeights(const Deployment& deployment, const LoadedWeights& loaded, Worksheet& sheet) {
    const ServeOptions& options = deployment.options;
    const WeightSpec& weights = deployment.model.weights;
    const Quantization& quantization = weights.quantization;
    const std::string storage = quantization.expertBits ? quantization.method : std::string(nameOf(deployment.dtype));
    deriveGuess(sheet, "Weights", loaded.bytes,
                fmt::format("this rank's share of about {:.2f} billion parameters in {}{}{}",
                            weights.parameters() / 1e9, storage,
                            loaded.followsCheckpoint ? ", scaled to the size of its files" : "",
                            options.cpuOffloadGib > 0 ? ", less --cpu-offload-gb" : ""));
    if (!quantization.isKnown && (quantization.isOnLoad || !loaded.followsCheckpoint)) {
        sheet.unmodelled(fmt::format("The size of {:.40} weights is not known, so they are counted unquantised and the "
                                     "budget is too low. Give --available-gib from a log.",
                                     quantization.method));
    }
    if (options.lora)
        sheet.unmodelled("The budget leaves out the memory that --enable-lora reserves for adapters.");
}

} // namespace kvatlas
