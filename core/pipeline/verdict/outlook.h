#pragma once

#include "pipeline/result.h"

// What holds over the whole range of an estimate.
namespace kvatlas {

enum class Outlook { Starts, TooCloseToCall, DoesNotStart };

constexpr Names<3> namesOf(Outlook /*tag*/) {
    return {"starts", "too_close_to_call", "does_not_start"};
}

[[nodiscard]] inline Count requestsAt(const EstimateEnd& end, const Pool& pool) {
    return requestsThatFit(end.resized(pool)).value_or(0);
}

/// `startsAsLikely` is the answer for the likely figures.
[[nodiscard]] inline Outlook outlookOf(const PlanReport& plan, bool startsAsLikely) {
    const std::optional<EstimateRange>& range = plan.range;
    const std::optional<Guess>& free = plan.device.free;
    if (startsAsLikely) {
        const bool isSure = (!range || (range->low.starts && range->high.starts)) && (!free || free->least >= 0);
        return isSure ? Outlook::Starts : Outlook::TooCloseToCall;
    }
    const bool mayPass = range ? range->low.starts || range->high.starts : free.has_value();
    return mayPass && (!free || free->most >= 0) ? Outlook::TooCloseToCall : Outlook::DoesNotStart;
}

[[nodiscard]] inline Outlook outlookOf(const Result& result) {
    // Only a budget that is an estimate can turn the engine's refusal, and only an account the device's.
    const bool isFinal = result.map.pool().refusal ? !result.plan.range : result.refusal && !result.plan.device.free;
    const bool lacksCards = result.refusal && result.refusal->name == "too_few_cards";
    return isFinal || lacksCards ? Outlook::DoesNotStart : outlookOf(result.plan, !result.refusal);
}

} // namespace kvatlas
