#include "analysis/pools.h"
#include "analysis/rules.h"
#include "base/text.h"
#include "map/occupancy.h"
#include "map/pool_wording.h"

#include <algorithm>
#include <fmt/core.h>

// The rules for an engine that divides its memory into fixed pools, and keeps tables beside them.
namespace kvatlas {
namespace {

using rules::Evidence;

Bytes cacheBytes(const Evidence& evidence) {
    return evidence.map.allocatedBytes() - evidence.ledger[Category::Tables];
}

/// From 2% of the cache.
bool isWorthARemark(const Evidence& evidence, Bytes size) {
    return !size.isZero() && size >= cacheBytes(evidence) / 50;
}

std::string shareOfPool(const Evidence& evidence, const PoolUse& use) {
    const Count requests = use.requests.value_or(0);
    return fmt::format("The {} takes {} of the cache, and its {} serve {}.", poolText(evidence.pool, use.space),
                       percentText(use.size(), cacheBytes(evidence)),
                       evidence.markedText(roomText(evidence.pool, use.space)),
                       requests == 0 ? "no such request" : evidence.markedText(counted(requests, "request")));
}

/// The main pool gets what the others leave of the budget, so its label has a flag only if that holds it lower.
const std::string& capOnMainPool(const Pool& pool) {
    return pool.labels.front().sizedBy;
}

/// The longest request is what is assumed when nothing is known of the load, and is no ground for a warning.
bool knowsRequestLength(const Pool& pool) {
    return !pool.scheduling || pool.requestLength < pool.scheduling->maxModelLen;
}

/// The pools of an arena have no bytes of their own.
std::string holderText(const Pool& pool, IdSpace space) {
    return pool.isInArena(space) ? "arena" : poolText(pool, space);
}

Finding strandedByCap(const Evidence& evidence, const PoolUse& idle) {
    const Pool& pool = evidence.pool;
    return {
        .title = fmt::format("The limit on running requests leaves part of the {} idle", holderText(pool, idle.space)),
        .message = fmt::format("The engine runs at most {}. With requests of {}, {} of the {}'s {} lie idle.",
                               counted(pool.requestSlots.value_or(0), "request"), counted(pool.requestLength, "token"),
                               evidence.sizeText(idle.stranded()), holderText(pool, idle.space),
                               evidence.sizeText(pool.isInArena(idle.space) ? pool.arenaBytes() : idle.size())),
        .advice = fmt::format("Raise {}. Until then, only cached prefixes can use that room.",
                              pool.scheduling ? std::string_view(pool.scheduling->maxRunningFlag)
                                              : evidence.flags.maxSequences)};
}

Finding strandedByPool(const Evidence& evidence, const PoolUse& idle, const PoolUse& limit) {
    const Pool& pool = evidence.pool;
    // Flags size the further pools, and the main one gets what they leave.
    const PoolUse& sized = limit.space == mainSpace ? idle : limit;
    const std::string& flag = pool.labels.at(sized.space.index).sizedBy;
    const Count requests = limit.requests.value_or(0);
    Finding finding{.title = fmt::format("Part of the {} lies idle", poolText(pool, idle.space)),
                    .message = fmt::format(
                        "With requests of {}, the {} {}, and {} of the {}'s {} lie idle.",
                        counted(pool.requestLength, "token"), poolText(pool, limit.space),
                        requests == 0 ? "cannot hold one" : "is full at " + evidence.countText(requests),
                        evidence.sizeText(idle.stranded()), poolText(pool, idle.space), evidence.sizeText(idle.size())),
                    .advice = "The split is fixed at start-up; --request-len shows it for other requests."};
    const bool isCapped = limit.space == mainSpace && !capOnMainPool(pool).empty();
    if ((isCapped || !flag.empty()) && knowsRequestLength(pool) && idle.stranded() >= cacheBytes(evidence) / 4)
        finding.severity = Severity::Warning;
    if (isCapped) {
        finding.advice = fmt::format("Raise {}: the {} has {}, and the budget would pay for more.", capOnMainPool(pool),
                                     poolText(pool, mainSpace), roomText(pool));
        return finding;
    }
    finding.message += " " + shareOfPool(evidence, sized);
    if (!flag.empty()) {
        finding.advice =
            fmt::format("{} {} to move memory to the {}; `kvatlas advise` finds a value.{}",
                        &sized == &limit ? "Raise" : "Lower", flag, poolText(pool, limit.space),
                        knowsRequestLength(pool)
                            ? ""
                            : " The split is fixed at start-up, so give --request-len the length of your requests.");
    }
    const Count longest = pool.scheduling ? pool.scheduling->maxModelLen : UINT32_MAX;
    if (const std::optional<Count> length = balancedLength(pool, sized.space, longest)) {
        finding.message +=
            fmt::format(" This split suits requests of {}.", evidence.markedText(counted(*length, "token")));
        finding.figures.emplace("balanced_request_len", *length);
    }
    return finding;
}

} // namespace

std::optional<Finding> rules::strandedPool(const Evidence& evidence) {
    const MemoryMap& map = evidence.map;
    const std::vector<PoolUse> uses = poolUses(evidence.pool, evidence.pool.requestLength);
    if (uses.empty())
        return std::nullopt;
    const PoolUse& idle = *std::ranges::max_element(uses, {}, &PoolUse::stranded);
    if (!isWorthARemark(evidence, idle.stranded()))
        return std::nullopt;
    const auto limit = std::ranges::find_if(uses, &PoolUse::isLimit);
    // Whatever stands beside an arena is sized for the cap on requests.
    if (evidence.pool.arena && limit != uses.end())
        return std::nullopt;
    Finding finding = limit == uses.end() ? strandedByCap(evidence, idle) : strandedByPool(evidence, idle, *limit);
    finding.bytes = idle.stranded();
    finding.figures.emplace("requests", requestsThatFit(evidence.pool).value_or(0));
    finding.figures.emplace("request_len", evidence.pool.requestLength);
    for (ViewId id; id.index < map.views().size(); ++id.index) {
        if (map.group(map.view(id).group).space == idle.space)
            finding.views.push_back(id);
    }
    return finding;
}

std::optional<Finding> rules::unspentBudget(const Evidence& evidence) {
    const Pool& pool = evidence.pool;
    const Bytes unspent = pool.budget.value_or(Bytes()).beyond(cacheBytes(evidence));
    if (capOnMainPool(pool).empty() || !isWorthARemark(evidence, unspent))
        return std::nullopt;
    Finding finding{.bytes = unspent,
                    .title = "Part of the budget is not allocated",
                    .message = fmt::format("The cache takes {} of a budget of {}",
                                           evidence.sizeText(cacheBytes(evidence)), evidence.sizeText(*pool.budget))};
    const auto holdsTokens = [](const Group& group) { return group.space == mainSpace && !group.layers.empty(); };
    if (pool.spaceCount() > 1 && std::ranges::none_of(pool.groups, holdsTokens)) {
        const IdSpace other{1};
        const std::string& flag = pool.labels.at(other.index).sizedBy;
        finding.message += ": no layer here keeps tokens, and the share that is meant for them stays free.";
        finding.advice = flag.empty() ? "" : fmt::format("Raise {} to give it to the {}.", flag, poolText(pool, other));
    } else {
        finding.message +=
            fmt::format(", as {} holds the {} at {}.", capOnMainPool(pool), poolText(pool, mainSpace), roomText(pool));
        finding.advice =
            fmt::format("Raise or drop {}, unless that memory is meant for something else.", capOnMainPool(pool));
    }
    return finding;
}

std::optional<Finding> rules::oversizedTable(const Evidence& evidence) {
    const MemoryMap& map = evidence.map;
    const Pool& pool = evidence.pool;
    BufferId id;
    while (id.index < map.buffers().size() && (!map.tableOf(id) || map.tableOf(id)->kind != TableKind::Requests))
        ++id.index;
    if (id.index == map.buffers().size() || map.tableOf(id)->shape.size() != 2)
        return std::nullopt;
    const Table& table = *map.tableOf(id);
    const Bytes size = map.buffer(id).size;
    const Count entries = checkedProduct(table.shape[0], table.shape[1]);
    const auto group = std::ranges::find(pool.groups, mainSpace, &Group::space);
    if (!isWorthARemark(evidence, size) || group == pool.groups.end() || group->demand.fixedTokens)
        return std::nullopt;
    const Count tokens = checkedProduct(usableBlocks(pool, pool.numBlocks, 0), group->demand.tokensPerBlock);
    if (entries / 2 < tokens)
        return std::nullopt;

    const bool outweighsCache = size > cacheBytes(evidence);
    Finding finding{
        .severity = outweighsCache ? Severity::Warning : Severity::Info,
        .bytes = size,
        .title = outweighsCache ? "The request table outweighs the cache" : "The request table is mostly empty",
        .message = fmt::format("{} has {} of {} each: {}{} beside {} of cache. The {}'s {} fill {} "
                               "of it, unless requests share prefixes.",
                               table.name, counted(table.shape[0], "row"), counted(table.shape[1], "token"),
                               evidence.sizeText(size), pool.arena ? "," : " outside the budget,",
                               evidence.sizeText(cacheBytes(evidence)), holderText(pool, mainSpace),
                               evidence.markedText(roomText(pool)), percentText(Bytes(tokens), Bytes(entries))),
        .advice = fmt::format("Lower {} for shorter rows, or {} for fewer.", evidence.flags.maxModelLen,
                              evidence.flags.maxSequences),
        .buffers = {id},
        .figures = {{"rows", table.shape[0]}, {"columns", table.shape[1]}, {"pool_tokens", tokens}}};
    if (tokens < table.shape[1] / 2) {
        finding.advice += fmt::format(" No request can be longer than the pool, and rows of that length would take {}.",
                                      evidence.sizeText(Bytes(scale(size.count(), tokens, table.shape[1]))));
    }
    return finding;
}

std::optional<Finding> rules::unchargedMemory(const Evidence& evidence) {
    const Pool& pool = evidence.pool;
    Finding finding{.title = "Cache is allocated outside the budget"};
    std::vector<std::string> parts;
    for (const Uncharged& part : pool.uncharged) {
        finding.bytes += part.size;
        parts.push_back(fmt::format("{} for {}", evidence.sizeText(part.size), part.what));
    }
    if (finding.bytes.isZero())
        return std::nullopt;
    finding.message =
        fmt::format("The engine allocates {}, and does not take that from the budget.", joined(parts, " and "));
    if (pool.reserve) {
        finding.severity = finding.bytes > *pool.reserve / 2 ? Severity::Warning : Severity::Info;
        finding.message += fmt::format(" It comes out of the ~{} that are kept free for activations and graphs.",
                                       toText(*pool.reserve));
    }
    finding.advice = fmt::format("If the engine runs out of memory under load, lower {}.", evidence.flags.utilization);
    return finding;
}

} // namespace kvatlas
