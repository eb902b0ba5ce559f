#include "engine/cache_spec.h"

#include "engine/deployment.h"
#include "engine/profile.h"

#include <numeric>

namespace kvatlas {
namespace {

bool isReplicatedState(const CacheKind& kind) {
    return std::holds_alternative<ShortConv>(kind) && std::get<ShortConv>(kind).isReplicated;
}

CacheSpec stateSpec(const CacheKind& kind, const Deployment& deployment, bool growsWithDraft) {
    const ServeOptions& options = deployment.options;
    const StateRules& rules = deployment.model.stateRules;
    const DType convDtype = options.convDtype.value_or(deployment.dtype);
    StateShapes shapes = stateShapes(kind, options.tensorParallel, growsWithDraft ? deployment.draftTokens() : 0);

    CacheSpec spec{.kind = GroupKind::Mamba, .role = Role::Conv};
    spec.isReplicated = isReplicatedState(kind);
    if (!shapes.conv.empty())
        spec.states.assign(shapes.convCount, {Role::Conv, shapes.conv, convDtype});
    if (!shapes.recurrent.empty()) {
        const DType usual = rules.ssmDtype.value_or(convDtype);
        spec.states.push_back(
            {Role::Ssm, std::move(shapes.recurrent), rules.takesSsmDtype ? options.ssmDtype.value_or(usual) : usual});
    }
    spec.setBlockSize(deployment.maxModelLen);
    return spec;
}

GroupKind groupKindOf(Reach reach) {
    constexpr std::array kinds = {GroupKind::Full, GroupKind::SlidingWindow, GroupKind::ChunkedLocal, GroupKind::Cross};
    return kinds.at(static_cast<std::size_t>(reach));
}

void setWindow(CacheSpec& spec, Count window) {
    spec.kind = window > 0 ? GroupKind::SlidingWindow : GroupKind::Full;
    spec.reachTokens = window;
}

/// Each step in flight, and the one before them, holds the window and the slots of its draft tokens.
Count tailTokens(const CacheSpec& spec, const Deployment& deployment, Count usual) {
    const Count steps = deployment.batchesInFlight;
    const Count ahead = deployment.draftTokens() + (deployment.draft.value().samplesFromAnchor ? 0 : 1);
    const Count tail = ceilDiv(spec.reachTokens + deployment.draftTokens() * steps + ahead, spec.blockSize) + 1;
    return std::min(usual + ahead, checkedProduct(checkedProduct(steps + 1, tail) - 1, spec.blockSize));
}

void describe(CacheSpec& spec, const Attention& attention, const Deployment& deployment) {
    spec.heads =
        std::max<Count>(1, attention.kvHeads / (attention.isReplicated ? 1 : deployment.options.tensorParallel));
    spec.headSize = attention.headSize;
    spec.valueSize = attention.valueSize > 0 ? attention.valueSize : attention.headSize;
    if (deployment.engine.plansWindows || attention.reach == Reach::Encoder) {
        spec.kind = groupKindOf(attention.reach);
        spec.reachTokens = attention.reachTokens;
    }
}

void describe(CacheSpec& spec, const LatentAttention& latent, const Deployment& deployment) {
    spec.role = Role::Latent;
    spec.headSize = latent.latentSize + latent.ropeSize;
    spec.ropeSize = latent.ropeSize;
    setWindow(spec, latent.window);
    // The kernels fix these: 512 values with their scales, and 64 of RoPE.
    if (deployment.options.cacheDtype == "fp8_ds_mla")
        spec.entrySize = Bytes(latent.ropeSize > 0 ? 656 : 528);
    else if (deployment.options.cacheDtype == "nvfp4_ds_mla")
        spec.entrySize = Bytes(352);
}

void describe(CacheSpec& spec, const SideCache& cache, const Deployment& deployment) {
    using enum SideCache::Part;
    constexpr std::array roles = {Role::Indexer, Role::IndexerCompressor, Role::Window,
                                  Role::Latent,  Role::Compressor,        Role::Window};
    const bool isPacked = deployment.options.cacheDtype == "fp8_ds_mla";
    spec.role = roles.at(static_cast<std::size_t>(cache.part));
    spec.headSize = cache.size;
    spec.ropeSize = cache.ropeSize;
    spec.tokensPerEntry = cache.tokensPerEntry;
    setWindow(spec, cache.window);
    if (cache.blockSize > 0)
        spec.blockSize = cache.blockSize;
    if (deployment.model.traits.compressed)
        spec.pageAlignment = Bytes(isPacked ? 576 : 512);
    if (cache.part == Indexer) {
        spec.dtype = DType::UInt8;
        spec.headSize += cache.size / 128 * 4; // A float32 scale for every 128 values.
    } else if (cache.part == IndexerCompressor || cache.part == Compressor) {
        spec.dtype = DType::Float32;
    } else if (isPacked) {
        spec.entrySize = Bytes(584); // 448 fp8 values, 8 bytes of scales, and 64 of RoPE in bfloat16.
    } else {
        spec.dtype = deployment.hasQuantizedCache() ? DType::Float8E4M3 : DType::BFloat16;
    }
}

} // namespace

Bytes StateTensor::size() const {
    Bytes total = sizeOf(dtype);
    for (const Count count : shape)
        total = total * count;
    return total;
}

Bytes CacheSpec::entryBytes() const {
    return entrySize.value_or(sizeOf(dtype) * (headSize + valueSize));
}

Bytes CacheSpec::unpaddedPage() const {
    Bytes total = entryBytes() * heads * (blockSize / tokensPerEntry);
    for (const StateTensor& state : states)
        total += state.size();
    return total;
}

void CacheSpec::setBlockSize(Count tokens) {
    blockSize = tokens;
    pageSize = Bytes(roundUp(unpaddedPage().count(), pageAlignment.count()));
}

Bytes commonMultiple(Bytes one, Bytes other) {
    return one * (other.count() / std::gcd(one.count(), other.count()));
}

CacheSpec specOf(const CacheKind& kind, const Deployment& deployment) {
    if (keepsState(kind)) {
        CacheSpec spec = stateSpec(kind, deployment, deployment.model.stateRules.growsWithDraft);
        spec.pageSize = deployment.statePage.value_or(spec.pageSize);
        return spec;
    }
    CacheSpec spec{.blockSize = deployment.blockSize, .heads = 1, .dtype = deployment.cacheDtype};
    if (const auto* latent = std::get_if<LatentAttention>(&kind))
        describe(spec, *latent, deployment);
    else if (const auto* side = std::get_if<SideCache>(&kind))
        describe(spec, *side, deployment);
    else
        describe(spec, std::get<Attention>(kind), deployment);
    spec.setBlockSize(spec.blockSize);
    return spec;
}

Bytes plannedStateSize(const Deployment& deployment) {
    const ModelSpec& model = deployment.model;
    const bool grows = model.stateRules.pageGrowsWithDraft;
    const Bytes usual = stateSpec(model.state.value(), deployment, grows).pageSize;
    const auto extra = std::ranges::find_if(model.layers, isReplicatedState, &CacheLayer::kind);
    return extra == model.layers.end() ? usual : std::max(usual, stateSpec(extra->kind, deployment, grows).pageSize);
}

Count copiesOf(const CacheKind& kind, const Deployment& deployment) {
    if (keepsState(kind))
        return isReplicatedState(kind) ? deployment.options.tensorParallel : 1;
    if (const auto* side = std::get_if<SideCache>(&kind); side && side->part == SideCache::Part::Convolution)
        return 1;
    const auto* attention = std::get_if<Attention>(&kind);
    const Count distinct = (attention && !attention->isReplicated ? attention->kvHeads : 1) *
                           ceilDiv(deployment.options.contextParallel, deployment.options.prefillContextParallel);
    return std::max<Count>(1, deployment.options.tensorParallel / distinct);
}

bool countsDraftStates(const Deployment& deployment) {
    return deployment.engine.has(deployment.stateMode == StateMode::All ? Rule::DraftStatesInAllMode
                                                                        : Rule::StateModes);
}

BlockDemand demandOf(const CacheSpec& spec, const Deployment& deployment) {
    BlockDemand demand{.tokensPerBlock = spec.blockSize};
    const Count inFlight = checkedProduct(deployment.batchedTokens, deployment.batchesInFlight);
    if (spec.isRing) {
        demand.fixedTokens = spec.blockSize;
        return demand;
    }
    switch (spec.kind) {
    case GroupKind::Full:
        demand.tokensPerBlock *= deployment.options.contextParallel;
        break;
    case GroupKind::SlidingWindow:
        // A window seldom starts on a block boundary, hence the extra block.
        demand.tokenCap = spec.reachTokens - 1 + inFlight;
        if (deployment.model.traits.draftsInTurn)
            *demand.tokenCap += std::max<Count>(deployment.draftTokens(), 1) - 1;
        if (spec.keepsTailOnly)
            demand.tokenCap = tailTokens(spec, deployment, *demand.tokenCap);
        demand.extraBlocks = 1;
        break;
    case GroupKind::ChunkedLocal:
        demand.tokenCap = spec.reachTokens + inFlight;
        break;
    case GroupKind::Cross:
        demand.fixedTokens = spec.reachTokens;
        break;
    case GroupKind::Mamba:
        if (deployment.stateMode != StateMode::All) {
            demand.fixedTokens = 0;
            demand.extraBlocks = deployment.stateMode == StateMode::Align ? 2 : 1;
        }
        demand.extraBlocks +=
            (deployment.savesCheckpoints ? 1 : 0) + (countsDraftStates(deployment) ? deployment.draftTokens() : 0);
        break;
    }
    return demand;
}

} // namespace kvatlas
