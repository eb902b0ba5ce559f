#pragma once

#include "base/errors.h"

#include <cstdint>

namespace kvatlas {

/// Any number of tokens, blocks, heads or elements.
using Count = std::uint64_t;

[[nodiscard]] constexpr Count checkedAdd(Count left, Count right) {
    Count sum = 0;
    if (__builtin_add_overflow(left, right, &sum))
        throw SizeOverflow();
    return sum;
}

[[nodiscard]] constexpr Count checkedSubtract(Count left, Count right) {
    if (right > left)
        throw SizeOverflow();
    return left - right;
}

template <typename... Rest>
[[nodiscard]] constexpr Count checkedProduct(Count product, Rest... factors) {
    if ((__builtin_mul_overflow(product, Count{factors}, &product) || ...))
        throw SizeOverflow();
    return product;
}

[[nodiscard]] constexpr Count ceilDiv(Count value, Count divisor) {
    return value / divisor + (value % divisor != 0 ? 1 : 0);
}

[[nodiscard]] constexpr Count roundUp(Count value, Count multiple) {
    return checkedProduct(ceilDiv(value, multiple), multiple);
}

/// value * numerator / denominator, rounded down, without overflow in between.
[[nodiscard]] constexpr Count scale(Count value, Count numerator, Count denominator) {
    __extension__ using Product = unsigned __int128;
    const Product result = Product{value} * numerator / denominator;
    if (result > UINT64_MAX)
        throw SizeOverflow();
    return static_cast<Count>(result);
}

/// The largest number up to `limit` that `fits`, or 0. Whatever is below a number that fits must fit too.
template <typename Predicate>
[[nodiscard]] constexpr Count largestThatFits(Count limit, const Predicate& fits) {
    Count known = 0;
    while (known < limit) {
        const Count middle = limit - (limit - known) / 2;
        if (fits(middle))
            known = middle;
        else
            limit = middle - 1;
    }
    return known;
}

} // namespace kvatlas
