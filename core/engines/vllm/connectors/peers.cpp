#include "engines/vllm/connectors/peers.h"

#include "base/text.h"
#include "engines/vllm/connectors/registry.h"

#include <fmt/core.h>
#include <numeric>

namespace kvatlas::vllm {
namespace {

/// vllm-ascend's links from prefill to decode. Their code is not modelled.
constexpr auto ascendPeerConnectors = std::to_array<std::string_view>(
    {"MooncakeConnectorV1", "MooncakeConnectorV2", "MooncakeD2RHConnectorV1", "MooncakeHybridConnector",
     "MooncakeLayerwiseConnector", "MooncakePullConnector", "MooncakePushConnector"});

std::optional<Connector> namedPeerConnector(const VllmConfig& config) {
    for (const Connector& connector : connectorsOf(config)) {
        if (connector.pairsServers || std::ranges::count(ascendPeerConnectors, connector.name) > 0)
            return connector;
    }
    return std::nullopt;
}

/// What the connector has code of its own for, beside what is modelled; empty if the launch has none of it.
std::string_view unmodelledTransfer(const VllmConfig& config) {
    const ModelTraits& traits = config.model.traits;
    if (config.args.kvTransfer.usesHostBuffer)
        return "a buffer in host memory";
    if (config.args.parallel.pcpSize > 1)
        return "prefill context parallelism";
    if (traits.hasOwnKernels || (traits.compressed && !config.has(Change::OneBuffer)))
        return "this family's side caches";
    return {};
}

/// The callers of create_conv_temporal_state_spec in model_executor/layers/mamba/mamba_utils.py; before
/// Change::NixlStateComponents, derive_mamba_conv_split in
/// distributed/kv_transfer/kv_connector/v1/ssm_conv_transfer_utils.py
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
    if (std::holds_alternative<ShortConv>(kind) || std::holds_alternative<LinearAttention>(kind))
        return StateKind::Plain;
    return projectionsOf(kind, 1).empty() ? StateKind::Other : StateKind::DeltaNet;
}

/// K's data and scales, then V's: NVFP4AttentionSpec.components in v1/attention/backends/flashinfer.py.
std::map<int, std::vector<Count>> nvfp4PartsOf(const VllmConfig& config) {
    std::map<int, std::vector<Count>> parts;
    for (std::size_t index = 0; index < config.layers.each.size(); ++index) {
        const CacheLayer& layer = config.model.layers[index];
        const auto* attention = std::get_if<Attention>(&layer.kind);
        const AttentionLayer& chosen = config.layers.each[index];
        if (attention && !attention->isReplicated && chosen.backend &&
            chosen.backend->id == AttentionBackendEnum::FlashInfer &&
            chosen.format->family == CacheFormat::Family::Nvfp4) {
            const Count data = attention->headSize / 2;
            const Count scales = attention->headSize / 16;
            parts.emplace(layer.number, std::vector{data, scales, data, scales});
        }
    }
    return parts;
}

std::string drafterOf(const Launch& launch) {
    if (!launch.draftReadsHiddenStates())
        return "none";
    const SpeculativeArgs& speculation = *launch.args.speculative;
    return speculation.method == SpeculativeArgs::Method::Mtp ? "the model's own layers" : speculation.model;
}

PeerSettings peerSettingsOf(const VllmConfig& config) {
    const EngineArgs& args = config.args;
    const KvCacheLayout layout = config.layout;
    PeerSettings settings{
        .engine = config.version.name,
        .backend = std::string(config.layers.backend ? config.layers.backend->title : ""),
        .layout = layout == KvCacheLayout::LBHNC   ? "HND"
                  : layout == KvCacheLayout::LBNHC ? "NHD"
                                                   : std::string(nameOf(layout)),
        .dtype = std::string(nameOf(config.dtype)),
        .cacheDtype = std::string(config.cacheFormat().name),
        .drafter = drafterOf(config),
        .tensorParallel = args.parallel.tpSize,
        .pipelineParallel = args.parallel.ppSize,
        .contextParallel = args.parallel.dcpSize,
        .tokensInFlight = checkedProduct(config.scheduler.maxNumBatchedTokens, config.scheduler.maxConcurrentBatches),
        .isLatent = config.usesMla() || config.model.traits.compressed,
        .cachesPrefixes = config.mambaCacheMode != MambaCacheMode::None,
        .permutesOnArrival = args.kvTransfer.enablePermuteLocalKv,
        .pageParts = nvfp4PartsOf(config)};
    for (const CacheLayer& layer : config.model.layers) {
        if (const auto* attention = std::get_if<Attention>(&layer.kind); attention && !attention->isReplicated)
            settings.kvHeads.emplace(layer.number, attention->kvHeads);
        if (layer.isDraft && std::ranges::count(settings.draftLayers, layer.number) == 0)
            settings.draftLayers.push_back(layer.number);
        if (const auto* conv = std::get_if<ShortConv>(&layer.kind); conv && conv->isReplicated)
            settings.replicatedStates.insert(layer.number);
        if (keepsState(layer.kind)) {
            settings.state = settings.state.value_or(stateKindOf(layer.kind));
            settings.convParts.emplace(layer.number, projectionsOf(layer.kind, args.parallel.tpSize));
        }
    }
    return settings;
}

} // namespace

PeerSetup peerSetupOf(const VllmConfig& config, Strategy strategy) {
    const std::optional<Connector> named = namedPeerConnector(config);
    const Connector connector = named.value_or(findConnector("NixlConnector", config));
    const Release run = nearestConnectorRun(config.version);
    PeerSetup setup{.settings = peerSettingsOf(config), .namesConnector = named.has_value()};
    if (connector.transferRules && config.isOnGpu() && strategy == Strategy::Engine)
        setup.connector = connector.transferRules(changesInForce(run));
    const bool isModelled = setup.connector.regions != ConnectorRules::Regions::Unknown;
    if (isModelled || named)
        setup.connector.name = connector.name;

    const auto warn = [&](std::string text) { setup.notes.push_back({NoteKind::Unmodelled, std::move(text)}); };
    if (!isModelled) {
        warn("No connector's code is modelled for this cache. These are the contiguous runs that its strides allow; a "
             "connector may split them further.");
        return setup;
    }
    if (!wereConnectorsRun(config.version))
        warn(fmt::format("{} is assumed to work as in vLLM {}, against which it was checked.", connector.name,
                         toText(run)));
    if (const std::string_view what = unmodelledTransfer(config); !what.empty())
        warn(fmt::format("{} has code of its own for {}, which is not modelled.", connector.name, what));
    return setup;
}

} // namespace kvatlas::vllm
