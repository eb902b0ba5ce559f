#pragma once

#include "engines/sglang/deepseek_v4/compressed_layout.h"
#include "engines/sglang/mem_cache/pool_configurator.h"

namespace kvatlas::sglang {

/// DSV4PoolConfigurator in model_executor/pool_configurator.py. No layer keeps every token: the "full" tokens only
/// number the compressed entries. Every layer has a window, and the compressors' rings follow its pages or the
/// requests.
class DeepseekV4Pools final : public PoolConfigurator {
public:
    DeepseekV4Pools(const RuntimeContext& context, const Stage& stage);

    [[nodiscard]] PoolSizes fromBudget(Bytes budget) const override;
    [[nodiscard]] PoolSizes fromMaxTokens(PoolSizes sizes, Count tokens) const override;
    void build(const PoolSizes& sizes, PoolWriter& writer) const override;
    void derive(const PoolSizes& sizes, Worksheet& sheet) const override;

private:
    [[nodiscard]] double windowTokenBytes() const;
    [[nodiscard]] double compressedTokenBytes() const;
    [[nodiscard]] double draftFactor() const;
    [[nodiscard]] double fullTokenBytes() const;
    [[nodiscard]] Bytes requestStateBytes() const;
    [[nodiscard]] Bytes fixedBytes() const;
    [[nodiscard]] double lowRatioPadding(Count tokens) const;
    [[nodiscard]] Count tokensIn(Bytes budget) const;

    void addStates(Count swaPages, GroupId window, Count rows, PoolWriter& writer) const;
    void derivePool(const CompressedPool& pool, const PoolSizes& sizes, Worksheet& sheet) const;

    Stage m_stage;
    CompressedLayout m_layout;
    Count m_requests;
    std::optional<Count> m_windowCap; ///< The window pool's tokens, if they do not follow from the ratio.
};

} // namespace kvatlas::sglang
