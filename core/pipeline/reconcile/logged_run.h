#pragma once

#include "pipeline/predict.h"

namespace kvatlas {

/// The prediction, with each logged figure set against it and with a start or a failure that the rules do not predict.
/// Once the settings are no longer the run's, only the log's budget counts. `hidesSizes` is for a run that does not
/// tell a setting on which the bytes of a page depend. Throws InputError.
[[nodiscard]] Result reconcileLog(const Scenario& scenario, const StartupLog& log, const RunSteps& run,
                                  bool hidesSizes = false);

} // namespace kvatlas
