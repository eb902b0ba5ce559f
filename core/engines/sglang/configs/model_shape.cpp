#include "engines/sglang/configs/model_shape.h"

#include "base/scan.h"
#include "base/text.h"
#include "engines/sglang/configs/architectures.h"
#include "engines/sglang/configs/attention_shape.h"
#include "engines/sglang/configs/config_parser.h"
#include "engines/sglang/configs/context_length.h"
#include "engines/sglang/configs/draft_architecture.h"
#include "engines/sglang/configs/hf_config.h"
#include "engines/sglang/configs/hybrid_swa.h"
#include "engines/sglang/configs/mamba_shape.h"
#include "engines/sglang/configs/unmodelled_models.h"
#include "plan/scenario_model.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace kvatlas::sglang {
namespace {

bool hasDraftWorker(const ServerArgs& args) {
    return !args.speculativeAlgorithm.empty() && args.speculativeAlgorithm != "NGRAM";
}

/// The config that the draft worker loads.
const ModelConfig& draftConfigOf(const Scenario& scenario, const ServerArgs& args) {
    if (args.speculativeDraftModelPath.empty())
        return scenario.config;
    if (scenario.draft && scenario.draft->name == args.speculativeDraftModelPath)
        return scenario.draft->config;
    if (scan::isAmong(args.speculativeDraftModelPath, {scenario.source, scenario.modelName}))
        return scenario.config;
    throw InputError(fmt::format("--speculative-draft-model-path: the config of {:.200} was not found, and the draft's "
                                 "pool depends on it; give a folder that holds its config.json",
                                 args.speculativeDraftModelPath));
}

/// _get_and_verify_dtype in configs/model_config.py
DType verifiedDtype(HfConfig& config, const std::string& flag) {
    if (flag != "auto")
        return fromName<DType>(flag).value_or(flag == "half" ? DType::Float16 : DType::Float32);
    const std::string own = config.text().text("dtype ?? torch_dtype");
    const std::string stored = own.empty() ? config.outer().text("$dtype") : own;
    if (scan::isAmong(stored, {"bfloat16", "float16", "half"}))
        return stored == "bfloat16" ? DType::BFloat16 : DType::Float16;
    return config.text().modelType().starts_with("gemma") ? DType::BFloat16 : DType::Float16;
}

/// ModelConfig.__init__ in configs/model_config.py
bool servesMedia(HfConfig& config, const ModelSpec& spec, const ServerArgs& args) {
    const bool isEnabled = args.enableMultimodal.value_or(!startsAsTextOnly(spec.architecture));
    return isEnabled && !args.languageModelOnly && !config.outer().holds("language_model_only") &&
           spec.traits.multimodal && !config.outer().holds("$lacks_towers");
}

std::vector<int> depthsWhere(const ModelSpec& spec, bool holdsState) {
    std::vector<int> depths;
    for (const CacheLayer& layer : spec.layers) {
        if (!layer.isDraft && keepsState(layer.kind) == holdsState)
            depths.push_back(static_cast<int>(layer.depth));
    }
    return depths;
}

std::optional<std::string> undividedSize(const std::vector<ShardedSize>& sizes, Count ranks) {
    for (const ShardedSize& size : sizes) {
        if (size.size % ranks != 0)
            return fmt::format("{} tensor-parallel ranks do not divide the {} of {}.", ranks, size.what,
                               grouped(size.size));
    }
    return std::nullopt;
}

/// QKVParallelLinear in layers/linear.py splits the KV heads, or repeats each on the same number of ranks.
std::optional<std::string> unsplitHeads(const ModelShape& model, Count ranks) {
    if (std::optional<std::string> fault = undividedSize({{"attention head count", model.queryHeads}}, ranks))
        return fault;
    // _create_attention_instances in models/transformers.py only splits them.
    if (model.usesTransformers)
        return undividedSize({{"KV head count", model.heads.kvHeads}}, ranks);
    for (const Count kvHeads : {model.heads.kvHeads, model.swaHeads.kvHeads}) {
        if (kvHeads % ranks != 0 && ranks % kvHeads != 0)
            return fmt::format("{} tensor-parallel ranks can neither split nor replicate {} KV heads evenly.", ranks,
                               kvHeads);
    }
    return std::nullopt;
}

/// Gives each of the model's layers to a pool.
void placeLayers(ModelShape& model, bool isDraft, const ServerArgs& args, const Version& version) {
    HfConfig& config = *model.hfConfig;
    std::optional<HybridLayerIds> hybrid = getHybridLayerIds(config, model.architecture, model.layers, version);
    const std::vector<int> stateLayers = depthsWhere(*model.spec, /*holdsState=*/true);
    if (hybrid && !(isDraft && hybrid->isByLayerTypes)) {
        model.isHybridSwa = true;
        model.isLayerTypesHybridSwa = hybrid->isByLayerTypes;
        model.fullLayers = std::move(hybrid->full);
        model.swaLayers = std::move(hybrid->swa);
        model.slidingWindow = resolveSlidingWindow(config, model.architecture);
    } else if (stateLayers.empty()) {
        model.fullLayers = config.layersWhere("true", model.layers);
    } else {
        // _build_hybrid_linear_kv_pool in mem_cache/kv_cache_configurator.py gives a draft one layer.
        model.fullLayers = isDraft ? std::vector{0} : depthsWhere(*model.spec, /*holdsState=*/false);
    }
    if (!stateLayers.empty() && !isDraft) {
        RankState state = mambaCacheParams(*model.spec, args);
        model.mamba = std::move(state.shape);
        model.mambaLayers = stateLayers;
        model.notSharded = undividedSize(state.sharded, stateRanksOf(*model.spec, args));
        if (!model.notSharded)
            model.notSharded = unsplitStateGroups(*model.spec, args);
    }
}

void readAttention(ModelShape& model, const ServerArgs& args) {
    HfConfig& config = *model.hfConfig;
    if (model.spec->queryHeads == 0)
        return;
    model.queryHeads = config.dimension("Attention heads", "$query_heads");
    model.hasAttentionSinks = detectAttentionSinks(config, model.architecture);
    model.mla = readMlaShape(config, model.architecture, model.layers);
    if (!model.mla) {
        model.heads = readHeadShape(config, model.fullLayers.empty() ? 0 : model.fullLayers.front());
        model.swaHeads = model.swaLayers.empty() ? model.heads : readSwaHeadShape(config, model.swaLayers.front());
    }
    if (!model.notSharded)
        model.notSharded = unsplitHeads(model, headRanksOf(model, args.parallel));
}

std::vector<Derivation> explained(const ModelShape& model, const DerivedLength& length) {
    std::vector<Derivation> derivations = model.hfConfig->derivations();
    const auto list = [&](std::string label, const std::vector<int>& layers) {
        if (!layers.empty())
            derivations.push_back({Topic::Model, std::move(label), grouped(layers.size()), rangesText(layers)});
    };
    std::ranges::copy_if(model.spec->derivations, std::back_inserter(derivations), [](const Derivation& derivation) {
        return derivation.label.starts_with("State") || derivation.label == "Convolution kernel";
    });
    list("Layers with full attention", model.fullLayers);
    list("Sliding-window layers", model.swaLayers);
    list("Mamba layers", model.mambaLayers);
    derivations.push_back({Topic::Model, "Longest context", grouped(length.tokens), length.origin});
    return derivations;
}

/// What stops SGLang although it has a class for the model.
std::optional<std::string> loadFault(const ModelShape& model, const Version& version) {
    HfConfig& config = *model.hfConfig;
    if (hasVariableGqa(config, model.layers))
        return "SGLang cannot run a Nemotron-NAS model whose layers differ in their KV heads.";
    if (config.outer().modelType() == "gemma4_text" && !version.has(Change::Gemma4TextConfig))
        return fmt::format("{} cannot read a Gemma 4 config that has no vision or audio config.",
                           ModelRegistry(version).title());
    // load_mistral_config in hf_transformers/mistral_utils.py hands the list to transformers, which takes one number.
    if (config.outer().modelType() == "transformer" && config.outer().holds("layer_types"))
        return "SGLang cannot read a params.json that lists a window for each layer.";
    // _get_sgl_model_cls in models/llava.py: the Transformers backend cannot build a vision tower.
    if (model.architecture == "LlavaForConditionalGeneration") {
        const std::string tower = config.outer().text("vision_config.model_type ?? 'clip_vision_model'");
        if (tower != "pixtral" && (tower != "clip_vision_model" || !version.has(Change::ClipVisionClass)))
            return fmt::format("{} has no class for the vision tower {:.80}.", ModelRegistry(version).title(), tower);
    }
    return std::nullopt;
}

/// The class and the config, which is all that there is of a model that SGLang cannot load.
ModelShape openModel(ModelSpec read, const ModelConfig& config, const ServerArgs& args, const Version& version) {
    const auto spec = std::make_shared<const ModelSpec>(std::move(read));
    ModelShape model{.spec = spec, .architecture = spec->architecture, .notLoaded = spec->notLoaded};
    if (args.modelImpl != "auto" && args.modelImpl != "sglang") {
        model.notes.push_back({NoteKind::Unmodelled, "--model-impl makes SGLang run another class than its own. This "
                                                     "answer is for the class that it would choose by itself."});
    }
    if (model.notLoaded) {
        // resolve_transformers_arch in model_loader/utils.py
        if (config.values->contains(nlohmann::json::json_pointer("/auto_map/AutoModel"))) {
            model.notes.push_back({NoteKind::Unmodelled,
                                   "The model's repository has code of its own, which kvatlas does not read. If that "
                                   "supports the Transformers backend, SGLang may run it after all."});
        }
        return model;
    }
    requireModelledArchitecture(model.architecture, config.origin);
    model.hfConfig = std::make_shared<HfConfig>(config, args.modelOverrides.get(), version);
    model.nextnLayers = model.hfConfig->text().optionalCount("num_nextn_predict_layers", 0, ModelFacts::maxLayers);
    model.layers = readAttentionLayers(*model.hfConfig, model.architecture);
    model.notLoaded = loadFault(model, version);
    return model;
}

/// The rest of ModelConfig.__init__, once the architecture and the layer count are settled.
ModelShape withShapes(ModelShape model, bool isDraft, const ServerArgs& args, const Version& version) {
    HfConfig& config = *model.hfConfig;
    const ModelSpec& spec = *model.spec;
    const DerivedLength length = getContextLength(config);
    model.dtype = verifiedDtype(config, args.dtype);
    model.derivedContextLen = length.tokens;
    model.contextLen = args.contextLength.value_or(length.tokens);
    model.takesPipeline = spec.traits.takesPipeline;
    model.hidesLayerRange = ModelRegistry(version).hidesLayerRange(model.architecture);
    model.usesTransformers = spec.traits.transformersBackend;
    model.isGeneration = !args.isEmbedding && !isPoolingArchitecture(model.architecture);
    model.isMultimodal = servesMedia(config, spec, args);
    model.hasVisionConfig = model.isMultimodal && config.outer().holds("$has_vision_config");
    model.isEncoderDecoder = isEncoderDecoderArchitecture(model.architecture);
    placeLayers(model, isDraft, args, version);
    readAttention(model, args);
    if (args.parallel.tpSize > 1 && !model.notSharded && ModelRegistry(version).lacksTpPlan(model.architecture))
        model.notSharded = fmt::format("The transformers library cannot split {:.80} among ranks.", model.architecture);
    requireModelledPools(model, args);
    model.derivations = explained(model, length);
    if (spec.isGuess)
        model.notes.push_back({NoteKind::Unmodelled, config.textObject().choice().caveat});
    return model;
}

} // namespace

