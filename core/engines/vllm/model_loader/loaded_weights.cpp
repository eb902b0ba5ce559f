#include "engines/vllm/model_loader/loaded_weights.h"

#include "base/scan.h"
#include "engines/vllm/config/model_runner.h"
#include "engines/vllm/model_loader/lora_slots.h"
#include "engines/vllm/model_loader/online_quantization.h"
#include "engines/vllm/model_loader/weight_offload.h"
#include "model/weights/weight_shard.h"

#include <cmath>
#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

/// How the likely kernels pad the experts: mxfp4_round_up_hidden_size_and_intermediate_size and
/// unquantized_round_up_hidden_size_and_intermediate_size, in model_executor/layers/fused_moe/oracle.
ExpertPadding likelyPadding(const VllmConfig& config) {
    const WeightSpec& weights = config.model.weights;
    const Accelerator& card = config.card;
    const bool isMxfp4 = weights.quantization.method.ends_with("mxfp4");
    if (isMxfp4 && card.platform == Platform::Rocm)
        return {256, 256, 256};
    // On Blackwell, TRT-LLM's kernels run.
    if (isMxfp4 && config.generation() == 10 && !config.has(Change::NarrowerMxfp4Padding))
        return {256, 256, 256};
    // On Hopper, Triton's kernels pad as they swizzle.
    if (isMxfp4 && card.platform == Platform::Cuda)
        return {128, card.capability == 90 ? 128U : 256U, 256};
    if (weights.quantization.expertBits || config.dtype != DType::BFloat16 || !config.has(Change::PaddedPlainExperts))
        return {};
    // On Blackwell, TRT-LLM's kernels run only if the router renormalises its top-k weights.
    return {config.generation() == 10 && weights.renormalizes ? 128U : card.capability == 90 ? 32U : 1U};
}

/// _mark_tower_model in model_executor/models/interfaces.py
bool buildsTowers(const VllmConfig& config, LayerRange range) {
    return range.first == 0 || !config.has(Change::TowersOnFirstStage) || !usesModelRunnerV2(config);
}

WeightShard shardOf(const VllmConfig& config, LayerRange range) {
    const EngineArgs& args = config.args;
    const WeightSpec& weights = config.model.weights;
    const bool isWhole = args.multimodal.replicatesTowers && weights.towers.takesDataParallel;
    return {.firstLayer = range.first,
            .endLayer = range.end,
            .tensorRanks = args.parallel.tpSize,
            .expertRanks = args.parallel.tpSize * args.parallel.dpSize * args.parallel.pcpSize,
            .wholeExperts = args.parallel.enableExpertParallel,
            .spareExperts = args.parallel.numRedundantExperts,
            .loadsTowers = !(config.isTextOnly && weights.towers.canBeSkipped) && buildsTowers(config, range),
            .towerRanks = isWhole ? 1 : args.parallel.tpSize,
            .loadsHead = !config.isPooling(),
            .loadsDraftLayers = weights.loadsDraftLayers,
            .loadsNgrams = !args.offload.offloadsNgrams,
            .embedsForDraft = config.draftReadsHiddenStates() && config.has(Change::EmbeddingsBuiltForDraft),
            .padding = likelyPadding(config),
            .elementSize = sizeOf(config.dtype)};
}

/// Rows of a multiple of 512 bytes are spaced 256 further apart: _maybe_pad_weight in
/// model_executor/layers/fused_moe/unquantized_fused_moe_method.py, and _maybe_pad_fp8_weight in fp8_utils.py.
Guess rocmPadding(const VllmConfig& config, const WeightShard& shard, double scale) {
    const WeightSpec& weights = config.model.weights;
    const Quantization& quantization = weights.quantization;
    const bool padsFp8 = quantization.method == "fp8" || quantization.blockWidth > 1;
    double padding = 0;
    forEachMatrix(weights, shard, [&](const Matrix& matrix) {
        const Matrix share = shareOf(matrix, weights, shard);
        const bool isPadded = isExpert(matrix.module) ? matrix.bits.loaded == 0 : padsFp8 && matrix.bits.loaded == 8;
        const double row = share.inputs * (matrix.bits.loaded == 0 ? shard.elementSize.toDouble() : 1);
        padding += isPadded && std::fmod(row, 512) == 0 ? 256 * share.outputs * share.copies : 0;
    });
    // AITER shuffles the weights into new tensors. Logs show up to 4% more for quantised ones, from other copies.
    const double copies = quantization.method.empty() ? 0 : 0.04 * shardBytes(weights, shard).projections * scale;
    return Guess{0, config.args.attention.usesAiterMla ? 0 : padding, padding + copies} + inGibibytes(0, 0.07, 0.15);
}

