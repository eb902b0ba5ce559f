#pragma once

#include "figure/wording/wording.h"

// The figures of a whole result.
namespace kvatlas {

/// Nothing if the source tells neither a plan nor a count of blocks.
[[nodiscard]] std::optional<Count> knownBlocks(const Pool& pool);

/// The Overview's tiles: requests that fit, their tokens, and the allocated, usable and wasted bytes.
[[nodiscard]] std::vector<Fact> headlineFacts(const Result& result);
/// The blocks, what one request needs, and the figures that the engine logs.
[[nodiscard]] std::vector<Fact> sizingFacts(const Result& result);
/// Budget, plan, allocation, peak and PyTorch's totals.
[[nodiscard]] std::vector<Fact> byteFacts(const Result& result);
/// Both of those.
[[nodiscard]] std::vector<Fact> totalFacts(const Result& result);
/// What the device and the verification showed; nothing for a prediction.
[[nodiscard]] std::vector<Fact> allocationFacts(const Result& result);
[[nodiscard]] std::vector<Fact> groupFacts(const Pool& pool);

} // namespace kvatlas
