#pragma once

#include "plan/startup_log.h"

namespace kvatlas {

/// So large that every setting shows in the pools, which the run's own budget may be too small for.
inline constexpr double ampleGib = 1024;

/// As it is typed: "--block-size 64".
[[nodiscard]] std::string choiceText(const LoggedChoice& choice);

/// Nothing if the scenario has that setting already. Throws InputError.
[[nodiscard]] std::optional<Scenario> withChoice(Scenario scenario, const LoggedChoice& choice);

/// Adds those of a log's settings that the engine would not choose by itself. The others stay open, so they follow when
/// the user changes what they depend on. One that the rules refuse is left out, with a caveat.
[[nodiscard]] Scenario withResolvedSettings(Scenario stated, const std::vector<LoggedChoice>& resolved);

} // namespace kvatlas
