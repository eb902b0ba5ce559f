#pragma once

#include "engines/sglang/mem_cache/pool_writer.h"
#include "engines/sglang/mem_cache/stage.h"

namespace kvatlas::sglang {

/// MemoryPoolConfig in model_executor/pool_configurator.py, with the state pool's size.
struct PoolSizes {
    Bytes available;     ///< What the counts of tokens were worked out from.
    Count tokens = 0;    ///< max_total_num_tokens
    Count ownTokens = 0; ///< What this stage's budget would have held by itself.
    std::optional<Count> swaTokens;
    std::optional<Count> mambaSlots; ///< max_mamba_cache_size, on one attention-DP rank.
    Count maxRunningRequests = 0;
    std::optional<Refusal> refusal;
    Bytes arena; ///< With --enable-unified-memory.
};

/// One way to divide a stage's budget into pools, and to build those.
class PoolConfigurator {
public:
    explicit PoolConfigurator(const RuntimeContext& context) : m_context(context) {}
    virtual ~PoolConfigurator() = default;

    /// `budget` is above zero, and has lost the multimodal reservation already.
    [[nodiscard]] virtual PoolSizes fromBudget(Bytes budget) const = 0;
    /// Cuts them down for --max-total-tokens, or for another stage that holds fewer.
    [[nodiscard]] virtual PoolSizes fromMaxTokens(PoolSizes sizes, Count tokens) const = 0;
    /// Settles the number of requests, and whatever follows from it: resolve_max_num_reqs in
    /// mem_cache/kv_cache_configurator.py.
    [[nodiscard]] virtual PoolSizes withRequests(PoolSizes sizes) const;

    /// Adds every pool and table, the draft's too, in SGLang's order. There is at least one token.
    virtual void build(const PoolSizes& sizes, PoolWriter& writer) const = 0;
    virtual void derive(const PoolSizes& sizes, Worksheet& sheet) const = 0;

protected:
    /// `paidFor` is what the stage's own budget holds, by `working`.
    void deriveTokens(const PoolSizes& sizes, Count paidFor, const std::string& working, Worksheet& sheet) const;
    /// By --swa-full-tokens-ratio, unless there is another `working`.
    void deriveSwaTokens(const PoolSizes& sizes, std::string_view working, Worksheet& sheet) const;

    const RuntimeContext& m_context;
};

/// create_memory_pool_configurator. It refers to `context`.
[[nodiscard]] std::unique_ptr<PoolConfigurator> configuratorOf(const RuntimeContext& context, const Stage& stage);

/// _resolve_memory_pool_config in mem_cache/kv_cache_configurator.py, for all stages together.
[[nodiscard]] std::vector<PoolSizes>
sizeStages(const RuntimeContext& context, const std::vector<std::unique_ptr<PoolConfigurator>>& stages, Bytes budget);

void deriveMaxNumReqs(const PoolSizes& sizes, const RuntimeContext& context, Worksheet& sheet);

[[nodiscard]] Refusal statePoolTooSmall(const PoolSizes& sizes, const RuntimeContext& context);
[[nodiscard]] Refusal notEnoughMemory(std::string message, Bytes shortfall);

} // namespace kvatlas::sglang
