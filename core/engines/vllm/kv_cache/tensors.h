#pragma once

#include "engines/vllm/kv_cache/groups.h"

namespace kvatlas::vllm {

/// Names one cache of a stage, as a layer's name does in the engine.
struct LayerRef {
    int layer = 0;
    GroupId group;
    std::size_t member = 0; ///< Its place in that group.
};

/// Before Change::OneBuffer, the cases in which all tensors lie in one buffer, block by block.
enum class Packing {
    None,
    ByLayerAxis, ///< A connector's cross-layer blocks: the backend gives the layers an axis.
    BySlot,      ///< Each tensor has a slot in the block, for pages of one size.
    ByGroup,     ///< Each group's pages follow one another.
};

/// A stage's KVCacheTensors, without their number of blocks.
struct KvCacheTensors {
    std::vector<std::vector<LayerRef>> sharedBy; ///< For each tensor; usually the i-th layer of every group.
    Bytes blockBytes;                            ///< What one block id takes in all of them.
    Packing packing = Packing::None;
    std::vector<Bytes> starts; ///< Of each tensor, within a packed block.
    /// What --num-gpu-blocks-override counts for a block, if not `blockBytes`: _pool_bytes_per_block.
    std::optional<Bytes> overriddenBlockBytes;

    /// Whether a layer's blocks lie a whole packed block apart.
    [[nodiscard]] bool isStrided() const { return packing == Packing::BySlot || packing == Packing::ByGroup; }
};

[[nodiscard]] inline const LayerSpec& layerAt(const std::vector<KvCacheGroup>& groups, const LayerRef& ref) {
    return groups.at(ref.group.index).members.at(ref.member);
}

/// The widest group's pages, with the padding that kernels need between blocks: _get_kv_cache_bytes_per_block in
/// v1/core/kv_cache_planning.py.
[[nodiscard]] Bytes bytesPerBlock(const VllmConfig& config, const std::vector<KvCacheGroup>& groups);

/// The length of a layer's head axis in one buffer. Some formats and backends put K and V on it.
[[nodiscard]] Count headSlotsOf(const LayerSpec& cache);

/// Splits a group into runs of layers with one spec, each of which is a KVCacheTensor with a layer axis:
/// _group_layers_by_spec in v1/core/kv_cache_planning.py.
[[nodiscard]] std::vector<std::vector<LayerRef>> groupLayersBySpec(const VllmConfig& config, const KvCacheGroup& group,
                                                                   GroupId id);

/// The i-th layer of every group shares a tensor: get_kv_cache_config_from_groups in v1/core/kv_cache_planning.py.
[[nodiscard]] KvCacheTensors tensorsByIndex(const VllmConfig& config, const std::vector<KvCacheGroup>& groups);

/// As tensorsByIndex, but for DeepSeek-V4 and cross-layer blocks before Change::OneBuffer.
[[nodiscard]] KvCacheTensors gpuKvCacheTensors(const VllmConfig& config, const std::vector<KvCacheGroup>& groups);

} // namespace kvatlas::vllm
