#include "engines/sglang/mem_cache/allocation_sizing.h"

#include <cmath>

namespace kvatlas::sglang {
namespace {

Count draftTokensOf(const RuntimeContext& context) {
    return context.speculation ? context.speculation->numDraftTokens : 0;
}

Count chunksInFlight(const RuntimeContext& context) {
    return context.overlapsSchedule ? 2 : 1;
}

/// check_prefill in mem_cache/prefill_budget.py cuts a chunk that can never fit, down to a page. The arena also counts
/// on the radix cache locking a second window: _decode_window_rows in mem_cache/kv/alloc/demand.py.
std::optional<Count> lonePrefillOf(const RuntimeContext& context) {
    if (!context.chunkedPrefillSize)
        return std::nullopt;
    const bool locksWindow =
        context.hasUnifiedMemory && context.hasRadixCache && context.has(Change::UnifiedStoragePlan);
    return std::max(context.pageSize, locksWindow ? context.model.slidingWindow.value_or(0) : 0);
}

/// What a capped window pool allows each request for its next steps.
Count decodeRoom(const RuntimeContext& context) {
    const Count page = context.pageSize;
    if (context.has(Change::DecodeAhead) || !context.speculation)
        return decodeAhead(context) + page - 1;
    if (context.overlapsSchedule)
        return decodeAhead(context);
    // spec_decode_alloc_len_per_request
    const Speculation& speculation = *context.speculation;
    const Count steps = speculation.numSteps + (page > 1 && speculation.eagleTopk > 1 ? page : 0);
    return std::max(checkedProduct(roundUp(steps, page), speculation.eagleTopk),
                    roundUp(speculation.numDraftTokens, page));
}

} // namespace

double floorDivide(double dividend, double divisor) {
    const double rest = std::fmod(dividend, divisor);
    return std::round((dividend - rest) / divisor) - (rest < 0 ? 1 : 0);
}

std::optional<Count> requestsPerRank(const RuntimeContext& context) {
    if (!context.maxRunningRequests)
        return std::nullopt;
    return std::max<Count>(*context.maxRunningRequests / context.args.parallel.attnDpSize, 1);
}

Count estimatedRequests(Count tokens, const RuntimeContext& context) {
    const double contexts = static_cast<double>(tokens) / static_cast<double>(context.model.contextLen);
    return static_cast<Count>(std::clamp<double>(contexts * 512, leastEstimatedRequests, mostEstimatedRequests));
}

Count decodeAhead(const RuntimeContext& context) {
    if (!context.speculation)
        return 1;
    const Speculation& speculation = *context.speculation;
    const Count page = context.pageSize;
    // Each branch of a draft tree starts on pages of its own.
    const bool branches = page > 1 && speculation.eagleTopk > 1 && speculation.algorithm != SpeculativeAlgorithm::Ngram;
    const Count steps = std::max<Count>(speculation.numSteps, 1);
    const Count branch = branches ? roundUp(page - 1 + steps, page) : steps;
    return 2 * std::max(checkedProduct(branch, speculation.eagleTopk), speculation.numDraftTokens);
}

Count requestRowWidth(const RuntimeContext& context) {
    const Count ahead = decodeAhead(context) + context.pageSize - 1;
    if (context.has(Change::DecodeAhead))
        return checkedAdd(context.model.contextLen, ahead);
    const bool isPaged = context.speculation && context.pageSize > 1;
    return checkedAdd(context.model.contextLen, std::max(4 + draftTokensOf(context), isPaged ? ahead : 0));
}

bool boundsPrefill(const RuntimeContext& context) {
    return context.chunkedPrefillSize || context.args.disaggregationMode == DisaggregationMode::Decode;
}

Count swaRequestCap(const RuntimeContext& context, Count window, Count requests) {
    const bool decodes = context.args.disaggregationMode == DisaggregationMode::Decode;
    const Count perStep =
        decodes && context.has(Change::DecodeNodeWindowCap) ? 1 : std::max<Count>(draftTokensOf(context), 1);
    const Count page = context.pageSize;
    const Count each = window + checkedProduct(context.swaEvictionInterval, perStep) + page + decodeRoom(context);
    const Count shared = decodes ? checkedProduct(window + page, context.decodeExtraSlots)
                                 : chunksInFlight(context) * context.chunkedPrefillSize.value_or(0) + page;
    return checkedAdd(checkedProduct(each, requests), shared);
}

BlockDemand fullDemand(const RuntimeContext& context) {
    return {.tokensPerBlock = context.pageSize};
}

BlockDemand windowDemand(const RuntimeContext& context, Count window) {
    BlockDemand demand{.tokensPerBlock = context.pageSize, .reachTokens = window};
    const Count decoding = window + context.swaEvictionInterval + decodeAhead(context);
    demand.decodingBlocks = ceilDiv(decoding, context.pageSize) + 1;
    demand.extraBlocks = 1;
    demand.passingBlocks = 1;
    // A decode server is sent only the window. Elsewhere a prompt is let go chunk by chunk, or not until its end.
    if (context.args.disaggregationMode == DisaggregationMode::Decode)
        demand.tokenCap = decoding;
    else if (context.chunkedPrefillSize)
        demand.tokenCap = std::max(decoding, window + chunksInFlight(context) * *context.chunkedPrefillSize);
    return demand;
}

BlockDemand slotDemand(Count count) {
    return {.fixedTokens = 0, .extraBlocks = count};
}

Scheduling schedulingOf(const RuntimeContext& context, Count maxRunningRequests) {
    return {.maxModelLen = context.model.contextLen,
            .batchedTokens = context.chunkedPrefillSize.value_or(context.model.contextLen),
            .batchesHeld = chunksInFlight(context),
            .pipelineStages = context.args.parallel.ppSize,
            .tokensAhead = decodeAhead(context),
            .tokensBehind = context.swaEvictionInterval,
            .lonePrefill = lonePrefillOf(context),
            .admission = Admission::PrefillPeak,
            .maxRunning = maxRunningRequests,
            .maxRunningFlag = "--max-running-requests"};
}

} // namespace kvatlas::sglang
