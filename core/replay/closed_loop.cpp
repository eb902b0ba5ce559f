#include "replay/closed_loop.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

/// Far more than a pipeline's bubble, or than the preemptions that one prompt's prefill can cause.
constexpr Count patience = 1000;

Count blocksToRun(const SchedulerModel& model, const ReplayOptions& options) {
    const Count blocks = options.numBlocks.value_or(model.facts().numBlocks);
    if (blocks < 2 || blocks > maxReplayBlocks)
        throw InputError(fmt::format("a replay takes a pool of 2 to {} blocks, not {}", maxReplayBlocks, blocks));
    if (options.concurrency == 0)
        throw InputError("a replay needs at least one request at a time");
    return blocks;
}

} // namespace

ClosedLoop::ClosedLoop(const SchedulerModel& model, const Workload& workload, const ReplayOptions& options,
                       std::vector<RequestOutcome>* outcomes)
    : m_run(model.start({&workload, blocksToRun(model, options), outcomes})),
      m_counters(&m_run->counters()),
      m_state{&workload, outcomes, options.concurrency, m_run->mostStepsInFlight()} {}

ClosedLoop::ClosedLoop(const ClosedLoop& other, std::unique_ptr<SchedulerRun> run)
    : m_run(std::move(run)), m_counters(&m_run->counters()), m_state(other.m_state) {}

void ClosedLoop::submit() {
    const std::vector<Workload::Request>& requests = m_state.workload->requests();
    for (; unfinished() < m_state.concurrency && m_state.next < requests.size(); ++m_state.next) {
        if (m_run->accepts(requests[m_state.next])) {
            m_run->submit(m_state.next);
            continue;
        }
        ++m_state.rejected;
        if (m_state.outcomes)
            (*m_state.outcomes)[m_state.next].isRejected = true;
    }
}

void ClosedLoop::checkProgress() {
    const RunCounters& now = *m_counters;
    if (now.computedTokens != m_state.computedTokens) {
        m_state.computedTokens = now.computedTokens;
        m_state.busyStep = now.steps;
    }
    if (now.outputTokens != m_state.outputTokens) {
        m_state.outputTokens = now.outputTokens;
        m_state.preemptions = now.preemptions;
    }
    const bool isIdle = now.steps - m_state.busyStep > patience + m_state.depth;
    if (isIdle || now.preemptions - m_state.preemptions > patience + unfinished()) {
        throw Stalled(fmt::format("the engine would hang after {} of {} requests: it {}", now.finished,
                                  m_state.workload->requests().size(),
                                  isIdle ? "can schedule none of those that wait"
                                         : "preempts a request again and again, as the cache cannot hold it"));
    }
}

bool ClosedLoop::advance() {
    if (m_counters->stepsInFlight >= m_state.depth)
        m_run->completeOldestStep();
    submit();
    if (unfinished() == 0)
        return false;
    m_run->schedule();
    checkProgress();
    return true;
}

} // namespace kvatlas
