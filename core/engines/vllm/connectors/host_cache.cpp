#include "engines/vllm/connectors/host_cache.h"

#include "engines/vllm/connectors/registry.h"
#include "engines/vllm/kv_cache/kv_cache_config.h"

namespace kvatlas::vllm {
namespace {

constexpr Count usualCardsOnNode = 8;
constexpr Bytes hostPage = KiB * 4;
constexpr Bytes simpleOffloadSize = GiB * 8;

/// What one data-parallel engine keeps in host memory.
struct HostStore {
    Bytes total;
    Count chunks = 0;      ///< 0 if its format is not known.
    Count chunkBlocks = 1; ///< Blocks of the device's cache in each chunk.
    bool isShared = false; ///< The ranks of a node share one copy.
};

/// The host keeps a window's last chunks and one state, as no more is needed to resume a request.
Count chunksOfRequest(const KvCacheConfig& stage, const Pool& pool, Count chunkBlocks) {
    Count chunks = 0;
    for (std::size_t index = 0; index < pool.groups.size(); ++index) {
        const KvCacheSpec& spec = stage.groups.at(index).spec;
        const Count kept = spec.kind == GroupKind::Mamba  ? 1
                           : spec.kind == GroupKind::Full ? pool.requestLength
                                                          : std::min(pool.requestLength, spec.reachTokens);
        chunks += ceilDiv(kept, checkedProduct(pool.groups[index].demand.tokensPerBlock, chunkBlocks));
    }
    return chunks;
}

/// The ranks of a node share one region where they would all store the same latent cache: replicated_layout in
/// distributed/kv_transfer/kv_connector/v1/offloading/config.py.
bool sharesRegion(const VllmConfig& config, const Pool& pool, Count nodes) {
    const EngineArgs& args = config.args;
    const Count ranks = args.parallel.tpSize;
    const bool isReplicated =
        config.usesMla() && ranks > nodes && args.parallel.ppSize == 1 &&
        std::ranges::all_of(pool.groups, [&](const Group& group) { return group.copies == ranks; });
    const bool suitsGroups = pool.groups.size() == 1 || config.has(Change::OffloadSharesGroups);
    const bool suitsNodes =
        nodes == 1 || (args.kvTransfer.offload.nodes && config.has(Change::OffloadSharesOnEachNode));
    return config.has(Change::OffloadSharesLatent) && config.card.platform == Platform::Cuda && isReplicated &&
           suitsGroups && suitsNodes;
}

/// CPUOffloadingSpec in v1/kv_offload/cpu/spec.py. A row holds one chunk for each region.
HostStore chunkedStore(const VllmConfig& config, const Pool& pool, Bytes blockBytes, Count ranks, Count nodes) {
    const HostOffload& offload = config.args.kvTransfer.offload;
    const Count blockTokens = pool.groups.front().demand.tokensPerBlock;
    const Count chunkBlocks = offload.chunkBlocks.value_or(ceilDiv(offload.chunkTokens.value_or(1), blockTokens));
    const bool isShared = sharesRegion(config, pool, nodes);
    Bytes chunk = blockBytes * chunkBlocks;
    if (isShared || config.has(Change::OffloadRegionPerRank))
        chunk = chunk.roundedUpTo(hostPage);
    Bytes row = chunk * (isShared ? nodes : ranks);
    if (config.has(Change::OffloadAlignsRows))
        row = row.roundedUpTo(hostPage);
    const Count chunks =
        config.has(Change::OffloadInBytes) ? offload.size.value_or(Bytes()) / row : offload.chunks.value_or(0);
    return {row * chunks, chunks, chunkBlocks, isShared};
}

/// SimpleCPUOffloadConnector in distributed/kv_transfer/kv_connector/v1/simple_cpu_offload_connector.py
HostStore blockStore(const HostOffload& offload, Bytes blockBytes, Count ranks) {
    const Bytes onRank = offload.sizeOnRank.value_or(offload.size.value_or(simpleOffloadSize) / ranks);
    const Count blocks = std::min(onRank / blockBytes, offload.chunks.value_or(UINT64_MAX));
    return {blockBytes * blocks * ranks, blocks};
}

HostStore hostStoreOf(const VllmConfig& config, Bytes blockBytes, Count ranks, Count nodes, Worksheet& sheet) {
    const HostOffload& offload = config.args.kvTransfer.offload;
    const std::vector<Connector> connectors = connectorsOf(config);
    if (std::ranges::count(connectors, Connector::HostCache::Chunks, &Connector::hostCache) > 0)
        return chunkedStore(config, sheet.pool(), blockBytes, ranks, nodes);
    if (std::ranges::count(connectors, Connector::HostCache::Blocks, &Connector::hostCache) > 0)
        return blockStore(offload, blockBytes, ranks);
    if (!config.has(Change::LmcacheServer))
        return {offload.size.value_or(Bytes())}; // LMCache takes it, in a format of its own.
    if (offload.size)
        sheet.remark("LMCache runs as a server of its own in this release, which --kv-offloading-size does not size.");
    return {};
}

Count ranksOnNode(const EngineArgs& args) {
    const Count cards = args.parallel.tpSize * args.parallel.ppSize * args.parallel.dpSize;
    const std::optional<Count> nodes = args.kvTransfer.offload.nodes;
    return nodes ? ceilDiv(cards, *nodes) : std::min(cards, usualCardsOnNode);
}

} // namespace

Count hostChunks(const VllmConfig& config, const std::vector<KvCacheConfig>& stages, const Pool& pool) {
    Bytes largest;
    for (const KvCacheConfig& stage : stages)
        largest = std::max(largest, stage.tensors.blockBytes);
    const Count ranks = config.args.parallel.tpSize * config.args.parallel.ppSize;
    return chunkedStore(config, pool, largest, ranks, ceilDiv(ranks, ranksOnNode(config.args))).chunks;
}

void reportHostCache(const VllmConfig& config, const KvCacheConfig& stage, Worksheet& sheet) {
    const EngineArgs& args = config.args;
    const Pool& pool = sheet.pool();
    if (!config.isOnGpu() || pool.groups.empty() || stage.tensors.blockBytes.isZero())
        return;
    const Count ranks = args.parallel.tpSize * args.parallel.ppSize;
    HostCache host{.ranksOnNode = ranksOnNode(args)};
    const Count nodes = ceilDiv(ranks, host.ranksOnNode);
    const HostStore store = hostStoreOf(config, stage.tensors.blockBytes, ranks, nodes, sheet);
    if (store.total.isZero())
        return;
    host.isShared = store.isShared;
    host.onRank = store.total / ranks;
    host.onNode = Bytes(scale(store.total.count(), host.ranksOnNode, ranks));
    host.total = store.total * args.parallel.dpSize;
    if (store.chunks > 0) {
        const Count tokens = scale(store.chunks, pool.requestLength, chunksOfRequest(stage, pool, store.chunkBlocks));
        host.tokens = checkedProduct(tokens, args.parallel.dpSize);
        host.copies = store.isShared ? nodes : std::ranges::max(pool.groups, {}, &Group::copies).copies;
    }
    sheet.report().host = host;
}

} // namespace kvatlas::vllm
