#pragma once

#include "source/observation.h"
#include "source/workload/workload_settings.h"

namespace kvatlas {

/// A built-in scenario that shows one thing. The source "sample:NAME" opens it.
struct Sample {
    std::string name;
    std::string title;
    std::string lesson; ///< One sentence on what to look at.
    /// What it helps to answer: "Is this layout right?". The samples of one question are listed together.
    std::string question;
    bool isFeatured = false; ///< The start page shows it.
    std::string view;        ///< The one that the window opens on, in lower case: "map".
    std::string finding;     ///< The rule of the finding that it selects there; empty for none.
    Scenario scenario;
    Observation observation;
    std::optional<WorkloadSettings> workload; ///< If it is about a replay.
};

inline constexpr std::string_view samplePrefix = "sample:";

[[nodiscard]] std::vector<Sample> allSamples();

/// The name of a sample, or of one of the samples' models, which comes without flags. Throws InputError.
[[nodiscard]] Sample findSample(std::string_view name);

} // namespace kvatlas
