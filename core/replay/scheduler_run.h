#pragma once

#include "replay/replay.h"

namespace kvatlas {

struct RunSetup {
    const Workload* workload = nullptr;
    Count numBlocks = 0;
    /// One for each request, which the run fills in. Null if only totals are wanted.
    std::vector<RequestOutcome>* outcomes = nullptr;
};

/// The first four describe the present, and the rest add up over a run.
struct RunCounters {
    Count running = 0;
    Count waiting = 0;
    Count stepsInFlight = 0;
    Count usedBlocks = 0;

    Count steps = 0;
    Count promptTokens = 0;
    Count hitTokens = 0;
    Count hostHitTokens = 0;
    Count computedTokens = 0;
    Count outputTokens = 0;
    Count finished = 0;
    Count preemptions = 0;
    Count evictions = 0;
};

/// An engine's scheduler and block pool at work. It must not outlive its model or its workload.
class SchedulerRun {
public:
    virtual ~SchedulerRun() = default;

    /// Whether the engine would take this request at all.
    [[nodiscard]] virtual bool accepts(const Workload::Request& request) const = 0;
    virtual void submit(RequestIndex request) = 0;
    virtual void schedule() = 0;
    [[nodiscard]] virtual Count mostStepsInFlight() const = 0;
    /// Each request of the oldest step in flight whose prompt is done gets one token.
    virtual void completeOldestStep() = 0;

    /// The same object for as long as the run lives.
    [[nodiscard]] virtual const RunCounters& counters() const = 0;
    [[nodiscard]] virtual PoolCensus census() const = 0;
    [[nodiscard]] virtual PoolFrame frame() const = 0;

    /// Only for a run without outcomes.
    [[nodiscard]] virtual std::unique_ptr<SchedulerRun> clone() const = 0;
    /// Roughly what a clone takes.
    [[nodiscard]] virtual Bytes footprint() const = 0;
};

} // namespace kvatlas
