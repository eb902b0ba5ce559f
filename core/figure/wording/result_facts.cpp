#include "figure/wording/result_facts.h"

#include "base/text.h"
#include "figure/wording/cache_use.h"
#include "map/occupancy.h"
#include "source/recording/snapshot.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

std::vector<Fact> snapshotTiles(const Result& result) {
    const DeviceSnapshot& snapshot = *result.snapshot;
    const Pool& pool = result.map.pool();
    const std::optional<Count> requests = requestsThatFit(pool);
    const bool hasCache = !snapshot.cache.empty();
    return {{"Requests that fit", Budgeted(pool)(requests),
             requests ? "of " + counted(pool.requestLength, "token") : "unknown: no plan"},
            {"KV cache", hasCache ? toText(snapshot.cacheBytes()) : std::string(unknownText),
             hasCache ? "in " + counted(snapshot.cache.size(), "buffer") : "unknown: no stack shows it"},
            {"PyTorch allocated", toText(snapshot.allocated), "the whole process"},
            {"PyTorch reserved", toText(snapshot.reserved), "in " + counted(snapshot.segmentCount, "segment")},
            {"Cached, free", toText(snapshot.cachedFree()), toText(snapshot.releasable) + " releasable"}};
}

/// For a source that tells a plan without tensors, or tensors without a plan.
std::vector<Fact> partialTiles(const Result& result) {
    const Pool& pool = result.map.pool();
    const Budgeted budgeted(pool);
    const std::string unknown(unknownText);
    const std::string lacking = pool.known.plan ? "unknown: no tensors" : "unknown: no plan";
    const std::optional<Count> requests = requestsThatFit(pool);
    return {requests ? Fact{"Requests that would fit", budgeted(requests), "of " + counted(pool.requestLength, "token")}
                     : Fact{"Requests that fit", unknown, lacking},
            {"Blocks", budgeted(knownBlocks(pool)),
             result.plan.blockSize ? "of " + counted(*result.plan.blockSize, "token") : ""},
            pool.known.sharing
                ? Fact{"Planned", budgeted(pool.plannedBytes()), pool.budget ? "budget " + budgeted(pool.budget) : ""}
                : Fact{"Planned", unknown, "unknown"},
            pool.known.tensors ? Fact{"Allocated", budgeted(result.map.allocatedBytes()),
                                      "in " + counted(result.map.buffers().size(), "buffer")}
                               : Fact{"Allocated", unknown, lacking},
            {"Wasted", unknown, lacking}};
}

Fact blocksFact(const Result& result) {
    const Pool& pool = result.map.pool();
    const std::optional<Count>& blockSize = result.plan.blockSize;
    if (pool.hasNamedPools())
        return {"Page size", blockSize ? counted(*blockSize, "token") : std::string(unknownText)};
    return {"Blocks", Budgeted(pool)(knownBlocks(pool)), blockSize ? "of " + counted(*blockSize, "token") : ""};
}

} // namespace

std::optional<Count> knownBlocks(const Pool& pool) {
    return pool.known.plan || pool.numBlocks > 0 ? std::optional(pool.numBlocks) : std::nullopt;
}

