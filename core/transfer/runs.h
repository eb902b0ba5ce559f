#pragma once

#include "map/view.h"
#include "transfer/copy/copy_runs.h"

#include <map>

// The runs that move one request from a prefill server's cache to a decode server's. None is stored for a block.
namespace kvatlas {

/// Where a lane's runs lie on one side. A step is a kernel block, or the smaller of the two sides' blocks.
struct RunEnd {
    BufferId buffer;
    GroupId group; ///< Whose block ids it takes.
    Bytes offset;  ///< Of the first run of id 0, from the buffer's first byte.
    Bytes blockStride;
    Count stepsPerBlock = 1;
    Bytes stepStride;
    Count skippedSteps = 0; ///< Those at the start of its first block that the other side's window has left.

    /// Which of the request's blocks holds the step.
    [[nodiscard]] Count blockOf(Count step) const { return checkedAdd(step, skippedSteps) / stepsPerBlock; }
    /// Of the step's first run, if that block has this id.
    [[nodiscard]] Bytes offsetOf(Count step, Count id) const {
        return offset + blockStride * id + stepStride * (checkedAdd(step, skippedSteps) % stepsPerBlock);
    }
};

/// The runs of one region that one prefill rank gives: at each step, `length` bytes along each of `repeats`.
struct RunLane {
    Count prefillRank = 0; ///< pp_rank * tp + tp_rank. `from` is in the map of that rank's pipeline stage.
    int layer = 0;         ///< The first, where layers share the region.
    Role role = Role::KeyValue;
    RunEnd from;
    RunEnd to;
    Count steps = 0;
    Bytes length;
    std::vector<RunSet::Repeat> repeats; ///< Outermost first.

    [[nodiscard]] Count runsPerStep() const { return runsAlong(repeats); }
    [[nodiscard]] Count runCount() const { return checkedProduct(steps, runsPerStep()); }
    /// How many of the request's blocks it touches on that side.
    [[nodiscard]] Count blocksAt(const RunEnd& end) const {
        return ceilDiv(checkedAdd(steps, end.skippedSteps), end.stepsPerBlock);
    }
};

/// One descriptor on each side.
struct TransferRun {
    Bytes from; ///< In the buffer `lane.from.buffer`.
    Bytes to;
    Bytes length;
};

/// The index-th run of a step, given the ids of the blocks that hold it. The innermost repeat moves fastest.
[[nodiscard]] TransferRun runOf(const RunLane& lane, Count step, Count index, Count fromId, Count toId);

struct RunTotals {
    Count runs = 0;
    Bytes bytes;
    std::map<Bytes, Count> runsByLength;
    Bytes alignment; ///< The greatest power of two that divides every run's offsets and length; 0 without runs.

    [[nodiscard]] Bytes meanLength() const { return runs == 0 ? Bytes() : Bytes(bytes.count() / runs); }
};

[[nodiscard]] RunTotals totalsOf(std::span<const RunLane> lanes);

} // namespace kvatlas
