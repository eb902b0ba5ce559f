#include "engine/peers.h"

#include "engine/profile.h"

#include <fmt/core.h>
#include <numeric>

namespace kvatlas {
namespace {

/// The releases whose connectors were run; any other takes the rules of the one before it.
constexpr std::array runReleases = {Release{0, 10, 2}, Release{0, 11, 2}, Release{0, 19, 1},
                                    Release{0, 24, 0}, Release{0, 27, 1}, Release{0, 35, 0}};

Release connectorRelease(const EngineProfile& engine) {
    if (engine.has(Rule::OneBuffer))
        return runReleases.back();
    const auto* after = std::ranges::upper_bound(runReleases, engine.kernels);
    return after == runReleases.begin() ? *after : *std::prev(after);
}

ConnectorRules nixlRules(int minor) {
    using enum ConnectorRules::Regions;
    using enum ConnectorRules::States;
    return {.regions = minor >= 35 ? PageOrRow : ByTensor,
            .states = minor >= 24   ? Projections
                      : minor >= 19 ? Tensors
                                    : None,
            .movesMamba1 = minor == 27,
            .movesGroups = minor >= 19,
            .movesKernelBlocks = minor != 11,
            .registersBuffers = minor >= 35,
            .takesWiderPrefill = minor >= 19,
            .takesCopiesOnDecode = minor >= 24,
            .takesCopiesOnPrefill = false,
            .takesOneHeadOnPrefill = minor >= 24,
            .takesSmallerBlocks = minor >= 11,
            .resizesGroups = minor >= 27,
            .cutsLatentBlocks = minor >= 35,
            .resizesHalves = minor < 19,
            .halvesLatentsBesideState = minor <= 24,
            .trimsResizedBlocks = minor >= 35,
            .checksBackend = true,
            .checksLayout = minor >= 11,
            .checksHeadOrder = minor >= 24,
            .checksSettings = minor >= 19};
}

ConnectorRules mooncakeRules(int minor) {
    using enum ConnectorRules::Regions;
    using enum ConnectorRules::States;
    if (minor < 19)
        return {};
    return {.regions = minor >= 35   ? JoinedPages
                       : minor >= 27 ? ByLayer
                                     : ByTensor,
            .states = minor >= 35 ? Page : None,
            .movesGroups = minor >= 24,
            .registersBuffers = minor >= 27,
            .takesCopiesOnDecode = minor >= 35,
            .takesCopiesOnPrefill = minor >= 35};
}

std::vector<ChannelPart> projectionsOf(const CacheKind& kind, Count ranks) {
    if (const auto* mamba = std::get_if<Mamba2>(&kind)) {
        const Count shards = std::gcd(mamba->groups, ranks);
        const ChannelPart shared{std::max<Count>(mamba->groups / ranks, 1) * mamba->stateSize, shards};
        return {{mamba->width / ranks, ranks}, shared, shared};
    }
    if (const auto* net = std::get_if<GatedDeltaNet>(&kind); net && net->steps == 1) {
        const ChannelPart keys{checkedProduct(net->keyHeads, net->keySize) / ranks, ranks};
        return {keys, keys, {checkedProduct(net->valueHeads, net->valueSize) / ranks, ranks}};
    }
    if (const auto* delta = std::get_if<KimiDelta>(&kind); delta && !delta->convolvesApart)
        return std::vector<ChannelPart>(3, {checkedProduct(delta->heads, delta->headSize) / ranks, ranks});
    return {};
}

StateKind stateKindOf(const CacheKind& kind) {
    if (std::holds_alternative<Mamba1>(kind))
        return StateKind::Mamba1;
    if (std::holds_alternative<Mamba2>(kind))
        return StateKind::Mamba2;
    return projectionsOf(kind, 1).empty() ? StateKind::Other : StateKind::DeltaNet;
}

std::string drafterOf(const ServeOptions& options) {
    if (!options.speculation || !options.speculation->readsHiddenStates())
        return "none";
    const Speculation& speculation = *options.speculation;
    return speculation.method == Speculation::Method::OwnDraftLayers ? "the model's own layers" : speculation.model;
}

PeerSettings peerSettingsOf(const Deployment& deployment) {
    const ServeOptions& options = deployment.options;
    const Layout layout = deployment.layout;
    PeerSettings settings{.engine = deployment.engine.name,
                          .backend = std::string(deployment.backend.title),
                          .layout = layout == Layout::LBHNC   ? "HND"
                                    : layout == Layout::LBNHC ? "NHD"
                                                              : std::string(nameOf(layout)),
                          .dtype = std::string(nameOf(deployment.dtype)),
                          .cacheDtype = options.cacheDtype,
                          .drafter = drafterOf(options),
                          .tensorParallel = options.tensorParallel,
                          .pipelineParallel = options.pipelineParallel,
                          .contextParallel = options.contextParallel,
                          .tokensInFlight = checkedProduct(deployment.batchedTokens, deployment.batchesInFlight),
                          .isLatent = deployment.isLatent() || deployment.model.traits.compressed,
                          .cachesPrefixes = deployment.stateMode != StateMode::None,
                          .permutesOnArrival = options.permutesOnArrival};
    for (const CacheLayer& layer : deployment.model.layers) {
        if (const auto* attention = std::get_if<Attention>(&layer.kind))
            settings.kvHeads.emplace(layer.number, attention->kvHeads);
        if (layer.isDraft && std::ranges::count(settings.draftLayers, layer.number) == 0)
            settings.draftLayers.push_back(layer.number);
        if (keepsState(layer.kind)) {
            settings.state = settings.state.value_or(stateKindOf(layer.kind));
            settings.convParts.emplace(layer.number, projectionsOf(layer.kind, options.tensorParallel));
        }
    }
    return settings;
}

} // namespace

PeerSetup peerSetupOf(const Deployment& deployment, Strategy strategy) {
    const std::vector<std::string>& names = deployment.options.connectors;
    const auto named = std::ranges::find_if(names, [](const std::string& name) {
        return name.starts_with("Nixl") || (name.starts_with("Mooncake") && name.find("Store") == std::string::npos);
    });
    PeerSetup setup{.settings = peerSettingsOf(deployment), .namesConnector = named != names.end()};
    const std::string name = setup.namesConnector ? *named : "NixlConnector";
    const Release release = connectorRelease(deployment.engine);
    if (deployment.isOnGpu() && strategy == Strategy::Engine) {
        if (name == "NixlConnector" || name == "NixlPullConnector")
            setup.connector = nixlRules(release.minor);
        else if (name == "MooncakeConnector")
            setup.connector = mooncakeRules(release.minor);
    }
    const bool isModelled = setup.connector.regions != ConnectorRules::Regions::Unknown;
    setup.connector.name = isModelled || setup.namesConnector ? name : "";
    if (!isModelled) {
        setup.notes.push_back({NoteKind::Unmodelled,
                               "No connector's code is modelled for this cache. These are the "
                               "runs that its strides need; a connector may cut them otherwise."});
    } else if (release != deployment.engine.kernels) {
        setup.notes.push_back({NoteKind::Unmodelled, fmt::format("{} is taken to work as in vLLM {}, where it was run.",
                                                                 name, toText(release))});
    }
    const ServeOptions& options = deployment.options;
    const ModelTraits& traits = deployment.model.traits;
    const bool hasOwnCaches = traits.kernels != OwnKernels::None || (traits.compressed && release < runReleases.back());
    if (isModelled && (hasOwnCaches || options.stagesOnHost || options.prefillContextParallel > 1)) {
        setup.notes.push_back(
            {NoteKind::Unmodelled, fmt::format("{} has code of its own for {}, which is not modelled.", name,
                                               options.stagesOnHost                 ? "a buffer in host memory"
                                               : options.prefillContextParallel > 1 ? "prefill context parallelism"
                                                                                    : "this family's side caches")});
    }
    return setup;
}

} // namespace kvatlas
