#pragma once

#include "engines/sglang/arg_groups/runtime_context.h"

// What one request takes, as mem_cache/allocation_sizing.py and the scheduler have it. The demands follow the
// scheduler's source, and unlike vLLM's have not been compared with a running one.
namespace kvatlas::sglang {

/// Python's `//` on floats, which is not always the floor of the rounded quotient.
[[nodiscard]] double floorDivide(double dividend, double divisor);

/// --max-running-requests for one attention-DP rank.
[[nodiscard]] std::optional<Count> requestsPerRank(const RuntimeContext& context);

/// Without that flag, SGLang makes rows for so many requests, as far as its pools hold them.
inline constexpr Count leastEstimatedRequests = 2048;
inline constexpr Count mostEstimatedRequests = 4096;
/// Between those, 512 for each whole context in so many tokens.
[[nodiscard]] Count estimatedRequests(Count tokens, const RuntimeContext& context);

/// get_decode_ahead: the slots that a decoding request has beyond its last token.
[[nodiscard]] Count decodeAhead(const RuntimeContext& context);

/// The columns of the request table.
[[nodiscard]] Count requestRowWidth(const RuntimeContext& context);

/// Whether no prompt is held whole in the window pool, without which the next has no bound.
[[nodiscard]] bool boundsPrefill(const RuntimeContext& context);
/// compute_swa_request_cap in model_executor/pool_configurator.py: the window tokens that so many requests can hold.
[[nodiscard]] Count swaRequestCap(const RuntimeContext& context, Count window, Count requests);

[[nodiscard]] BlockDemand fullDemand(const RuntimeContext& context);
[[nodiscard]] BlockDemand windowDemand(const RuntimeContext& context, Count window);
[[nodiscard]] BlockDemand slotDemand(Count count);
[[nodiscard]] Scheduling schedulingOf(const RuntimeContext& context, Count maxRunningRequests);

} // namespace kvatlas::sglang
