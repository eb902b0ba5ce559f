#pragma once

#include "source/log_lines.h"
#include "source/observation.h"

// From a log's lines to the scenario of its run.
namespace kvatlas {

struct LoggedLaunch {
    Scenario scenario; ///< With its engine and the flags that touch the cache, and without a model.
    std::string model; ///< Empty if the log names none.
    bool statesFlags = false;
    bool statesEngine = false;
};

/// `namedEngine`, if it is not empty, stands in for a release that the log does not tell. Throws InputError.
[[nodiscard]] LoggedLaunch readLogSettings(const std::vector<LogLine>& lines, const std::string& namedEngine);

/// For a scenario that has its model: picks a card that suits the log, and sets the batch, the backend and the layout
/// where the log's are not the defaults.
void adoptLoggedChoices(Scenario& scenario, const std::vector<LogLine>& lines, const Observation& observation);

} // namespace kvatlas
