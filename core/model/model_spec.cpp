#include "model/model_spec.h"

#include "base/text.h"
#include "model/config_object.h"
#include "model/context_reader.h"
#include "model/layer_reader.h"

#include <algorithm>
#include <fmt/core.h>
#include <iterator>
#include <nlohmann/json.hpp>
#include <sstream>

namespace kvatlas {
namespace {

bool hasTrait(const ModelFacts& facts, std::string_view trait) {
    return facts.family("traits").contains(Value(trait));
}

ClassQuery classQueryOf(ModelFacts& outer) {
    ClassQuery query{.modelType = outer.modelType(),
                     .hasTextConfig = outer.holds("$text_type"),
                     .outlivesItsClass = hasTrait(outer, "outlives_its_class")};
    if (const Value named = outer.fact("$architecture").value; named.isNull())
        query.poolsIfUnnamed = outer.holds("$pools_if_unnamed");
    else
        query.architecture = named.text();
    if (const nlohmann::json* usual = outer.family("architectures").container())
        usual->get_to(query.usual);
    return query;
}

void readClass(ModelFacts& outer, ModelSpec& model) {
    model.classQuery = classQueryOf(outer);
    const ResolvedClass resolved = outer.context().engine.resolveClass(model.classQuery);
    model.architecture = resolved.architecture;
    model.notLoaded = resolved.notLoaded;
    if (resolved.caveat)
        model.caveats.push_back(*resolved.caveat);
    model.traits.pools = resolved.pools;
    model.traits.transformersBackend = resolved.transformersBackend;
    model.traits.takesPipeline = resolved.takesPipeline;
    model.traits.multimodal = resolved.multimodal;
    model.traits.cachesStatePrefixes = resolved.cachesStatePrefixes;
}

void readTraits(ModelFacts& outer, ModelFacts& text, ModelSpec& model) {
    ModelTraits& traits = model.traits;
    traits.pools |= text.holds("$pools") || outer.holds("$pools") || outer.holds(poolingModuleKey);
    traits.causal = text.holds("$causal") && outer.holds("$causal ?? true");
    traits.takesFloat16 = !hasTrait(outer, "no_float16");
    traits.takesPipeline &= !outer.holds("$breaks_pipeline") && !text.holds("$breaks_pipeline");
    traits.hasAlibi = text.holds("$alibi");
    traits.capsLogits = text.holds("$caps_logits");
    traits.draftNeedsName = text.holds("$draft_needs_name");
    traits.draftTakesPipeline = !text.holds("$draft_no_pipeline");
    traits.multimodal |= &outer != &text;
    traits.prefixLm = traits.multimodal && (outer.holds("$prefix_lm") || text.holds("$prefix_lm"));
    traits.decoderLosesPrefixLm = outer.holds("$loses_prefix_lm");
    traits.prefixOnlyInWindows = text.holds("$prefix_only_in_windows");
    traits.statesWidestHeads = text.holds("$states_widest_heads");
    traits.neverChunks = outer.holds("$never_chunks");
    traits.raisesBatch = outer.holds("$raises_batch");
    traits.hasOwnScheduling = text.holds("$own_scheduling");
    traits.chunksPrefill = !outer.holds("$whole_prefill") && !text.holds("$whole_prefill");
    traits.mtpRunsOnLastStage = outer.holds("$mtp_on_last_stage");
    traits.replaysState = outer.holds("$replays_state");
    traits.replayNeedsDrafts = text.holds("$replay_needs_drafts");
    traits.ignoresCacheDtype = outer.holds("$ignores_cache_dtype");
    traits.pcpTakesGraphs = outer.holds("$pcp_takes_graphs");
    traits.dcpUsesAllToAll = outer.holds("$dcp_all_to_all");
    traits.largestGraph = outer.optionalCount("$largest_graph");
    traits.modelClass = outer.text("$model_class");
    traits.usualBackend = outer.text("$backend");
    traits.headsInOutputGroup = text.optionalCount("$heads_in_output_group", 0).value_or(0);
    traits.picksCandidates = text.holds("$picks_candidates");
    if (text.holds("$doubt"))
        model.caveats.push_back(text.text("$doubt"));
    if (&outer != &text && outer.holds("$doubt"))
        model.caveats.push_back(outer.text("$doubt"));
    if (outer.holds("$lacks_quantization_method")) {
        model.caveats.push_back(fmt::format("{} cannot load a quantization_config that has no quant_method.",
                                            outer.context().engine.words().name));
    }
    for (ModelFacts* facts : {&outer, &text}) {
        if (model.dtype.empty())
            model.dtype = facts->text("dtype ?? torch_dtype");
        if (model.cacheDtype.empty())
            model.cacheDtype = facts->text("$cache_dtype");
    }
}

void addLimits(ModelFacts& facts, ClassLimits& limits) {
    limits.speculates &= !facts.holds("$breaks_speculation");
    limits.splitsContext &= !facts.holds("$breaks_context_split");
    limits.splitsContextOnCuda &= !facts.holds("$breaks_cuda_context_split");
    limits.skipsBoundaryLayers &= !facts.holds("$breaks_boundary_skip");
    limits.needsWindow |= facts.holds("$needs_window");
    limits.needsFloat32State |= facts.holds("$needs_float32_state");
    const auto namesIn = [&](std::string_view rule) {
        std::istringstream words(facts.text(rule));
        return std::vector<std::string>(std::istream_iterator<std::string>(words), {});
    };
    if (facts.holds("$only_methods"))
        limits.speculativeMethods = namesIn("$only_methods");
    if (facts.holds("$only_connectors"))
        limits.connectors = namesIn("$only_connectors");
    if (facts.holds("$breaks_connectors"))
        limits.connectors.emplace();
    if (facts.holds("$only_backends"))
        limits.backends = namesIn("$only_backends");
}

void addSharded(ModelFacts& facts, std::string_view section, std::vector<ShardedSize>& sizes) {
    for (const auto& [what, formula] : facts.section(section)) {
        if (const std::optional<Count> size = facts.optionalCount(formula, 0, maxTokens))
            sizes.push_back({std::string(what), *size});
    }
}

/// Readies the facts for the layers to be read. False if the release cannot load the model.
bool admit(ModelFacts& facts, const FamilyChoice& choice, ModelSpec& model) {
    const ReadContext& context = facts.context();
    if (!choice.caveat.empty()) {
        model.isGuess = true;
        model.caveats.insert(model.caveats.begin(), choice.caveat);
    } else if (context.userFamilies && context.userFamilies->contains(choice.name)) {
        model.remarks.push_back(fmt::format(
            "The rules for {:.80} come from a user's family file, which was not checked against the engine.",
            choice.name));
    }
    if (!model.notLoaded && facts.holds("$refused"))
        model.notLoaded = fmt::format("{} {}.", context.engine.title(), facts.text("$refused"));
    if (model.notLoaded)
        return false;
    if (facts.holds("$unserved")) {
        throw InputError(
            fmt::format("{}: model_type \"{:.80}\" {}", context.origin, facts.modelType(), facts.text("$unserved")));
    }
    facts.applyClass();
    return true;
}

void readLanguageModel(ModelFacts& outer, ModelFacts& text, const ReadOptions& options, ModelSpec& model) {
    readTraits(outer, text, model);
    if (model.traits.multimodal)
        model.media = readMedia(outer);
    addLimits(outer, model.limits);
    addLimits(text, model.limits);
    readLayers(text, options, model);
    readContext(text, model);
    if (const std::optional<Count> most = outer.optionalCount("$usual_length", 1, maxTokens);
        most && most < model.context.positions)
        model.context.usual = most;
    model.weights = readWeights(outer, text, model);
    addSharded(outer, "towers", model.shardedFirst);
    model.shardedFirst.push_back({"vocabulary, padded to a multiple of 64,", roundUp(model.weights.vocabulary, 64)});
    addSharded(text, "sharded", model.sharded);
}

void readNestedModel(ConfigObject& outer, const ReadOptions& options, ModelSpec& model) {
    const std::unique_ptr<ConfigObject> text = outer.openText();
    const std::string key = outer.facts().text("$text_key");
    if (outer.values().member(key).isNull() && outer.facts().holds("$text_may_be_absent")) {
        model.caveats.push_back(fmt::format("The config has no {}, so the engine ignores its dimensions and builds its "
                                            "class's default model, as here. Move them into {} to plan for them.",
                                            key, key));
    }
    if (!admit(text->facts(), text->choice(), model))
        return;
    readLanguageModel(outer.facts(), text->facts(), options, model);
    if (!outer.facts().holds("$flattens_text") &&
        outer.overrides().length().number() > (text->overrides().isNull() ? 0 : 1)) {
        model.remarks.push_back(fmt::format(
            "Overrides at the top level of the config do not reach the language model, which {} reads from {}.",
            outer.facts().context().engine.words().name, key));
    }
}

} // namespace

bool ModelSpec::hasReach(Reach reach) const {
    return std::ranges::any_of(layers, [reach](const CacheLayer& layer) { return layer.hasReach(reach); });
}

std::string ModelSpec::summary() const {
    if (notLoaded)
        return type;
    const std::string name = isGuess ? type + " (a guess)" : type;
    std::vector<std::pair<std::string_view, Count>> tally;
    Count kvSharingLayers = 0;
    for (const CacheLayer& layer : layers) {
        const std::string_view title = titleOf(layer.kind);
        auto entry = std::ranges::find_if(tally, [&](const auto& seen) { return seen.first == title; });
        if (entry == tally.end())
            entry = tally.emplace(entry, title, 0);
        ++entry->second;
        kvSharingLayers += layer.kvSharingTarget ? 1 : 0;
    }
    if (tally.empty())
        return fmt::format("{}: {}, none with a cache", name, counted(depth, "layer"));
    std::vector<std::string> parts;
    parts.reserve(tally.size());
    for (const auto& [title, count] : tally)
        parts.push_back(fmt::format("{} {}", count, title));
    return fmt::format("{}: {} layer{}{}", name, joined(parts, " and "), layers.size() == 1 ? "" : "s",
                       kvSharingLayers > 0 ? fmt::format(", {} of them sharing another layer's cache", kvSharingLayers)
                                           : "");
}

ModelSpec readModel(const ModelConfig& config, const TargetEngine& engine, const ReadOptions& options) {
    const std::unique_ptr<ConfigObject> object = ConfigObject::open(config, engine, options.overrides.get());
    ModelFacts& outer = object->facts();
    ModelSpec model{.type = outer.modelType()};
    readClass(outer, model);
    if (!admit(outer, object->choice(), model))
        return model;
    if (outer.holds("$text_type"))
        readNestedModel(*object, options, model);
    else
        readLanguageModel(outer, outer, options, model);
    return model;
}

} // namespace kvatlas
