#pragma once

#include "pipeline/result.h"

namespace kvatlas {

/// A change, and the result of planning again with it.
struct Remedy {
    std::string name;   ///< For that side of a picture: "ascend-0.23.0"
    std::string title;  ///< "Upgrade to ascend-0.23.0"
    std::string detail; ///< What it does, or what it costs. Whole sentences.
    std::shared_ptr<const Result> result;
};

struct Remedies {
    std::optional<Remedy> cure;       ///< Its result is free of the finding, and has no new error.
    std::optional<Remedy> workaround; ///< The same by a flag, where the cure takes other code.
    std::optional<Remedy> falseCure;  ///< A later release that ends the finding, and brings `newFault` in its place.
    std::string newFault;             ///< A rule.
    std::string whyNone;              ///< A sentence, if there is no cure.
};

/// Plans the changes that could end one of the result's findings, the smallest first. A finding of a replay is
/// replayed.
[[nodiscard]] Remedies findRemedies(const Result& result, const Finding& finding);

} // namespace kvatlas
