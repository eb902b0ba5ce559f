#include "engines/sglang/memory/rank_weights.h"

#include "base/scan.h"
#include "engines/sglang/configs/architectures.h"
#include "model/weights/named_methods.h"

namespace kvatlas::sglang {
namespace {

/// The names in layers/quantization/__init__.py that are SGLang's own, and then those that engines share.
std::optional<MethodBits> bitsOfMethod(std::string_view method) {
    if (method == "w8a8_fp8")
        return MethodBits{8, 8, Quantized::OnLoad};
    if (method == "mxfp8")
        return MethodBits{mxfp8Bits, mxfp8Bits, Quantized::OnLoad};
    if (scan::isAmong(method, {"w8a8_int8", "blockwise_int8", "modelopt_fp8"}))
        return MethodBits{8, 8, Quantized::InCheckpoint};
    return usualBitsOf(method);
}

/// For the kernels that arg_groups/model_overrides/ picks: Mxfp4MoEMethod.create_weights in
/// layers/quantization/mxfp4.py, and FusedMoE in layers/moe/fused_moe_triton/layer.py for flashinfer_trtllm.
ExpertPadding expertPaddingOf(const RuntimeContext& context) {
    const Sm sm = context.sm();
    if (context.weights.quantization.method.ends_with("mxfp4")) {
        const bool usesMarlin = sm == Sm::Sm90 && context.has(Change::MarlinForGptOss);
        return usesMarlin || sm >= Sm::Sm100 ? ExpertPadding{128, 256, 256} : ExpertPadding{64, 1, 1};
    }
    const std::string& name = context.model.architecture;
    const bool usesTrtllm = sm == Sm::Sm100 && context.args.graphs.moeA2aBackend == "none" &&
                            !context.args.weights.picksExpertKernels &&
                            (name.starts_with("NemotronH") || name.starts_with("Qwen3Moe") ||
                             name.starts_with("Qwen3Next") || name.starts_with("Qwen3_5Moe"));
    return {.width = usesTrtllm ? 128U : 1U};
}

/// Of the classes in models/, only Llama 4's leaves its towers out when the server takes no images, and Gemma 4's
/// builds them on the first stage alone.
bool loadsTowers(const RuntimeContext& context, LayerRange range) {
    const ModelShape& model = context.model;
    if (range.first > 0 && model.architecture.starts_with("Gemma4"))
        return false;
    return !context.args.languageOnly && !context.args.languageModelOnly &&
           (model.isMultimodal || !model.architecture.starts_with("Llama4"));
}

WeightShard shardOn(const RuntimeContext& context, LayerRange range) {
    const WeightSpec& weights = context.weights;
    const ServerArgs& args = context.args;
    const ParallelArgs& parallel = args.parallel;
    const Count copies = parallel.tpSize / parallel.attnTpSize();
    // An all-to-all backend spreads the experts over all ranks, and leaves the shared ones whole.
    const bool dispatches = args.graphs.moeA2aBackend != "none";
    const Count depth = weights.layers.size();
    return {.firstLayer = std::min(range.first, depth),
            .endLayer = range.end == context.model.layers ? depth : std::min(range.end, depth),
            .tensorRanks = parallel.tpSize,
            .attentionCopies = takesAttentionDp(context.model.architecture) ? copies : 1,
            .headCopies = parallel.enableDpLmHead ? copies : 1,
            .denseCopies = parallel.moeDenseTpSize == 1U ? parallel.tpSize : 1,
            .sharedCopies = dispatches ? parallel.tpSize : 1,
            .expertRanks = std::max<Count>(parallel.tpSize / parallel.moeDpSize, 1),
            .wholeExperts = dispatches || parallel.epSize * parallel.moeDpSize == parallel.tpSize,
            .spareExperts = args.weights.redundantExperts,
            .loadsTowers = loadsTowers(context, range),
            .towerRanks = args.weights.replicatesTowers ? 1 : parallel.attnTpSize(),
            .loadsHead = context.model.isGeneration || context.model.architecture.ends_with("ForCausalLM"),
            .padding = expertPaddingOf(context),
            .elementSize = sizeOf(context.model.dtype)};
}

/// An EAGLE draft builds embeddings and a head, and swaps them for the target's: init_lm_head in
/// speculative/eagle_worker_v2.py. EAGLE-3 keeps its smaller head.
Guess draftBytes(const RuntimeContext& context, WeightShard shard) {
    using enum SpeculativeAlgorithm;
    const SpeculativeAlgorithm algorithm = context.speculation ? context.speculation->algorithm : Eagle;
    const bool hasTables = algorithm == Standalone || !context.has(Change::DraftSharesTablesEarly);
    const ModelShape& draft = context.draft.value();
    const bool isOwn = draft.spec == context.model.spec;
    const WeightSpec& weights = isOwn ? context.weights : draft.spec->weights;
    shard.endLayer = weights.layers.size();
    shard.firstLayer = isOwn ? shard.endLayer : 0;
    shard.loadsDraftLayers = isOwn;
    shard.loadsTowers = shard.loadsEmbeddings = shard.loadsHead = false;
    const double layers = shardBytes(weights, shard).total();
    const double table =
        (shard.elementSize * context.weights.vocabulary * weights.width / shard.tensorRanks).toDouble();
    const double embeddings = hasTables ? table * static_cast<double>(shard.attentionCopies) : 0;
    const double head = table * static_cast<double>(shard.headCopies);
    Guess bytes = Guess::within(layers, isOwn ? 0.95 : 0.8, 1.1) + Guess::exactly(embeddings);
    if (algorithm == Eagle3)
        return bytes + Guess{0, head / 4, head};
    return bytes + Guess::exactly(hasTables && !weights.tiedEmbeddings ? head : 0);
}

/// OffloaderV1 in utils/offloader.py moves whole parameters of the layers until it has passed its limit.
Guess offloadedOf(const WeightArgs& args, double layers) {
    if (args.offloadsGroups)
        return {0, 0, layers};
    const double limit = gibibytes(args.cpuOffloadGb);
    return {std::min(limit, layers), std::min(limit, layers), std::min(limit * 1.25, layers)};
}

} // namespace

WeightSpec weightSpecOf(const ModelSpec& model, const ServerArgs& args) {
    WeightSpec weights = model.weights;
    // The families' rules are those of vLLM's classes. Here, Gemma3TextScaledWordEmbedding in models/gemma3_causal.py
    // is not divided, in Gemma 4 either, and LlamaForCausalLM in models/llama.py builds its head on every stage.
    weights.leastExpertWidth = 0;
    weights.replicatesEmbeddings |=
        model.architecture.starts_with("Gemma3") || model.architecture.starts_with("Gemma4");
    weights.embedsOnEveryStage &= !model.architecture.starts_with("Gemma4");
    weights.headOnEveryStage |=
        scan::isAmong(model.architecture, {"LlamaForCausalLM", "MistralForCausalLM", "Phi3ForCausalLM"});
    const std::string& method = args.quantization;
    if (weights.quantization.method.empty() && !method.empty() && method != "unquant")
        applyMethod(method, bitsOfMethod(method), {.reachesTowers = false}, weights);
    return weights;
}

LoadedWeights rankWeights(const RuntimeContext& context, LayerRange range) {
    const WeightSpec& weights = context.weights;
    const WeightShard shard = shardOn(context, range);
    const bool isPaddingKnown = context.model.architecture == "GptOssForCausalLM" &&
                                !context.args.weights.picksExpertKernels && context.sm() <= Sm::Sm100;
    LoadedWeights loaded = countWeights({.model = *context.model.spec,
                                         .weights = weights,
                                         .card = context.card,
                                         .shard = shard,
                                         .pools = !context.model.isGeneration,
                                         .rotaryElement = sizeOf(DType::Float32),
                                         .isPaddingKnown = isPaddingKnown});
    // The embeddings of each layer are not divided either.
    if (const std::string& name = context.model.architecture;
        name.starts_with("Gemma3n") || name.starts_with("Gemma4")) {
        const double whole = weights.otherParameters * shard.elementSize.toDouble();
        loaded.bytes = loaded.bytes + Guess::exactly(whole - whole / static_cast<double>(shard.tensorRanks));
    }
    if (context.draft && context.draft->spec && range.end == context.model.layers)
        loaded.add(draftBytes(context, shard), "the draft's weights", byOneStart);
    const WeightArgs& args = context.args.weights;
    if (args.hasLora)
        loaded.add({0, 0, 0.1 * loaded.bytes.likely}, "the size of the LoRA pool", byOneStart);
    if (args.offloadsGroups || args.cpuOffloadGb > 0)
        loaded.offload(offloadedOf(args, shardBytes(weights, shard).projections * loaded.scale.value_or(1)));
    return loaded;
}

} // namespace kvatlas::sglang
