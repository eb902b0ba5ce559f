#include "document/answers.h"
#include "pipeline/replay/replay_result.h"

namespace kvatlas {
namespace {

WorkloadSettings workloadAsked(const std::optional<WorkloadSettings>& own,
                               const std::optional<WorkloadSettings>& given) {
    WorkloadSettings settings = overlaid(own, given).value_or(WorkloadSettings());
    checkWorkload(settings);
    return settings;
}

void requireTraceAtHand(const WorkloadSettings& settings, const std::optional<WorkloadSettings>& given) {
    if (!given || !given->trace)
        requireReopenable(settings);
}

} // namespace

Result replayedResultOf(OpenedSource opened, const std::optional<WorkloadSettings>& given, const ReplayExtras& extras,
                        const ReplayProgress& progress) {
    const WorkloadSettings settings = workloadAsked(opened.workload, given);
    if (opened.name == "-" && given && given->trace == "-")
        throw InputError("standard input can hold the source or the trace, but not both");
    Result result = resultOf(std::move(opened));
    if (result.replay && !given && (extras == ReplayExtras() || extras == result.replay->extras))
        return result;
    requireTraceAtHand(settings, given);
    result.transfer.reset();
    return withReplay(std::move(result), settings, extras, progress);
}

void replaySides(std::vector<ReplayedSide>& sides, const ReplayProgress& progress) {
    const bool isAsked = std::ranges::any_of(sides, [](const ReplayedSide& side) { return side.given.has_value(); });
    const auto bringer = std::ranges::find_if(sides, [](const ReplayedSide& side) { return side.own.has_value(); });
    const auto isReplayed = [](const ReplayedSide& side) { return side.result.replay != nullptr; };
    const auto canReplay = [](const ReplayedSide& side) { return !whyNoReplay(side.result); };
    if (!isAsked && (bringer == sides.end() || std::ranges::all_of(sides, isReplayed)))
        return;
    const bool isTable = sides.size() > 2;
    // A saved table keeps the replays that it has.
    if (!isAsked && isTable && std::ranges::any_of(sides, isReplayed))
        return;
    if (!isAsked && !std::ranges::all_of(sides, canReplay)) {
        for (ReplayedSide& side : sides)
            side.result = withoutReplay(std::move(side.result));
        return;
    }
    // A preset is cut down to the shortest of the models, so that all get the same requests.
    Count length = UINT64_MAX;
    for (const ReplayedSide& side : sides)
        length = std::min(length, side.result.plan.maxModelLen.value_or(UINT64_MAX));
    const std::optional<WorkloadSettings> own = bringer == sides.end() ? std::nullopt : bringer->own;
    std::optional<std::pair<WorkloadSettings, OpenedWorkload>> last;
    for (ReplayedSide& side : sides) {
        if (isTable && !canReplay(side) && std::ranges::any_of(sides, canReplay))
            continue;
        const WorkloadSettings settings = workloadAsked(own, side.given);
        requireTraceAtHand(settings, side.given);
        if (last && last->first != settings && last->first.trace == "-" && settings.trace == "-")
            throw InputError("standard input can be read once, so all sides must take its trace in the same way");
        if (!last || last->first != settings)
            last.emplace(settings, openWorkload(settings, length, progress));
        side.result = withReplay(std::move(side.result), last->second, {.searches = false}, progress);
    }
}

} // namespace kvatlas
