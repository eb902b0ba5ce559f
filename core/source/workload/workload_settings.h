#pragma once

#include "base/arithmetic.h"
#include "base/names.h"

#include <string>
#include <vector>

namespace kvatlas {

enum class WorkloadPreset { Chat, Agents, Retrieval };

constexpr Names<3> namesOf(WorkloadPreset /*tag*/) {
    return {"chat", "agents", "retrieval"};
}

/// A workload as it was asked for: a trace, or else a preset and the settings that replace its own. With nothing set it
/// is the chat preset. The texts are mixes, as LengthMix reads them.
struct WorkloadSettings {
    std::optional<std::string> trace; ///< A file, a folder, or "-".
    std::optional<Count> traceBlock;

    std::optional<WorkloadPreset> preset;
    std::optional<Count> conversations;
    std::optional<std::string> turns;
    std::optional<Count> prefixes; ///< How many different shared prefixes there are.
    std::optional<std::string> sharedPrefix;
    std::optional<std::string> turnLength;
    std::optional<std::string> outputLength;
    std::optional<Count> seed;

    std::optional<Count> concurrency;

    friend bool operator==(const WorkloadSettings&, const WorkloadSettings&) = default;
};

/// Removes the workload's options from the words, and lays them over `base`. A trace or a preset among them starts
/// afresh. Nothing if there is neither a base nor such an option. Throws InputError.
[[nodiscard]] std::optional<WorkloadSettings> takeWorkload(std::vector<std::string>& words,
                                                           std::optional<WorkloadSettings> base = std::nullopt);

/// `base` with all that is set in `given`, by the same rule.
[[nodiscard]] std::optional<WorkloadSettings> overlaid(std::optional<WorkloadSettings> base,
                                                       const std::optional<WorkloadSettings>& given);

/// The options that give these settings again.
[[nodiscard]] std::vector<std::string> workloadWords(const WorkloadSettings& settings);

/// Throws InputError for a value out of range, and for settings that exclude each other.
void checkWorkload(const WorkloadSettings& settings);

/// With the preset's value for all that is not set. Those are cut down so that no request is longer than
/// `maxModelLen`; what was set stays. A trace's settings come back as they are. Throws InputError.
[[nodiscard]] WorkloadSettings withPresetValues(WorkloadSettings settings, Count maxModelLen);

} // namespace kvatlas
