#pragma once

#include "pipeline/result.h"

// What holds over the whole range of an estimated budget.
namespace kvatlas {

enum class Outlook { Starts, TooCloseToCall, DoesNotStart };

constexpr Names<3> namesOf(Outlook /*tag*/) {
    return {"starts", "too_close_to_call", "does_not_start"};
}

/// `startsAsLikely` is the answer for the likely budget.
[[nodiscard]] inline Outlook outlookOf(const PlanReport& plan, bool startsAsLikely) {
    if (plan.range && (plan.range->low.starts != startsAsLikely || plan.range->high.starts != startsAsLikely))
        return Outlook::TooCloseToCall;
    return startsAsLikely ? Outlook::Starts : Outlook::DoesNotStart;
}

[[nodiscard]] inline Outlook outlookOf(const Result& result) {
    const bool failsToAllocate = result.refusal && !result.map.pool().refusal;
    return failsToAllocate ? Outlook::DoesNotStart : outlookOf(result.plan, !result.refusal);
}

} // namespace kvatlas
