#include "engine/cache_spec.h"

#include "engine/deployment.h"
#include "engine/profile.h"

namespace kvatlas {
namespace {

CacheSpec stateSpec(const CacheKind& kind, const Deployment& deployment) {
    const ServeOptions& options = deployment.options;
    const DType convDtype = options.convDtype.value_or(deployment.dtype);
    const bool takesSsmDtype = std::holds_alternative<Mamba1>(kind) || std::holds_alternative<Mamba2>(kind);
    StateShapes shapes = stateShapes(kind, options.tensorParallel, deployment.draftTokens());

    CacheSpec spec{.kind = GroupKind::Mamba, .blockSize = deployment.maxModelLen};
    if (!shapes.conv.empty())
        spec.states.push_back({Role::Conv, std::move(shapes.conv), convDtype});
    if (!shapes.recurrent.empty()) {
        const DType dtype = takesSsmDtype ? options.ssmDtype.value_or(convDtype) : convDtype;
        spec.states.push_back({Role::Ssm, std::move(shapes.recurrent), dtype});
    }
    for (const StateTensor& state : spec.states)
        spec.pageSize += state.size();
    spec.pageSize = deployment.statePage.value_or(spec.pageSize);
    return spec;
}

GroupKind groupKindOf(Reach reach) {
    constexpr std::array kinds = {GroupKind::Full, GroupKind::SlidingWindow, GroupKind::ChunkedLocal, GroupKind::Cross};
    return kinds.at(static_cast<std::size_t>(reach));
}

} // namespace

Bytes StateTensor::size() const {
    Bytes total = sizeOf(dtype);
    for (const Count count : shape)
        total = total * count;
    return total;
}

Bytes CacheSpec::bytesPerToken() const {
    return sizeOf(dtype) * checkedProduct(isLatent() ? 1 : 2, heads, headSize);
}

CacheSpec specOf(const CacheKind& kind, const Deployment& deployment) {
    if (keepsState(kind))
        return stateSpec(kind, deployment);
    CacheSpec spec{.blockSize = deployment.blockSize, .heads = 1, .dtype = deployment.cacheDtype};
    if (const auto* latent = std::get_if<LatentAttention>(&kind)) {
        spec.headSize = latent->latentSize + latent->ropeSize;
        spec.ropeSize = latent->ropeSize;
    } else {
        const auto& attention = std::get<Attention>(kind);
        spec.heads = std::max<Count>(1, attention.kvHeads / deployment.options.tensorParallel);
        spec.headSize = attention.headSize;
        if (deployment.engine.plansWindows || attention.reach == Reach::Encoder) {
            spec.kind = groupKindOf(attention.reach);
            spec.reachTokens = attention.reachTokens;
        }
    }
    spec.pageSize = spec.bytesPerToken() * spec.blockSize;
    return spec;
}

Count copiesOf(const CacheKind& kind, const Deployment& deployment) {
    if (keepsState(kind))
        return 1;
    const auto* attention = std::get_if<Attention>(&kind);
    const Count distinct = (attention ? attention->kvHeads : 1) * deployment.options.contextParallel;
    return std::max<Count>(1, deployment.options.tensorParallel / distinct);
}

BlockDemand demandOf(const CacheSpec& spec, const Deployment& deployment) {
    BlockDemand demand{.tokensPerBlock = spec.blockSize};
    switch (spec.kind) {
    case GroupKind::Full:
        demand.tokensPerBlock *= deployment.options.contextParallel;
        break;
    case GroupKind::SlidingWindow:
        // A window seldom starts on a block boundary, hence the extra block.
        demand.tokenCap = spec.reachTokens - 1 + deployment.batchedTokens;
        demand.extraBlocks = 1;
        break;
    case GroupKind::ChunkedLocal:
        demand.tokenCap = spec.reachTokens + deployment.batchedTokens;
        break;
    case GroupKind::Cross:
        demand.fixedTokens = spec.reachTokens;
        break;
    case GroupKind::Mamba:
        demand.fixedTokens = 0;
        demand.extraBlocks = 1;
        break;
    }
    return demand;
}

} // namespace kvatlas
