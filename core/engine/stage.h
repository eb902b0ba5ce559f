#pragma once

#include "engine/cache_spec.h"
#include "engine/parallelism.h"

namespace kvatlas {

struct LayerCache {
    int layer = 0;
    CacheSpec spec;
    Count copies = 1;
};

struct CacheGroup {
    CacheSpec spec;
    std::vector<int> layers;
    Count copies = 1;
};

/// One layer's place in a planned tensor.
struct Tenant {
    int layer = 0;
    GroupId group;
};

struct Grouping {
    std::vector<CacheGroup> groups;           ///< In the engine's final order.
    std::vector<std::vector<Tenant>> tensors; ///< The layers that share each tensor.
};

struct Borrower {
    int layer = 0;
    int owner = 0;
};

/// The plan of one pipeline stage. Each stage plans alone; its tensor-parallel ranks are alike.
struct Stage {
    LayerRange range;
    std::vector<LayerCache> caches;
    std::vector<Borrower> borrowers;
    Bytes budget;
    Bytes plannerBudget; ///< Less than the budget where the worker allows for padding that the planner cannot see.
    Grouping grouping;   ///< Empty without caches, or if they cannot be grouped.
    Count blocks = 1;    ///< With no cache, the engine still has its null block.

    [[nodiscard]] const CacheSpec& specOf(const Tenant& tenant) const {
        return grouping.groups.at(tenant.group.index).spec;
    }
    [[nodiscard]] Bytes pageSize() const { return grouping.groups.at(0).spec.pageSize; }
    [[nodiscard]] Bytes tensorSize() const { return pageSize() * blocks; }
};

/// vLLM 0.10.2: layers with equal specs, cut into consecutive runs as long as the rarest spec has layers.
[[nodiscard]] Grouping groupInRuns(const std::vector<LayerCache>& caches);

/// Checks that each stage holds one request, groups its layers and counts its blocks. Budgets must be set.
void planStages(const Deployment& deployment, std::vector<Stage>& stages, Worksheet& sheet);

/// The stages' layers and their specs.
[[nodiscard]] std::vector<Stage> makeStages(const Deployment& deployment, const std::vector<LayerRange>& ranges);

/// What one request of `length` tokens takes, by the engine's start-up check, which leaves padding layers out.
[[nodiscard]] Bytes neededBytes(const Deployment& deployment, const Stage& stage, Count length);

/// At most max_model_len; 0 if not even one token fits.
[[nodiscard]] Count longestThatFits(const Deployment& deployment, const Stage& stage);

} // namespace kvatlas
