#pragma once

#include "plan/family/engine_family.h"

#include <memory>

namespace kvatlas {

/// The default first.
[[nodiscard]] std::span<const EngineFamily* const> engineFamilies();

/// "vLLM or SGLang"
[[nodiscard]] std::string engineTitles();

/// The one that such a name belongs to, even if no release has it; else the default.
[[nodiscard]] const EngineFamily& familyOf(std::string_view engine);

[[nodiscard]] const EngineFlags& flagsOf(const Scenario& scenario);
[[nodiscard]] const FlagNames& flagNamesOf(const Scenario& scenario);

/// Whether the plan of some engine may depend on this variable.
[[nodiscard]] bool affectsAnyPlan(std::string_view variable);

/// By exact or bare name. Throws InputError.
[[nodiscard]] std::unique_ptr<Engine> findEngine(std::string_view name);

/// Throws InputError for bad input. That the engine would refuse to start is a result: see Pool::refusal.
[[nodiscard]] CachePlan planCache(const Scenario& scenario);

/// The card that the scenario is planned for, at its given size. Throws InputError.
[[nodiscard]] Accelerator cardOf(const Scenario& scenario);

/// If no card is named and the usual one could not have given the measured budget, takes one that could, and says so.
[[nodiscard]] Scenario withProvenCard(Scenario scenario);

/// Exact releases, the default first.
[[nodiscard]] std::vector<Choice> engineChoices();

/// The listed releases of the same engine or plugin that came after this exact one, the earliest first.
[[nodiscard]] std::vector<Choice> laterReleases(std::string_view engine);

} // namespace kvatlas
