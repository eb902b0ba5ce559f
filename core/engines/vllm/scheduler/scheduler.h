#pragma once

#include "engines/vllm/scheduler/manager/kv_cache_manager.h"
#include "replay/scheduler_run.h"
#include "replay/seen_prefixes.h"

#include <deque>

namespace kvatlas::vllm {

/// Scheduler in v1/core/sched/scheduler.py and AsyncScheduler beside it, first come first served. The queue of waiting
/// requests is in waiting.cpp.
class Scheduler final : public SchedulerRun {
public:
    Scheduler(const SchedulerRules& rules, const RunSetup& setup);

    [[nodiscard]] bool accepts(const Workload::Request& request) const override;
    void submit(RequestIndex index) override;
    void schedule() override;
    [[nodiscard]] Count mostStepsInFlight() const override { return m_flying.size(); }
    void completeOldestStep() override;

    [[nodiscard]] const RunCounters& counters() const override { return m_counters; }
    [[nodiscard]] PoolCensus census() const override { return m_cache.pool().census(); }
    [[nodiscard]] PoolFrame frame() const override;
    [[nodiscard]] std::unique_ptr<SchedulerRun> clone() const override { return std::make_unique<Scheduler>(*this); }
    [[nodiscard]] Bytes footprint() const override;

private:
    /// A position in m_requests, which a later request takes over.
    using Slot = std::uint32_t;

    struct Scheduled {
        Slot slot = 0;
        RequestIndex index = 0;
        Tokens tokens = 0;
        Tokens specTokens = 0;
        bool samples = false;
    };
    /// The step that is being scheduled.
    struct Step {
        std::vector<Scheduled>& requests;
        Tokens tokenBudget = 0;
        Tokens inputBudget = 0;
        Tokens longPrefillThreshold = 0;
        bool hasPreempted = false;
        bool hasRunning = false;
        bool hasPrefill = false;
    };
    enum class Verdict { Admitted, Skipped, Blocked };

    [[nodiscard]] Tokens budgetOf(const Step& step) const {
        return std::min(step.tokenBudget, step.inputBudget - m_rules->draft.inputSlots);
    }
    [[nodiscard]] Tokens longPrefillThreshold() const;
    [[nodiscard]] bool needsNoMoreSteps(const Request& request) const;
    void scheduleRunning(Step& step);
    void take(Step& step, Slot slot, Tokens tokens, Tokens specTokens);
    void preemptLast();
    void updateAfterSchedule(Scheduled& scheduled);
    void updateFromOutput(const Scheduled& scheduled);
    void finish(Slot slot);
    void count();

    void makeHashes(Request& request) const;
    [[nodiscard]] Tokens cachedTokens(Request& request) const;
    [[nodiscard]] Tokens extendCachedPrefix(const Request& request, Tokens tokens) const;
    [[nodiscard]] Tokens microbatchBudget();
    void reorderByCachedPrefix();
    void scheduleWaiting(Step& step);
    [[nodiscard]] Verdict admit(Step& step, Slot slot);
    [[nodiscard]] std::optional<bool> padsFirstDecode(const Step& step, Tokens computed) const;
    void explainHit(const Request& request, Tokens hit);
    void noteSeen(Request& request, Tokens tokens);

    const SchedulerRules* m_rules;
    const Workload* m_workload;
    std::shared_ptr<const PrefixKeys> m_keys;
    KvCacheManager m_cache;
    std::vector<Request> m_requests;
    std::vector<Slot> m_spareSlots;
    std::vector<Slot> m_running;
    std::deque<Slot> m_waiting;
    std::deque<Slot> m_skipped; ///< Before Change::SkippedRejoinQueue. They go before those that wait.
    std::vector<std::vector<Scheduled>> m_flying; ///< A ring.
    std::size_t m_oldest = 0;
    RunCounters m_counters;
    std::vector<RequestOutcome>* m_outcomes;
    std::optional<SeenPrefixes> m_seen;
};

} // namespace kvatlas::vllm
