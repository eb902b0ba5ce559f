#include "pipeline/transfer/measure_moves.h"

#include "analysis/move_rules.h"
#include "base/text.h"
#include "engines/engines.h"
#include "memory/allocate.h"
#include "memory/device.h"
#include "memory/verify/verify.h"
#include "pipeline/inspect.h"
#include "pipeline/transfer/transfer.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas {
namespace {

ObservedScenario withBlockCount(ObservedScenario side, std::optional<Count> blocks) {
    if (blocks)
        side.scenario = findEngine(side.scenario.engine)->withBlockCount(side.scenario, *blocks);
    return side;
}

/// Each cache is sized to fill a card, so two seldom fit on one. Fewer blocks leave every run as it is.
std::optional<Count> blocksToCutTo(const Result& prefill, const Result& decode, Bytes free) {
    constexpr Bytes forTrials = GiB;
    if (prefill.map.peakBytes() + decode.map.peakBytes() + forTrials <= free)
        return std::nullopt;
    Bytes perBlock;
    Count wanted = 0;
    Count most = UINT64_MAX;
    for (const Result* side : {&prefill, &decode}) {
        const Pool& pool = side->map.pool();
        if (side->observation.recording || pool.numBlocks == 0)
            return std::nullopt;
        perBlock += side->map.peakBytes() / pool.numBlocks;
        wanted = std::max(wanted, checkedProduct(pool.blocksPerRequest(pool.requestLength) + 1, 2U));
        most = std::min(most, pool.numBlocks);
    }
    return std::max<Count>(std::min({wanted, most, free / 2 / std::max(perBlock, Bytes(1))}), 2);
}

/// Each cache is rehearsed when its turn comes, but by then the first would have been touched.
void requireRoomForBoth(const Recipe& source, const Recipe& target, std::string_view device, Bytes free) {
    const Bytes needed = simulate(source).map.allocatedBytes() + simulate(target).map.peakBytes();
    if (needed > free) {
        throw DeviceError(fmt::format("out of memory on {}: the two caches take {} at the least, and there is room "
                                      "for {}; nothing was allocated",
                                      device, toText(needed), toText(free)));
    }
}

std::optional<RequestCopy> copyBetween(Device& device, const Result& prefill, const MemoryMap& prefillCache,
                                       const MemoryMap& decodeCache, const ProgressSink& progress) {
    const PlanReport& from = prefill.plan;
    const PlanReport& to = prefill.transfer->decode.plan;
    std::vector<RunLane> lanes = prefill.transfer->runs.lanes;
    std::erase_if(lanes, [&](const RunLane& lane) {
        return lane.prefillRank / from.tensorParallel != from.rank / from.tensorParallel;
    });
    return copyRequest(device,
                       {prefillCache, decodeCache, from.tensorParallel, to.tensorParallel, to.rank % to.tensorParallel},
                       lanes, progress);
}

void runTrials(MeasuredMoves& moves, Device& device, const Result& planned, const MemoryMap& cache, Fence fence,
               const ProgressSink& progress) {
    const PlanReport& plan = planned.plan;
    // Each trial takes two buffers of its limit, beside the cache.
    const Bytes share = device.memory().freeBytes().beyond(device.headroom()) / 4;
    UpdateOptions update;
    update.limit = std::min(update.limit, share);
    update.maxRequests = std::max<Count>(plan.maxSequences.value_or(update.maxRequests), 1);
    update.slicesPerBlock = std::max<Count>(plan.slicesPerBlock.value_or(update.slicesPerBlock), 1);
    moves.update = runUpdate(device, cache, update, progress);
    const PoolRank rank{planned.scenario.modelName, plan.rank % plan.tensorParallel, plan.rank / plan.tensorParallel};
    PoolOptions pool{.rank = rank, .fence = fence, .tokens = planned.transfer->tokens};
    pool.limit = std::min(pool.limit, share);
    moves.pool = runPool(device, cache, pool, progress);
}

Result withMoves(Result result, MeasuredMoves moves) {
    if (moves.pool) // What was measured takes the place of what was predicted.
        std::erase_if(result.review.findings, [](const Finding& old) { return old.rule == "stale-blocks"; });
    for (Finding& finding : reviewMoves(result.map, moves))
        result.review.add(std::move(finding));
    TransferReport report = *result.transfer;
    report.measured = std::move(moves);
    result.transfer = std::make_shared<const TransferReport>(std::move(report));
    return result;
}

} // namespace

Result measureMoves(Result planned, Device& device, const MoveOptions& options, const ProgressSink& progress) {
    if (planned.transfer->measured || planned.allocation)
        planned = planTransfer(basisOf(planned), basisOf(planned.transfer->decode));
    const Result& reader = planned.transfer->decode;
    for (const Result* side : {&std::as_const(planned), &reader}) {
        if (side->map.views().empty()) {
            throw InputError(fmt::format("there are no blocks to move: the {} side has no cache to allocate. Without "
                                         "--allocate, the report says why",
                                         side == &reader ? "decode" : "prefill"));
        }
    }
    if (!device.describe().knowsFree)
        std::ignore = device.memory(); // Opening it is the only way to learn.
    MeasuredMoves moves{.device = device.describe()};
    const Bytes free = moves.device.free.beyond(device.headroom());
    moves.cutToBlocks = blocksToCutTo(planned, reader, free);
    const ObservedScenario sending = withBlockCount(basisOf(planned), moves.cutToBlocks);
    const ObservedScenario receiving = withBlockCount(basisOf(reader), moves.cutToBlocks);
    Recipe sourceRecipe = recipeToAllocate(sending);
    Recipe targetRecipe = recipeToAllocate(receiving);
    requireRoomForBoth(sourceRecipe, targetRecipe, moves.device.id, free);

    Result allocated;
    {
        const LiveCache source(std::move(sourceRecipe), device, progress);
        Outcome outcome = source.outcome();
        if (options.verify)
            outcome.verification = verifyMap(source.map(), device, progress);
        {
            const LiveCache target(std::move(targetRecipe), device, progress);
            allocated = withTransfer(inspectAllocated(sending, std::move(outcome)),
                                     inspectAllocated(receiving, target.outcome()));
            moves.copy = copyBetween(device, allocated, source.map(), target.map(), progress);
        }
        runTrials(moves, device, planned, source.map(), options.fence, progress);
    }
    moves.curve = measureCurve(device, progress);
    if (!moves.cutToBlocks)
        return withMoves(std::move(allocated), std::move(moves));
    planned.verification = allocated.verification;
    return withMoves(std::move(planned), std::move(moves));
}

} // namespace kvatlas
