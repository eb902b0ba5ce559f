#pragma once

#include "engines/vllm/scheduler/manager/request.h"

// Where a step's share of a prompt must end: v1/core/sched/scheduler.py.
namespace kvatlas::vllm {

/// _mamba_block_aligned_split: a state can be cached only where a chunk ends. 0 if the request must wait.
[[nodiscard]] Tokens mambaAlignedChunk(const SchedulerRules& rules, const Request& request, Tokens start,
                                       Tokens tokens);

/// _clip_prefill_chunk_end: a draft reads some tokens beyond the chunk.
[[nodiscard]] inline Tokens clipChunkEnd(const SchedulerRules& rules, const Request& request, Tokens start,
                                         Tokens tokens) {
    const Tokens left = request.tokens - start - tokens;
    const Tokens lacking = left > 0 ? std::max<Tokens>(rules.draft.prefillLookahead - left, 0) : 0;
    return std::max<Tokens>(tokens - lacking, 0);
}

} // namespace kvatlas::vllm
