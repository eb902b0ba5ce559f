#pragma once

#include "engines/vllm/scheduler/manager/managers.h"
#include "engines/vllm/scheduler/offloading/host_pool.h"

#include <deque>

namespace kvatlas::vllm {

/// OffloadingConnectorScheduler in distributed/kv_transfer/kv_connector/v1/offloading/scheduler.py, with its defaults:
/// prompts are copied to the host block by block, as they are computed. A step's copies end with its output, so a slow
/// link, on which a request would wait longer, is not modelled.
class OffloadingConnector {
public:
    explicit OffloadingConnector(const SchedulerRules& rules);

    /// get_num_new_matched_tokens: the tokens beyond `local` that the host has. Nothing if the request must wait for a
    /// copy. It is in lookup.cpp.
    [[nodiscard]] std::optional<Tokens> matchedTokens(Request& request, Tokens local);
    /// update_state_after_alloc, for a request that has been given blocks for its `total` tokens.
    void startLoad(const Request& request, Tokens local, Tokens total);
    void requestFinished(const Request& request);

    /// A request of the step, before its tokens count as computed.
    struct Computing {
        const Request* request = nullptr;
        Tokens tokens = 0;
    };
    /// A state that a Mamba group has cached.
    struct Handoff {
        const Request* request = nullptr;
        std::size_t group = 0;
        Tokens end = 0;
    };
    /// build_connector_meta
    void endStep(std::span<const Computing> computing, std::span<const Handoff> handoffs, const BlockPool& pool);
    /// update_connector_output. Returns the requests whose loads have ended.
    [[nodiscard]] std::vector<RequestIndex> completeOldestStep();

    [[nodiscard]] Bytes footprint() const { return m_pool.footprint(); }

private:
    /// A block as the request got it. It can be copied until the pool hands it out again.
    struct Source {
        BlockId block = nullBlock;
        std::uint32_t uses = 0;
    };
    /// RequestOffloadState in state.py, with what OnComputeStoreHandler keeps.
    struct State {
        std::vector<std::vector<Source>> sources; ///< By group, as far as the prompt goes.
        std::vector<Tokens> nextChunks;           ///< By group: the first that has yet to be offered.
        Tokens tail = noLimit;                    ///< partial_tail_boundary
        HostAccess access;
        Count jobs = 0;
        Count declines = 0;
    };
    struct Job {
        RequestIndex request = 0;
        std::vector<HostKey> keys;
        bool isLoad = false;
    };
    struct Offer {
        bool isDone = true;
        bool storedAny = false;
    };

    [[nodiscard]] State& stateOf(const Request& request);
    void noteSources(const Request& request, const BlockPool& pool);
    [[nodiscard]] bool isWorthStoring(const Request& request, std::size_t group, Tokens index, Tokens chunks) const;
    HostPool::Stored store(const Request& request, std::span<const HostKey> keys, bool drains = false);
    Offer offer(const Request& request, Tokens tokens, const BlockPool& pool, bool drains);
    void storeStates(std::span<const Handoff> handoffs);
    [[nodiscard]] bool drain(const Request& request, const BlockPool& pool);

    const SchedulerRules* m_rules;
    HostPool m_pool;
    std::unordered_map<RequestIndex, State> m_states;
    std::map<RequestIndex, Request> m_finished; ///< Until all that they can store is stored.
    bool m_isDraining = false;
    bool m_retriesDrains = false;
    std::vector<Job> m_jobs; ///< Of the step that is being scheduled.
    std::deque<std::vector<Job>> m_flying;
};

/// The key of a group's block number `index`, or of its part up to `tail`.
[[nodiscard]] HostKey hostKeyOf(const SchedulerRules& rules, const Request& request, std::size_t group, Tokens index,
                                Tokens tail = noLimit);

} // namespace kvatlas::vllm
