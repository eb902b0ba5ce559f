#include "engines/sglang/unified/joined_arena_pools.h"

#include "base/text.h"
#include "engines/sglang/mem_cache/mamba_pool.h"
#include "engines/sglang/mem_cache/mamba_share.h"
#include "engines/sglang/mem_cache/swa_pools.h"
#include "engines/sglang/mem_cache/tables.h"
#include "engines/sglang/unified/arena.h"

#include <fmt/core.h>

namespace kvatlas::sglang {

JoinedArenaPools::JoinedArenaPools(const RuntimeContext& context, const Stage& stage)
    : PoolConfigurator(context),
      m_stage(stage),
      m_plan(planKvStorage(context, stage)),
      m_requestCap(context.isHybridSwa ? swaTokensForRequests(context) : std::nullopt) {}

Bytes JoinedArenaPools::roomForTokens(Bytes budget) const {
    if (!m_context.model.mamba)
        return budget;
    const MambaShare share = mambaShareOf(m_context, budget);
    return budget.beyond(share.states + share.scratch);
}

Bytes JoinedArenaPools::nominalBytes(const PoolSizes& sizes) const {
    return m_plan.entryOf(Lifetime::Full) * sizes.tokens +
           m_plan.entryOf(Lifetime::Window) * sizes.swaTokens.value_or(0) +
           m_plan.entryOf(Lifetime::State) * sizes.mambaSlots.value_or(0);
}

PoolSizes JoinedArenaPools::fromBudget(Bytes budget) const {
    if (std::optional<Refusal> refusal = checkBands(m_plan, m_context))
        return {.refusal = std::move(refusal)};
    PoolSizes sizes{.available = budget};
    if (m_context.model.mamba)
        sizes.mambaSlots = mambaShareOf(m_context, budget).slotCount;
    const Bytes room = roomForTokens(budget);
    sizes = fromMaxTokens(sizes, fullTokensIn(room, m_plan, m_requestCap, m_context));
    if (m_requestCap)
        sizes.swaTokens = m_requestCap;
    // What whole tokens leave over goes into the arena too, but not beside a window model's draft.
    sizes.arena = m_context.isHybridSwa && m_context.speculation
                      ? nominalBytes(sizes)
                      : arenaAlignment * (room / arenaAlignment) + nominalBytes({.mambaSlots = sizes.mambaSlots});
    if (sizes.mambaSlots == 0U)
        sizes.refusal = statePoolTooSmall(sizes, m_context);
    else if (sizes.tokens == 0)
        sizes.refusal = notEnoughMemory(
            fmt::format("A budget of {} leaves the unified arena no page of full tokens.", toText(budget)), Bytes());
    return sizes;
}

PoolSizes JoinedArenaPools::fromMaxTokens(PoolSizes sizes, Count tokens) const {
    sizes.tokens = m_context.inWholePages(tokens);
    if (m_context.isHybridSwa)
        sizes.swaTokens = m_requestCap ? std::min(*m_requestCap, tokens) : swaTokensBeside(sizes.tokens, m_context);
    sizes.arena = nominalBytes(sizes);
    return sizes;
}

PoolSizes JoinedArenaPools::withRequests(PoolSizes sizes) const {
    sizes = PoolConfigurator::withRequests(std::move(sizes));
    if (!sizes.refusal)
        sizes.refusal = checkArenaSize(m_plan, sizes.arena, m_context);
    return sizes;
}

void JoinedArenaPools::build(const PoolSizes& sizes, PoolWriter& writer) const {
    const Count rows = requestRows(m_context, sizes.maxRunningRequests);
    addArena(m_plan, sizes, rows, m_context, writer);
    if (!sizes.mambaSlots) {
        addRequestTable(m_context, rows, writer);
        return;
    }
    // This table makes no room for a page of draft tokens, unlike the usual one.
    const Count drafts = m_context.speculation ? m_context.speculation->numDraftTokens : 0;
    writer.addTable(TableKind::Requests, "req_to_token", {rows, m_context.model.contextLen + 4 + drafts}, int32Size);
    if (keepsDraftStates(m_context))
        addDraftStates(m_context, m_stage, sizes.maxRunningRequests, writer);
    addMambaMappings(m_context, rows, writer);
}

void JoinedArenaPools::derive(const PoolSizes& sizes, Worksheet& sheet) const {
    const Bytes room = roomForTokens(sizes.available);
    std::string each = toExactText(m_plan.entryOf(Lifetime::Full));
    std::string left = toText(room);
    if (sizes.mambaSlots) {
        left += " left by the states";
        sheet.derive(Topic::Blocks, "max_mamba_cache_size", sheet.budgeted(grouped(*sizes.mambaSlots)),
                     mambaShareOf(m_context, sizes.available).working);
    } else {
        const std::string window = toExactText(m_plan.entryOf(Lifetime::Window));
        if (m_requestCap)
            left = fmt::format("({} - {} x {})", left, grouped(*m_requestCap), window);
        else
            each = fmt::format("({} + {} x {})", each, m_context.swaFullTokensRatio, window);
        deriveSwaTokens(
            sizes, m_requestCap ? "a window for each of --max-running-requests, and the chunks in flight" : "", sheet);
    }
    deriveTokens(sizes, fullTokensIn(room, m_plan, m_requestCap, m_context), fmt::format("{} / {}", left, each), sheet);
    deriveArena(m_plan, sizes,
                sizes.arena == nominalBytes(sizes)
                    ? "the bytes of those pools together"
                    : "the bytes of those pools together, and what whole tokens leave over",
                m_context, sheet);
}

} // namespace kvatlas::sglang
