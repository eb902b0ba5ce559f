#pragma once

#include "engine/memory_use.h"
#include "engine/scenario.h"

namespace kvatlas {

/// The memory that one pipeline stage's ranks each have for the cache.
struct Budget {
    Bytes bytes;
    Bytes least; ///< An estimate lies between these; otherwise all three are equal.
    Bytes most;
    bool isEstimate = false;
    std::optional<Bytes> measured; ///< The logged budget that the estimate starts from, if it has one.
    MemoryUse use;
    DeviceBudget device;
};

/// One for each stage: exact if a flag or `availableGib` gives it, and estimated otherwise. `measured` is the
/// deployment that `availableGib` was logged for, or null for this one. Throws InputError.
[[nodiscard]] std::vector<Budget> stageBudgets(const Deployment& deployment, const std::vector<LayerRange>& ranges,
                                               const std::vector<double>& availableGib, const Deployment* measured);

/// Puts the shown stage's budget in the plan, with its derivations and what an estimate leaves out.
void reportBudget(const Deployment& deployment, const Budget& budget, Worksheet& sheet);

} // namespace kvatlas
