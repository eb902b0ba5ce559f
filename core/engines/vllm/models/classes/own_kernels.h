#pragma once

#include "engines/vllm/backends/registry.h"
#include "engines/vllm/models/model_class.h"

#include <array>

namespace kvatlas::vllm {

/// A class that brings attention kernels and side caches of its own, as vLLM has it on CUDA. The protected hooks see
/// only the layers that run on those kernels.
class OwnKernelsClass : public ModelClass {
public:
    /// Throws InputError on another platform, where the model has other classes.
    void checkConfig(const VllmConfig& config, Worksheet& sheet) const final;
    [[nodiscard]] std::optional<Backend> backend(const CacheLayer& layer, const CacheFormat& format,
                                                 const VllmConfig& config) const final;
    [[nodiscard]] KvCacheSpec spec(KvCacheSpec usual, std::size_t index, const VllmConfig& config) const final;

protected:
    /// Whether its kernels take what they are given.
    struct Support {
        bool takesCard = true;
        bool takesFormat = true;
        bool needsBFloat16 = false;
        std::string_view suitableCard = "an H100 or a B200";
    };

    static constexpr std::array blocksThenHeads = {KvCacheLayout::BLHNC};

    [[nodiscard]] virtual Support support(const VllmConfig& /*config*/) const { return {}; }
    /// Any further refusals, and notes on what is not modelled.
    virtual void checkFlags(const VllmConfig& /*config*/, Worksheet& /*sheet*/) const {}

    [[nodiscard]] virtual Backend attentionBackend(const SelectorConfig& selector) const;
    /// None for the usual choice.
    [[nodiscard]] virtual std::optional<Backend> latentBackend(const LatentAttention& /*latent*/,
                                                               const SelectorConfig& /*selector*/) const {
        return std::nullopt;
    }
    [[nodiscard]] virtual Backend sideBackend(const SideCache& /*cache*/, const VllmConfig& /*config*/) const {
        return indexerBackend();
    }

    [[nodiscard]] virtual KvCacheSpec attentionSpec(KvCacheSpec usual, const VllmConfig& /*config*/) const {
        return usual;
    }
    /// The page size is worked out from the result.
    [[nodiscard]] virtual KvCacheSpec sideSpec(KvCacheSpec usual, const SideCache& /*cache*/, std::size_t /*index*/,
                                               const VllmConfig& /*config*/) const {
        return usual;
    }
    /// The tokens in a ring for pools of `pool`. It also holds the draft tokens, which may yet be taken back.
    [[nodiscard]] virtual Count ringSize(Count pool, const VllmConfig& config) const;

    // What several classes have in common.
    [[nodiscard]] static bool isHopperOrB200(const Launch& launch) {
        return launch.generation() == 9 || launch.generation() == 10;
    }
    [[nodiscard]] static bool isPlainOrE4M3(const CacheFormat& format) {
        return !format.isQuantized() || format.isE4M3();
    }
    [[nodiscard]] static bool isIndexer(const SideCache& cache) { return cache.part == SideCache::Part::Indexer; }
    [[nodiscard]] static Count headsOnRank(const SideCache& cache, const Launch& launch);

    [[nodiscard]] static Backend indexerBackend() { return {.title = "Indexer", .isIndexer = true}; }
    /// It finds its own small pages, of `entries` keys, inside a block of any multiple of those.
    [[nodiscard]] static Backend pooledIndexerBackend(const SideCache& cache, Count entries);
    /// For kernels that take only blocks of `size` tokens.
    [[nodiscard]] static Backend withFixedBlocks(Backend backend, Count size);
    /// Kernels that address pages of `tokens` tokens need whole pages from one block to the next.
    [[nodiscard]] static KvCacheSpec alignedToKernelPages(KvCacheSpec spec, Count tokens);

    /// The attention layers' pages, which a hybrid packs into one row of each block.
    struct PackedRow {
        Count layers = 0;
        Bytes perToken;
    };
    /// The least multiple of `step` tokens whose row holds a group's states. None without both kinds of layer.
    [[nodiscard]] static std::optional<BlockSizes> fitRowToStates(BlockSizes blocks, const PackedRow& row, Bytes state,
                                                                  Count step, const ModelSpec& model);

    static void noteIgnoredBackend(const VllmConfig& config, Worksheet& sheet);
    void checkRingsDivideBlock(const VllmConfig& config, Worksheet& sheet) const;
};

} // namespace kvatlas::vllm
