#include "analysis/capacity.h"

#include <algorithm>
#include <cmath>

namespace kvatlas {
namespace {

/// What requests draw from one pool of ids.
struct PoolDraw {
    Count blocks = 0;
    Count peak = 0;
    Count decoding = 0;
};

/// The common pool first, then each group's own.
std::vector<PoolDraw> drawsOn(const Pool& pool, Count length) {
    std::vector<PoolDraw> draws = {{.blocks = pool.numBlocks}};
    for (const Group& group : pool.groups) {
        PoolDraw& draw = group.ownBlocks ? draws.emplace_back(PoolDraw{.blocks = *group.ownBlocks}) : draws.front();
        draw.peak = checkedAdd(draw.peak, group.demand.blocksFor(length));
        draw.decoding += group.demand.blocksWhileDecoding(length);
    }
    return draws;
}

/// The tokens that the group's blocks have room for at a request's peak.
Count tokenSlots(const Group& group, Count length) {
    return std::max<Count>(1, checkedProduct(group.demand.blocksFor(length), group.demand.tokensPerBlock));
}

} // namespace

std::optional<Capacity> capacityOf(const Pool& pool, Count length) {
    if (!pool.known.plan || pool.blocksPerRequest(length) == 0)
        return std::nullopt;
    Capacity capacity{length, UINT64_MAX, UINT64_MAX, UINT64_MAX};
    for (const PoolDraw& draw : drawsOn(pool, length)) {
        if (draw.peak == 0)
            continue;
        const Count usable = std::max<Count>(draw.blocks, 1) - 1; // Without the null block.
        const Count decoding = usable < draw.peak ? 0 : 1 + (usable - draw.peak) / std::max<Count>(draw.decoding, 1);
        capacity.atPeak = std::min(capacity.atPeak, usable / draw.peak);
        capacity.decoding = std::min(capacity.decoding, decoding);
        capacity.tokens = std::min(capacity.tokens, scale(usable, length, draw.peak));
    }
    return capacity;
}

Bytes idBytes(const Pool& pool, const Group& group) {
    if (group.ownBlocks)
        return group.blockBytes();
    Bytes widest;
    Bytes common = pool.plannedBytes();
    for (const Group& each : pool.groups) {
        if (each.ownBlocks)
            common = common.beyond(each.blockBytes() * *each.ownBlocks);
        else
            widest = std::max(widest, each.blockBytes());
    }
    return pool.plannedBlocks == 0 ? widest : std::max(widest, common / pool.plannedBlocks);
}

GroupCost costOf(const Pool& pool, const Group& group, Count length) {
    const BlockDemand& demand = group.demand;
    const Bytes id = idBytes(pool, group);
    GroupCost cost{.growsUntil = demand.tokenCap,
                   .peakBlocks = demand.blocksFor(length),
                   .decodingBlocks = demand.blocksWhileDecoding(length)};
    if (demand.fixedTokens) {
        cost.fixed = id * cost.peakBlocks;
    } else {
        cost.fixed = id * checkedSubtract(demand.extraBlocks, demand.passingBlocks.value_or(0));
        cost.bytesPerToken = id.toDouble() / static_cast<double>(demand.tokensPerBlock);
    }
    if (group.kind != GroupKind::Mamba)
        cost.fill = static_cast<double>(demand.tokensFor(length)) / static_cast<double>(tokenSlots(group, length));
    return cost;
}

bool holdsAtAnyLength(const Pool& pool, Count tokens) {
    double blocksPerToken = 0;
    for (const Group& group : pool.groups) {
        if (group.kind != GroupKind::Full || group.demand.extraBlocks > 0)
            return false;
        blocksPerToken += 1 / static_cast<double>(group.demand.tokensPerBlock);
    }
    const auto blocks = static_cast<double>(pool.numBlocks);
    return std::abs(static_cast<double>(tokens) * blocksPerToken - blocks) <= 1 + blocks / 100;
}

std::vector<Ledger> requestLedgers(const MemoryMap& map, Count length) {
    const Pool& pool = map.pool();
    const std::vector<GroupUse> uses = groupUses(map);
    std::vector<Ledger> ledgers(uses.size());
    for (std::size_t index = 0; index < uses.size(); ++index) {
        const Group& group = pool.groups[index];
        const GroupUse use = map.views().empty() ? GroupUse{.payload = group.blockBytes(),
                                                            .idle = idBytes(pool, group) - group.blockBytes()}
                                                 : uses[index];
        const Count blocks = group.demand.blocksFor(length);
        const Bytes payload = use.payload * blocks;
        Ledger& ledger = ledgers[index];
        if (group.kind == GroupKind::Mamba) {
            ledger[Category::State] = payload;
        } else {
            const Count slots = tokenSlots(group, length);
            ledger[Category::Kv] =
                Bytes(scale(payload.count(), std::min(group.demand.tokensFor(length), slots), slots));
            ledger[Category::Unused] = payload - ledger[Category::Kv];
        }
        ledger[Category::HeadPadding] = use.headPadding * blocks;
        ledger[Category::PagePadding] = use.pagePadding * blocks;
        ledger[Category::PaddingLayers] = use.idle * blocks;
    }
    return ledgers;
}

} // namespace kvatlas
