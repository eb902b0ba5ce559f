#include "engines/sglang/mem_cache/default_pools.h"

#include "base/text.h"
#include "engines/sglang/mem_cache/allocation_sizing.h"
#include "engines/sglang/mem_cache/mamba_pool.h"
#include "engines/sglang/mem_cache/mamba_share.h"
#include "engines/sglang/mem_cache/tables.h"

#include <fmt/core.h>

namespace kvatlas::sglang {

DefaultPools::DefaultPools(const RuntimeContext& context, Stage stage)
    : PoolConfigurator(context),
      m_stage(std::move(stage)),
      m_pool{m_stage.fullLayers, context.model.heads, context.model.mla, context.kvDtype},
      m_draft(draftPoolsOf(context, m_stage).full),
      m_cell(cellOf(m_pool, context)),
      m_draftCharge(draftChargeOf(context, m_pool)) {}

PoolSizes DefaultPools::fromBudget(Bytes budget) const {
    PoolSizes sizes{.available = budget};
    Bytes taken;
    if (m_context.model.mamba) {
        const MambaShare share = mambaShareOf(m_context, budget);
        sizes.mambaSlots = share.slotCount;
        taken = share.states + share.scratch;
        if (share.slotCount == 0) {
            sizes.refusal = statePoolTooSmall(sizes, m_context);
            return sizes;
        }
    }
    const Bytes least = taken + std::max(cell() * m_context.pageSize, Bytes(1));
    if (budget < least) {
        const std::string what = taken.isZero() ? "One page takes" : "The state pool and one page take";
        sizes.refusal = notEnoughMemory(
            fmt::format("{} {}, and the budget is {}.", what, toText(least), toText(budget)), least - budget);
        return sizes;
    }
    if (!cell().isZero())
        return fromMaxTokens(sizes, (budget - taken) / cell());
    // Tokens cost this stage nothing, but the scheduler still hands out an index for each.
    const bool isLeftToOthers = !m_context.model.fullLayers.empty();
    return fromMaxTokens(sizes, isLeftToOthers ? UINT64_MAX
                                               : m_context.args.maxTotalTokens.value_or(m_context.model.contextLen));
}

PoolSizes DefaultPools::fromMaxTokens(PoolSizes sizes, Count tokens) const {
    sizes.tokens = m_context.inWholePages(tokens);
    return sizes;
}

void DefaultPools::build(const PoolSizes& sizes, PoolWriter& writer) const {
    const Count pages = sizes.tokens / m_context.pageSize;
    const Count rows = requestRows(m_context, sizes.maxRunningRequests);
    const IdSpace space = writer.addSpace(checkedAdd(pages, 1), {"full"});
    const GroupId group = writer.addGroup(GroupKind::Full, space, fullDemand(m_context), copiesOf(m_pool, m_context));
    addRequestTable(m_context, rows, writer);
    if (sizes.mambaSlots) {
        addMambaPool(m_context, m_stage, allocatedSlots(m_context, *sizes.mambaSlots, sizes.maxRunningRequests),
                     writer);
        if (keepsDraftStates(m_context))
            addDraftStates(m_context, m_stage, sizes.maxRunningRequests, writer);
        addMambaMappings(m_context, rows, writer);
    }
    addKvPool(m_pool, sizes.tokens, group, m_context, writer);
    addFreeList("free_pages", pages, writer);
    addSamplingTable(m_context, rows, writer);
    addKvPool(m_draft, sizes.tokens, group, m_context, writer);
    noteUnchargedDraft(cellOf(m_draft, m_context).total * sizes.tokens, m_draftCharge * sizes.tokens, writer.pool());
}

void DefaultPools::derive(const PoolSizes& sizes, Worksheet& sheet) const {
    Bytes left = sizes.available;
    if (sizes.mambaSlots) {
        const MambaShare share = mambaShareOf(m_context, sizes.available);
        sheet.derive(Topic::Page, "State slot", toExactText(share.slot),
                     fmt::format("{} of conv and temporal state in each layer",
                                 toExactText(slotBytesOf(m_context.model.mamba.value()))));
        sheet.derive(Topic::Blocks, "max_mamba_cache_size", sheet.budgeted(grouped(share.slotCount)), share.working);
        if (!share.scratch.isZero())
            sheet.derive(Topic::Blocks, "Draft scratch", toText(share.scratch),
                         "as SGLang counts it: a row for each request, and one for padding");
        left = left.beyond(share.states + share.scratch);
    }
    if (cell().isZero()) {
        sheet.derive(Quantity::LoggedTokens, Topic::Blocks, "max_total_num_tokens", grouped(sizes.tokens),
                     "no layer here keeps tokens, so --max-total-tokens, another stage or the context length decides");
        return;
    }
    const std::string draft =
        m_draftCharge.isZero() ? "" : fmt::format(", + {} charged for the draft", toExactText(m_draftCharge));
    sheet.derive(Topic::Page, "Bytes for a token", toExactText(cell()), m_cell.working + draft);
    deriveTokens(
        sizes, left / cell(),
        fmt::format("{}{} / {}", toText(left), sizes.mambaSlots ? " left by the state pool" : "", toExactText(cell())),
        sheet);
}

} // namespace kvatlas::sglang
