#pragma once

#include "replay/scheduler_run.h"

namespace kvatlas {

/// Feeds a scheduler in the workload's order, so that a fixed number of requests are unfinished. Time plays no part.
class ClosedLoop {
public:
    /// Throws InputError if the options are past a limit.
    ClosedLoop(const SchedulerModel& model, const Workload& workload, const ReplayOptions& options,
               std::vector<RequestOutcome>* outcomes);
    [[nodiscard]] ClosedLoop clone() const { return {*this, m_run->clone()}; }

    /// Goes on until one more step has been scheduled. False once all requests have finished. Throws Stalled.
    bool advance();

    [[nodiscard]] const SchedulerRun& run() const { return *m_run; }
    [[nodiscard]] const RunCounters& counters() const { return *m_counters; }
    [[nodiscard]] Count rejected() const { return m_state.rejected; }

private:
    ClosedLoop(const ClosedLoop& other, std::unique_ptr<SchedulerRun> run);
    [[nodiscard]] Count unfinished() const { return m_counters->running + m_counters->waiting; }
    void submit();
    void checkProgress();

    struct State {
        const Workload* workload = nullptr;
        std::vector<RequestOutcome>* outcomes = nullptr;
        Count concurrency = 0;
        Count depth = 0;
        RequestIndex next = 0;
        Count rejected = 0;
        // The counters when the engine last did something of use.
        Count computedTokens = 0;
        Count busyStep = 0;
        Count outputTokens = 0;
        Count preemptions = 0;
    };
    std::unique_ptr<SchedulerRun> m_run;
    const RunCounters* m_counters;
    State m_state;
};

} // namespace kvatlas
