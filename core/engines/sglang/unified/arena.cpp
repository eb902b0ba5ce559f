#include "engines/sglang/unified/arena.h"

#include "base/text.h"
#include "engines/sglang/mem_cache/allocation_sizing.h"
#include "engines/sglang/mem_cache/mamba_pool.h"
#include "engines/sglang/mem_cache/swa_pools.h"
#include "engines/sglang/mem_cache/tables.h"
#include "map/occupancy.h"

#include <array>
#include <fmt/core.h>
#include <set>

namespace kvatlas::sglang {
namespace {

struct BandWords {
    std::string_view name;
    std::string_view label;
};

BandWords wordsFor(const Band& band) {
    constexpr auto words = std::to_array<BandWords>({{"full", "Bytes for a full token"},
                                                     {"swa", "Bytes for a window token"},
                                                     {"mamba", "State slot"},
                                                     {"draft states", "Draft scratch for a request"}});
    return words.at(static_cast<std::size_t>(band.lifetime));
}

/// The units that lie in the sink, even in part.
Count sunkUnits(const Band& band, Bytes sink) {
    return ceilDiv(sink.count(), band.unitBytes().count());
}

std::string stateShareFlag(const RuntimeContext& context) {
    return context.args.maxMambaCacheSize ? "--max-mamba-cache-size" : "--mamba-full-memory-ratio";
}

bool keepsCheckpoints(const RuntimeContext& context) {
    return context.hasRadixCache && context.args.disaggregationMode != DisaggregationMode::Decode;
}

/// A request has a second checkpoint in the radix cache only while it passes from prefill to decoding.
Count slotsWhileRunning(const RuntimeContext& context) {
    return slotsAtPeak(context) - (keepsCheckpoints(context) ? 1 : 0);
}

GroupId addBandGroup(const Band& band, IdSpace space, const RuntimeContext& context, PoolWriter& writer) {
    if (band.pools.empty()) {
        const Count each = band.lifetime == Lifetime::State ? slotsWhileRunning(context) : 1;
        return writer.addGroup(GroupKind::Mamba, space, slotDemand(each), 1);
    }
    const Count copies = copiesOf(band.pools.front(), context);
    if (band.lifetime == Lifetime::Full)
        return writer.addGroup(GroupKind::Full, space, fullDemand(context), copies);
    const Count window = context.model.slidingWindow.value_or(context.model.contextLen);
    return writer.addGroup(GroupKind::SlidingWindow, space, windowDemand(context, window), copies);
}

/// UnitIds in mem_cache/kv/alloc/id_space.py. Units move as the bands are compacted, so requests hold virtual ids. A
/// window takes those of the full band, and scratch the rows of the request table.
void addIdTables(const Band& band, Count units, Count rows, Bytes sink, PoolWriter& writer) {
    const std::string_view name = wordsFor(band).name;
    const bool ownsIds = band.lifetime == Lifetime::Full || band.lifetime == Lifetime::State;
    const Count ids = ownsIds ? units : band.lifetime == Lifetime::Window ? writer.pool().numBlocks : rows;
    writer.addTable(TableKind::Mapping, fmt::format("{} virtual_to_physical", name), {ids + 1}, int64Size);
    writer.addTable(TableKind::Mapping, fmt::format("{} physical_to_virtual", name), {units + 1}, int64Size);
    if (ownsIds)
        addFreeList(fmt::format("{} free_virtual_ids", name), units - std::min(units, sunkUnits(band, sink)), writer);
}

std::vector<int> layersIn(const std::vector<Band>& bands) {
    std::set<int> layers;
    for (const Band& band : bands) {
        for (const View& view : band.views)
            layers.insert(view.layer);
    }
    return {layers.begin(), layers.end()};
}

std::string entryWorking(const Band& band, const RuntimeContext& context) {
    Bytes used;
    for (const View& view : band.views)
        used += view.axes.front().stride;
    std::vector<std::string> parts;
    parts.reserve(band.pools.size() + 2);
    for (const KvPool& pool : band.pools)
        parts.push_back((pool.isDraft ? "the draft's " : "") + cellOf(pool, context).working);
    if (band.pools.empty()) {
        const Count layers = layersIn({band}).size();
        parts.push_back(fmt::format("{}, each {}", counted(layers, "layer"), toExactText(used / layers)));
    }
    if (used < band.entry)
        parts.push_back(toExactText(band.entry - used) + " of alignment");
    return joined(parts, ", + ");
}

} // namespace

std::optional<Refusal> checkBands(const StoragePlan& plan, const RuntimeContext& context) {
    const bool lacksFull = plan.find(Lifetime::Full) == nullptr;
    if (!lacksFull && (plan.bands.size() > 1 || context.has(Change::UnifiedStoragePlan)))
        return std::nullopt;
    const bool isStaged = context.args.parallel.ppSize > 1;
    return Refusal{isStaged ? "pipeline_unsupported" : "flags_conflict",
                   fmt::format("--enable-unified-memory needs {} layer, and {} has none.",
                               lacksFull ? "a full-attention" : "a window or state",
                               isStaged ? "a pipeline stage" : "this model"),
                   isStaged ? "Use fewer stages, or drop the flag." : "Drop the flag."};
}

Count slotsAtPeak(const RuntimeContext& context) {
    return keepsCheckpoints(context) ? slotsPerRequest(context) : 1 + trackBufferSize(context);
}

Count fullTokensIn(Bytes room, const StoragePlan& plan, std::optional<Count> swaTokens, const RuntimeContext& context) {
    const Band& full = plan.bands.front();
    return full.unit * largestThatFits(room / full.unitBytes(), [&](Count pages) {
               const Count window = swaTokens.value_or(swaTokensBeside(pages * full.unit, context));
               return full.unitBytes() * pages + plan.entryOf(Lifetime::Window) * window <= room;
           });
}

Bytes oneRequestFloor(const StoragePlan& plan, const RuntimeContext& context) {
    const bool isPlanned = context.has(Change::UnifiedStoragePlan);
    // This takes the config's window, and not the model runner's. Llama 4 has only the latter.
    std::optional<Count> window = context.model.spec->slidingWindow;
    if (!window && isPlanned)
        window = context.model.slidingWindow;
    const Count longest = context.model.contextLen;
    const Count tokens = std::min(longest, window.value_or(longest) + context.pageSize);
    return plan.sinkBytes() + plan.entryOf(Lifetime::Window) * roundUp(tokens, isPlanned ? context.pageSize : 1) +
           plan.entryOf(Lifetime::State) * (isPlanned ? slotsAtPeak(context) : 3) + plan.entryOf(Lifetime::Request);
}

std::optional<Refusal> checkArenaSize(const StoragePlan& plan, Bytes size, const RuntimeContext& context) {
    Bytes least = oneRequestFloor(plan, context);
    for (const Band& band : plan.bands)
        least = std::max(least, plan.sinkBytes().roundedUpTo(band.entry) + band.entry);
    if (size >= least)
        return std::nullopt;
    return notEnoughMemory(
        fmt::format("The unified arena has {}, and one request needs {}.", toText(size), toText(least)), least - size);
}

bool isCutToTokens(const PoolSizes& sizes, const RuntimeContext& context) {
    return context.args.maxTotalTokens && sizes.tokens + context.pageSize > *context.args.maxTotalTokens;
}

void addArena(const StoragePlan& plan, const PoolSizes& sizes, Count rows, const RuntimeContext& context,
              PoolWriter& writer) {
    const Bytes size = sizes.arena;
    const TensorId raw = writer.addTensor(size, layersIn(plan.bands), "the unified arena");
    // effective_max_total_num_tokens in model_executor/model_runner.py: beside states, the nominal share still counts.
    Arena arena{.sink = plan.sinkBytes(),
                .longestRequest = context.isHybridSwa ? context.args.maxTotalTokens : sizes.tokens};
    for (const Band& band : plan.bands) {
        const Count units = size / band.unitBytes();
        const IdSpace space = writer.addSpace(units, {std::string(wordsFor(band).name)});
        const GroupId group = addBandGroup(band, space, context, writer);
        for (View view : band.views) {
            view.axes.front() = {AxisKind::Block, units * band.unit, band.entry};
            const int layer = view.layer;
            writer.bind(raw, layer, group, std::move(view));
        }
        for (const KvPool& pool : band.pools) {
            if (!pool.isDraft || context.has(Change::UnifiedDraftRows))
                addPointerTables(pool, context, writer);
        }
        addIdTables(band, units, rows, arena.sink, writer);
        arena.pitches.push_back(band.unitBytes());
    }
    writer.pool().arena = std::move(arena);
    if (isCutToTokens(sizes, context))
        writer.pool().labels.front().sizedBy = "--max-total-tokens";
}

Count longestInArena(Pool pool, const RuntimeContext& context) {
    pool.scheduling = schedulingOf(context, 1);
    return largestThatFits(context.model.contextLen, [&](Count length) {
        return occupancyIn(pool, mainSpace, length).value_or(Occupancy()).requests > 0;
    });
}

std::optional<std::string> flagThatCapsArena(const PoolSizes& sizes, const RuntimeContext& context) {
    if (!sizes.mambaSlots || requestsPerRank(context) == sizes.maxRunningRequests ||
        *sizes.mambaSlots / slotsPerRequest(context) != sizes.maxRunningRequests)
        return std::nullopt;
    return stateShareFlag(context);
}

void deriveArena(const StoragePlan& plan, const PoolSizes& sizes, const std::string& working,
                 const RuntimeContext& context, Worksheet& sheet) {
    for (const Band& band : plan.bands)
        sheet.derive(Topic::Page, std::string(wordsFor(band).label), toExactText(band.entry),
                     entryWorking(band, context));
    sheet.derive(Topic::Blocks, "Unified arena", sheet.budgeted(toText(sizes.arena)), working);
    sheet.derive(Topic::Blocks, "Sink", toText(plan.sinkBytes()),
                 "the arena's first bytes, where the padding of every batch is written");
    sheet.remark("With --enable-unified-memory the pools share one arena, and each takes what its requests need. "
                 "max_total_num_tokens is only a nominal share of it.");
    if (!context.isHybridSwa && !isCutToTokens(sizes, context) && sizes.tokens > 0 &&
        sizes.tokens < context.model.contextLen) {
        sheet.remark(fmt::format("SGLang rejects a request of more than max_total_num_tokens, {}, even if the arena "
                                 "would hold it. A lower {} raises that limit.",
                                 sheet.budgeted(grouped(sizes.tokens)), stateShareFlag(context)));
    }
}

} // namespace kvatlas::sglang
