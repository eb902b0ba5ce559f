#pragma once

#include "engines/sglang/arg_groups/runtime_context.h"
#include "plan/levers.h"

// The flags that make the budget larger, or a request smaller.
namespace kvatlas::sglang {

/// What advice leaves free at the least, beside the tables, graphs and activations.
inline constexpr Bytes leastSpare = GiB;

/// SGLang has no flag for the budget's size, so advice only ever takes ours away.
[[nodiscard]] Move leaveBudgetToFraction();
[[nodiscard]] Move setFraction(double fraction, std::string price);

/// As far as the reserve surely still holds the tables, graphs and activations, with room for peaks while serving.
[[nodiscard]] Lever largerFractions(const RuntimeContext& context, const Planned& from);
/// Beyond those, as far as `leastSpare` allows.
[[nodiscard]] Lever lastFractions(const RuntimeContext& context, const Planned& from);
/// For a reserve that may not hold its load.
[[nodiscard]] Lever smallerFractions(const RuntimeContext& context, const Planned& from);

/// Those that shrink the weights or the default reserve.
[[nodiscard]] std::vector<Lever> budgetLevers(const RuntimeContext& context);

/// Those that change what a request keeps in its state and window layers, and in its last page.
[[nodiscard]] std::vector<Lever> layerLevers(const RuntimeContext& context);

} // namespace kvatlas::sglang
