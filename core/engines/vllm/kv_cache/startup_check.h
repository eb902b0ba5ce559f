#pragma once

#include "engines/vllm/kv_cache/groups.h"

#include <span>

namespace kvatlas::vllm {

/// Whether one request fits on one pipeline stage: _check_enough_kv_cache_memory in v1/core/kv_cache_planning.py.
struct StartupCheck {
    /// Blocks of one size that a request needs.
    struct Charge {
        Bytes blockBytes;
        BlockDemand demand;
    };

    Bytes available;
    std::vector<Charge> charges;
    bool hasNoMemory = false; ///< The worker reported no memory at all.
    bool hadMemory = false;   ///< An extensible cache had some before warm-up.
    bool hasSlidingWindow = false;
    bool chargesAllStages = false; ///< Before Change::FitByStage, the other stages' layers count too.

    [[nodiscard]] Bytes neededFor(Count length) const;
    /// _estimate_max_model_len_from_groups: at most `limit`, and 0 if not even one token fits.
    [[nodiscard]] Count longestThatFits(Count limit) const;
};

/// Before Change::FitByGroups, check_enough_kv_cache_memory in v1/core/kv_cache_utils.py summed each layer's own pages,
/// before any were grouped or padded.
[[nodiscard]] StartupCheck checkByLayers(const VllmConfig& config, const WorkerSpec& worker, Bytes available);

/// _max_memory_usage_bytes_from_groups
[[nodiscard]] std::vector<StartupCheck::Charge>
chargesByGroups(const VllmConfig& config, const std::vector<KvCacheGroup>& groups, Bytes blockBytes);

/// The longest request that fits on every stage.
[[nodiscard]] Count longestThatFits(std::span<const StartupCheck> checks, Count limit);

/// The ways to make one request fit, if `longest` is the longest that does.
[[nodiscard]] std::string adviceOnMemory(const VllmConfig& config, Count longest, std::string_view shortfall);

/// Refuses unless this stage holds one request of `maxModelLen`.
void checkEnoughMemory(const VllmConfig& config, std::span<const StartupCheck> checks, std::size_t stage,
                       Count maxModelLen, Worksheet& sheet);

} // namespace kvatlas::vllm
