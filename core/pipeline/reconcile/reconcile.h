#pragma once

#include "pipeline/predict.h"

namespace kvatlas {

/// Sets an observation against the prediction for its scenario; to do so it may plan many times. The map is
/// the prediction for a log, and the recording's own otherwise, unless a capture's settings were edited. `run` is not
/// called for a map that was captured. Throws InputError.
[[nodiscard]] Result reconcile(const Scenario& scenario, const Observation& observation, const RunSteps& run);

/// The first thing that `reconcile` does with a log: it gives the scenario the run's card and choices. This is for
/// those who show or copy the settings before there is a result. Throws InputError.
void completeLoggedSetup(Scenario& scenario, Observation& observation);

} // namespace kvatlas
