#pragma once

#include "engines/vllm/scheduler/manager/block_pool.h"

namespace kvatlas::vllm {

/// What one group's manager keeps for one request.
struct BlockTable {
    static constexpr Tokens none = -1;

    std::vector<BlockId> blocks;
    Tokens cachedBlocks = 0;  ///< num_cached_block
    Tokens partialHit = none; ///< A block that is cached with fewer tokens than the request will write to it.
    Tokens retiredBlocks = 0; ///< All before these are null, in a table that has gaps.

    // Mamba in align mode
    bool isAllocated = false;
    Tokens lastState = none;
    Tokens resumeState = none;
    std::vector<Tokens> midBlockStates;
    PrefixKey hitHash = noHash;
    PrefixKey tipHash = noHash; ///< Its longest cached state.
    Tokens tipTokens = 0;

    [[nodiscard]] Tokens size() const { return std::ssize(blocks); }
};

/// Most steps of decoding change no block. These are the first counts of tokens that can.
struct NextChange {
    Tokens slots = 0;
    Tokens skipped = 0;
    Tokens cached = 0;
    Tokens hashed = 0;
};

/// Request in v1/request.py
struct Request {
    enum class Status { Waiting, Running, Preempted, Finished };
    /// Of a prefix from the host, until the request runs.
    enum class Load { None, Pending, Arrived, Taken };

    RequestIndex index = 0;
    Status status = Status::Waiting;
    Tokens promptTokens = 0;
    Tokens maxTokens = 0;
    Tokens tokens = 0; ///< With its output so far.
    Tokens computedTokens = 0;
    Tokens inFlightTokens = 0;
    Tokens staleTokens = 0;  ///< Those that were in flight when it was preempted.
    Tokens placeholders = 0; ///< num_output_placeholders: the output that steps in flight may bring.
    Tokens placeholderSteps = 0;
    Tokens specTokens = 0; ///< Draft tokens for its next step to verify.
    Tokens nextDecodeStep = 0;
    Tokens sharedPrefixBoundary = 0; ///< How far some group hit, if another fell short of that.
    bool isPrefillChunk = false;
    bool isInflightPrefill = false;
    Load load = Load::None;
    Tokens parkedBlocks = 0; ///< Set aside for the rest of its prompt while it loads.
    Count lastBusyStep = 0;  ///< last_sched_seq
    NextChange next;
    std::vector<BlockTable> tables; ///< By group.

    bool hasHashes = false; ///< They are made when it is first looked up.
    RequestKeys hashes;
    std::vector<Workload::PrefixId> path;
    Tokens unseenTokens = 0; ///< Where those begin that have not been noted as seen; `noLimit` if none are to be.

    /// WaitingPrefillEstimator in v1/core/sched/prefill_utils.py
    struct Estimate {
        Tokens tokens = 0;
        Tokens cached = 0;
        Tokens prefix = 0;
    } estimate;

    [[nodiscard]] Tokens prefillEnd() const { return std::max(promptTokens, tokens - 1); }
    /// How many of its tokens have hashes.
    [[nodiscard]] Tokens hashedTokens(const SchedulerRules& rules) const {
        return floorTo(std::max<Tokens>(0, tokens - rules.draft.hashLookahead), rules.hashBlockSize);
    }
    [[nodiscard]] PrefixKey hashAt(Tokens prefix, const SchedulerRules& rules) const {
        return hashes.at(prefix / rules.hashBlockSize);
    }
};

} // namespace kvatlas::vllm
