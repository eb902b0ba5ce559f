#include "engines/vllm/scheduler/retention.h"

#include "base/text.h"

#include <fmt/core.h>
#include <numeric>

namespace kvatlas::vllm {
namespace {

std::string_view retentionSetting(const VllmConfig& config) {
    return config.has(Change::RetentionFlag) ? "--prefix-cache-retention-interval"
                                             : "VLLM_PREFIX_CACHE_RETENTION_INTERVAL";
}

/// resolve_kv_cache_block_sizes in v1/core/kv_cache_utils.py
Count schedulerBlockSize(const VllmConfig& config, const std::vector<KvCacheGroup>& groups) {
    Count size = 1;
    for (const KvCacheGroup& group : groups) {
        const Count tokens = demandOf(group.spec, config).tokensPerBlock;
        size = checkedProduct(size, tokens / std::gcd(size, tokens));
    }
    return size;
}

} // namespace

void checkRetentionSuitsModel(const VllmConfig& config, Worksheet& sheet) {
    if (config.model.state && config.args.scheduler.retentionInterval > 0U && config.has(Change::NoIntervalForState)) {
        sheet.refuse("flags_conflict", "With Mamba layers, --prefix-cache-retention-interval must be 0 or None.",
                     "Remove --prefix-cache-retention-interval.");
    }
}

void checkRetentionSuitsGroups(const VllmConfig& config, const std::vector<KvCacheGroup>& groups, Worksheet& sheet) {
    const std::optional<Count> interval = config.args.scheduler.retentionInterval;
    if (!interval || (interval == 0U && config.has(Change::RetentionFlag)))
        return;
    const auto isThinned = [&](const KvCacheGroup& group) {
        return (group.spec.kind == GroupKind::SlidingWindow && !group.spec.isRing) ||
               (group.spec.kind == GroupKind::Mamba && config.has(Change::RetentionForState));
    };
    const std::string_view setting = retentionSetting(config);
    if (std::ranges::none_of(groups, isThinned)) {
        sheet.refuse("flags_conflict", fmt::format("{} applies to none of this cache's groups.", setting),
                     fmt::format("Remove {}.", setting));
    } else if (const Count block = schedulerBlockSize(config, groups); *interval % block != 0) {
        sheet.refuse("flags_conflict",
                     fmt::format("{} {} is not a multiple of the scheduler's block of {}.", setting, *interval,
                                 counted(block, "token")),
                     fmt::format("Use {}, or remove {}.", roundUp(*interval, block), setting));
    }
}

} // namespace kvatlas::vllm