Guess draftModelBytes(const VllmConfig& config, const WeightSpec& draft) {
    const Count ranks = config.args.parallel.tpSize;
    const WeightShard shard{.endLayer = draft.layers.size(),
                            .tensorRanks = ranks,
                            .expertRanks = ranks,
                            .loadsTowers = false,
                            .elementSize = sizeOf(config.dtype)};
    Guess bytes = Guess::within(shardBytes(draft, shard).total(), 0.8, 1.1);
    bytes.most += draft.rotaryValues * shard.elementSize.toDouble();
    // Only its checkpoint tells whether an EAGLE-style draft has embeddings of its own.
    if (config.draftReadsHiddenStates())
        bytes.most += (shard.elementSize * config.model.weights.vocabulary * draft.width / ranks).toDouble();
    return bytes;
}

} // namespace

bool loadsTowers(const VllmConfig& config, LayerRange range) {
    return config.model.weights.hasTowers && !config.isTextOnly && buildsTowers(config, range);
}

LoadedWeights loadedWeights(const VllmConfig& config, LayerRange range) {
    const WeightSpec& weights = config.model.weights;
    const WeightShard shard = shardOf(config, range);
    LoadedWeights loaded =
        countWeights({.model = config.model,
                      .weights = weights,
                      .card = config.card,
                      .shard = shard,
                      .pools = config.isPooling(),
                      .batchedTokens = config.scheduler.maxNumBatchedTokens,
                      .rotaryElement = config.card.platform == Platform::Tpu ? Bytes() : shard.elementSize});
    const double scale = loaded.scale.value_or(1);
    if (config.card.platform == Platform::Rocm)
        loaded.add(rocmPadding(config, shard, scale), "how ROCm's kernels pad the weights", byOneStart);
    // A draft that the engine refuses to load has no layers.
    if (config.draft && !config.draft->model.weights.layers.empty() && range.end == weights.layers.size())
        loaded.add(draftModelBytes(config, config.draft->model.weights), "the draft model's weights", byOneStart);
    loaded.adapters = loraSlotBytes(config, shard);
    loaded.add(Guess::within(loaded.adapters, 0.8, 1.1), "which modules the model's class gives LoRA slots",
               byOneStart);
    loaded.offload(offloadedBytes(config, shard, scale));
    return loaded;
}

void checkWeightFlags(const VllmConfig& config, Worksheet& sheet) {
    const std::string& method = config.args.model.quantization;
    const std::optional<Change> added = changeThatAddsMethod(method);
    if (added && !config.has(*added)) {
        sheet.refuse("dtype_unsupported",
                     fmt::format("vLLM {} does not know --quantization {}.", toText(config.version.release), method),
                     fmt::format("Use --quantization fp8, or vLLM {} or later.", toText(firstReleaseWith(*added))));
    }
    // _verify_quantization in config/model.py. Checkpoints of the methods not listed here override the flag.
    const std::string& stored = config.model.weights.quantization.method;
    const bool isPacked = stored == "awq" || stored == "gptq";
    const bool namesMethod = added || scan::isAmong(method, {"fp8", "awq", "awq_marlin", "gptq", "gptq_marlin",
                                                             "compressed-tensors", "bitsandbytes", "experts_int8"});
    if (namesMethod && (isPacked || scan::isAmong(stored, {"fp8", "compressed-tensors", "bitsandbytes"})) &&
        method != stored && !(isPacked && method.starts_with(stored))) {
        sheet.refuse("flags_conflict",
                     fmt::format("--quantization {} does not match the checkpoint, which is {}.", method, stored),
                     "Remove --quantization: vLLM reads the method from the config.");
    }
}

} // namespace kvatlas::vllm
