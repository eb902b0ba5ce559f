#include "engines/vllm/config/checks/context_split.h"

#include <algorithm>

namespace kvatlas::vllm {

void warnOfContextSplit(const VllmConfig& config, Worksheet& sheet) {
    const std::vector<Group>& groups = sheet.pool().groups;
    if (config.args.parallel.dcpSize == 1 || !config.isOnGpu())
        return;
    if (config.usesMla() && config.cacheFormat().isQuantized() && !config.has(Change::DcpWithFp8Latent)) {
        sheet.unmodelled("In this release, MLA fails at its first decoding step if it has both an fp8 cache and "
                         "--decode-context-parallel-size.");
    }
    if (std::ranges::count(groups, GroupKind::ChunkedLocal, &Group::kind) > 0) {
        sheet.unmodelled(
            "With prefix caching, the scheduler rejects --decode-context-parallel-size for chunked local attention.");
    } else if (groups.size() > 1 && !config.has(Change::DcpWithSeveralGroups)) {
        sheet.unmodelled("In this release, the scheduler can reject --decode-context-parallel-size for a model with "
                         "several KV cache groups, after the cache is sized.");
    }
}

} // namespace kvatlas::vllm
