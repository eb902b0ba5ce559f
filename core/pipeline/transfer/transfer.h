#pragma once

#include "pipeline/transfer/transfer_report.h"

namespace kvatlas {

/// The decode server that goes with a prefill server: the same, at its `decodeTp` if that is set.
[[nodiscard]] ObservedScenario decodeSideOf(ObservedScenario prefill);

/// With VLLM_KV_CACHE_LAYOUT set.
[[nodiscard]] Scenario withStrideOrder(Scenario scenario, const std::string& order);

/// The prefill result with its `transfer` set and the transfer's findings among its own. Either result can be a
/// prediction, an allocation or a capture. The runs are those of `decode.plan.rank`. Throws InputError.
[[nodiscard]] Result withTransfer(Result prefill, Result decode);

/// Whether every lane names buffers and groups that the two maps have, and no count is 0. The prefill ends of other
/// pipeline stages lie in maps of their own, and are not checked.
[[nodiscard]] bool liesInMaps(const OrderedRuns& runs, const Result& prefill, const Result& decode);

/// With its transfer, if its scenario names a decode side's ranks. Throws InputError.
[[nodiscard]] Result withAskedTransfer(Result result);

/// Inspects both sides, then the same. Without `decode` it takes decodeSideOf(prefill).
[[nodiscard]] Result planTransfer(const ObservedScenario& prefill,
                                  const std::optional<ObservedScenario>& decode = std::nullopt);

} // namespace kvatlas
