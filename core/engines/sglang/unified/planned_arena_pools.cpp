#include "engines/sglang/unified/planned_arena_pools.h"

#include "base/text.h"
#include "engines/sglang/mem_cache/allocation_sizing.h"
#include "engines/sglang/mem_cache/mamba_pool.h"
#include "engines/sglang/mem_cache/swa_pools.h"
#include "engines/sglang/mem_cache/tables.h"
#include "engines/sglang/unified/arena.h"

#include <fmt/core.h>

namespace kvatlas::sglang {

PlannedArenaPools::PlannedArenaPools(const RuntimeContext& context, const Stage& stage)
    : PoolConfigurator(context), m_plan(planKvStorage(context, stage)), m_askedRequests(requestsPerRank(context)) {
    if (context.args.maxMambaCacheSize && m_plan.find(Lifetime::State) != nullptr)
        m_askedSlots = *context.args.maxMambaCacheSize / context.args.parallel.attnDpSize;
}

Bytes PlannedArenaPools::tableBytes(Count requests) const {
    Bytes row = int32Size * requestRowWidth(m_context);
    if (m_plan.find(Lifetime::State) != nullptr)
        row += int32Size + int64Size * trackBufferSize(m_context);
    return row * requestRows(m_context, requests);
}

// _targets_for_running and _share_remainder
PlannedArenaPools::Shares PlannedArenaPools::sharesOf(Bytes budget, Count requests, Count mostTokens) const {
    Shares shares{.arena = arenaAlignment * (budget.beyond(tableBytes(requests)) / arenaAlignment)};
    const Bytes slot = m_plan.entryOf(Lifetime::State);
    Bytes remainder;
    if (m_askedSlots) {
        shares.slotCount = *m_askedSlots;
    } else if (!slot.isZero()) {
        const double ratio = m_context.mambaFullMemoryRatio;
        const Bytes share = bytesFrom(shares.arena.toDouble() * (ratio / (1 + ratio)));
        shares.slotCount = share / slot;
        if (!m_context.hasRadixCache) {
            const Count running = checkedProduct(requests, slotsAtPeak(m_context));
            shares.slotCount = m_askedRequests ? running : std::min(running, shares.slotCount);
        }
        if (shares.slotCount == share / slot)
            remainder = share % slot;
    }
    const Bytes room = shares.arena.beyond(m_plan.sinkBytes() + slot * shares.slotCount +
                                           m_plan.entryOf(Lifetime::Request) * requests);
    const Count most = m_context.inWholePages(mostTokens);
    shares.tokens = std::min(most, fullTokensIn(room, m_plan, std::nullopt, m_context));
    shares.steadyTokens = std::min(most, fullTokensIn(room.beyond(remainder), m_plan, std::nullopt, m_context));
    return shares;
}

Count PlannedArenaPools::requestEstimate(Bytes budget) const {
    const Count tokens = budget / m_plan.entryOf(Lifetime::Full);
    return m_askedRequests.value_or(std::clamp<Count>(tokens / 2, 1, estimatedRequests(tokens, m_context)));
}

PoolSizes PlannedArenaPools::sizePlan(Bytes budget, Count mostTokens, Count mostRequests) const {
    const Bytes floor = oneRequestFloor(m_plan, m_context);
    const Count requests = largestThatFits(std::min(requestEstimate(budget), mostRequests), [&](Count count) {
        const Shares shares = sharesOf(budget, count, mostTokens);
        return count <= shares.steadyTokens / 2 && shares.arena >= floor &&
               (!m_askedSlots || count <= *m_askedSlots / slotsAtPeak(m_context));
    });
    const Shares shares = sharesOf(budget, std::max<Count>(requests, 1), mostTokens);
    PoolSizes sizes{.available = budget,
                    .tokens = requests == 0 ? 0 : shares.tokens,
                    .maxRunningRequests = requests,
                    .refusal = checkArenaSize(m_plan, shares.arena, m_context),
                    .arena = shares.arena};
    if (m_plan.find(Lifetime::Window) != nullptr)
        sizes.swaTokens = swaTokensBeside(sizes.tokens, m_context);
    if (requests > 0 || sizes.refusal)
        return sizes;
    if (m_askedSlots && *m_askedSlots < slotsAtPeak(m_context))
        sizes.refusal = {"not_enough_memory",
                         fmt::format("The arena is sized for {}, and one request takes {}.",
                                     counted(*m_askedSlots, "state slot"), slotsAtPeak(m_context)),
                         "Raise --max-mamba-cache-size, or drop it."};
    else
        sizes.refusal = notEnoughMemory(
            fmt::format("The unified arena of {} leaves no room for the tokens of one request.", toText(shares.arena)),
            Bytes());
    return sizes;
}

PoolSizes PlannedArenaPools::fromBudget(Bytes budget) const {
    if (std::optional<Refusal> refusal = checkBands(m_plan, m_context))
        return {.refusal = std::move(refusal)};
    const auto tokensAt = [&](Bytes given) {
        const PoolSizes sizes = sizePlan(given, UINT64_MAX, UINT64_MAX);
        return sizes.refusal ? 0 : sizes.tokens;
    };
    // _unified_budget_for_full_tokens: nothing but the arena's size limits the full band, so the budget is cut. The
    // tokens do not rise steadily with it, so this must be the very same search.
    const Count asked = m_context.args.maxTotalTokens.value_or(UINT64_MAX);
    if (m_context.args.maxTotalTokens && tokensAt(budget) > asked) {
        Count low = 1;
        for (Count high = budget / arenaAlignment; low < high;) {
            const Count middle = (low + high) / 2;
            if (tokensAt(arenaAlignment * middle) >= asked)
                high = middle;
            else
                low = middle + 1;
        }
        budget = arenaAlignment * low;
    }
    return sizePlan(budget, asked, UINT64_MAX);
}

PoolSizes PlannedArenaPools::fromMaxTokens(PoolSizes sizes, Count tokens) const {
    sizes.tokens = tokens;
    sizes.maxRunningRequests = std::min(sizes.maxRunningRequests, tokens / 2);
    return sizes;
}

PoolSizes PlannedArenaPools::withRequests(PoolSizes sizes) const {
    PoolSizes settled = sizePlan(sizes.available, sizes.tokens, sizes.maxRunningRequests);
    settled.ownTokens = sizes.ownTokens;
    return settled;
}

void PlannedArenaPools::build(const PoolSizes& sizes, PoolWriter& writer) const {
    const Count rows = requestRows(m_context, sizes.maxRunningRequests);
    addArena(m_plan, sizes, rows, m_context, writer);
    addRequestTable(m_context, rows, writer);
    if (m_plan.find(Lifetime::State) != nullptr)
        addMambaMappings(m_context, rows, writer);
    addSamplingTable(m_context, rows, writer);
}

void PlannedArenaPools::derive(const PoolSizes& sizes, Worksheet& sheet) const {
    const Count requests = std::max<Count>(sizes.maxRunningRequests, 1);
    const bool isCut = isCutToTokens({.tokens = sizes.ownTokens}, m_context);
    deriveArena(m_plan, sizes,
                fmt::format("{}{} - {} for the request table", toText(sizes.available),
                            isCut ? ", the least budget that holds --max-total-tokens," : "",
                            toText(tableBytes(requests))),
                m_context, sheet);

    const Shares shares = sharesOf(sizes.available, requests, UINT64_MAX);
    std::string left = "the arena, less its first bytes that take each batch's padding";
    if (m_plan.find(Lifetime::State) != nullptr) {
        left += " - " + counted(shares.slotCount, "state slot");
        sheet.derive(Topic::Blocks, "Nominal state slots", sheet.budgeted(grouped(shares.slotCount)),
                     m_askedSlots              ? "--max-mamba-cache-size, on each attention-DP rank"
                     : m_context.hasRadixCache ? "the arena's share by --mamba-full-memory-ratio"
                                               : "those of the running requests, as the radix cache is off");
    }
    if (m_plan.find(Lifetime::Request) != nullptr)
        left += " - the scratch of " + counted(requests, "request");
    std::string each = toExactText(m_plan.entryOf(Lifetime::Full));
    if (sizes.swaTokens) {
        each = fmt::format("({} + {} x {})", each, m_context.swaFullTokensRatio,
                           toExactText(m_plan.entryOf(Lifetime::Window)));
        deriveSwaTokens(sizes, "", sheet);
    }
    deriveTokens(sizes, shares.tokens, fmt::format("({}) / {}", left, each), sheet);
}

} // namespace kvatlas::sglang
