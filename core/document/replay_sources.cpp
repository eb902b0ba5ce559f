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

void replayBothSides(ReplayedSide& before, ReplayedSide& after, const ReplayProgress& progress) {
    const bool isAsked = before.given || after.given;
    if (!isAsked && ((!before.own && !after.own) || (before.result.replay && after.result.replay)))
        return;
    const bool canReplay = !whyNoReplay(before.result) && !whyNoReplay(after.result);
    if (!isAsked && !canReplay) {
        before.result = withoutReplay(std::move(before.result));
        after.result = withoutReplay(std::move(after.result));
        return;
    }
    // A preset is cut down to the shorter of the two models, so that both get the same requests.
    const Count length = std::min(before.result.plan.maxModelLen.value_or(UINT64_MAX),
                                  after.result.plan.maxModelLen.value_or(UINT64_MAX));
    const std::optional<WorkloadSettings> own = before.own ? before.own : after.own;
    std::optional<std::pair<WorkloadSettings, OpenedWorkload>> last;
    for (ReplayedSide* side : {&before, &after}) {
        const WorkloadSettings settings = workloadAsked(own, side->given);
        requireTraceAtHand(settings, side->given);
        if (last && last->first != settings && last->first.trace == "-" && settings.trace == "-")
            throw InputError("standard input can be read once, so both sides must take its trace in the same way");
        if (!last || last->first != settings)
            last.emplace(settings, openWorkload(settings, length, progress));
        side->result = withReplay(std::move(side->result), last->second, {.searches = false}, progress);
    }
}

} // namespace kvatlas
