#include "engines/vllm/models/draft_model.h"

#include "base/scan.h"
#include "base/text.h"
#include "engines/vllm/models/draft_head.h"
#include "engines/vllm/models/registry.h"

#include <algorithm>
#include <array>
#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <variant>

namespace kvatlas::vllm {
namespace {

using Method = SpeculativeArgs::Method;

/// Why a draft's layers cannot be worked out.
struct LeftOut {
    std::string reason;
};
using DraftReading = std::variant<Draft, LeftOut>;

/// EAGLEConfig in transformers_utils/configs/eagle.py.
std::string architectureFor(Method method, const std::string& own) {
    const std::string mark = method == Method::Eagle ? "Eagle" : method == Method::Eagle3 ? "Eagle3" : "DFlash";
    return method == Method::DSpark || own.starts_with(mark) || own.ends_with(mark) ? own : mark + own;
}

/// _get_draft_declared_config_class in v1/worker/gpu/spec_decode/speculator_config.py.
std::optional<Method> declaredMethod(const Value& hfConfig, const Version& version) {
    const HeadClass* head = findHeadClass(headArchitectureOf(hfConfig));
    if (head && draftsInBlocks(head->method) && version.has(Change::DeclaredDraftMethod))
        return head->method;
    return std::nullopt;
}

/// By words in the draft's name, and then by its config: SpeculativeConfig.__post_init__ in config/speculative.py.
Method detectMethod(std::string_view name, const Value& hfConfig) {
    constexpr std::array<std::pair<std::string_view, Method>, 4> words = {{{"eagle-", Method::Eagle},
                                                                           {"eagle3", Method::Eagle3},
                                                                           {"dflash", Method::DFlash},
                                                                           {"dspark", Method::DSpark}}};
    for (const auto& [word, method] : words) {
        if (scan::holds(scan::lowered(name), word))
            return method;
    }
    const std::string type = hfConfig.member("model_type").text();
    if (type == "medusa")
        return Method::Medusa;
    const bool holdsOwnLayers =
        hfConfig.member("num_nextn_predict_layers").isTrue() || hfConfig.member("mtp_num_hidden_layers").isTrue();
    return holdsOwnLayers ? Method::Mtp : Method::DraftModel;
}

/// The window that the engine gives to every layer that names none, the draft's too: CacheConfig.sliding_window
/// in config/cache.py.
std::optional<Count> windowForAll(const ModelSpec& model) {
    const auto slides = [](const CacheLayer& layer) { return layer.hasReach(Reach::SlidingWindow); };
    return !model.layers.empty() && std::ranges::all_of(model.layers, slides) ? model.slidingWindow : std::nullopt;
}

void giveWindow(Attention& attention, std::optional<Count> window) {
    attention.reach = window ? Reach::SlidingWindow : Reach::Full;
    attention.reachTokens = window.value_or(0);
}

std::optional<Count> longestContext(const ContextLimit& context) {
    if (!context.positions)
        return std::nullopt;
    const double length =
        static_cast<double>(context.ropePositions.value_or(*context.positions)) * context.ropeFactor.value_or(1);
    return static_cast<Count>(std::clamp(length, 1.0, static_cast<double>(maxTokens)));
}

DraftReading readHeadDraft(const ModelConfig& hfConfig, Method method, const ModelSpec& served,
                           const Version& version) {
    const std::string architecture = architectureFor(method, headArchitectureOf(Value::of(*hfConfig.values)));
    const HeadClass* head = findHeadClass(architecture);
    if (!head || hfConfig.values->value("attention_chunk_size", nlohmann::json()).is_number())
        return LeftOut{fmt::format("kvatlas has no rules for this {:.60}", architecture)};
    if (head->addedBy && !version.has(*head->addedBy)) {
        return Draft{.model = {.notLoaded = fmt::format("vLLM {} has no class for the draft's {}; {} has.",
                                                        toText(version.release), architecture,
                                                        toText(firstReleaseWith(*head->addedBy)))}};
    }
    const bool usesMla =
        served.traits.compressed || (served.attention && std::holds_alternative<LatentAttention>(*served.attention));
    Draft draft = readHead(hfConfig, *head, usesMla, version);
    const std::optional<Count> inherited = windowForAll(served);
    for (CacheLayer& layer : draft.model.layers) {
        if (layer.hasReach(Reach::Full))
            giveWindow(std::get<Attention>(layer.kind), inherited);
    }
    if (headKeepsItsLength(hfConfig))
        draft.longest = longestContext(draft.model.context);
    return draft;
}

DraftReading readWholeDraft(const ModelConfig& hfConfig, const EngineArgs& args, const ModelSpec& served,
                            const Version& version) {
    if (isSpeculatorsConfig(Value::of(*hfConfig.values)))
        return LeftOut{"it is a speculator, so --speculative-config must give its method"};
    Draft draft{.model = readModel(hfConfig, ModelRegistry(version))};
    const auto isPlain = [](const CacheLayer& layer) {
        return (layer.hasReach(Reach::Full) || layer.hasReach(Reach::SlidingWindow)) && !layer.kvSharingTarget;
    };
    if (!std::ranges::all_of(draft.model.layers, isPlain) || args.parallel.ppSize > 1) {
        if (draft.model.weights.vocabulary == served.weights.vocabulary)
            return LeftOut{"a whole draft model is modelled only with standard attention and one pipeline stage"};
        draft.model.layers.clear(); // The engine refuses it for its vocabulary, and never builds them.
        return draft;
    }
    // The window for layers that name none is the served model's, not the draft's own.
    const bool ownIsForAll = windowForAll(draft.model) && !hfConfig.values->contains("layer_types");
    const std::optional<Count> inherited = windowForAll(served);
    for (CacheLayer& layer : draft.model.layers) {
        if (auto& attention = std::get<Attention>(layer.kind); ownIsForAll || attention.reach == Reach::Full)
            giveWindow(attention, inherited);
    }
    draft.longest = longestContext(draft.model.context);
    return draft;
}

DraftReading readDraft(const std::optional<DraftSource>& source, const EngineArgs& args, const ModelSpec& served,
                       const Version& version) {
    const SpeculativeArgs& speculation = args.speculative.value();
    if (!source || source->name != speculation.model)
        return LeftOut{fmt::format("the config.json of {:.200} could not be read", speculation.model)};
    if (!version.isForGpus())
        return LeftOut{"how this engine keeps them is not modelled"};
    if (declaredMethod(Value::of(*source->config.values), version).value_or(speculation.method) != speculation.method)
        return Draft{.isOfOtherMethod = true};
    if (speculation.method == Method::DraftModel)
        return readWholeDraft(source->config, args, served, version);
    return readHeadDraft(source->config, speculation.method, served, version);
}

/// They run on the last pipeline stage, and are numbered on from the model's.
ModelSpec withDraftLayers(ModelSpec model, const ModelSpec& draft, std::string_view name) {
    std::vector<int> numbers;
    for (const CacheLayer& layer : draft.layers) {
        numbers.push_back(static_cast<int>(model.depth) + layer.number);
        model.layers.push_back(
            {.number = numbers.back(), .depth = model.depth - 1, .kind = layer.kind, .isDraft = true});
    }
    for (const std::string& caveat : draft.caveats)
        model.caveats.push_back("For the draft model: " + caveat);
    if (numbers.empty())
        return model;
    if (model.traits.compressed || model.traits.hasOwnKernels)
        model.caveats.emplace_back("A draft model beside this model's own kernels was not compared with the engine.");
    model.sharded.push_back({"draft model's head count", draft.queryHeads});
    model.derivations.push_back({Topic::Model, "Draft layers", grouped(numbers.size()),
                                 fmt::format("{}, from the config of {:.200}", rangesText(numbers), name)});
    return model;
}

} // namespace

SpeculativeArgs resolveSpeculation(SpeculativeArgs speculation, const std::optional<DraftSource>& source,
                                   const Version& version) {
    if (!source || source->name != speculation.model)
        return speculation;
    const Value hfConfig = Value::of(*source->config.values);
    if (speculation.method == Method::Unstated)
        speculation.method = declaredMethod(hfConfig, version).value_or(detectMethod(speculation.model, hfConfig));
    if (speculation.tokens == 0 && speculation.method == Method::DSpark)
        speculation.tokens =
            readDraftCount(hfConfig.member("block_size"), source->config, "block_size", maxDraftTokens).value_or(0);
    if (speculation.tokens == 0 && speculation.needsConfig())
        throw InputError("--speculative-config: num_speculative_tokens is missing, and the draft's config gives none");
    return speculation;
}

DraftedModel withDraftModel(ModelSpec model, const EngineArgs& args, const std::optional<DraftSource>& source,
                            const Version& version) {
    if (!args.speculative || !args.speculative->needsConfig() || model.notLoaded)
        return {std::move(model)};
    DraftReading reading = readDraft(source, args, model, version);
    if (const auto* leftOut = std::get_if<LeftOut>(&reading)) {
        model.caveats.push_back(
            fmt::format("The draft model's weights and cached layers are not counted: {}.", leftOut->reason));
        return {std::move(model)};
    }
    auto& draft = std::get<Draft>(reading);
    return {withDraftLayers(std::move(model), draft.model, args.speculative->model), std::move(draft)};
}

} // namespace kvatlas::vllm
