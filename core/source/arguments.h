#pragma once

#include "engine/scenario.h"

// Between a scenario and the words that people type for it.
namespace kvatlas {

/// Sets the scenario's flags, variables and options from words: `NAME=value`, serve flags, and kvatlas's own
/// --engine, --accelerator, --available-gib, --strategy, --rank and --request-len. Flags are replaced; whatever else
/// the words do not mention stays. Returns the model, if they name one. Throws InputError.
std::optional<std::string> applyArguments(Scenario& scenario, const std::vector<std::string>& words);

/// The flags field's text: variables, flags and options, but for the engine, accelerator and rank, which have pickers.
[[nodiscard]] std::string flagsText(const Scenario& scenario);

/// The scenario with all that flagsText covers replaced by `text`. Throws InputError.
[[nodiscard]] Scenario withFlagsText(Scenario scenario, std::string_view text);

/// A shell command that gives this scenario's result again.
[[nodiscard]] std::string commandLine(const Scenario& scenario);

} // namespace kvatlas
