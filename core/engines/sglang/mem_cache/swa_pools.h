#pragma once

#include "engines/sglang/mem_cache/draft_pool.h"
#include "engines/sglang/mem_cache/pool_configurator.h"

namespace kvatlas::sglang {

/// The window pool's tokens by --swa-full-tokens-ratio, in whole pages.
[[nodiscard]] Count swaTokensBeside(Count fullTokens, const RuntimeContext& context);
/// The same by --max-running-requests, if the radix cache is off and that flag decides.
[[nodiscard]] std::optional<Count> swaTokensForRequests(const RuntimeContext& context);
/// validate_swa_pool_size
[[nodiscard]] std::optional<Refusal> checkSwaPoolSize(Count swaTokens, const RuntimeContext& context);

/// HybridSWAPoolConfigurator and SWARequestCapPoolConfigurator in model_executor/pool_configurator.py: a pool for the
/// window layers beside that of the full ones, sized by a ratio or for a known number of requests.
class SwaPools final : public PoolConfigurator {
public:
    SwaPools(const RuntimeContext& context, const Stage& stage);

    [[nodiscard]] PoolSizes fromBudget(Bytes budget) const override;
    [[nodiscard]] PoolSizes fromMaxTokens(PoolSizes sizes, Count tokens) const override;
    void build(const PoolSizes& sizes, PoolWriter& writer) const override;
    void derive(const PoolSizes& sizes, Worksheet& sheet) const override;

private:
    [[nodiscard]] Count tokensIn(Bytes budget) const;

    KvPool m_full;
    KvPool m_swa;
    DraftPools m_draft;
    /// Bytes for a token in each pool, and the part of that which is charged for the draft.
    Bytes m_fullDraft;
    Bytes m_swaDraft;
    Bytes m_fullCell;
    Bytes m_swaCell;
    std::optional<Count> m_requestCap; ///< The window pool's tokens, if they do not follow from the ratio.
};

} // namespace kvatlas::sglang
