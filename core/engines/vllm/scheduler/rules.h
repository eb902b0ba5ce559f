#pragma once

#include "base/arithmetic.h"
#include "engines/vllm/changes.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

namespace kvatlas::vllm {

/// Signed, as the scheduler's own differences can fall below zero.
using Tokens = std::int64_t;
inline constexpr Tokens noLimit = std::numeric_limits<Tokens>::max();

[[nodiscard]] constexpr Tokens cdiv(Tokens value, Tokens divisor) {
    return (value + divisor - 1) / divisor;
}

[[nodiscard]] constexpr Tokens floorTo(Tokens value, Tokens multiple) {
    return value / multiple * multiple;
}

/// The classes of v1/core/single_type_kv_cache_manager.py.
enum class ManagerKind { FullAttention, SlidingWindow, ChunkedLocal, CircularBuffer, Mamba };

/// One group's manager, with its Params.
struct ManagerRules {
    ManagerKind kind = ManagerKind::FullAttention;
    Tokens blockSize = 0;      ///< With those of all ranks that split a request's tokens.
    Tokens window = 0;         ///< Or the attention chunk.
    Tokens retainedTokens = 0; ///< sliding_window_reach
    Tokens tailTokens = 0;     ///< Set for a DFlashSlidingWindowManager.
    Tokens admissionBlocks = noLimit;
    Tokens compressRatio = 1; ///< Above 1 for vllm-ascend's CompressAttentionManager, which rounds tokens down to it.
    bool isCacheable = true;
    bool takesSameStepHits = true;
    bool usesEagle = false;

    friend bool operator==(const ManagerRules&, const ManagerRules&) = default;
};

/// Groups that are looked up together: attention_groups in v1/core/kv_cache_coordinator.py.
using LookupGroup = std::vector<std::size_t>;

/// What MambaManager goes by, for all groups of state.
struct MambaRules {
    bool isAligned = false; ///< Mamba cache mode align.
    Tokens speculativeBlocks = 0;
    Tokens checkpointAlignment = 0; ///< 0 if prefill cannot save a state on its way.
    bool checkpointsSharedPrefix = false;
};

struct DraftRules {
    Tokens specTokens = 0;
    Tokens lookahead = 0;        ///< Slots beyond the model's own.
    Tokens prefillLookahead = 0; ///< A chunk leaves none of the prompt, or at least so much.
    Tokens hashLookahead = 0;    ///< A block's hash covers so many tokens after it.
    Tokens inputSlots = 0;       ///< What each request takes of the batch beside its tokens.
    bool usesEagle = false;      ///< Before Change::HashLookahead: a hit loses its last block.

    /// The slots that a step of decoding takes, if there are drafts to verify.
    [[nodiscard]] Tokens tokensOfStep() const { return specTokens > 0 ? 1 + specTokens + lookahead : 0; }
};

/// Where a hardware plugin's patches depart from its vLLM.
struct SchedulerPatches {
    /// Windows are freed only as far as steps have come back, as later in vLLM; states are not.
    bool settlesWindowsOnly = false;
    /// Each group of state asks for one more free block than it takes, unless the request is new.
    bool reservesStateToLoad = false;
    bool managesCompressed = false; ///< A compressed cache's block size counts its entries, not its tokens.
};

/// The cache that OffloadingConnector keeps in host memory.
struct HostRules {
    bool isOn = false;
    Count chunks = 0;                     ///< Each holds one block of one group.
    std::vector<Tokens> windows;          ///< By group: the chunks that a hit needs; `noLimit` for all.
    std::vector<std::size_t> lookupOrder; ///< The groups, from the widest.
    Tokens alignment = 0;                 ///< The block size of full attention; 0 if it has several.
    bool hasTails = false;                ///< supports_partial_tail
};

/// All that the Scheduler in v1/core/sched/scheduler.py and its KVCacheManager are built from.
struct SchedulerRules {
    ChangeSet changes;
    std::vector<ManagerRules> managers;
    std::vector<LookupGroup> lookups; ///< Full attention first.
    MambaRules state;
    DraftRules draft;
    SchedulerPatches patches;
    HostRules host;

    bool cachesPrefixes = false;
    bool hasMamba = false;
    bool hasPartialHits = false; ///< A hit may end inside a block.
    Tokens engineBlockSize = 0;  ///< cache_config.block_size
    Tokens schedulerBlockSize = 0;
    Tokens hashBlockSize = 0;
    Tokens hitAlignment = 0;
    std::optional<Tokens> retentionInterval;
    Tokens replayTokens = 0; ///< prefix_replay_tokens: so much of a hit is computed again, to fill uncached windows.

    Tokens maxModelLen = 0;
    Tokens batchedTokens = 0;
    Tokens scheduledTokens = 0;
    Tokens maxRunning = 0;
    bool chunksPrefill = true;
    Tokens longPrefillThreshold = 0;
    bool adaptsThreshold = false;
    bool reservesFullInput = true;
    double watermark = 0;
    Tokens cacheAwareWindow = 0;
    double cacheAwareThreshold = 0;

    bool isAsync = false;
    Tokens stepsInFlight = 1;
    Tokens pipelineStages = 1;
    Tokens decodeStagger = 0;
    Tokens microbatchTokens = 0; ///< 0 without a PPMicrobatchCap.

    [[nodiscard]] bool has(Change change) const { return changes.has(change); }
    /// defer_block_free: a load must not land in a block that a step in flight still writes.
    [[nodiscard]] bool defersFrees() const { return host.isOn && stepsInFlight > 1; }
    [[nodiscard]] const ManagerRules& managerOf(const LookupGroup& lookup) const { return managers[lookup.front()]; }

    /// get_reusable_prefix_length in v1/kv_cache_interface.py: the most that a request of `tokens` can hit.
    [[nodiscard]] Tokens reusablePrefix(Tokens tokens, Tokens alignment) const {
        return floorTo(std::max<Tokens>(0, tokens - std::max<Tokens>(1, draft.hashLookahead)), alignment);
    }
    /// The end of a prompt at which a part of a block, or a state, is cached.
    [[nodiscard]] Tokens promptBoundary(Tokens tokens, Tokens alignment) const {
        return has(Change::ReusablePrefix) ? reusablePrefix(tokens, alignment) : floorTo(tokens, alignment);
    }
    /// is_mamba_prefill_checkpoint_valid in v1/kv_cache_interface.py
    [[nodiscard]] bool canCheckpoint(Tokens start, Tokens end, Tokens position) const {
        return state.checkpointAlignment > 0 && start % hashBlockSize == 0 && start + hashBlockSize <= position &&
               position < end && (position - start) % state.checkpointAlignment == 0;
    }
};

} // namespace kvatlas::vllm
