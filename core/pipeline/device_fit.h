#pragma once

#include "pipeline/result.h"

// Whether the cards hold what the engine has planned, on every pipeline stage. Other processes on them are not counted.
namespace kvatlas {

/// Sets what stays free, and the result's refusal: the engine's own, or else too_few_cards, device_too_small or
/// out_of_memory. The result must have its ledger and review.
void judgeDeviceFit(Result& result);

/// Adds to a device_too_small the cards and the split that would hold it. It plans each, so searches leave it out.
void nameLargerSetups(Result& result);

} // namespace kvatlas
