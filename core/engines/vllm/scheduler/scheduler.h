#pragma once

#include "engines/vllm/scheduler/manager/kv_cache_manager.h"
#include "engines/vllm/scheduler/offloading/connector.h"
#include "replay/scheduler_run.h"
#include "replay/seen_prefixes.h"

#include <deque>

namespace kvatlas::vllm {

/// Scheduler in v1/core/sched/scheduler.py and AsyncScheduler beside it, first come first served. The queue of waiting
/// requests is in waiting.cpp, and what a host cache adds is in loading.cpp.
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
    enum class Verdict { Admitted, Skipped, Blocked, Loading };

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
    void updateCounters();

    void makeHashes(Request& request) const;
    [[nodiscard]] Tokens cachedTokens(Request& request) const;
    [[nodiscard]] Tokens extendCachedPrefix(const Request& request, Tokens tokens) const;
    [[nodiscard]] Tokens microbatchBudget();
    void reorderByCachedPrefix();
    void scheduleWaiting(Step& step);
    /// Nothing if the request can go on to be admitted.
    [[nodiscard]] std::optional<Verdict> lookUp(Request& request, Tokens& hit);
    [[nodiscard]] Verdict admit(Step& step, Slot slot);
    [[nodiscard]] std::optional<bool> padsFirstDecode(const Step& step, Tokens computed) const;
    void explainHit(const Request& request, Tokens hit);
    /// Once, as the request is first scheduled, and before it takes blocks, which evicts others and caches its own
    /// prompt. The host has all past `local`.
    void countHit(const Request& request, Tokens hit, Tokens local);
    void noteSeen(Request& request, Tokens tokens);

    [[nodiscard]] Tokens reservedBlocks();
    void park(Request& request, Tokens blocks);
    /// Nothing if the host has no more than the request's `hit`.
    [[nodiscard]] std::optional<Verdict> loadFromHost(OffloadingConnector& connector, Request& request, Tokens hit);
    void takeLoaded(Request& request);
    void storeToHost(OffloadingConnector& connector, const Step& step);
    void noteLoaded(OffloadingConnector& connector);

    const SchedulerRules* m_rules;
    const Workload* m_workload;
    std::shared_ptr<const PrefixKeys> m_keys;
    KvCacheManager m_cache;
    std::vector<Request> m_requests;
    std::vector<Slot> m_spareSlots;
    std::vector<Slot> m_running;
    std::deque<Slot> m_waiting;
    std::deque<Slot> m_skipped; ///< Before Change::SkippedRejoinQueue. They go before those that wait.
    std::deque<Slot> m_loading; ///< kv_holding_waiting. These go first of all.
    Tokens m_parkedBlocks = 0;
    std::optional<OffloadingConnector> m_connector;
    std::vector<std::vector<Scheduled>> m_flying; ///< A ring.
    std::size_t m_oldest = 0;
    RunCounters m_counters;
    std::vector<RequestOutcome>* m_outcomes;
    std::optional<SeenPrefixes> m_seen;
};

} // namespace kvatlas::vllm
