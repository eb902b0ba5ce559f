#pragma once

#include "pipeline/result.h"

#include <functional>

namespace kvatlas {

enum class Varied { Cards, Releases, Engines };

constexpr Names<3> namesOf(Varied /*tag*/) {
    return {"cards", "releases", "engines"};
}

struct Variations {
    std::vector<std::shared_ptr<const Result>> results;
    std::vector<std::string> leftOut; ///< A sentence for each that cannot be planned.
};

/// The same model and flags on one card of each size, on each other release for this card, or on the newest release of
/// each other engine. `between` is called before each plan, and may throw to stop. Throws InputError if there are none.
[[nodiscard]] Variations variationsOf(const Result& result, Varied varied, const std::function<void()>& between = {});

} // namespace kvatlas
