#include "map/bounded_sum.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <span>

namespace kvatlas {
namespace {

Wide modulo(Wide value, Wide modulus) {
    const Wide rest = value % modulus;
    return rest < 0 ? rest + modulus : rest;
}

Wide divideDown(Wide value, Wide divisor) {
    return (value - modulo(value, divisor)) / divisor;
}

Wide divideUp(Wide value, Wide divisor) {
    return -divideDown(-value, divisor);
}

/// The least x >= 0 for which step * x, modulo `modulus`, lies in `window`. Recurses as Euclid's algorithm does.
std::optional<Wide> firstInWindow(Wide step, Wide modulus, Interval window) {
    if (window.low == 0)
        return 0;
    step %= modulus;
    if (step == 0)
        return std::nullopt;
    if (const Wide direct = divideUp(window.low, step); direct * step <= window.high)
        return direct;
    // The window holds no multiple of the step, so ask after how many wraps it does.
    const auto wraps = firstInWindow(modulus, step, {step - window.high % step, step - window.low % step});
    if (!wraps)
        return std::nullopt;
    return divideUp(window.low + modulus * *wraps, step);
}

/// What is left of the target once the terms have added whatever they can.
Interval widened(Interval target, std::span<const Term> terms) {
    for (const Term& term : terms) {
        target.low -= term.stride * term.range.high;
        target.high -= term.stride * term.range.low;
    }
    return target;
}

/// Skips values of the first term that the others cannot complete. The next few terms add only multiples of their
/// common divisor, and the rest add little, which rules out whole stretches at once.
std::optional<Wide> nextCandidate(std::span<const Term> terms, Interval target, Wide value) {
    const Wide stride = terms.front().stride;
    std::uint64_t common = 0;
    for (std::size_t end = 2; end <= terms.size(); ++end) {
        common = std::gcd(common, static_cast<std::uint64_t>(terms[end - 1].stride));
        const Interval window = widened(target, terms.subspan(end));
        const Wide width = window.high - window.low;
        if (width + 1 >= common)
            continue;
        const Wide phase = modulo(stride * value - window.low, common);
        if (phase <= width)
            continue;
        const auto skip = firstInWindow(stride, common, {common - phase, common - phase + width});
        if (!skip)
            return std::nullopt;
        value += *skip;
    }
    return value;
}

bool search(std::span<const Term> terms, Interval target, std::optional<Wide> otherId, WorkBudget& budget) {
    if (terms.empty())
        return target.low <= 0 && 0 <= target.high;
    const Term& term = terms.front();
    const Interval needed = widened(target, terms.subspan(1));
    Interval range = term.range;
    if (term.stride > 0) {
        range.low = std::max(range.low, divideUp(needed.low, term.stride));
        range.high = std::min(range.high, divideDown(needed.high, term.stride));
    } else {
        range.high = std::min(range.high, range.low + 1); // Two values suffice for one to differ from the other id.
    }
    for (Wide value = range.low; value <= range.high; ++value) {
        budget.spend();
        const std::optional<Wide> candidate = nextCandidate(terms, target, value);
        if (!candidate || *candidate > range.high)
            return false;
        value = *candidate;
        if (term.isDistinctId && otherId == -value)
            continue;
        const Wide added = term.stride * value;
        if (search(terms.subspan(1), {target.low - added, target.high - added},
                   term.isDistinctId ? std::optional(value) : otherId, budget))
            return true;
    }
    return false;
}

} // namespace

bool canSumInto(std::vector<Term> terms, Interval target, WorkBudget& budget) {
    std::vector<Term> merged;
    merged.reserve(terms.size());
    std::ranges::sort(terms, [](const Term& left, const Term& right) { return left.stride > right.stride; });
    for (const Term& term : terms) {
        if (term.range.low > term.range.high)
            return false;
        const bool joins =
            !merged.empty() && merged.back().stride == term.stride && !merged.back().isDistinctId && !term.isDistinctId;
        if (joins)
            merged.back().range = {merged.back().range.low + term.range.low,
                                   merged.back().range.high + term.range.high};
        else
            merged.push_back(term);
    }
    return search(merged, target, std::nullopt, budget);
}

} // namespace kvatlas