Count headRanksOf(const ModelShape& model, const ParallelArgs& parallel) {
    return takesAttentionDp(model.architecture) || model.usesTransformers ? parallel.attnTpSize() : parallel.tpSize;
}

ModelShape readModelShape(const Scenario& scenario, const ServerArgs& args, const Version& version) {
    const bool draftsForItself = hasDraftWorker(args) && scenario.config.values &&
                                 *draftConfigOf(scenario, args).values == *scenario.config.values;
    const ReadOptions options{.overrides = args.modelOverrides, .draftLayers = draftsForItself};
    const ServedConfig served = servedConfig(scenario, args);
    ModelShape model = openModel(readServedModel(scenario, served.config, ModelRegistry(version), options),
                                 served.config, args, version);
    if (served.note)
        model.notes.push_back(*served.note);
    return model.notLoaded ? model : withShapes(std::move(model), /*isDraft=*/false, args, version);
}

std::optional<ModelShape> readDraftShape(const Scenario& scenario, const ServerArgs& args, const ModelShape& target,
                                         const Version& version) {
    if (!hasDraftWorker(args) || target.notLoaded)
        return std::nullopt;
    // The overrides reach the draft's config too.
    const ModelConfig& config = draftConfigOf(scenario, args);
    const bool isTarget = *config.values == *scenario.config.values;
    ModelShape draft = openModel(
        isTarget ? *target.spec
                 : readThroughMemo(scenario, config, ModelRegistry(version), {.overrides = args.modelOverrides}),
        isTarget ? servedConfig(scenario, args).config : config, args, version);
    if (draft.notLoaded)
        return draft;
    if (isTarget)
        draft.spec = target.spec;

    const std::optional<MtpClass> mtp = mtpClassOf(draft.architecture);
    if (mtp)
        draft.architecture = mtp->architecture;
    if (mtp && mtp->hasOneLayer)
        draft.nextnLayers = 1;
    draft.hasDraftPath = !args.speculativeDraftModelPath.empty() || (mtp && mtp->setsDraftPath);
    // _resolve_eagle_aux_hidden_state in model_executor/model_runner_components/spec_aux_hidden_state.py: without a
    // path it asks the target's config, so a draft may be allocated and not charged.
    draft.chargedLayers =
        draft.hasDraftPath ? draft.nextnLayers.value_or(draft.layers) : target.nextnLayers.value_or(0);
    // _compute_model_num_layers in model_executor/model_runner_components/layer_setup.py
    if (draft.architecture == "Step3p5MTP")
        draft.layers = 1;
    else if (draft.nextnLayers > 0U)
        draft.layers = *draft.nextnLayers;

    draft = withShapes(std::move(draft), /*isDraft=*/true, args, version);
    draft.contextLen = target.contextLen;
    if (draft.chargedLayers > 0 && !isDeepseekV4Architecture(draft.architecture))
        draft.chargedSwaLayers = (draft.hasDraftPath ? draft : target).swaLayers.size();
    return draft;
}

} // namespace kvatlas::sglang