std::vector<Fact> headlineFacts(const Result& result) {
    if (result.snapshot)
        return snapshotTiles(result);
    if (!result.map.pool().known.use())
        return partialTiles(result);
    const Pool& pool = result.map.pool();
    const Budgeted budgeted(pool);
    const Ledger& ledger = result.ledger;
    const bool drawn = !result.map.buffers().empty();
    const auto size = [&](Bytes bytes) { return budgeted(drawn ? std::optional(bytes) : std::nullopt); };
    const auto share = [&](Bytes bytes) {
        return drawn ? budgeted(percentText(bytes, ledger.total())) + " of it" : "";
    };

    const std::optional<Count> requests = drawn && !result.refusal ? requestsThatFit(pool) : std::nullopt;
    Fact fitting{"Requests that fit", budgeted(requests)};
    Fact tokens{"Tokens in them", std::string(unknownText)};
    if (requests) {
        fitting.note = "of " + counted(pool.requestLength, "token");
        tokens.value = budgeted(checkedProduct(*requests, pool.requestLength));
    } else if (result.refusal) {
        fitting.note = "it does not start";
    }
    if (drawn)
        tokens.note = "pool: " + budgeted(roomText(pool));
    if (result.refusal && !result.refusal->shortfall.isZero())
        tokens = {"Short by", shortfallText(result, result.refusal->shortfall), "of memory, to start", Ink::Error};
    const bool isOver = pool.budget && ledger.total() - ledger[Category::AlignmentPadding] >
                                           *pool.budget + pool.reserve.value_or(Bytes());
    std::string allocated = pool.budget ? "budget " + budgeted(pool.budget) : "";
    if (!ledger[Category::Tables].isZero())
        allocated = "tables: " + budgeted(ledger[Category::Tables]);
    const CacheUse use = cacheUseOf(result);
    const bool isUnsafe = std::ranges::count(use.parts, Ink::Collision, &CachePart::ink) > 0;
    return {fitting,
            tokens,
            {"Allocated", size(result.map.allocatedBytes()), std::move(allocated), isOver ? Ink::Error : Ink::Text},
            {"Usable", size(use.usable()), share(use.usable()), isUnsafe ? Ink::Error : Ink::Text},
            {isUnsafe ? "Wasted or unsafe" : "Wasted", size(use.wasted()), share(use.wasted()),
             use.wasted() > (ledger.total() - ledger[Category::Tables]) / 10 ? Ink::Warning : Ink::Text}};
}

std::vector<Fact> byteFacts(const Result& result) {
    const MemoryMap& map = result.map;
    const Budgeted budgeted(map.pool());
    std::vector<Fact> facts;
    const auto addSize = [&](std::string label, std::optional<Bytes> size) {
        facts.push_back({std::move(label), budgeted(size), budgeted.exact(size)});
    };
    const auto addPlace = [&](const std::string& place) {
        facts.back().note += (facts.back().note.empty() ? "in " : " in ") + place;
    };
    addSize("Budget", map.pool().budget);
    if (const std::optional<Bytes>& reserve = map.pool().reserve)
        facts.push_back({"Kept free beside it", "~" + toText(*reserve), "for tables, activations and graphs"});
    if (const Knowledge& known = map.pool().known; !map.buffers().empty() || !known.tensors) {
        addSize("Planned", known.sharing ? std::optional(map.pool().plannedBytes()) : std::nullopt);
        addSize("Allocated", known.tensors ? std::optional(map.allocatedBytes()) : std::nullopt);
        if (known.tensors)
            addPlace(counted(map.buffers().size(), "buffer"));
        if (map.peakBytes() > map.allocatedBytes())
            addSize("Peak, with temporaries", map.peakBytes());
        if (result.torch) {
            addSize("PyTorch allocated", result.torch->allocated);
            addSize("PyTorch reserved", result.torch->reserved);
            if (result.torch->expandableSegments)
                addPlace("expandable segments");
        }
    }
    return facts;
}

