#pragma once

#include "engine/accelerator.h"
#include "engine/plan.h"
#include "engine/scenario.h"

namespace kvatlas {

/// Throws InputError for bad input. That the engine would refuse to start is a result: see Pool::refusal.
[[nodiscard]] CachePlan planCache(const Scenario& scenario);

/// The card that the scenario is planned for, at its given size. Throws InputError.
[[nodiscard]] Accelerator cardOf(const Scenario& scenario);

/// If no card is named and the usual one could not have given the measured budget, takes one that could, and says so.
[[nodiscard]] Scenario withProvenCard(Scenario scenario);

/// A value of --engine or --accelerator, for lists and pickers.
struct Choice {
    std::string name;
    std::string description;
    std::optional<Count> verifiedCases; ///< For an engine: the answers of its own that the tests compare with.
};

/// Exact releases, the default first.
[[nodiscard]] std::vector<Choice> engineChoices();
[[nodiscard]] std::vector<Choice> acceleratorChoices();

/// Whether a plan may depend on this environment variable. No other is kept in a scenario.
[[nodiscard]] bool affectsPlan(std::string_view variable);

/// The words after `vllm serve`, parted. Finding the model takes each flag's arity.
struct ServeLine {
    std::optional<std::string> model; ///< Given by position or by --model.
    std::vector<std::string> flags;   ///< The rest in order, with the values of secrets such as --api-key blanked.
};

[[nodiscard]] ServeLine splitServeLine(const std::vector<std::string>& words);

} // namespace kvatlas
