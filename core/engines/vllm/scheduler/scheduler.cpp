#include "engines/vllm/scheduler/scheduler.h"

#include "engines/vllm/scheduler/chunks.h"

#include <utility>

namespace kvatlas::vllm {
namespace {

std::optional<EvictionHistory> historyFor(const SchedulerRules& rules, const RunSetup& setup, const PrefixKeys& keys) {
    return setup.outcomes ? std::optional<EvictionHistory>(std::in_place, rules, keys.sharedEnd()) : std::nullopt;
}

} // namespace

Scheduler::Scheduler(const SchedulerRules& rules, const RunSetup& setup)
    : m_rules(&rules),
      m_workload(setup.workload),
      m_keys(
          std::make_shared<PrefixKeys>(*m_workload, rules.hashBlockSize, rules.draft.hashLookahead, rules.maxModelLen)),
      m_cache(rules, setup.numBlocks, historyFor(rules, setup, *m_keys)),
      m_flying(rules.stepsInFlight),
      m_outcomes(setup.outcomes) {
    if (m_outcomes)
        m_seen.emplace(*m_workload);
    if (rules.host.isOn)
        m_connector.emplace(rules);
}

/// _validate_prompt_len in v1/engine/input_processor.py. An output that would pass the limit is cut there.
bool Scheduler::accepts(const Workload::Request& request) const {
    return request.promptTokens < m_rules->maxModelLen;
}

void Scheduler::submit(RequestIndex index) {
    if (m_spareSlots.empty()) {
        m_spareSlots.push_back(static_cast<Slot>(m_requests.size()));
        m_requests.emplace_back();
    }
    const Workload::Request& given = m_workload->requests()[index];
    m_requests[m_spareSlots.back()] = {.index = index,
                                       .promptTokens = given.promptTokens,
                                       .maxTokens = given.outputTokens,
                                       .tokens = given.promptTokens,
                                       .unseenTokens = m_seen ? 0 : noLimit};
    m_waiting.push_back(m_spareSlots.back());
    m_spareSlots.pop_back();
    updateCounters();
}

void Scheduler::updateCounters() {
    const BlockPool& pool = m_cache.pool();
    m_counters.running = m_running.size();
    m_counters.waiting = m_waiting.size() + m_skipped.size() + m_loading.size();
    m_counters.usedBlocks = pool.size() - 1 - pool.freeBlocks();
    m_counters.evictions = pool.evictions();
}

/// _effective_long_prefill_threshold; 0 for none.
Tokens Scheduler::longPrefillThreshold() const {
    const SchedulerRules& rules = *m_rules;
    if (rules.longPrefillThreshold == 0 || !rules.has(Change::LonePromptUnchunked))
        return rules.longPrefillThreshold;
    const auto requests = static_cast<Tokens>(m_counters.running + m_counters.waiting);
    if (!rules.chunksPrefill || requests <= 1)
        return 0;
    return std::max(rules.longPrefillThreshold, rules.adaptsThreshold ? rules.batchedTokens / requests : 0);
}

/// Whether the steps in flight are sure to bring its last token.
bool Scheduler::needsNoMoreSteps(const Request& request) const {
    const Tokens coming = m_rules->has(Change::PlaceholderSteps) ? std::max<Tokens>(1, request.placeholderSteps) : 1;
    return request.placeholders > 0 &&
           request.computedTokens + 1 + coming - request.placeholders >= request.promptTokens + request.maxTokens;
}

void Scheduler::take(Step& step, Slot slot, Tokens tokens, Tokens specTokens) {
    Request& request = m_requests[slot];
    step.requests.push_back({slot, request.index, tokens, specTokens});
    step.tokenBudget -= tokens;
    step.inputBudget -= tokens + m_rules->draft.inputSlots;
    if (const Tokens end = std::min(request.computedTokens + tokens, request.tokens); end > request.unseenTokens)
        noteSeen(request, end);
}

void Scheduler::preemptLast() {
    const Slot slot = m_running.back();
    m_running.pop_back();
    Request& request = m_requests[slot];
    m_cache.free(request);
    request.status = Request::Status::Preempted;
    request.computedTokens = request.specTokens = 0;
    request.isInflightPrefill = false;
    if (m_rules->has(Change::StaleOutputs)) {
        request.staleTokens = request.inFlightTokens;
        request.placeholders = request.placeholderSteps = 0;
    }
    m_waiting.push_front(slot);
    ++m_counters.preemptions;
    if (m_outcomes)
        ++(*m_outcomes)[request.index].preemptions;
}

void Scheduler::scheduleRunning(Step& step) {
    const SchedulerRules& rules = *m_rules;
    for (std::size_t place = 0; place < m_running.size() && budgetOf(step) > 0; ++place) {
        const Slot slot = m_running[place];
        Request& request = m_requests[slot];
        if (needsNoMoreSteps(request) || static_cast<Tokens>(m_counters.steps) < request.nextDecodeStep)
            continue;
        const Tokens start = request.computedTokens;
        Tokens tokens = std::min({request.tokens + request.specTokens + request.placeholders - start, budgetOf(step),
                                  rules.maxModelLen - start - 1});
        if (step.longPrefillThreshold > 0)
            tokens = std::min(tokens, step.longPrefillThreshold);
        if (rules.state.isAligned)
            tokens = mambaAlignedChunk(rules, request, start, tokens);
        // A padded first decode is still in a pipeline. Later releases clip the chunk, and so pass over the request.
        if (tokens < 0 && !rules.has(Change::HashLookahead))
            throw Stalled("the engine would crash: it schedules a negative number of tokens for a request with drafts");
        tokens = clipChunkEnd(rules, request, start, tokens);
        if (tokens == 0)
            continue;

        while (!m_cache.allocateSlots(request, tokens)) {
            if (!m_cache.canFree(m_requests[m_running.back()]))
                return;
            preemptLast();
            step.hasPreempted = true;
            if (place == m_running.size())
                return;
        }
        step.hasRunning = true;
        step.hasPrefill = step.hasPrefill || request.isPrefillChunk;
        const Tokens drafts = start + tokens - request.tokens - request.placeholders;
        take(step, slot, tokens, std::clamp<Tokens>(drafts, 0, std::exchange(request.specTokens, 0)));
    }
}

void Scheduler::updateAfterSchedule(Scheduled& scheduled) {
    Request& request = m_requests[scheduled.slot];
    request.computedTokens += scheduled.tokens;
    request.inFlightTokens += scheduled.tokens;
    request.lastBusyStep = m_cache.busySteps();
    request.isPrefillChunk = request.computedTokens < request.tokens + request.placeholders;
    m_counters.computedTokens += scheduled.tokens;
    scheduled.samples = !request.isPrefillChunk;
    if (request.isPrefillChunk)
        return;
    request.isInflightPrefill = false;
    if (m_rules->isAsync) {
        request.placeholders += 1 + scheduled.specTokens;
        ++request.placeholderSteps;
        request.specTokens = m_rules->draft.specTokens;
        request.nextDecodeStep = static_cast<Tokens>(m_counters.steps) + m_rules->decodeStagger;
    }
}

void Scheduler::schedule() {
    const std::size_t place = m_oldest + m_counters.stepsInFlight++;
    Step step{.requests = m_flying[place - (place >= m_flying.size() ? m_flying.size() : 0)],
              .tokenBudget = m_rules->microbatchTokens > 0 ? microbatchBudget() : m_rules->scheduledTokens,
              .inputBudget = m_rules->has(Change::DraftSlotsByRequest) ? m_rules->batchedTokens : noLimit,
              .longPrefillThreshold = longPrefillThreshold()};
    step.requests.clear();
    m_cache.startStep();
    scheduleRunning(step);
    if (!step.hasPreempted && m_counters.waiting > 0)
        scheduleWaiting(step);
    m_cache.endStep(!step.requests.empty());
    if (m_connector)
        storeToHost(*m_connector, step);
    for (Scheduled& scheduled : step.requests)
        updateAfterSchedule(scheduled);
    ++m_counters.steps;
    updateCounters();
}

void Scheduler::finish(Slot slot) {
    Request& request = m_requests[slot];
    const bool wasRunning = std::exchange(request.status, Request::Status::Finished) == Request::Status::Running;
    if (m_connector && wasRunning) // _connector_finished
        m_cache.removeSkippedBlocks(request, request.computedTokens);
    m_cache.free(request);
    if (m_connector)
        m_connector->requestFinished(request);
    if (wasRunning) {
        m_running.erase(std::ranges::find(m_running, slot));
    } else if (std::erase(m_skipped, slot) == 0) {
        m_waiting.erase(std::ranges::find(m_waiting, slot));
    }
    m_spareSlots.push_back(slot);
    ++m_counters.finished;
    if (m_outcomes)
        (*m_outcomes)[request.index].lastStep = m_counters.steps - m_counters.stepsInFlight;
}

/// update_from_output. Every draft token is rejected.
void Scheduler::updateFromOutput(const Scheduled& scheduled) {
    const SchedulerRules& rules = *m_rules;
    Request& request = m_requests[scheduled.slot];
    if (request.index != scheduled.index || request.status == Request::Status::Finished)
        return;
    request.inFlightTokens -= scheduled.tokens;
    const bool isStale = request.staleTokens > 0;
    request.staleTokens -= isStale ? scheduled.tokens : 0;
    if (!scheduled.samples)
        return;

    ++request.tokens;
    ++m_counters.outputTokens;
    if (!isStale) {
        request.placeholderSteps -= request.placeholderSteps > 0 ? 1 : 0;
        request.computedTokens -= request.computedTokens > 0 ? scheduled.specTokens : 0;
        request.placeholders -= request.placeholders > 0 ? scheduled.specTokens + 1 : 0;
    }
    if (request.status == Request::Status::Running && !rules.has(Change::SettledTokensCached)) {
        if (rules.isAsync)
            m_cache.cacheBlocks(request, request.computedTokens - request.placeholders);
    } else if (request.status == Request::Status::Running && !isStale &&
               (rules.isAsync || rules.draft.specTokens > 0 || rules.state.isAligned)) {
        m_cache.cacheBlocks(request, request.computedTokens - request.inFlightTokens);
    }
    if (request.tokens >= std::min(rules.maxModelLen, request.promptTokens + request.maxTokens))
        finish(scheduled.slot);
}

void Scheduler::completeOldestStep() {
    if (m_connector && !m_flying[m_oldest].empty())
        m_cache.completeBusyStep();
    for (const Scheduled& scheduled : m_flying[m_oldest])
        updateFromOutput(scheduled);
    if (m_connector)
        noteLoaded(*m_connector);
    m_oldest = m_oldest + 1 == m_flying.size() ? 0 : m_oldest + 1;
    --m_counters.stepsInFlight;
    updateCounters();
}

PoolFrame Scheduler::frame() const {
    PoolFrame frame{.step = m_counters.steps - std::min<Count>(m_counters.steps, 1),
                    .blocks = m_cache.pool().blockStates(),
                    .census = census()};
    std::vector<Slot> holders = m_running;
    holders.insert(holders.end(), m_loading.begin(), m_loading.end());
    for (const Slot slot : holders) {
        const Request& request = m_requests[slot];
        PoolFrame::Running running{request.index, static_cast<Count>(request.computedTokens)};
        for (const BlockTable& table : request.tables) {
            for (std::uint32_t position = 0; position < table.blocks.size(); ++position) {
                const BlockId id = table.blocks[position];
                if (id == nullBlock)
                    continue;
                running.blocks.push_back(id);
                frame.blocks[id].position = position;
                frame.blocks[id].request = std::min(frame.blocks[id].request, request.index);
            }
        }
        frame.running.push_back(std::move(running));
    }
    for (BlockId id = 1; m_rules->defersFrees() && id < frame.blocks.size(); ++id) {
        if (BlockState& block = frame.blocks[id]; block.holders > 0 && block.request == BlockState::none)
            block.request = m_cache.pool().fillerOf(id);
    }
    return frame;
}

Bytes Scheduler::footprint() const {
    Bytes size = m_cache.footprint() + Bytes(sizeof(Request)) * m_requests.size();
    size += m_connector ? m_connector->footprint() : Bytes();
    for (const Slot slot : m_running) {
        for (const BlockTable& table : m_requests[slot].tables)
            size += Bytes(2 * sizeof(BlockId)) * table.blocks.size();
    }
    return size;
}

} // namespace kvatlas::vllm
