#include "plan/scenario_checks.h"

#include "base/text.h"
#include "model/model_spec.h"

#include <fmt/core.h>

namespace kvatlas {

Accelerator namedCard(const Scenario& scenario, std::string_view usual) {
    return resized(findAccelerator(scenario.accelerator.empty() ? usual : scenario.accelerator),
                   scenario.deviceGib.value_or(std::vector<double>()));
}

void checkOptions(const Scenario& scenario, Count tensorParallel, Count pipelineParallel) {
    if (scenario.deviceGib && scenario.deviceGib->size() > 1 && scenario.deviceGib->size() != pipelineParallel) {
        throw InputError(
            fmt::format("--device-gib: {} for {}; separate stages with commas, and write decimals with a point",
                        counted(scenario.deviceGib->size(), "value"), counted(pipelineParallel, "pipeline stage")));
    }
    const Count ranks = tensorParallel * pipelineParallel;
    if (scenario.rank >= ranks)
        throw InputError(fmt::format("--rank: expected 0 to {} with these flags, not {}", ranks - 1, *scenario.rank));
    if (scenario.requestLength && (scenario.requestLength == 0U || scenario.requestLength > maxTokens))
        throw InputError(fmt::format("--request-len: expected a whole number from 1 to {}", grouped(maxTokens)));
}

Count requestLengthOf(const Scenario& scenario, Count maxModelLen, Worksheet& sheet) {
    const Count asked = scenario.requestLength.value_or(maxModelLen);
    if (asked > maxModelLen) {
        sheet.unmodelled(fmt::format("--request-len {} is more than the engine accepts, so the figures are for {}.",
                                     asked, counted(maxModelLen, "token")));
    }
    return std::min(asked, maxModelLen);
}

} // namespace kvatlas
