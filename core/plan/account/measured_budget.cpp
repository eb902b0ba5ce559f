#include "plan/account/measured_budget.h"

#include "base/text.h"

#include <cmath>
#include <fmt/core.h>

namespace kvatlas {

void checkAvailable(const std::vector<double>& availableGib, std::size_t stages) {
    constexpr double maxAvailableGib = 1 << 20U;
    if (availableGib.size() > 1 && availableGib.size() != stages) {
        throw InputError(
            fmt::format("--available-gib: {} for {}; separate stages with commas, and write decimals with a point",
                        counted(availableGib.size(), "value"), counted(stages, "pipeline stage")));
    }
    // A log prints a negative figure when the weights alone do not fit.
    if (!std::ranges::all_of(availableGib, [](double gib) { return std::abs(gib) <= maxAvailableGib; }))
        throw InputError(fmt::format("--available-gib: expected at most {} GiB", maxAvailableGib));
}

double loggedBytes(const std::vector<double>& availableGib, std::size_t stage) {
    return gibibytes(availableGib[availableGib.size() > 1 ? stage : 0]);
}

Scenario asMeasured(Scenario scenario) {
    if (!scenario.measuredWith)
        return scenario;
    const MeasuredSetup setup = *scenario.measuredWith;
    scenario.flags = setup.flags;
    scenario.environment = setup.environment;
    if (!setup.accelerator.empty() || setup.deviceGib)
        scenario.deviceGib = setup.deviceGib;
    scenario.accelerator = setup.accelerator.empty() ? scenario.accelerator : setup.accelerator;
    scenario.rank.reset();
    return scenario;
}

Guess changeBetween(Guess then, Guess now) {
    const double likely = now.likely - then.likely;
    const auto [least, most] = std::minmax({now.least - then.least, likely, now.most - then.most});
    return {least, likely, most};
}

} // namespace kvatlas
