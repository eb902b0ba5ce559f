#include "map/pool_wording.h"

#include "base/text.h"
#include "map/occupancy.h"
#include "map/wording.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

/// The first group of a space says what kind of pool it is.
Group leadingGroup(const Pool& pool, IdSpace space) {
    const auto group = std::ranges::find(pool.groups, space, &Group::space);
    return group == pool.groups.end() ? Group() : Group{.kind = group->kind, .demand = group->demand};
}

bool needsItsName(const Pool& pool, IdSpace space) {
    const GroupKind kind = leadingGroup(pool, space).kind;
    return pool.hasNamedPools() && std::ranges::any_of(pool.groups, [&](const Group& other) {
               return other.space < space && other.kind == kind;
           });
}

} // namespace

std::string poolText(const Pool& pool, IdSpace space) {
    if (needsItsName(pool, space))
        return pool.labels.at(space.index).name + " pool";
    const GroupKind kind = leadingGroup(pool, space).kind;
    if (kind == GroupKind::Mamba)
        return "state pool";
    if (kind != GroupKind::Full)
        return "window pool";
    const bool hasLayers = std::ranges::any_of(
        pool.groups, [&](const Group& group) { return group.space == space && !group.layers.empty(); });
    return pool.spaceCount() == 1 || !hasLayers ? "token pool" : "full-attention pool";
}

std::string groupText(const Pool& pool, const Group& group) {
    return needsItsName(pool, group.space) ? pool.labels.at(group.space.index).name : std::string(kindText(group.kind));
}

std::string_view idNoun(const Pool& pool, IdSpace space) {
    if (!pool.hasNamedPools())
        return "block";
    const Group group = leadingGroup(pool, space);
    if (group.demand.fixedTokens)
        return "slot";
    return group.demand.tokensPerBlock == 1 ? "token" : "page";
}

std::string roomText(const Pool& pool, IdSpace space, Count ids) {
    const BlockDemand demand = leadingGroup(pool, space).demand;
    if (!pool.hasNamedPools() || demand.fixedTokens)
        return counted(ids, idNoun(pool, space));
    return counted(checkedProduct(ids, demand.tokensPerBlock), "token");
}

std::string roomText(const Pool& pool, IdSpace space) {
    const Count ids = pool.blocksIn(space);
    return roomText(pool, space, pool.hasNamedPools() ? std::max<Count>(ids, 1) - 1 : ids);
}

std::string limitingPoolText(const Pool& pool) {
    if (!pool.hasNamedPools())
        return fmt::format("pool's {}{}", estimateMark(pool), roomText(pool));
    const IdSpace space = occupancyOf(pool, pool.requestLength).value_or(Occupancy()).limitedBy.value_or(mainSpace);
    if (pool.isInArena(space))
        return fmt::format("arena's {}{}", sizeMark(pool), toText(pool.arenaBytes()));
    return fmt::format("{}'s {}{}", poolText(pool, space), estimateMark(pool), roomText(pool, space));
}

std::string replicasText(const Pool& pool, Count replicas) {
    return counted(replicas, pool.hasNamedPools() ? "data-parallel rank" : "engine");
}

std::string_view kindText(TableKind kind) {
    constexpr Names<3> texts = {"request table", "free list", "lookup table"};
    return texts.at(static_cast<std::size_t>(kind));
}

std::string shapeText(const Table& table) {
    std::vector<std::string> counts(table.shape.size());
    std::ranges::transform(table.shape, counts.begin(), grouped);
    return joined(counts, " × ");
}

} // namespace kvatlas
