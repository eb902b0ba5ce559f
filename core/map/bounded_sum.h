#pragma once

#include <cstdint>
#include <exception>
#include <vector>

// Whether two strided views share a byte is a question about sums: can indices within their bounds make
// stride * index, summed over all axes, land in a given interval?
namespace kvatlas {

__extension__ using Wide = __int128;

struct Interval {
    Wide low = 0;
    Wide high = 0; ///< Included.
};

/// Stands for stride * x, for any x in `range`. The stride is not negative.
struct Term {
    Wide stride = 0;
    Interval range;
    /// Two terms may be marked: the first stands for x and the second for -y, and then x must differ from y.
    bool isDistinctId = false;
};

struct WorkLimitReached : std::exception {};

class WorkBudget {
public:
    explicit WorkBudget(std::uint64_t steps) : m_left(steps) {}

    void spend(std::uint64_t steps = 1) {
        if (steps > m_left)
            throw WorkLimitReached();
        m_left -= steps;
    }

private:
    std::uint64_t m_left;
};

/// Exact. The general problem is NP-hard, hence the budget; strides that nest take a few steps whatever the ranges.
[[nodiscard]] bool canSumInto(std::vector<Term> terms, Interval target, WorkBudget& budget);

} // namespace kvatlas
