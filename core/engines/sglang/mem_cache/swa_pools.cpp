#include "engines/sglang/mem_cache/swa_pools.h"

#include "base/text.h"
#include "engines/sglang/mem_cache/allocation_sizing.h"
#include "engines/sglang/mem_cache/tables.h"

#include <fmt/core.h>

namespace kvatlas::sglang {

Count swaTokensBeside(Count fullTokens, const RuntimeContext& context) {
    const auto tokens = static_cast<Count>(static_cast<double>(fullTokens) * context.swaFullTokensRatio);
    return context.inWholePages(tokens);
}

std::optional<Count> swaTokensForRequests(const RuntimeContext& context) {
    const std::optional<Count> requests = requestsPerRank(context);
    const std::optional<Count> window = context.model.slidingWindow;
    if (!requests || !window || !boundsPrefill(context) || context.hasRadixCache)
        return std::nullopt;
    return roundUp(swaRequestCap(context, *window, *requests), context.pageSize);
}

std::optional<Refusal> checkSwaPoolSize(Count swaTokens, const RuntimeContext& context) {
    const std::optional<Count> window = context.model.slidingWindow;
    if (!window || swaTokens > *window + context.pageSize)
        return std::nullopt;
    return Refusal{"window_pool_too_small",
                   fmt::format("The sliding-window (SWA) pool has {}, and one request needs more than {}.",
                               counted(swaTokens, "token"), grouped(*window + context.pageSize)),
                   "Raise --swa-full-tokens-ratio, or give the cache more memory."};
}

SwaPools::SwaPools(const RuntimeContext& context, const Stage& stage)
    : PoolConfigurator(context),
      m_full{stage.fullLayers, context.model.heads, std::nullopt, context.kvDtype},
      m_swa{stage.swaLayers, context.model.swaHeads, std::nullopt, context.kvDtype},
      m_draft(draftPoolsOf(context, stage)) {
    const Cell full = cellOf(m_full, context);
    const Cell swa = cellOf(m_swa, context);
    if (context.draft && context.speculation) {
        const Count inWindow = std::min(context.draft->chargedSwaLayers, context.draft->chargedLayers);
        m_fullDraft = full.kv * (context.draft->chargedLayers - inWindow);
        m_swaDraft = swa.kv * inWindow;
    }
    m_fullCell = full.total + m_fullDraft;
    m_swaCell = swa.total + m_swaDraft;
    if (!m_full.layers.empty())
        m_requestCap = swaTokensForRequests(context);
}

Count SwaPools::tokensIn(Bytes budget) const {
    if (m_requestCap)
        return budget.beyond(m_swaCell * *m_requestCap) / m_fullCell;
    const double ratio = m_full.layers.empty() ? 1 : m_context.swaFullTokensRatio;
    return static_cast<Count>(floorDivide(budget.toDouble(), m_fullCell.toDouble() + ratio * m_swaCell.toDouble()));
}

PoolSizes SwaPools::fromBudget(Bytes budget) const {
    PoolSizes sizes{.available = budget};
    if (m_swa.layers.empty()) {
        sizes.refusal = {"pipeline_unsupported",
                         "A pipeline stage has no sliding-window layer, and SGLang's hybrid pool needs one.",
                         "Use fewer stages, or --disable-hybrid-swa-memory."};
        return sizes;
    }
    sizes = fromMaxTokens(sizes, tokensIn(budget));
    if (!m_requestCap)
        return sizes;
    sizes.swaTokens = m_requestCap;
    if (sizes.tokens == 0) {
        const Bytes window = m_swaCell * *m_requestCap;
        sizes.refusal = notEnoughMemory(
            fmt::format(
                "The window pool takes {} for --max-running-requests, which leaves the full pool nothing of {}.",
                toText(window), toText(budget)),
            window + m_fullCell * m_context.pageSize - budget);
    }
    return sizes;
}

PoolSizes SwaPools::fromMaxTokens(PoolSizes sizes, Count tokens) const {
    sizes.tokens = m_context.inWholePages(tokens);
    if (m_requestCap || m_full.layers.empty()) {
        sizes.swaTokens = m_requestCap ? std::min(*m_requestCap, tokens) : sizes.tokens;
        return sizes;
    }
    sizes.swaTokens = swaTokensBeside(sizes.tokens, m_context);
    if (!sizes.refusal)
        sizes.refusal = checkSwaPoolSize(*sizes.swaTokens, m_context);
    return sizes;
}

void SwaPools::build(const PoolSizes& sizes, PoolWriter& writer) const {
    const Count rows = requestRows(m_context, sizes.maxRunningRequests);
    const Count fullTokens = m_full.layers.empty() ? 0 : sizes.tokens;
    const Count swaTokens = sizes.swaTokens.value();
    addRequestTable(m_context, rows, writer);
    std::optional<GroupId> full;
    if (fullTokens > 0) {
        const IdSpace space = writer.addSpace(fullTokens / m_context.pageSize + 1, {"full"});
        full = writer.addGroup(GroupKind::Full, space, fullDemand(m_context), copiesOf(m_full, m_context));
        addKvPool(m_full, fullTokens, *full, m_context, writer);
    }
    const std::string sizedBy = !full ? "" : m_requestCap ? "--max-running-requests" : "--swa-full-tokens-ratio";
    const IdSpace space = writer.addSpace(swaTokens / m_context.pageSize + 1, {"swa", sizedBy});
    const BlockDemand demand =
        windowDemand(m_context, m_context.model.slidingWindow.value_or(m_context.model.contextLen));
    const GroupId swa = writer.addGroup(GroupKind::SlidingWindow, space, demand, copiesOf(m_swa, m_context));
    addKvPool(m_swa, swaTokens, swa, m_context, writer);
    addSwaAllocator(m_context, fullTokens, swaTokens, writer);
    addSamplingTable(m_context, rows, writer);

    addKvPool(m_draft.full, sizes.tokens, full.value_or(swa), m_context, writer);
    addKvPool(m_draft.swa, swaTokens, swa, m_context, writer);
    noteUnchargedDraft(cellOf(m_draft.full, m_context).total * sizes.tokens +
                           cellOf(m_draft.swa, m_context).total * swaTokens,
                       m_fullDraft * sizes.tokens + m_swaDraft * swaTokens, writer.pool());
}

void SwaPools::derive(const PoolSizes& sizes, Worksheet& sheet) const {
    if (m_swa.layers.empty())
        return;
    const auto deriveCell = [&](std::string label, const KvPool& pool, Bytes cell, Bytes draft) {
        const std::string charge =
            draft.isZero() ? "" : fmt::format(", + {} charged for the draft", toExactText(draft));
        if (!pool.layers.empty())
            sheet.derive(Topic::Page, std::move(label), toExactText(cell), cellOf(pool, m_context).working + charge);
    };
    deriveCell("Bytes for a full token", m_full, m_fullCell, m_fullDraft);
    deriveCell("Bytes for a window token", m_swa, m_swaCell, m_swaDraft);

    const std::string budget = toText(sizes.available);
    const std::string full = toExactText(m_fullCell);
    const std::string swa = toExactText(m_swaCell);
    std::string tokens = fmt::format("{} / ({} + {} x {})", budget, full, m_context.swaFullTokensRatio, swa);
    std::string_view window;
    if (m_requestCap) {
        tokens = fmt::format("({} - {} x {}) / {}", budget, grouped(*m_requestCap), swa, full);
        window = "a window for each of --max-running-requests, and the chunks in flight, as the radix cache is off";
    } else if (m_full.layers.empty()) {
        tokens = fmt::format("{} / {}", budget, toExactText(m_fullCell + m_swaCell));
        window = "all of them, as every layer here has a window";
    }
    deriveTokens(sizes, tokensIn(sizes.available), tokens, sheet);
    deriveSwaTokens(sizes, window, sheet);
}

} // namespace kvatlas::sglang
