#include "transfer/runs.h"

#include <bit>

namespace kvatlas {

Count RunLane::runsPerStep() const {
    Count runs = 1;
    for (const RunSet::Repeat& repeat : repeats)
        runs = checkedProduct(runs, repeat.count);
    return runs;
}

TransferRun runOf(const RunLane& lane, Count step, Count index, Count fromId, Count toId) {
    TransferRun run{lane.from.offsetOf(step, fromId), lane.to.offsetOf(step, toId), lane.length};
    for (std::size_t level = lane.repeats.size(); level-- > 0;) {
        const RunSet::Repeat& repeat = lane.repeats[level];
        run.from += repeat.fromStride * (index % repeat.count);
        run.to += repeat.toStride * (index % repeat.count);
        index /= repeat.count;
    }
    return run;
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
