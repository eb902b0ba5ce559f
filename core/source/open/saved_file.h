#pragma once

#include "base/errors.h"
#include "base/json_value.h"
#include "source/observation.h"
#include "source/workload/workload_settings.h"

// A saved file as a source: its scenario. What it recorded of the result is read in core/document.
namespace kvatlas {

inline constexpr std::string_view savedFormatName = "kvatlas";
inline constexpr std::string_view comparisonFormatName = "kvatlas-comparison";
inline constexpr Count savedFormatVersion = 1;

/// One result of a saved file, still as JSON. A comparison and a transfer each have two.
struct SavedResult {
    JsonDocument file;
    JsonValue values; ///< In `file`.

    [[nodiscard]] SavedResult part(std::string_view key) const { return {file, values[key]}; }
};

/// Throws InputError for a result of another version of the format.
void requireKnownVersion(const JsonValue& result);

/// With a measured budget tied to its settings, so that it does not stay exact under others. Throws InputError.
[[nodiscard]] ObservedScenario readSavedScenario(const SavedResult& saved);

/// That of its replay, if it has one. Throws InputError.
[[nodiscard]] std::optional<WorkloadSettings> readSavedWorkload(const SavedResult& saved);

/// The same fault, with the name of the file.
[[nodiscard]] InputError inSavedFile(const JsonDocument& file, const InputError& error);

} // namespace kvatlas
