#include "transfer/update/update_slices.h"

#include <algorithm>
#include <bit>
#include <fmt/core.h>

namespace kvatlas {

SliceTable buildSlices(std::span<const ScheduledRequest> requests, const SliceRules& rules) {
    constexpr Count fewestPaddedTokens = 16;
    constexpr Count fewestPaddedRequests = 8;
    const Count size = rules.blockSize;
    if (size == 0 || rules.slicesPerBlock == 0)
        throw InputError("the block size and the slices per block must be at least 1");
    if (requests.size() > rules.maxRequests)
        throw InputError(fmt::format("a step has {} requests, and at most {} fit", requests.size(), rules.maxRequests));

    SliceTable table{.rules = rules};
    for (const ScheduledRequest& request : requests) {
        const Count end = checkedAdd(request.cachedTokens, request.newTokens);
        if (ceilDiv(end, size) > request.blockTable.size()) {
            throw InputError(fmt::format("a request of {} tokens needs {} blocks, and its table has {}", end,
                                         ceilDiv(end, size), request.blockTable.size()));
        }
        for (Count token = request.cachedTokens; token < end;) {
            const Count length = std::min(size - token % size, end - token);
            const Count slot = checkedAdd(checkedProduct(request.blockTable[token / size], size), token % size);
            if (checkedAdd(std::max(slot, table.tokens), length) > Scatter::maxSlots)
                throw InputError("a slot or a token's number does not fit in a 32-bit integer");
            table.slices.push_back({static_cast<std::uint32_t>(slot), static_cast<std::uint32_t>(table.tokens),
                                    static_cast<std::uint32_t>(length)});
            table.tokens += length;
            token += length;
        }
    }
    table.count = table.slices.size();
    // The runner's default buckets; those of VLLM_TPU_BUCKET_PADDING_GAP are not modelled.
    table.paddedTokens = std::bit_ceil(std::max(table.tokens, fewestPaddedTokens));
    // A request can start and end part of the way through a page.
    const Count raggedEnds = 2 * std::min(std::max(rules.maxRequests, fewestPaddedRequests), table.paddedTokens);
    table.slices.resize(std::min(raggedEnds + table.paddedTokens / size, table.paddedTokens));
    return table;
}

} // namespace kvatlas
