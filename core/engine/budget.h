#pragma once

#include "engine/parallelism.h"

namespace kvatlas {

/// The memory that one pipeline stage's ranks each have for the cache.
struct Budget {
    Bytes bytes;
    bool isEstimate = false;
    DeviceBudget device;
};

/// One for each stage: exact if a flag or `availableGib` gives it, and estimated otherwise. Throws InputError.
[[nodiscard]] std::vector<Budget> stageBudgets(const Deployment& deployment, const std::vector<LayerRange>& ranges,
                                               const std::vector<double>& availableGib);

/// Puts the shown stage's budget in the plan, with its derivations and what an estimate leaves out.
void reportBudget(const Deployment& deployment, const Budget& budget, Worksheet& sheet);

} // namespace kvatlas
