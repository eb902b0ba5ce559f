// The flags that move prefix-cache hits. See CacheConfig in config/cache.py.
#include "engines/vllm/advice/levers.h"

#include "base/text.h"
#include "plan/common_moves.h"
#include "replay/replay.h"

#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

/// None keeps every window and state, and 0 only those from which a later turn would go on.
Move setRetention(std::optional<Count> interval, const Version& version) {
    Setting setting{"--prefix-cache-retention-interval", interval ? std::to_string(*interval) : "None"};
    if (!version.has(Change::RetentionFlag))
        setting = {"VLLM_PREFIX_CACHE_RETENTION_INTERVAL", interval ? setting.value : std::nullopt};
    if (!interval)
        return {"cache the sliding window or Mamba state at every block",
                "Those copies take blocks, so other prefixes are evicted sooner.",
                1,
                {setting}};
    if (interval == 0U) {
        return {"cache the sliding window or Mamba state only at the end of a prompt",
                "A prompt that shares only part of an earlier one hits less.",
                1,
                {setting}};
    }
    return {fmt::format("cache the sliding window every {}", counted(*interval, "token")),
            "A prefix hit can end only at such a point, or at the end of an earlier prompt.",
            1.5,
            {setting}};
}

Lever otherRetentions(std::optional<Count> present, Count hitStep, bool wantsMore, const Version& version) {
    std::vector<std::optional<Count>> intervals = {std::nullopt, roundUp(1024, hitStep), roundUp(4096, hitStep), 0};
    if (!wantsMore)
        std::ranges::reverse(intervals);
    std::erase(intervals, present);
    Lever lever;
    for (const std::optional<Count> interval : intervals) {
        if (wantsMore ? interval != 0U && present : interval && present != 0U)
            lever.push_back(setRetention(interval, version));
    }
    return lever;
}

Lever finerMatches(Count hitStep) {
    Lever lever;
    for (const Count tokens : {16U, 64U}) {
        if (tokens < hitStep) {
            lever.push_back({fmt::format("match prefixes in units of {}", counted(tokens, "token")),
                             "The scheduler hashes more, and copies a block that is hit in part.",
                             1,
                             {{"--prefix-match-unit", std::to_string(tokens)}}});
        }
    }
    return lever;
}

Lever withSharedPrefixCheckpoints(Lever lever) {
    for (Move& move : lever) {
        move.title += ", with a Mamba state cached where prompts diverge";
        move.cost += 0.5;
        move.settings.push_back({"--enable-mamba-shared-prefix-checkpoint", ""});
    }
    return lever;
}

Move keepEveryState() {
    return {"cache a Mamba state for every block",
            "A request holds a state for each of its blocks, so far fewer fit.",
            2,
            {{"--mamba-cache-mode", "all"}}};
}

/// A state is kept only where a chunk ends. The threshold does not cut a request that runs alone.
Lever chunksOfOneBlock(Count blockTokens) {
    const std::string tokens = std::to_string(blockTokens);
    return {{fmt::format("prefill a prompt {} at a time", counted(blockTokens, "token")),
             "A long prompt takes more steps.",
             2.5,
             {{"--long-prefill-token-threshold", tokens}}},
            {fmt::format("batch {} in a step", counted(blockTokens, "token")),
             "Prefill is much slower.",
             3.5,
             {{"--max-num-batched-tokens", tokens}}}};
}

} // namespace

std::optional<Move> VllmLevers::fixBudget(Bytes budget) const {
    Move move = moves::fixBudget(budget, "Less of the card stays free.");
    move.settings.push_back({"--num-gpu-blocks-override", std::nullopt});
    return move;
}

std::vector<Lever> VllmLevers::forHits(const Planned& from, const SchedulerFacts& facts, MissCause cause) const {
    const bool hasState = hasKind(from, GroupKind::Mamba);
    const bool hasWindow = hasKind(from, GroupKind::SlidingWindow) || hasKind(from, GroupKind::ChunkedLocal);
    const Count step = std::max<Count>(facts.hitStep, 1);
    const Count block = from.plan.blockSize.value_or(step);
    std::vector<Lever> levers;
    const auto addIf = [&](bool holds, Lever lever) {
        if (holds)
            levers.push_back(std::move(lever));
    };
    Lever smallerBlocks = otherBlockSizes(block);
    std::erase_if(smallerBlocks, [&](const Move& move) { return parseCount(*move.settings.front().value) > block; });
    std::ranges::reverse(smallerBlocks);
    switch (cause) {
    case MissCause::CachingOff:
        return {{{"turn prefix caching on",
                  hasState ? "The block size grows to fit a Mamba state, and each request holds one more state."
                           : "Every block is hashed.",
                  1,
                  {{"--enable-prefix-caching", ""}}}}};
    case MissCause::NotKept:
        addIf(hasState || hasWindow, otherRetentions(m_args.scheduler.retentionInterval, step, true, m_version));
        addIf(hasState, finerMatches(step));
        addIf(hasState, withSharedPrefixCheckpoints(finerMatches(step + 1)));
        addIf(hasState, {keepEveryState()});
        addIf(hasState, chunksOfOneBlock(block));
        addIf(hasWindow && !hasState, hybridManager(m_args, model(), from));
        break;
    case MissCause::DroppedForDraft:
    case MissCause::ShorterThanBlock:
        addIf(true, finerMatches(step));
        addIf(hasState, withSharedPrefixCheckpoints(finerMatches(step)));
        addIf(true, smallerBlocks);
        addIf(hasState, smallerStates(m_args));
        addIf(cause == MissCause::DroppedForDraft, {moves::leaveOut("--speculative-config", true)});
        break;
    case MissCause::Evicted:
        addIf(true, moreOfTheCard(from.plan));
        addIf(hasState || hasWindow, otherRetentions(m_args.scheduler.retentionInterval, step, false, m_version));
        if (const std::optional<Move> move = quantizeCache())
            levers.push_back({*move});
        addIf(hasState, smallerStates(m_args));
        break;
    case MissCause::NeverSeen:
        break;
    }
    return levers;
}

} // namespace kvatlas::vllm
