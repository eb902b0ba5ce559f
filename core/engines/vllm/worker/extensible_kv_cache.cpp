#include "engines/vllm/worker/extensible_kv_cache.h"

#include "base/text.h"
#include "memory/resource.h"

#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

/// granule_size in utils/extensible_tensor.py
constexpr Bytes granule = devicePage;

/// The block stride of each segment that a group's layers lie in, where layers are outermost.
std::vector<Bytes> segmentStridesOfGroup(const VllmConfig& config, const KvCacheConfig& stage, GroupId id) {
    std::vector<Bytes> strides;
    for (const std::vector<LayerRef>& run : groupLayersBySpec(config, stage.groups[id.index], id)) {
        const LayerSpec& first = layerAt(stage.groups, run.front());
        const bool isByHead = !isBlockCompact(config.layout) && first.spec.kind != GroupKind::Mamba;
        const Count each = isByHead ? headSlotsOf(first) : 1;
        strides.insert(strides.end(), run.size() * each, first.spec.pageSize / each);
    }
    return strides;
}

/// ExtensibleKVCache._segments: one for the whole cache if blocks are outermost, else one for each layer of the widest
/// group, or for each of its heads if those lie outside the blocks. None if the groups cannot share them.
std::vector<Bytes> segmentStrides(const VllmConfig& config, const KvCacheConfig& stage) {
    if (isBlockOutermost(config.layout))
        return {stage.tensors.blockBytes};
    std::vector<Bytes> widest;
    for (GroupId id; id.index < stage.groups.size(); ++id.index) {
        std::vector<Bytes> strides = segmentStridesOfGroup(config, stage, id);
        if (strides.size() > widest.size())
            strides.swap(widest);
        if (!std::equal(strides.begin(), strides.end(), widest.begin()))
            return {};
    }
    const bool areAlike = std::ranges::adjacent_find(widest, std::not_equal_to{}) == widest.end();
    return areAlike || isBlockCompact(config.layout) ? widest : std::vector<Bytes>();
}

/// ExtensibleKVCache.physical_bytes_for. It takes each segment to start on a granule. Those of LHBNC start anywhere, so
/// they can map more than this.
Bytes physicalBytesFor(const Reservation& reservation, Count blocks) {
    Bytes total;
    for (const Bytes stride : reservation.segmentStrides)
        total += (stride * blocks).roundedUpTo(granule);
    return total;
}

/// ExtensibleKVCache.blocks_within
Count blocksWithin(const Reservation& reservation, Bytes budget, Count most) {
    return largestThatFits(most, [&](Count blocks) { return physicalBytesFor(reservation, blocks) <= budget; });
}

/// The null block is held back. By now the engine's config has the block size that the workers settled.
StartupCheck checkOfKeptBlocks(const VllmConfig& config, const KvCacheConfig& stage) {
    const Bytes block = stage.tensors.blockBytes;
    StartupCheck check{.available = (block * stage.blocks).beyond(block),
                       .hasNoMemory = stage.memory.budget.isZero(),
                       .hadMemory = stage.reservation && !stage.reservation->budget.bytes.isZero()};
    for (const KvCacheGroup& group : stage.groups)
        check.charges.push_back({block, demandOf(group.spec, config, smallestBlockSize(stage))});
    return check;
}

/// What the kept budgets lack for one request and the null block, on the stage that lacks most.
Bytes keptShortfall(std::span<const KvCacheConfig> stages, Count maxModelLen) {
    Count blocks = 0;
    for (const KvCacheConfig& stage : stages)
        blocks = std::max(blocks, stage.check.neededFor(maxModelLen) / stage.tensors.blockBytes);
    Bytes most;
    for (const KvCacheConfig& stage : stages)
        most = std::max(most, physicalBytesFor(stage.reservation.value(), blocks + 1).beyond(stage.memory.budget));
    return most;
}

/// Fits the length again and repeats the memory check, for the blocks that are kept. Returns the length.
Count checkAfterWarmUp(const VllmConfig& config, std::span<const KvCacheConfig> stages, bool areBudgetsExact,
                       Worksheet& sheet) {
    std::optional<Refusal>& refusal = sheet.pool().refusal;
    const auto lacksMemory = [&] { return refusal && refusal->name == "not_enough_memory"; };
    // The first check's figures serve only to match the engine's own message. This one fails too, and asks for more.
    if (lacksMemory() && !areBudgetsExact)
        refusal.reset();
    const std::vector<StartupCheck> checks = checksOf(stages);
    const Count maxModelLen = fitAndCheckMemory(config, checks, stages.front().maxModelLen, true, sheet);
    if (lacksMemory()) {
        refusal->shortfall = keptShortfall(stages, maxModelLen);
        refusal->advice =
            adviceOnMemory(config, longestThatFits(checks, maxModelLen), sheet.budgeted(toText(refusal->shortfall)));
    }
    return maxModelLen;
}

} // namespace

