#include "engines/vllm/connectors/registry.h"

#include <algorithm>
#include <array>

namespace kvatlas::vllm {
namespace {

ConnectorRules nixlRules(const ChangeSet& changes) {
    using enum ConnectorRules::Regions;
    using enum ConnectorRules::States;
    const bool movesGroups = changes.has(Change::NixlHma);
    const bool splitsState = changes.has(Change::NixlStateProjections);
    const bool pairsViews = changes.has(Change::NixlByteRanges);
    return {.regions = pairsViews                       ? ByView
                       : changes.has(Change::OneBuffer) ? PageOrRow
                                                        : ByTensor,
            .states = changes.has(Change::NixlStateComponents) ? Components
                      : splitsState                            ? Projections
                      : movesGroups                            ? Tensors
                                                               : None,
            .movesMamba1 = changes.has(Change::NixlMovesMamba1) && !changes.has(Change::NixlDropsMamba1),
            .movesGroups = movesGroups,
            .movesKernelBlocks = !changes.has(Change::KernelBlocks) || changes.has(Change::NixlKernelBlocks),
            .registersBuffers = changes.has(Change::OneBuffer),
            .takesWiderPrefill = changes.has(Change::NixlWiderPrefill),
            .takesCopiesOnDecode = changes.has(Change::NixlReplicatedHeads),
            .takesCopiesOnPrefill = pairsViews,
            .takesOneHeadOnPrefill = changes.has(Change::NixlReplicatedHeads),
            .takesSmallerBlocks = changes.has(Change::NixlUnequalBlocks),
            .resizesGroups = changes.has(Change::NixlUnequalBlocksInGroups),
            .resizesWiderPrefill = pairsViews,
            .cutsLatentBlocks = changes.has(Change::NixlCutsBlocks),
            .resizesHalves = !changes.has(Change::NixlMiscountsHalves),
            .halvesLatentsBesideState = !changes.has(Change::NixlWholeLatents),
            .trimsResizedBlocks = changes.has(Change::NixlCutsBlocks),
            .checksBackend = true,
            .checksLayout = changes.has(Change::NixlChecksLayout),
            .checksHeadOrder = changes.has(Change::NixlChecksHeadOrder) && !pairsViews,
            .checksSettings = changes.has(Change::NixlCompatibilityHash)};
}

ConnectorRules mooncakeRules(const ChangeSet& changes) {
    using enum ConnectorRules::Regions;
    using enum ConnectorRules::States;
    if (!changes.has(Change::MooncakeConnector))
        return {};
    const bool isByLayer = changes.has(Change::MooncakeByLayer);
    return {.regions = changes.has(Change::MooncakeJoinsPages) ? JoinedPages
                       : isByLayer                             ? ByLayer
                                                               : ByTensor,
            .states = changes.has(Change::MooncakeMovesState) ? Page : None,
            .movesGroups = changes.has(Change::MooncakeHma),
            .registersBuffers = isByLayer,
            .takesCopiesOnDecode = changes.has(Change::MooncakeReplicatedHeads),
            .takesCopiesOnPrefill = changes.has(Change::MooncakeReplicatedHeads)};
}

/// nixl/connector.py
Connector nixlConnector(std::string_view name, const Launch& launch, decltype(Connector::transferRules) rules) {
    using enum Connector::Access;
    using enum Connector::CrossLayerBlocks;
    const KvTransferArgs& args = launch.args.kvTransfer;
    return {.name = name,
            .supportsHma = launch.has(Change::NixlHma),
            .requiresHnd = !launch.usesMla(),
            .crossLayerBlocks = args.enableCrossLayersBlocks && launch.has(Change::NixlCrossLayerBlocks) ? InHnd : No,
            .access = args.usesHostBuffer ? InProcess : ExportsFabric,
            .pairsServers = true,
            .transferRules = rules};
}

/// The files are under distributed/kv_transfer/kv_connector/v1/.
auto connectorRows(const Launch& launch) {
    using enum Connector::Access;
    using enum Connector::CrossLayerBlocks;
    using enum Connector::HostCache;
    return std::to_array<Connector>({
        nixlConnector("NixlConnector", launch, nixlRules),
        nixlConnector("NixlPullConnector", launch, nixlRules),
        nixlConnector("NixlPushConnector", launch, nullptr),
        // mooncake/mooncake_connector.py
        {.name = "MooncakeConnector",
         .supportsHma = launch.has(Change::MooncakeHma),
         .requiresHnd = launch.has(Change::MooncakeHnd) && !launch.usesMla(),
         .access = Registers,
         .pairsServers = true,
         .transferRules = mooncakeRules},
        // mooncake/store/connector.py
        {.name = "MooncakeStoreConnector",
         .supportsHma = launch.has(Change::MooncakeStoreHma),
         .crossLayerBlocks = launch.args.kvTransfer.enableCrossLayersBlocks ? Yes : No,
         .access = Registers},
        // moriio/moriio_connector.py
        {.name = "MoRIIOConnector", .supportsHma = launch.has(Change::MoriioHma), .access = Registers},
        // umbp/connector.py
        {.name = "UMBPStoreConnector", .supportsHma = true, .access = Registers},
        // offloading_connector.py
        {.name = "OffloadingConnector",
         .supportsHma = launch.has(Change::OffloadingHma),
         .requiresHnd = launch.has(Change::OffloadingHnd),
         .crossLayerBlocks = Yes,
         .hostCache = Chunks},
        // simple_cpu_offload_connector.py
        {.name = "SimpleCPUOffloadConnector", .supportsHma = true, .hostCache = Blocks},
        // multi_connector.py. It can do what all the connectors inside it can.
        {.name = "MultiConnector",
         .supportsHma = launch.has(Change::MultiConnectorHma),
         .crossLayerBlocks = launch.has(Change::MultiConnectorCrossLayerBlocks) ? Yes : No},
        // decode_bench_connector.py
        {.name = "DecodeBenchConnector", .supportsHma = launch.has(Change::DecodeBenchHma)},
        // lmcache_connector.py and lmcache_mp_connector.py
        {.name = "LMCacheConnectorV1", .wrapsPackage = true},
        {.name = "LMCacheMPConnector", .access = LegacyIpc, .wrapsPackage = true, .isModelled = false},
        // These keep every default.
        {.name = "FlexKVConnectorV1"},
        {.name = "HF3FSKVConnector"},
        {.name = "P2pNcclConnector"},
        {.name = "ExampleConnector"},
        {.name = "SharedStorageConnector"},
    });
}

} // namespace

Connector findConnector(std::string_view name, const Launch& launch) {
    const auto rows = connectorRows(launch);
    const auto* found = std::ranges::find(rows, name, &Connector::name);
    return found == rows.end() ? Connector{.name = name, .wrapsPackage = true, .isModelled = false} : *found;
}

std::vector<Connector> connectorsOf(const Launch& launch) {
    std::vector<Connector> connectors;
    connectors.reserve(launch.args.kvTransfer.connectors.size());
    for (const std::string& name : launch.args.kvTransfer.connectors)
        connectors.push_back(findConnector(name, launch));
    return connectors;
}

} // namespace kvatlas::vllm