std::vector<Fact> sizingFacts(const Result& result) {
    const MemoryMap& map = result.map;
    const PlanReport& plan = result.plan;
    const Budgeted budgeted(map.pool());
    std::vector<Fact> facts;
    if (!map.buffers().empty() || !map.pool().known.tensors)
        facts.push_back(blocksFact(result));
    if (plan.neededBytes && plan.maxModelLen)
        facts.push_back({"One request needs", fmt::format("{}{}", pageMark(map.pool()), toText(*plan.neededBytes)),
                         "at " + counted(*plan.maxModelLen, "token")});
    if (plan.maxModelLenThatFits && plan.maxModelLenThatFits != plan.maxModelLen)
        facts.push_back({"Longest that fits", budgeted(plan.maxModelLenThatFits), "tokens"});
    if (plan.kvCacheTokens)
        facts.push_back({"Logged cache size", budgeted(plan.kvCacheTokens), "tokens, as the engine's log prints it"});
    if (plan.maxConcurrency)
        facts.push_back({"Logged concurrency", budgeted(fmt::format("{:.2f}x", *plan.maxConcurrency))});
    if (plan.kernelPageBytes && plan.slicesPerBlock)
        facts.push_back({"Kernel page", toText(*plan.kernelPageBytes),
                         counted(*plan.slicesPerBlock, "slice") + " per block of the update kernel"});
    return facts;
}

std::vector<Fact> totalFacts(const Result& result) {
    std::vector<Fact> facts = byteFacts(result);
    std::ranges::move(sizingFacts(result), std::back_inserter(facts));
    return facts;
}

std::vector<Fact> allocationFacts(const Result& result) {
    std::vector<Fact> facts;
    if (const auto& record = result.allocation) {
        facts.push_back({"Device", record->device.id,
                         fmt::format("{}, {} free of {}", record->device.name, toText(record->device.free),
                                     toText(record->device.total))});
        facts.push_back({"Predicted use", toText(record->predictedDrop), toExactText(record->predictedDrop)});
        facts.push_back({"Measured use", toText(record->measuredDrop),
                         fmt::format("{}, in {:.2f} s", toExactText(record->measuredDrop), record->seconds)});
        const auto addTally = [&](const char* label, const std::optional<Tally>& tally) {
            if (tally) {
                facts.push_back({label, toText(tally->measured),
                                 tally->measured == tally->predicted
                                     ? "as predicted"
                                     : fmt::format("{}, against {} predicted", toExactText(tally->measured),
                                                   toExactText(tally->predicted))});
            }
        };
        addTally("Measured peak", record->peak);
        addTally(record->deviceSizes.empty() ? "Measured allocated" : "Arrays, with padding", record->allocated);
        addTally("Measured reserved", record->reserved);
        if (!record->allocatorSettings.empty())
            facts.push_back({"Allocator settings", "in force", record->allocatorSettings});
    }
    if (const auto& check = result.verification) {
        facts.push_back({"Written and read back", toText(check->checked), fmt::format("in {:.2f} s", check->seconds)});
        facts.push_back({result.map.pool().hasNamedPools() ? "Corrupted pages" : "Corrupted blocks",
                         grouped(check->corruptedBlocks), "", check->corruptedBlocks > 0 ? Ink::Error : Ink::Good});
        for (const Corruption& corruption : check->first) {
            facts.push_back(
                {"Overwritten", toText(corruption.bytes.size()),
                 fmt::format("{} by {}, at offset {}", blockText(result.map, corruption.victim),
                             blockText(result.map, corruption.writer), grouped(corruption.bytes.begin.count())),
                 Ink::Text, subjectOf(result.map, corruption.victim, corruption.bytes.begin)});
        }
    }
    return facts;
}

std::vector<Fact> groupFacts(const Pool& pool) {
    std::vector<Fact> facts;
    if (!pool.known.plan)
        return facts;
    facts.reserve(pool.groups.size());
    for (const Group& group : pool.groups) {
        facts.push_back({fmt::format("{}: {}", facts.size(), groupText(pool, group)),
                         group.unequalPages
                             ? fmt::format("{}{} in {}", pageMark(pool), toText(*group.unequalPages),
                                           counted(group.layers.size(), "page"))
                             : fmt::format("{} x {}{}", group.layers.size(), pageMark(pool), toText(group.pageSize)),
                         fmt::format("{}; {} for a request", layersText(group.layers),
                                     roomText(pool, group.space, keptBy(pool, group, pool.requestLength).blocks))});
    }
    return facts;
}

} // namespace kvatlas
