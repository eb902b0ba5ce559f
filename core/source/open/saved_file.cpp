#include "source/open/saved_file.h"

#include "source/open/scenario_fields.h"
#include "source/recording/recording.h"
#include "source/workload/workload_fields.h"

#include <fmt/core.h>

namespace kvatlas {

void readJson(const JsonValue& in, std::shared_ptr<const Recording>& recording) {
    recording = in.isPresent() ? readRecording(in.as<JsonDocument>()) : nullptr;
}

void requireKnownVersion(const JsonValue& result) {
    if (const auto version = result["version"].as<Count>(); version != savedFormatVersion) {
        throw InputError(
            fmt::format("it has format version {}, and this kvatlas reads version {}; a newer one is needed", version,
                        savedFormatVersion));
    }
}

ObservedScenario readSavedScenario(const SavedResult& saved) try {
    requireKnownVersion(saved.values);
    auto read = saved.values["scenario"].as<ObservedScenario>();
    Scenario& scenario = read.scenario;
    scenario.config.origin = saved.file.origin;
    // The first release saved no account, took every run's budget as kept, and meant a pre-release by "ascend".
    const bool hasAccount = saved.values["plan"]["device"]["estimated_driver_bytes"].isPresent();
    if (scenario.measuredWith && !scenario.isBudgetFromRun && !hasAccount) {
        scenario.isBudgetKept = scenario.isBudgetFromRun = read.observation.log || read.observation.recording;
        if (scenario.measuredWith->engine == "ascend")
            scenario.measuredWith->engine = "ascend-0.35.0rc1";
    }
    anchorBudget(scenario);
    return read;
} catch (const InputError& error) {
    throw inSavedFile(saved.file, error);
}

std::optional<WorkloadSettings> readSavedWorkload(const SavedResult& saved) try {
    return saved.values["replay"]["workload"]["settings"].as<std::optional<WorkloadSettings>>();
} catch (const InputError& error) {
    throw inSavedFile(saved.file, error);
}

InputError inSavedFile(const JsonDocument& file, const InputError& error) {
    return InputError(fmt::format("{}: cannot open this saved file: {}", file.origin, error.what()));
}

} // namespace kvatlas
