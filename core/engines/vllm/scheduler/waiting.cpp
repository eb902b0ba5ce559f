#include "engines/vllm/scheduler/chunks.h"
#include "engines/vllm/scheduler/miss_causes.h"
#include "engines/vllm/scheduler/scheduler.h"

// The second half of Scheduler.schedule in v1/core/sched/scheduler.py, and what looks ahead at the queue.
namespace kvatlas::vllm {

void Scheduler::makeHashes(Request& request) const {
    if (request.hasHashes)
        return;
    request.hasHashes = true;
    request.tables.resize(m_rules->managers.size());
    m_workload->pathOf(m_workload->requests()[request.index], request.path);
    m_keys->keysOf(request.index, request.path, request.hashes);
}

void Scheduler::noteSeen(Request& request, Tokens tokens) {
    const Tokens sharable = m_workload->requests()[request.index].sharableTokens;
    m_seen->add(request.path, std::min(tokens, sharable));
    request.unseenTokens = tokens < sharable ? tokens : noLimit;
}

/// KVCacheManager.get_num_cached_tokens
Tokens Scheduler::cachedTokens(Request& request) const {
    makeHashes(request);
    return findLongestCacheHit(*m_rules, m_cache.pool(), request).tokens;
}

/// KVCacheManager.extend_cached_prefix: how far full attention alone is cached, from `tokens` on.
Tokens Scheduler::extendCachedPrefix(const Request& request, Tokens tokens) const {
    const SchedulerRules& rules = *m_rules;
    const Tokens size = rules.hashBlockSize;
    const auto isCached = [&](Tokens end) {
        bool isProbed = false;
        for (std::size_t group = 0; group < rules.managers.size(); ++group) {
            if (rules.managers[group].kind != ManagerKind::FullAttention || rules.managers[group].blockSize != size)
                continue;
            if (m_cache.pool().cachedBlock(group, request.hashAt(end, rules)) == nullBlock)
                return false;
            isProbed = true;
        }
        return isProbed;
    };
    const Tokens most = std::min(request.hashedTokens(rules), request.tokens - 1);
    while (tokens + size <= most && isCached(tokens + size))
        tokens += size;
    return tokens;
}

/// PPMicrobatchCap in v1/core/sched/pp_utils.py spreads the prefill that is left over the pipeline's stages.
Tokens Scheduler::microbatchBudget() {
    const SchedulerRules& rules = *m_rules;
    Tokens prefill = 0;
    Tokens decode = 0;
    for (const Slot slot : m_running) {
        const Request& request = m_requests[slot];
        if (request.isInflightPrefill)
            prefill += std::max<Tokens>(0, request.tokens - request.computedTokens);
        if (request.computedTokens >= request.promptTokens && !needsNoMoreSteps(request))
            decode += 1 + request.specTokens;
    }
    if (prefill == 0 && m_waiting.empty() && m_loading.empty())
        return rules.scheduledTokens;
    for (const Slot slot : m_loading)
        prefill += m_requests[slot].tokens - m_requests[slot].computedTokens;
    for (auto slot = m_waiting.begin();
         slot != m_waiting.end() && prefill < rules.scheduledTokens * rules.pipelineStages; ++slot) {
        Request& request = m_requests[*slot];
        Request::Estimate& known = request.estimate;
        if (known.tokens != request.tokens || extendCachedPrefix(request, known.prefix) != known.prefix) {
            const Tokens cached = cachedTokens(request);
            known = {request.tokens, cached, extendCachedPrefix(request, cached)};
        }
        prefill += request.tokens - std::max<Tokens>(0, known.cached - rules.replayTokens);
    }
    const Tokens cap =
        std::max({rules.microbatchTokens, rules.draft.prefillLookahead, cdiv(prefill, rules.pipelineStages)});
    return std::min(rules.scheduledTokens, cap + decode);
}

/// _reorder_waiting_by_cached_prefix: near the head of the queue, the new requests with the longest hits go first.
void Scheduler::reorderByCachedPrefix() {
    const BlockPool& pool = m_cache.pool();
    const double usage = 1.0 - static_cast<double>(pool.freeBlocks()) / static_cast<double>(pool.size() - 1);
    if (m_waiting.size() < 2 || usage < m_rules->cacheAwareThreshold)
        return;
    std::vector<Tokens> places;
    std::vector<std::pair<Tokens, Slot>> hits;
    for (Tokens place = 0; place < std::min(m_rules->cacheAwareWindow, std::ssize(m_waiting)); ++place) {
        if (Request& request = m_requests[m_waiting[place]]; request.status == Request::Status::Waiting) {
            places.push_back(place);
            hits.emplace_back(cachedTokens(request), m_waiting[place]);
        }
    }
    std::ranges::stable_sort(hits, std::greater(), [](const auto& hit) { return hit.first; });
    for (std::size_t index = 0; index < places.size(); ++index)
        m_waiting[places[index]] = hits[index].second;
}

/// A request with one token left joins a batch of decodes at their length. Nothing if it must wait for room to do so.
std::optional<bool> Scheduler::padsFirstDecode(const Step& step, Tokens computed) const {
    const SchedulerRules& rules = *m_rules;
    const Tokens padded = 1 + rules.draft.specTokens;
    if (padded == 1 || step.hasPrefill || !rules.has(Change::FirstDecodePadded))
        return false;
    if (!rules.has(Change::LoneDecodePadded)) {
        const bool fits = padded <= budgetOf(step) && computed + padded <= rules.maxModelLen;
        return step.hasRunning && !fits ? std::nullopt : std::optional(step.hasRunning);
    }
    if ((!step.hasRunning && computed == 0) || computed + padded + 1 > rules.maxModelLen)
        return false;
    return padded > budgetOf(step) ? std::nullopt : std::optional(true);
}

void Scheduler::explainHit(const Request& request, Tokens hit) {
    const SchedulerRules& rules = *m_rules;
    const Tokens sharable = m_workload->requests()[request.index].sharableTokens;
    const auto seen = static_cast<Tokens>(m_seen->longest(request.path, std::min(request.tokens, sharable)));
    const bool fellShort = rules.cachesPrefixes && hit < longestHitWithin(rules, seen, request.tokens);
    const LostHit lost = fellShort ? hitWithoutEvictions(rules, m_cache.pool(), request) : LostHit();
    const Tokens start = hit - std::min(hit, rules.replayTokens);
    RequestOutcome& outcome = (*m_outcomes)[request.index];
    outcome.hitTokens = static_cast<std::uint32_t>(start);
    outcome.missed = missCauses(rules, request.tokens, start, lost.tokens - rules.replayTokens, seen);
    outcome.eviction = outcome.missed.of(MissCause::Evicted) > 0 ? lost.eviction : std::nullopt;
}

void Scheduler::countHit(const Request& request, Tokens hit, Tokens local) {
    m_counters.promptTokens += request.tokens;
    m_counters.hitTokens += hit - std::min(hit, m_rules->replayTokens);
    m_counters.hostHitTokens += hit - local;
    if (!m_outcomes)
        return;
    explainHit(request, hit);
    (*m_outcomes)[request.index].hostHitTokens = static_cast<std::uint32_t>(hit - local);
}

std::optional<Scheduler::Verdict> Scheduler::lookUp(Request& request, Tokens& hit) {
    if (request.staleTokens > 0 || request.load == Request::Load::Pending)
        return Verdict::Skipped;
    if (request.load == Request::Load::Arrived)
        takeLoaded(request);
    hit = request.computedTokens;
    if (request.load == Request::Load::Taken)
        return std::nullopt;

    makeHashes(request);
    hit = m_cache.computedBlocks(request).tokens;
    if (const auto verdict = m_connector ? loadFromHost(*m_connector, request, hit) : std::nullopt)
        return verdict;
    if (hit > 0 && hit <= m_rules->replayTokens) {
        hit = 0;
        m_cache.shortenHit(hit);
    }
    return m_cache.defersHit(request) ? std::optional(Verdict::Skipped) : std::nullopt;
}

Scheduler::Verdict Scheduler::admit(Step& step, Slot slot) {
    const SchedulerRules& rules = *m_rules;
    Request& request = m_requests[slot];
    Tokens hit = 0;
    if (const std::optional<Verdict> verdict = lookUp(request, hit))
        return *verdict;

    const Tokens replayed = std::min(rules.replayTokens, hit);
    const Tokens start = hit - replayed;
    Tokens tokens = request.tokens - start;
    const std::optional<bool> pads = tokens == 1 ? padsFirstDecode(step, start) : false;
    if (!pads)
        return Verdict::Blocked;
    Tokens drafts = *pads ? rules.draft.specTokens : 0;
    tokens += drafts;
    if (step.longPrefillThreshold > 0)
        tokens = std::min(tokens, step.longPrefillThreshold);
    if (!rules.chunksPrefill && tokens > budgetOf(step))
        return Verdict::Blocked;
    tokens = std::min(tokens, budgetOf(step));
    if (rules.state.isAligned) {
        tokens = mambaAlignedChunk(rules, request, hit, tokens);
        if (tokens == 0)
            return Verdict::Blocked;
        if (drafts > 0 && tokens != 1 + drafts && rules.has(Change::LoneDecodePadded)) {
            tokens = 1;
            drafts = 0;
        }
    }
    tokens = clipChunkEnd(rules, request, start, tokens);
    if (tokens == 0)
        return Verdict::Skipped;

    const Tokens newTokens = std::max<Tokens>(tokens - replayed, 0);
    const bool isLoaded = request.load == Request::Load::Taken;
    if (isLoaded ? !m_cache.admitLoaded(request, newTokens, !m_running.empty())
                 : !m_cache.hasRoomFor(request, newTokens, !m_running.empty()))
        return Verdict::Blocked;
    const bool isNew = request.status == Request::Status::Waiting;
    if (isNew && !isLoaded)
        countHit(request, hit, hit);
    if (!isLoaded)
        m_cache.admit(request, newTokens);

    if (isNew && m_outcomes)
        (*m_outcomes)[request.index].firstStep = m_counters.steps;
    park(request, 0);
    request.load = Request::Load::None;
    request.status = Request::Status::Running;
    request.computedTokens = start;
    request.isInflightPrefill = start + tokens < request.tokens || isLoaded;
    m_running.push_back(slot);
    take(step, slot, tokens, drafts);
    return Verdict::Admitted;
}

void Scheduler::scheduleWaiting(Step& step) {
    if (m_rules->cacheAwareWindow > 0)
        reorderByCachedPrefix();
    std::vector<Slot> skipped;
    std::vector<Slot> stillLoading;
    std::vector<Slot> started;
    while (std::ssize(m_running) < m_rules->maxRunning && budgetOf(step) > 0) {
        std::deque<Slot>& others = m_skipped.empty() ? m_waiting : m_skipped;
        std::deque<Slot>& queue = m_loading.empty() ? others : m_loading;
        const Verdict verdict = queue.empty() ? Verdict::Blocked : admit(step, queue.front());
        if (verdict == Verdict::Blocked)
            break;
        if (verdict == Verdict::Skipped)
            (m_loading.empty() ? skipped : stillLoading).push_back(queue.front());
        if (verdict == Verdict::Loading)
            started.push_back(queue.front());
        queue.pop_front();
    }
    m_loading.insert(m_loading.begin(), stillLoading.begin(), stillLoading.end());
    m_loading.insert(m_loading.end(), started.begin(), started.end());
    std::deque<Slot>& queue = m_rules->has(Change::SkippedRejoinQueue) ? m_waiting : m_skipped;
    queue.insert(queue.begin(), skipped.begin(), skipped.end());
}

} // namespace kvatlas::vllm