std::vector<KvCacheConfig> finalizeExtensibleKvCache(const VllmConfig& config, std::vector<KvCacheConfig> stages,
                                                     std::span<const StageBudget> budgets, Worksheet& sheet) {
    for (std::size_t index = 0; index < stages.size(); ++index) {
        KvCacheConfig& stage = stages[index];
        const StageBudget& budget = budgets[index];
        stage.memory = AvailableMemory::of(budget.bytes, config);
        if (stage.tensors.blockBytes.isZero())
            continue;
        stage.affordableBlocks = std::min(stage.affordableBlocks, budget.bytes / stage.tensors.blockBytes);
        std::vector<Bytes> strides = segmentStrides(config, stage);
        if (strides.empty()) {
            sheet.refuse("layout_unsupported",
                         "The extensible KV cache cannot hold pages of several sizes in this layout.",
                         "Unset VLLM_KV_CACHE_LAYOUT, or add --no-enable-extensible-kv-cache.");
            continue;
        }
        stage.reservation = Reservation{budget.beforeWarmUp, stage.blocks, std::move(strides)};
        stage.affordableBlocks = blocksWithin(*stage.reservation, budget.bytes, stage.affordableBlocks);
    }

    const Count kept = std::ranges::min_element(stages, {}, &KvCacheConfig::affordableBlocks)->affordableBlocks;
    for (KvCacheConfig& stage : stages) {
        stage.blocks = kept;
        stage.check = checkOfKeptBlocks(config, stage);
    }
    if (!std::ranges::all_of(stages, [](const KvCacheConfig& stage) { return stage.reservation.has_value(); }))
        return stages;

    const bool areBudgetsExact = budgets.front().isLogged && !budgets.front().beforeWarmUp.isEstimate;
    const Count maxModelLen = checkAfterWarmUp(config, stages, areBudgetsExact, sheet);
    for (KvCacheConfig& stage : stages)
        stage.maxModelLen = maxModelLen;
    return stages;
}

Bytes reservedSegmentSize(const VllmConfig& config, const KvCacheConfig& stage, Bytes blockStride) {
    const Bytes size = blockStride * stage.reservation.value().blocks;
    return isBlockCompact(config.layout) ? size.roundedUpTo(granule) : size;
}

TensorId reserveKvCache(const VllmConfig& config, const KvCacheConfig& stage, StepWriter& steps) {
    std::vector<ByteRange> committed;
    Bytes end;
    for (const Bytes stride : stage.reservation.value().segmentStrides) {
        committed.push_back({end, end + stride * stage.blocks});
        end += reservedSegmentSize(config, stage, stride);
    }
    return steps.reserve(end.roundedUpTo(granule), std::move(committed), {0}, "the whole cache");
}

void explainReservation(const VllmConfig& config, const KvCacheConfig& stage, Worksheet& sheet) {
    const Reservation& reservation = stage.reservation.value();
    const bool isEstimate = reservation.budget.isEstimate;
    const bool setsOffsets = !isBlockOutermost(config.layout);
    const std::string_view mark = isEstimate ? "~" : "";
    const std::string_view offsets =
        isEstimate ? "; the layers' offsets follow, so they are estimates" : "; the layers' offsets follow";
    sheet.derive(Quantity::ReservedBlocks, Topic::Blocks, "Reserved blocks",
                 fmt::format("{}{}", mark, grouped(reservation.blocks)),
                 fmt::format("addresses only, for the {}{} that the engine has before warm-up{}", mark,
                             toText(reservation.budget.bytes), setsOffsets ? offsets : ""));
    if (isEstimate && setsOffsets && !sheet.pool().budgetIsEstimate) {
        sheet.remark("The offsets of the engine's layers are estimates: they follow the budget that it logs before "
                     "warm-up. Add that with --available-gib.");
    }
    sheet.derive(Quantity::Blocks, Topic::Blocks, "Blocks", sheet.budgeted(grouped(stage.affordableBlocks)),
                 fmt::format("the most reserved blocks of {} that fit in {}, with {} rounded up to {}",
                             toExactText(stage.tensors.blockBytes),
                             sheet.pool().budgetIsEstimate ? "~" + toText(stage.memory.budget)
                                                           : toExactText(stage.memory.budget),
                             reservation.segmentStrides.size() == 1
                                 ? "their total"
                                 : "each of " + counted(reservation.segmentStrides.size(), "segment"),
                             toText(granule)));
}

} // namespace kvatlas::vllm
