#pragma once

#include "pipeline/result.h"

// What is wrong with a whole result, beyond what the rules see in its map.
namespace kvatlas {

inline constexpr std::string_view notModelledRule = "not-modelled";

/// The warnings that restate the verdict: too-close-to-call, no-request-fits and not-modelled.
[[nodiscard]] bool restatesVerdict(const Finding& finding);

/// Those that it has.
[[nodiscard]] std::vector<Finding> verdictWarningsOf(const Result& result);
/// The caveats behind not-modelled, with those of a transfer and its decode side.
[[nodiscard]] std::vector<std::string> unmodelledIn(const Result& result);

/// Puts those warnings among the result's findings, in place of any that it has.
void addVerdictFindings(Result& result);

/// Its errors and warnings, with corrupted blocks, the most severe first. A saved file may be older than the verdict's
/// warnings, so those are worked out anew.
[[nodiscard]] std::vector<Finding> faultsOf(const Result& result);
[[nodiscard]] Severity worstSeverity(const Result& result);

/// The warning no-request-fits, if it applies.
[[nodiscard]] std::optional<Finding> noRequestFits(const Result& result);
/// Whether the engine would turn away a request of the length that was asked about.
[[nodiscard]] bool rejectsRequestLength(const Result& result);
/// A clause for a pool whose requests are longer than its arena's scheduler admits.
[[nodiscard]] std::string admissionText(const Pool& pool);

} // namespace kvatlas
