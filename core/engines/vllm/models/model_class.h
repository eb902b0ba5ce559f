#pragma once

#include "engines/vllm/config/vllm_config.h"
#include "engines/vllm/kv_cache/kv_cache_config.h"

namespace kvatlas::vllm {

/// What one of vLLM's model classes does otherwise than the rest, in the order in which the planner asks. This base is
/// the usual model. Each other is one file of classes/; what needs no logic is a rule in resources/models instead.
class ModelClass {
public:
    virtual ~ModelClass() = default;

    /// Whether it builds this layer of its config, with these flags.
    [[nodiscard]] virtual bool builds(const CacheLayer& /*layer*/, const Launch& /*launch*/) const { return true; }
    /// What it makes of --kv-cache-dtype on this card.
    [[nodiscard]] virtual std::string cacheDtype(const std::string& asked, const Launch& /*launch*/) const {
        return asked;
    }
    /// Refuses what it cannot run.
    virtual void checkConfig(const VllmConfig& /*config*/, Worksheet& /*sheet*/) const {}
    /// With the backend that it asks for, for all layers.
    [[nodiscard]] virtual AttentionConfig attentionConfig(AttentionConfig usual, const VllmConfig& /*config*/) const {
        return usual;
    }
    /// None if the layer chooses its backend in the usual way.
    [[nodiscard]] virtual std::optional<Backend> backend(const CacheLayer& /*layer*/, const CacheFormat& /*format*/,
                                                         const VllmConfig& /*config*/) const {
        return std::nullopt;
    }
    /// For a hybrid that packs its states beside each other. None if each is padded to an attention page, as usual.
    [[nodiscard]] virtual std::optional<BlockSizes> packedHybridBlocks(const BlockSizes& /*usual*/, Bytes /*state*/,
                                                                       Bytes /*perToken*/,
                                                                       const VllmConfig& /*config*/) const {
        return std::nullopt;
    }
    /// From the usual spec of its kind, the one that it builds for the model's layer at `index`.
    [[nodiscard]] virtual KvCacheSpec spec(KvCacheSpec usual, std::size_t /*index*/,
                                           const VllmConfig& /*config*/) const {
        return usual;
    }
    /// Whether its indexers form groups of their own, after all others.
    [[nodiscard]] virtual bool groupsIndexersLast(const Launch& /*launch*/) const { return false; }
    /// Refuses what fails once the cache is laid out.
    virtual void checkStages(const std::vector<KvCacheConfig>& /*stages*/, const VllmConfig& /*config*/,
                             Worksheet& /*sheet*/) const {}
    /// bounded_replay: its windows are not cached, and the end of a hit is computed again to fill them.
    [[nodiscard]] virtual bool replaysWindows(const VllmConfig& /*config*/) const { return false; }
    /// requires_grid_checkpoint_alignment: prefill saves a state only where the prefix cache has a boundary.
    [[nodiscard]] virtual bool checkpointsOnGrid() const { return false; }
};

/// Throws InputError if the model's family names a class that there is not.
[[nodiscard]] const ModelClass& modelClassOf(const ModelSpec& model);

} // namespace kvatlas::vllm
