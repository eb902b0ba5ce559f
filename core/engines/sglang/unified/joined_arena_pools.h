#pragma once

#include "engines/sglang/mem_cache/pool_configurator.h"
#include "engines/sglang/unified/bands.h"

namespace kvatlas::sglang {

/// init_unified_mamba_pools and init_unified_swa_pools in 0.5.23's mem_cache/unified_memory_pool.py: the pools are
/// sized as if they were apart, and their bytes are then joined in one arena.
class JoinedArenaPools final : public PoolConfigurator {
public:
    JoinedArenaPools(const RuntimeContext& context, const Stage& stage);

    [[nodiscard]] PoolSizes fromBudget(Bytes budget) const override;
    [[nodiscard]] PoolSizes fromMaxTokens(PoolSizes sizes, Count tokens) const override;
    [[nodiscard]] PoolSizes withRequests(PoolSizes sizes) const override;
    void build(const PoolSizes& sizes, PoolWriter& writer) const override;
    void derive(const PoolSizes& sizes, Worksheet& sheet) const override;

private:
    [[nodiscard]] Bytes roomForTokens(Bytes budget) const;
    [[nodiscard]] Bytes nominalBytes(const PoolSizes& sizes) const;

    Stage m_stage;
    StoragePlan m_plan;
    std::optional<Count> m_requestCap; ///< The window's tokens, if they do not follow from the ratio.
};

} // namespace kvatlas::sglang
