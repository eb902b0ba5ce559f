#pragma once

#include "engines/sglang/mem_cache/draft_pool.h"
#include "engines/sglang/mem_cache/pool_configurator.h"

namespace kvatlas::sglang {

/// DefaultPoolConfigurator in model_executor/pool_configurator.py: one pool of tokens, in what any state pool leaves.
class DefaultPools final : public PoolConfigurator {
public:
    DefaultPools(const RuntimeContext& context, Stage stage);

    [[nodiscard]] PoolSizes fromBudget(Bytes budget) const override;
    [[nodiscard]] PoolSizes fromMaxTokens(PoolSizes sizes, Count tokens) const override;
    void build(const PoolSizes& sizes, PoolWriter& writer) const override;
    void derive(const PoolSizes& sizes, Worksheet& sheet) const override;

private:
    [[nodiscard]] Bytes cell() const { return m_cell.total + m_draftCharge; }

    Stage m_stage;
    KvPool m_pool;
    KvPool m_draft;
    Cell m_cell;
    Bytes m_draftCharge;
};

} // namespace kvatlas::sglang
