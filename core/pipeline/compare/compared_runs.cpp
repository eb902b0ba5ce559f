#include "pipeline/compare/compared_runs.h"

#include "engines/engines.h"
#include "pipeline/inspect.h"
#include "pipeline/transfer/transfer.h"

namespace kvatlas {
namespace {

std::optional<Count> decodeRanksOf(const Result& side) {
    return side.transfer ? side.transfer->decode.plan.tensorParallel : side.scenario.decodeTp;
}

bool hasConnectorFlag(const Result& side) {
    const std::vector<ServeFlag> flags = flagsOf(side.scenario).parse(side.scenario.flags).flags;
    return std::ranges::count(flags, flagNamesOf(side.scenario).connector, &ServeFlag::name) > 0;
}

std::optional<ComparedRuns::Side> runsFrom(const Result& side, std::optional<Count> decodeRanks) {
    if (side.map.views().empty() || (!side.transfer && !canReplan(side)))
        return std::nullopt;
    Result moved = side;
    if (!side.transfer) {
        ObservedScenario prefill = basisOf(side);
        prefill.scenario.decodeTp = side.scenario.decodeTp ? side.scenario.decodeTp : decodeRanks;
        const ObservedScenario decode = decodeSideOf(std::move(prefill));
        moved = withTransfer(std::move(moved), inspect(decode.scenario, decode.observation));
    }
    const RunTotals totals = totalsOf(moved.transfer->runs.lanes);
    const bool isSupported = moved.transfer->runs.isSupported;
    if (totals.runs == 0)
        return std::nullopt;
    return ComparedRuns::Side{totals.runs, totals.meanLength(), isSupported,
                              std::make_shared<const Result>(std::move(moved))};
}

} // namespace

std::optional<ComparedRuns> comparedRuns(const Result& before, const Result& after, bool ordersDiffer) try {
    std::optional<Count> ranks = decodeRanksOf(after) ? decodeRanksOf(after) : decodeRanksOf(before);
    const bool isAssumed = !ranks;
    if (isAssumed && ordersDiffer)
        ranks = 2 * std::max(before.plan.tensorParallel, after.plan.tensorParallel);
    else if (isAssumed && !hasConnectorFlag(before) && !hasConnectorFlag(after))
        return std::nullopt;
    const std::optional<ComparedRuns::Side> old = runsFrom(before, ranks);
    const std::optional<ComparedRuns::Side> now = old ? runsFrom(after, ranks) : std::nullopt;
    return now ? std::optional(ComparedRuns{*old, *now, isAssumed}) : std::nullopt;
} catch (const InputError&) { // The layouts still compare if no decode side can be planned.
    return std::nullopt;
}

} // namespace kvatlas
