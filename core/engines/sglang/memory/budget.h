#pragma once

#include "engines/sglang/arg_groups/runtime_context.h"
#include "engines/sglang/memory/overhead.h"
#include "plan/account/loaded_weights.h"
#include "plan/engine.h"
#include "plan/family/layer_range.h"

namespace kvatlas::sglang {

/// What one stage has free once the weights are loaded, less the reserve that --mem-fraction-static keeps.
struct Budget {
    Bytes least;
    Bytes bytes;
    Bytes most;
    Bytes reserve;
    Bytes deficit; ///< How far the likely budget is below nothing.
    BudgetOrigin origin = BudgetOrigin::None;
    bool isEstimate = false;
    std::optional<Bytes> measured; ///< The figure that was given, if the budget goes by one.

    Bytes card;
    Guess driver;
    LoadedWeights weights;
    Guess resident; ///< The driver and the weights together. A measured budget outranks our count of them.
};

/// One for each stage, as _profile_available_bytes in mem_cache/kv_cache_configurator.py would find it. Their sizes are
/// all the same, as SGLang takes the least of all ranks. Throws InputError.
[[nodiscard]] std::vector<Budget> stageBudgets(const RuntimeContext& context, const std::vector<LayerRange>& ranges,
                                               const Scenario& scenario);

/// Nothing if the plan does not go by the scenario's measured budget. Throws InputError.
[[nodiscard]] std::optional<CardEvidence> cardEvidenceOf(const Scenario& scenario, const Version& version);

/// Of the stage shown: its derivations, PlanReport::device, and the pool's budget, reserve and headroom. If the sheet
/// has a refusal for want of any budget, it adds by how much.
void reportBudget(const RuntimeContext& context, const Budget& budget, Worksheet& sheet);

/// `allocated` is all that the stage's pools and tables take.
[[nodiscard]] DeviceAccount accountOf(const RuntimeContext& context, const Budget& budget, Bytes allocated);

} // namespace kvatlas::sglang
