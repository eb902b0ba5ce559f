#include "engines/vllm/model_loader/lora_slots.h"

#include "model/weights/module_names.h"

// create_lora_weights of each class in lora/layers.
namespace kvatlas::vllm {
namespace {

/// The elements of one slot's lora_a and lora_b, at a LoRA rank of 1. `share` is this worker's part of the matrix.
double loraColumns(const Matrix& share, const LoraArgs& lora, const VllmConfig& config) {
    const bool isOfExperts = isExpert(share.module);
    const bool isCut = lora.isFullySharded && !(isOfExperts && config.args.parallel.enableExpertParallel);
    const auto ranks = static_cast<double>(isCut ? config.args.parallel.tpSize : 1);
    double a = share.inputs * static_cast<double>(share.slices) / (share.split == ShardAxis::Outputs ? ranks : 1);
    double b = share.outputs / (share.split == ShardAxis::Inputs ? ranks : 1);
    if (isOfExperts && lora.sharesExpertFactors)
        (share.module == Module::ExpertDown ? b : a) /= share.copies;
    else if (share.module == Module::ExpertGate && config.model.weights.adapters.fusesExperts &&
             !lora.mixesExpertFormats)
        a = 0;
    return (a + b) * share.copies;
}

} // namespace

double loraSlotBytes(const VllmConfig& config, WeightShard shard) {
    if (!config.args.lora)
        return 0;
    const LoraArgs& lora = *config.args.lora;
    const WeightSpec& weights = config.model.weights;
    const auto isWrapped = [&](Module module) {
        return (lora.targets.empty() ? module != Module::Other : isLoraTarget(module, lora.targets)) &&
               (!isExpert(module) || config.has(Change::LoraOnExperts));
    };
    double values = 0;
    const auto add = [&](const Matrix& matrix) {
        const Count rank = isExpert(matrix.module) ? lora.expertRank.value_or(lora.rank) : lora.rank;
        if (isWrapped(matrix.module))
            values += loraColumns(shareOf(matrix, weights, shard), lora, config) * static_cast<double>(rank);
    };
    shard.loadsDraftLayers = false;
    forEachMatrix(weights, shard, add);
    if (lora.wrapsTowers && shard.loadsTowers)
        std::ranges::for_each(weights.towers.matrices, add);
    // Every rank holds the factors of the whole vocabulary.
    if (weights.adapters.wrapsEmbeddings &&
        (!config.has(Change::LoraEmbeddingsOnRequest) || lora.wrapsEmbeddings || !lora.targets.empty())) {
        const auto vocabulary = static_cast<double>(weights.vocabulary);
        if (shard.firstLayer == 0)
            add({Module::Embedding, vocabulary, static_cast<double>(weights.width)});
        if (shard.loadsHead && shard.endLayer == weights.layers.size())
            add({Module::Head, static_cast<double>(weights.width), vocabulary});
    }
    return values * ((lora.hasOwnDtype ? Bytes(2) : shard.elementSize) * lora.maxLoras).toDouble();
}

} // namespace kvatlas::vllm
