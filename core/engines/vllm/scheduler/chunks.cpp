#include "engines/vllm/scheduler/chunks.h"

namespace kvatlas::vllm {
namespace {

/// The last place in the request whose state is worth caching.
Tokens lastCachePosition(const SchedulerRules& rules, const Request& request) {
    const Tokens last = rules.promptBoundary(request.tokens, rules.engineBlockSize);
    return rules.draft.usesEagle ? std::max<Tokens>(last - rules.engineBlockSize, 0) : last;
}

/// Where the chunk stops for a prefix that another group has cached, so that the next request finds a state there.
Tokens junctionStop(const SchedulerRules& rules, const Request& request, Tokens start) {
    const Tokens junction = request.sharedPrefixBoundary;
    if (rules.state.checkpointsSharedPrefix && junction <= request.promptTokens)
        return junction;
    const Tokens origin = rules.has(Change::JunctionOnBlock) ? 0 : start;
    return origin + floorTo(junction - origin, rules.engineBlockSize);
}

} // namespace

Tokens mambaAlignedChunk(const SchedulerRules& rules, const Request& request, Tokens start, Tokens tokens) {
    if (start >= request.prefillEnd())
        return tokens;
    const Tokens block = rules.engineBlockSize;
    const Tokens last = lastCachePosition(rules, request);
    Tokens end = start + tokens;
    if (!rules.has(Change::ChunkEndsOnBlock))
        return end < last ? floorTo(tokens, block) : start < last ? last - start : tokens;

    const bool hasTail = rules.hashBlockSize < rules.schedulerBlockSize && rules.hasPartialHits;
    const Tokens promptEnd =
        rules.promptBoundary(request.promptTokens, hasTail ? rules.hashBlockSize : rules.schedulerBlockSize);
    const bool savesOnItsWay =
        end >= request.prefillEnd() && rules.canCheckpoint(start, end, promptEnd > start ? promptEnd : last);
    if (end < request.prefillEnd()) {
        const Tokens threshold = rules.longPrefillThreshold > 0 ? rules.longPrefillThreshold : noLimit;
        // If no chunk can be as long as a block, a part of one will do.
        if (floorTo(end, block) > start || block <= std::min(rules.scheduledTokens, threshold))
            end = floorTo(end, block);
    }
    const bool passesJunction = start < request.sharedPrefixBoundary && request.sharedPrefixBoundary < end;
    const auto stopAt = [&](bool applies, Tokens stop) { end = applies && start < stop ? std::min(end, stop) : end; };
    stopAt(passesJunction, junctionStop(rules, request, start));
    stopAt(!savesOnItsWay && start % block != 0, floorTo(start, block) + block);
    stopAt(!savesOnItsWay, last);
    stopAt(!savesOnItsWay && hasTail && last < promptEnd && promptEnd < request.promptTokens, promptEnd);
    return std::max<Tokens>(end - start, 0);
}

} // namespace kvatlas::vllm
