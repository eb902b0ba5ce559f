#include "replay/replay.h"

#include "replay/closed_loop.h"
#include "replay/seen_prefixes.h"

namespace kvatlas {
namespace {

constexpr Count stepsBetweenReports = 256;

Count bestHitTokens(const Workload& workload, const SchedulerRun& run) {
    SeenPrefixes seen(workload);
    std::vector<Workload::PrefixId> path;
    Count hits = 0;
    for (const Workload::Request& request : workload.requests()) {
        if (!run.accepts(request))
            continue;
        workload.pathOf(request, path);
        hits += seen.longest(path, std::min(request.promptTokens - 1, request.sharableTokens));
        seen.add(path, request.sharableTokens);
    }
    return hits;
}

/// Samples every step at first, and every other one of those whenever it is full.
class TimelineRecorder {
public:
    explicit TimelineRecorder(std::size_t most) : m_most(std::max<std::size_t>(most, 2) / 2 * 2) {}

    [[nodiscard]] bool isDue(Count steps) const { return (steps & (m_stride - 1)) == 0; }

    void sample(const SchedulerRun& run) {
        if (m_samples.size() == m_most) {
            for (std::size_t index = 0; index < m_most / 2; ++index)
                m_samples[index] = std::move(m_samples[index * 2 + 1]);
            m_samples.resize(m_most / 2);
            m_stride *= 2;
        }
        if (isDue(run.counters().steps))
            m_samples.push_back(sampleOf(run));
    }

    /// If the last step was not due, the pool as the run left it stands for it.
    [[nodiscard]] std::vector<TimelineSample> finish(const SchedulerRun& run) && {
        if (const Count steps = run.counters().steps; steps > 0 && !isDue(steps)) {
            m_samples.resize(std::min(m_samples.size(), m_most - 1));
            m_samples.push_back(sampleOf(run));
        }
        // Each held the totals so far.
        for (std::size_t index = m_samples.size(); index-- > 1;) {
            for (const auto count : {&TimelineSample::evictions, &TimelineSample::preemptions,
                                     &TimelineSample::promptTokens, &TimelineSample::hitTokens})
                m_samples[index].*count -= m_samples[index - 1].*count;
        }
        return std::move(m_samples);
    }

private:
    static TimelineSample sampleOf(const SchedulerRun& run) {
        const RunCounters& now = run.counters();
        return {.step = now.steps - 1,
                .finished = now.finished,
                .running = now.running,
                .waiting = now.waiting,
                .blocks = run.census(),
                .evictions = now.evictions,
                .preemptions = now.preemptions,
                .promptTokens = now.promptTokens,
                .hitTokens = now.hitTokens};
    }

    std::size_t m_most;
    Count m_stride = 1;
    std::vector<TimelineSample> m_samples;
};

class ResizedScheduler final : public SchedulerModel {
public:
    ResizedScheduler(std::shared_ptr<const SchedulerModel> model, Count numBlocks, Bytes blockBytes)
        : m_model(std::move(model)), m_facts(m_model->facts()) {
        m_facts.numBlocks = numBlocks;
        m_facts.blockBytes = blockBytes;
    }

    [[nodiscard]] const SchedulerFacts& facts() const override { return m_facts; }
    [[nodiscard]] std::unique_ptr<SchedulerRun> start(const RunSetup& setup) const override {
        return m_model->start(setup);
    }

private:
    std::shared_ptr<const SchedulerModel> m_model;
    SchedulerFacts m_facts;
};

} // namespace

std::shared_ptr<const SchedulerModel> withPool(std::shared_ptr<const SchedulerModel> model, Count numBlocks,
                                               Bytes blockBytes) {
    return std::make_shared<ResizedScheduler>(std::move(model), numBlocks, blockBytes);
}

Replay replay(const SchedulerModel& model, const Workload& workload, const ReplayOptions& options) {
    Replay result{.numBlocks = options.numBlocks.value_or(model.facts().numBlocks), .concurrency = options.concurrency};
    if (!options.isBrief)
        result.requests.resize(workload.requests().size());
    ClosedLoop loop(model, workload, options, options.isBrief ? nullptr : &result.requests);
    const RunCounters& now = loop.counters();
    TimelineRecorder timeline(options.mostSamples);
    Count runningSteps = 0;
    while (loop.advance()) {
        result.peakBlocks = std::max(result.peakBlocks, now.usedBlocks);
        result.peakRunning = std::max(result.peakRunning, now.running);
        runningSteps += now.running;
        if (!options.isBrief && timeline.isDue(now.steps))
            timeline.sample(loop.run());
        if (now.steps % stepsBetweenReports == 1 && options.progress)
            options.progress(now.finished + loop.rejected(), workload.requests().size());
    }

    result.steps = now.steps;
    result.rejected = loop.rejected();
    result.promptTokens = now.promptTokens;
    result.hitTokens = now.hitTokens;
    result.hostHitTokens = now.hostHitTokens;
    result.bestHitTokens = bestHitTokens(workload, loop.run());
    result.computedTokens = now.computedTokens;
    result.preemptions = now.preemptions;
    result.evictions = now.evictions;
    result.meanRunning = static_cast<double>(runningSteps) / static_cast<double>(std::max<Count>(now.steps, 1));
    if (!options.isBrief)
        result.timeline = std::move(timeline).finish(loop.run());
    for (const RequestOutcome& request : result.requests) {
        for (std::size_t cause = 0; cause < missCauseCount; ++cause)
            result.missedTokens[cause] += request.missed[cause];
    }
    return result;
}

} // namespace kvatlas
