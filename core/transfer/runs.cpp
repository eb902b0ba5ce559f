#include "transfer/runs.h"

#include <bit>

namespace kvatlas {

TransferRun runOf(const RunLane& lane, Count step, Count index, Count fromId, Count toId) {
    const auto [from, to] = shiftsAlong(lane.repeats, index);
    return {lane.from.offsetOf(step, fromId) + from, lane.to.offsetOf(step, toId) + to, lane.length};
}

RunTotals totalsOf(std::span<const RunLane> lanes) {
    RunTotals totals;
    Count bits = 0;
    for (const RunLane& lane : lanes) {
        const Count runs = lane.runCount();
        if (runs == 0)
            continue;
        totals.runs = checkedAdd(totals.runs, runs);
        totals.bytes += lane.length * runs;
        totals.runsByLength[lane.length] += runs;
        bits |= lane.length.count();
        for (const RunEnd* end : {&lane.from, &lane.to})
            bits |= end->offset.count() | end->blockStride.count() | end->stepStride.count();
        for (const RunSet::Repeat& repeat : lane.repeats)
            bits |= repeat.fromStride.count() | repeat.toStride.count();
    }
    totals.alignment = Bytes(bits == 0 ? 0 : Count{1} << static_cast<unsigned>(std::countr_zero(bits)));
    return totals;
}

} // namespace kvatlas
