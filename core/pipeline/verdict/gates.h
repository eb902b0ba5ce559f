#pragma once

#include "pipeline/compare/comparison.h"

// What a check in CI is told of a result.
namespace kvatlas {

struct Gates {
    std::optional<Severity> failOn;
    std::optional<Count> minRequests; ///< Over all data-parallel engines.
    std::optional<double> maxLossPercent;
};

/// Removes --fail-on, --min-requests and --max-loss from the words. Throws InputError.
[[nodiscard]] Gates takeGates(std::vector<std::string>& words);

/// One line for each reason why a gate fails; none if all pass.
[[nodiscard]] std::vector<std::string> gateFailures(const Gates& gates, const Result& result);

/// --fail-on sees the findings that are new or worse, and --min-requests the later side.
[[nodiscard]] std::vector<std::string> gateFailures(const Gates& gates, const Comparison& comparison);

} // namespace kvatlas
