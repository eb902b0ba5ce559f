#pragma once

#include "engines/sglang/mem_cache/pool_configurator.h"
#include "engines/sglang/unified/bands.h"

namespace kvatlas::sglang {

/// _unified_config_from_budget in mem_cache/kv_cache_configurator.py, and size_plan in mem_cache/kv/sizing.py: the
/// arena is what the request table leaves of the budget. The counts of tokens are only nominal shares of it.
class PlannedArenaPools final : public PoolConfigurator {
public:
    PlannedArenaPools(const RuntimeContext& context, const Stage& stage);

    [[nodiscard]] PoolSizes fromBudget(Bytes budget) const override;
    [[nodiscard]] PoolSizes fromMaxTokens(PoolSizes sizes, Count tokens) const override;
    [[nodiscard]] PoolSizes withRequests(PoolSizes sizes) const override;
    void build(const PoolSizes& sizes, PoolWriter& writer) const override;
    void derive(const PoolSizes& sizes, Worksheet& sheet) const override;

private:
    /// The arena and its nominal shares, for a number of requests.
    struct Shares {
        Bytes arena;
        Count slotCount = 0;
        Count tokens = 0;
        Count steadyTokens = 0; ///< As if the states took all of their share, and not just whole slots of it.
    };

    [[nodiscard]] Bytes tableBytes(Count requests) const;
    [[nodiscard]] Shares sharesOf(Bytes budget, Count requests, Count mostTokens) const;
    [[nodiscard]] Count requestEstimate(Bytes budget) const;
    [[nodiscard]] PoolSizes sizePlan(Bytes budget, Count mostTokens, Count mostRequests) const;

    StoragePlan m_plan;
    std::optional<Count> m_askedRequests;
    std::optional<Count> m_askedSlots;
};

} // namespace kvatlas::sglang
