#pragma once

#include "engines/vllm/args/engine_args.h"
#include "engines/vllm/backends/backend.h"
#include "engines/vllm/backends/cache_format.h"
#include "engines/vllm/version.h"
#include "model/model_spec.h"
#include "plan/worksheet.h"

namespace kvatlas::vllm {

/// A draft model with a config of its own. Its cached layers are also appended to the served model's.
struct Draft {
    ModelSpec model;
    std::optional<Count> longest;   ///< Its own max_model_len.
    Count deepestRead = 0;          ///< The last of its aux hidden state layers, counting from 1; 0 if none is named.
    bool looksAhead = false;        ///< Its attention is not causal.
    bool samplesFromAnchor = false; ///< The last accepted token's position yields a draft token too.
    bool isOfOtherMethod = false;   ///< Its class declares another method than the one asked for.

    /// What a head that is made for one model demands of it.
    struct OnlyTarget {
        std::string_view architecture;
        Count vocabulary = 0;
        Count mostDraftTokens = 0;
    };
    std::optional<OnlyTarget> onlyTarget;
};

/// What `vllm serve` is started with, before it resolves anything.
struct Launch {
    const Version& version;
    Accelerator card; ///< With the memory size that the user gave, if any.
    EngineArgs args;
    ModelSpec model;
    std::optional<Draft> draft;

    [[nodiscard]] bool has(Change change) const { return version.has(change); }
    /// CUDA's major compute capability: 8 for Ampere and Ada, 9 for Hopper, 10 and 12 for Blackwell; 0 on other cards.
    [[nodiscard]] int generation() const { return card.capability / 10; }
    /// A rack of Grace and Blackwell parts, whose NVLink spans hosts.
    [[nodiscard]] bool isInNvlinkRack() const { return card.name == "gb200" || card.name == "gb300"; }
    [[nodiscard]] bool usesMla() const {
        return model.attention && std::holds_alternative<LatentAttention>(*model.attention);
    }
    [[nodiscard]] bool isOnGpu() const { return isGpu(card.platform); }
    [[nodiscard]] bool isOfDraftModel(const CacheLayer& layer) const { return draft && layer.isDraft; }
    [[nodiscard]] bool isPooling() const { return args.model.isPooling.value_or(model.traits.pools); }
    [[nodiscard]] bool draftReadsHiddenStates() const {
        return args.speculative && args.speculative->readsHiddenStates();
    }
    /// The recurrent state's dtype, if a flag or the model's config names one.
    [[nodiscard]] std::optional<DType> ssmDtype() const {
        return args.cache.mambaSsmCacheDtype ? args.cache.mambaSsmCacheDtype : model.stateRules.ssmDtype;
    }
    [[nodiscard]] Count draftTokens() const { return args.speculative ? args.speculative->tokens : 0; }
};

/// --kv-cache-dtype, as resolved for this checkpoint and model class.
struct CacheDtype {
    const CacheFormat* format = nullptr;
    DType storage = DType::BFloat16;
};

struct SchedulerConfig {
    Count maxNumBatchedTokens = 0;
    Count maxNumSeqs = 0;
    Count maxConcurrentBatches = 1;
};

enum class HybridManager { On, OffByFlag, OffByPlatform, OffByConnector, OffByKvEvents, OffByChunkedAttention };

/// What turns it off.
constexpr Names<6> namesOf(HybridManager /*tag*/) {
    return {"",
            "--disable-hybrid-kv-cache-manager",
            "this platform",
            "--kv-transfer-config",
            "--kv-events-config",
            "chunked attention"};
}

/// What every layer's choice of backend starts from.
struct AttentionConfig {
    std::string backend; ///< Asked for, or forced by the model's class. Empty leaves it to the platform.
    std::optional<Count> flashAttnVersion;
    std::vector<std::string> skipLayers; ///< --kv-cache-dtype-skip-layers: their cache is not quantised.
};

struct AttentionLayer {
    const CacheFormat* format = nullptr;
    std::optional<Backend> backend; ///< None for state.
};

struct AttentionLayers {
    std::vector<AttentionLayer> each; ///< One for each of the model's layers. Empty in 0.10, which has one backend.
    std::optional<Backend> backend;   ///< The one that stands for the model; none if it has only state.
    const CacheFormat* packedFormat = nullptr; ///< fp8_ds_mla, if sparse MLA's kernels put it in place of fp8.
};

struct BlockSizes {
    Count blockSize = 0; ///< 0 until a flag or a rule gives it.
    std::string origin;
    Count mambaBlockSize = 0;                   ///< With prefix caching: the tokens from one kept state to the next.
    std::optional<Bytes> mambaPageSizePadded;   ///< In a hybrid model, state is padded to the attention page.
    std::optional<Bytes> slidingWindowPageSize; ///< skip_page_size_padded, for sliding layers in a wider format.
    bool savesCheckpoints = false;              ///< num_prefill_checkpoint_blocks: one more state.

    void setBlockSize(Count size, std::string why) {
        if (size != blockSize)
            origin = std::move(why);
        blockSize = size;
    }
    /// Raises the block size to `needed`, a multiple of `step`, and pads the Mamba page to the attention page.
    void fitToState(Count needed, Count step, Bytes state, Bytes perToken);
};

/// All that the engine resolves before it looks at memory: VllmConfig in config/vllm.py. Each member is set once, in
/// this order, by a function that reads only those above it.
struct VllmConfig : Launch {
    bool isTextOnly = false;
    DType dtype = DType::BFloat16;
    CacheDtype cacheDtype;
    Count maxModelLen = 0;
    bool isExtensible = false; ///< The engine sizes the cache again after warm-up.
    double gpuMemoryUtilization = 0.9;
    SchedulerConfig scheduler;
    HybridManager hybridManager = HybridManager::On;
    AttentionConfig attention;
    MambaCacheMode mambaCacheMode = MambaCacheMode::None;
    AttentionLayers layers;
    BlockSizes blocks;
    KvCacheLayout layout = KvCacheLayout::LBNHC;
    bool isComplete = false; ///< If not, the ranks cannot split the model, and no layout follows.

    [[nodiscard]] const CacheFormat& cacheFormat() const {
        return layers.packedFormat ? *layers.packedFormat : *cacheDtype.format;
    }
    [[nodiscard]] DType cacheStorage() const { return layers.packedFormat ? DType::UInt8 : cacheDtype.storage; }
    [[nodiscard]] bool hasHybridManager() const { return hybridManager == HybridManager::On; }
    [[nodiscard]] bool hasQuantizedCache() const { return cacheFormat().isQuantized(); }
    [[nodiscard]] bool cachesPrefixes() const {
        return model.state ? mambaCacheMode != MambaCacheMode::None : args.cache.enablePrefixCaching.value_or(true);
    }
    [[nodiscard]] bool isOneBuffer() const { return has(Change::OneBuffer) || isBlockOutermost(layout); }
};

class PlatformPlugin;

/// EngineArgs.create_engine_config, and what the worker settles as it loads the model. Refuses in the engine's order.
[[nodiscard]] VllmConfig resolveConfig(Launch launch, const PlatformPlugin& platform, Worksheet& sheet);

} // namespace kvatlas::vllm
