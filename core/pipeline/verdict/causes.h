#pragma once

#include "pipeline/result.h"

// One cause is one finding. A review keeps every rule that fired, for programs and gates; people are shown the causes.
namespace kvatlas {

/// The position of the finding without which this one would not be there; nothing if it is a cause itself.
[[nodiscard]] std::optional<std::size_t> causeOf(const Result& result, std::size_t index);

struct RootCause {
    std::size_t index = 0; ///< In the review.
    Finding finding;       ///< As severe as its worst consequence, and with those said in its message.
};

/// The finding at that position, with what follows from it.
[[nodiscard]] RootCause withConsequences(const Result& result, std::size_t index);

/// The findings that follow from no other, the most severe first.
[[nodiscard]] std::vector<RootCause> causesIn(const Result& result);

} // namespace kvatlas
