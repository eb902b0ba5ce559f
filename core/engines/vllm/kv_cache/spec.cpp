#include "engines/vllm/kv_cache/spec.h"

#include "engines/vllm/config/block_size.h"
#include "engines/vllm/config/vllm_config.h"
#include "engines/vllm/mamba/replay_ssm.h"

#include <numeric>

namespace kvatlas::vllm {
namespace {

bool isReplicatedState(const CacheKind& kind) {
    return std::holds_alternative<ShortConv>(kind) && std::get<ShortConv>(kind).isReplicated;
}

/// MambaBase.get_kv_cache_spec in model_executor/layers/mamba/abstract.py
KvCacheSpec stateSpec(const CacheKind& kind, const VllmConfig& config, bool growsWithDraft, Count ranks) {
    const EngineArgs& args = config.args;
    const StateRules& rules = config.model.stateRules;
    const DType convDtype = args.cache.mambaCacheDtype.value_or(config.dtype);
    StateShapes shapes = stateShapes(kind, ranks, growsWithDraft ? config.draftTokens() : 0);

    KvCacheSpec spec{.kind = GroupKind::Mamba, .role = Role::Conv};
    spec.isReplicated = isReplicatedState(kind);
    if (!shapes.conv.empty())
        spec.states.assign(shapes.convCount, {Role::Conv, shapes.conv, convDtype});
    if (!shapes.recurrent.empty()) {
        const DType usual = rules.ssmDtype.value_or(convDtype);
        const DType ssmDtype = rules.takesSsmDtype ? args.cache.mambaSsmCacheDtype.value_or(usual) : usual;
        spec.states.push_back({Role::Ssm, shapes.recurrent, ssmDtype});
        if (args.cache.quantizesState() && std::holds_alternative<Mamba2>(kind))
            spec.states.push_back({Role::SsmScale, {shapes.recurrent.at(0), shapes.recurrent.at(1)}, DType::Float32});
        std::ranges::move(replayTensors(kind, ssmDtype, ranks, config), std::back_inserter(spec.states));
    }
    // FlashInfer's ReplaySSM kernels copy 16 bytes at a time.
    if (args.mamba.useReplaySsm && args.mamba.backend == MambaBackend::FlashInfer) {
        if (config.has(Change::ReplayTrackersInPage))
            spec.strideAlignment = Bytes(16);
        else if (config.has(Change::AlignedReplayStates))
            spec.stateAlignment = Bytes(16);
    }
    spec.setBlockSize(config.maxModelLen);
    return spec;
}

GroupKind groupKindOf(Reach reach) {
    switch (reach) {
    case Reach::SlidingWindow:
        return GroupKind::SlidingWindow;
    case Reach::Chunk:
        return GroupKind::ChunkedLocal;
    case Reach::Encoder:
        return GroupKind::Cross;
    case Reach::Full:
        break;
    }
    return GroupKind::Full;
}

Role roleOf(SideCache::Part part) {
    using enum SideCache::Part;
    switch (part) {
    case Indexer:
        return Role::Indexer;
    case IndexerCompressor:
        return Role::IndexerCompressor;
    case Compressed:
        return Role::Latent;
    case Compressor:
        return Role::Compressor;
    case Window:
    case Convolution:
        break;
    }
    return Role::Window;
}

void setWindow(KvCacheSpec& spec, Count window) {
    spec.kind = window > 0 ? GroupKind::SlidingWindow : GroupKind::Full;
    spec.reachTokens = window;
}

/// DFlashSlidingWindowManager in v1/core/single_type_kv_cache_manager.py: each step in flight, and the one before them,
/// holds the window and the slots of its draft tokens.
Count tailTokens(const KvCacheSpec& spec, const VllmConfig& config, Count usual) {
    const Count steps = config.scheduler.maxConcurrentBatches;
    const Count ahead = config.draftTokens() + (config.draft.value().samplesFromAnchor ? 0 : 1);
    const Count tail = ceilDiv(spec.reachTokens + config.draftTokens() * steps + ahead, spec.blockSize) + 1;
    return std::min(usual + ahead, checkedProduct(checkedProduct(steps + 1, tail) - 1, spec.blockSize));
}

void describe(KvCacheSpec& spec, const Attention& attention, const VllmConfig& config) {
    spec.heads = std::max<Count>(1, attention.kvHeads / (attention.isReplicated ? 1 : config.args.parallel.tpSize));
    spec.headSize = attention.headSize;
    spec.valueSize = attention.valueSize > 0 ? attention.valueSize : attention.headSize;
    spec.kind = groupKindOf(attention.reach);
    spec.reachTokens = attention.reachTokens;
}

void describe(KvCacheSpec& spec, const LatentAttention& latent, const VllmConfig& config) {
    spec.role = Role::Latent;
    spec.headSize = latent.latentSize + latent.ropeSize;
    spec.ropeSize = latent.ropeSize;
    setWindow(spec, latent.window);
    // The kernels fix these: 512 values with their scales, and 64 of RoPE.
    if (config.cacheFormat().isFp8DsMla())
        spec.entrySize = Bytes(latent.ropeSize > 0 ? 656 : 528);
    else if (config.cacheFormat().isNvfp4DsMla())
        spec.entrySize = Bytes(352);
}

void describe(KvCacheSpec& spec, const SideCache& cache, const VllmConfig& config) {
    using enum SideCache::Part;
    const bool isPacked = config.cacheFormat().isFp8DsMla();
    spec.role = roleOf(cache.part);
    spec.headSize = cache.size;
    spec.ropeSize = cache.ropeSize;
    spec.tokensPerEntry = cache.tokensPerEntry;
    setWindow(spec, cache.window);
    if (cache.blockSize > 0)
        spec.blockSize = cache.blockSize;
    if (config.model.traits.compressed)
        spec.pageAlignment = Bytes(isPacked ? 576 : 512);
    if (cache.part == Indexer) {
        spec.dtype = DType::UInt8;
        spec.headSize += cache.size / 128 * 4; // A float32 scale for every 128 values.
    } else if (cache.part == IndexerCompressor || cache.part == Compressor) {
        spec.dtype = DType::Float32;
    } else if (isPacked) {
        spec.entrySize = Bytes(584); // 448 fp8 values, 8 bytes of scales, and 64 of RoPE in bfloat16.
    } else {
        spec.dtype = config.hasQuantizedCache() ? DType::Float8E4M3 : DType::BFloat16;
    }
}

} // namespace

Bytes StateTensor::size() const {
    Bytes total = sizeOf(dtype);
    for (const Count count : shape)
        total = total * count;
    return total;
}

Bytes KvCacheSpec::entryBytes() const {
    return entrySize.value_or(sizeOf(dtype) * (headSize + valueSize));
}

Bytes KvCacheSpec::unpaddedPage() const {
    Bytes total = entryBytes() * heads * (blockSize / tokensPerEntry);
    for (const StateTensor& state : states)
        total += state.size().roundedUpTo(stateAlignment);
    return total;
}

void KvCacheSpec::setBlockSize(Count tokens) {
    blockSize = tokens;
    pageSize = Bytes(roundUp(unpaddedPage().count(), pageAlignment.count()));
}

Bytes commonMultiple(Bytes one, Bytes other) {
    return one * (other.count() / std::gcd(one.count(), other.count()));
}

KvCacheSpec specOf(const CacheKind& kind, const VllmConfig& config) {
    if (keepsState(kind)) {
        KvCacheSpec spec = stateSpec(kind, config, config.model.stateRules.growsWithDraft, config.args.parallel.tpSize);
        spec.pageSize = config.blocks.mambaPageSizePadded.value_or(spec.pageSize);
        return spec;
    }
    KvCacheSpec spec{.blockSize = config.blocks.blockSize, .heads = 1, .dtype = config.cacheStorage()};
    if (const auto* latent = std::get_if<LatentAttention>(&kind))
        describe(spec, *latent, config);
    else if (const auto* side = std::get_if<SideCache>(&kind))
        describe(spec, *side, config);
    else
        describe(spec, std::get<Attention>(kind), config);
    spec.setBlockSize(spec.blockSize);
    return spec;
}

std::vector<StateTensor> unsplitStates(const VllmConfig& config) {
    return stateSpec(config.model.state.value(), config, config.model.stateRules.growsWithDraft, 1).states;
}

Bytes plannedStateSize(const VllmConfig& config) {
    const ModelSpec& model = config.model;
    const bool grows = model.stateRules.pageGrowsWithDraft;
    const Bytes usual = stateSpec(model.state.value(), config, grows, config.args.parallel.tpSize).pageSize;
    const auto extra = std::ranges::find_if(model.layers, isReplicatedState, &CacheLayer::kind);
    return extra == model.layers.end()
               ? usual
               : std::max(usual, stateSpec(extra->kind, config, grows, config.args.parallel.tpSize).pageSize);
}

Count copiesOf(const CacheKind& kind, const VllmConfig& config) {
    if (keepsState(kind))
        return isReplicatedState(kind) ? config.args.parallel.tpSize : 1;
    if (const auto* side = std::get_if<SideCache>(&kind); side && side->part == SideCache::Part::Convolution)
        return 1;
    const auto* attention = std::get_if<Attention>(&kind);
    const Count distinct = (attention && !attention->isReplicated ? attention->kvHeads : 1) *
                           ceilDiv(config.args.parallel.dcpSize, config.args.parallel.pcpSize);
    return std::max<Count>(1, config.args.parallel.tpSize / distinct);
}

bool countsDraftStates(const VllmConfig& config) {
    return config.has(config.mambaCacheMode == MambaCacheMode::All ? Change::DraftStatesInAllMode
                                                                   : Change::MambaCacheModes);
}

bool countsResumeState(const KvCacheSpec& spec, const VllmConfig& config, Count engineBlockSize) {
    return config.has(Change::ResumeStateCounted) && config.mambaCacheMode == MambaCacheMode::Align &&
           config.args.scheduler.retentionInterval == 0U &&
           checkedProduct(engineBlockSize, config.args.parallel.dcpSize) > spec.blockSize;
}

BlockDemand demandOf(const KvCacheSpec& spec, const VllmConfig& config) {
    // The workers settle the block size, and only a single one shares its config with the engine.
    const ParallelArgs& parallel = config.args.parallel;
    const bool isOneProcess = parallel.tpSize == 1 && parallel.ppSize == 1 && parallel.pcpSize == 1;
    return demandOf(spec, config,
                    isOneProcess ? config.blocks.blockSize
                                 : config.args.cache.blockSize.value_or(defaultBlockSize(config)));
}

BlockDemand demandOf(const KvCacheSpec& spec, const VllmConfig& config, Count engineBlockSize) {
    BlockDemand demand{.tokensPerBlock = spec.blockSize};
    const Count inFlight = checkedProduct(config.scheduler.maxNumBatchedTokens, config.scheduler.maxConcurrentBatches);
    if (spec.isRing) {
        demand.fixedTokens = spec.blockSize;
        return demand;
    }
    switch (spec.kind) {
    case GroupKind::Full:
        demand.tokensPerBlock *= config.args.parallel.dcpSize;
        break;
    case GroupKind::SlidingWindow:
        // A window seldom starts on a block boundary, hence the extra block.
        demand.tokenCap = spec.reachTokens - 1 + inFlight;
        if (config.model.traits.draftsInTurn)
            *demand.tokenCap += std::max<Count>(config.draftTokens(), 1) - 1;
        if (spec.keepsTailOnly)
            demand.tokenCap = tailTokens(spec, config, *demand.tokenCap);
        demand.extraBlocks = 1;
        break;
    case GroupKind::ChunkedLocal:
        demand.tokenCap = spec.reachTokens + inFlight;
        break;
    case GroupKind::Cross:
        demand.fixedTokens = spec.reachTokens;
        break;
    case GroupKind::Mamba:
        if (config.mambaCacheMode != MambaCacheMode::All) {
            demand.fixedTokens = 0;
            demand.extraBlocks = config.mambaCacheMode == MambaCacheMode::Align ? 2 : 1;
        }
        demand.extraBlocks += (config.blocks.savesCheckpoints ? 1 : 0) +
                              (countsResumeState(spec, config, engineBlockSize) ? 1 : 0) +
                              (countsDraftStates(config) ? config.args.draftStates() : 0);
        break;
    }
    return demand;
}

} // namespace kvatlas::vllm
