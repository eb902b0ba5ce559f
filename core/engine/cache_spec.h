#pragma once

#include "map/pool.h"
#include "map/view.h"
#include "model/cache_kind.h"

namespace kvatlas {

struct Deployment;

struct StateTensor {
    Role role = Role::Conv;
    std::vector<Count> shape;
    DType dtype = DType::BFloat16;

    [[nodiscard]] Bytes size() const;
    friend auto operator<=>(const StateTensor&, const StateTensor&) = default;
};

/// One layer's cache on one rank, as the engine's planner sees it. Layers group when these are equal.
struct CacheSpec {
    GroupKind kind = GroupKind::Full;
    Count blockSize = 0;
    Count heads = 0;
    Count headSize = 0;
    Count ropeSize = 0; ///< Set for a latent, which has no V; it is the last part of `headSize`.
    DType dtype = DType::BFloat16;
    /// The window, chunk or encoder output. A Full spec keeps the window that it was converted from.
    Count reachTokens = 0;
    std::vector<StateTensor> states;
    Bytes pageSize;

    [[nodiscard]] bool isLatent() const { return ropeSize > 0; }
    [[nodiscard]] Bytes bytesPerToken() const;
    friend auto operator<=>(const CacheSpec&, const CacheSpec&) = default;
};

[[nodiscard]] CacheSpec specOf(const CacheKind& kind, const Deployment& deployment);

/// How many tensor-parallel ranks hold the same values.
[[nodiscard]] Count copiesOf(const CacheKind& kind, const Deployment& deployment);

/// As the engine counts it at start-up.
[[nodiscard]] BlockDemand demandOf(const CacheSpec& spec, const Deployment& deployment);

} // namespace kvatlas
