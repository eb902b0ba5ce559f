#include "engines/vllm/kv_cache/tensors.h"

#include "engines/vllm/config/model_runner.h"
#include "engines/vllm/connectors/connectors.h"
#include "engines/vllm/kv_cache/tuple_groups.h"

#include <map>
#include <set>

namespace kvatlas::vllm {
namespace {

/// _use_packed_kv_cache_config in v1/core/kv_cache_utils.py for several groups, and use_uniform_kv_cache in
/// v1/worker/kv_connector_model_runner_mixin.py for one.
Packing packingOf(const VllmConfig& config, const std::vector<KvCacheGroup>& groups) {
    const auto isEmpty = [](const KvCacheGroup& group) { return group.members.empty(); };
    if (config.has(Change::OneBuffer) || !config.isOnGpu() || std::ranges::all_of(groups, isEmpty))
        return Packing::None;
    if (groups.size() > 1) {
        const bool packs = config.model.traits.compressed || config.args.kvTransfer.enableCrossLayersBlocks;
        if (!packs || !config.has(Change::PackedGroups))
            return Packing::None;
        return config.has(Change::UnpaddedTuples) ? Packing::ByGroup : Packing::BySlot;
    }
    const LayerSpec& first = groups.front().members.front();
    const bool areAlike = std::ranges::all_of(groups.front().members, [&](const LayerSpec& cache) {
        return cache.spec == first.spec && cache.backend.id == first.backend.id;
    });
    const bool hasScales = config.cacheFormat().family == CacheFormat::Family::TokenScaled;
    const bool takesAxis = first.spec.kind != GroupKind::Mamba && first.backend.supportsCrossLayerBlocks && !hasScales;
    return config.has(Change::ConnectorBuffer) && areAlike && takesAxis &&
                   connectorsPreferCrossLayerBlocks(config, first.backend) && !usesModelRunnerV2(config)
               ? Packing::ByLayerAxis
               : Packing::None;
}

/// Layers share a tensor if they start at the same byte of a block: _get_packed_kv_cache_layout in
/// v1/core/kv_cache_utils.py.
KvCacheTensors tensorsByOffset(const VllmConfig& config, const std::vector<KvCacheGroup>& groups) {
    std::map<Bytes, std::vector<LayerRef>> byOffset;
    for (GroupId id; id.index < groups.size(); ++id.index) {
        const std::vector<LayerSpec>& members = groups[id.index].members;
        Bytes start;
        for (std::size_t index = 0; index < members.size(); ++index) {
            byOffset[start].push_back({members[index].layer, id, index});
            start += members[index].spec.pageSize;
        }
    }
    KvCacheTensors tensors{.blockBytes = bytesPerBlock(config, groups)};
    for (auto& [start, sharedBy] : byOffset) {
        tensors.starts.push_back(start);
        tensors.sharedBy.push_back(std::move(sharedBy));
    }
    return tensors;
}

/// Layers share a tensor if their pages are equal.
KvCacheTensors tensorsByPageSize(const std::vector<KvCacheGroup>& groups) {
    KvCacheTensors tensors{.sharedBy = slotsByPage(groups)};
    for (const std::vector<LayerRef>& sharedBy : tensors.sharedBy) {
        tensors.starts.push_back(tensors.blockBytes);
        tensors.blockBytes += layerAt(groups, sharedBy.front()).spec.pageSize;
    }
    return tensors;
}

} // namespace

Bytes bytesPerBlock(const VllmConfig& config, const std::vector<KvCacheGroup>& groups) {
    Bytes widest;
    Bytes alignment(1);
    for (const KvCacheGroup& group : groups) {
        widest = std::max(widest, group.blockBytes());
        for (const LayerSpec& cache : group.members) {
            alignment = commonMultiple(alignment, cache.spec.strideAlignment);
            const Count rows = cache.backend.blockAlignmentRows;
            if (rows > 0 && rows != cache.spec.blockSize && config.has(Change::StrideAlignedToRows))
                alignment = commonMultiple(alignment, cache.spec.entryBytes() * rows);
        }
    }
    return isBlockOutermost(config.layout) ? widest.roundedUpTo(alignment) : widest;
}

Count headSlotsOf(const LayerSpec& cache) {
    return cache.backend.joinsHeads ? 2 : cache.spec.heads * (cache.hasSplitHalves ? 2 : 1);
}

std::vector<std::vector<LayerRef>> groupLayersBySpec(const VllmConfig& config, const KvCacheGroup& group, GroupId id) {
    // AttentionSpec.is_index_group_leader makes the specs of layers with and without an indexer unequal.
    std::set<int> indexing;
    for (const LayerSpec& cache : group.members) {
        if (cache.spec.role == Role::Indexer && config.has(Change::IndexedLatentsApart))
            indexing.insert(cache.layer);
    }
    std::vector<std::vector<LayerRef>> runs;
    for (std::size_t index = 0; index < group.members.size(); ++index) {
        const LayerSpec& cache = group.members[index];
        auto run = std::ranges::find_if(runs, [&](const std::vector<LayerRef>& sharedBy) {
            const LayerSpec& first = group.members[sharedBy.front().member];
            return first.spec == cache.spec && first.backend.largestKernelBlock == cache.backend.largestKernelBlock &&
                   (cache.spec.role != Role::Latent ||
                    indexing.contains(first.layer) == indexing.contains(cache.layer));
        });
        (run == runs.end() ? runs.emplace_back() : *run).push_back({cache.layer, id, index});
    }
    return runs;
}

KvCacheTensors tensorsByIndex(const VllmConfig& config, const std::vector<KvCacheGroup>& groups) {
    KvCacheTensors tensors{.blockBytes = bytesPerBlock(config, groups)};
    for (GroupId id; id.index < groups.size(); ++id.index) {
        const std::vector<LayerSpec>& members = groups[id.index].members;
        tensors.sharedBy.resize(std::max(tensors.sharedBy.size(), members.size()));
        for (std::size_t index = 0; index < members.size(); ++index)
            tensors.sharedBy[index].push_back({members[index].layer, id, index});
    }
    return tensors;
}

KvCacheTensors gpuKvCacheTensors(const VllmConfig& config, const std::vector<KvCacheGroup>& groups) {
    const Packing packing = packingOf(config, groups);
    KvCacheTensors tensors = packing == Packing::ByGroup                            ? tensorsByOffset(config, groups)
                             : packing == Packing::BySlot || groupsInTuples(config) ? tensorsByPageSize(groups)
                                                                                    : tensorsByIndex(config, groups);
    tensors.packing = packing;
    // _get_kv_cache_config_deepseek_v4 also plans tensors that no layer uses, which the worker frees at once.
    if (groupsInTuples(config) && groups.size() > 1 && !config.has(Change::OnlyUsedTuplePages))
        tensors.blockBytes = widestTuples(groups);
    return tensors;
}

} // namespace kvatlas::vllm
