#pragma once

#include "pipeline/result.h"

namespace kvatlas {

/// The text of `--format json`, which is also the saved file.
[[nodiscard]] std::string saveResult(const Result& result);

struct OpenedSource {
    Scenario scenario;
    std::optional<Result> saved; ///< What a saved file recorded, whatever the rules would give today.
};

/// Opens a model folder, a config.json, a saved file, "sample:NAME", or "-" for standard input. Throws InputError.
[[nodiscard]] OpenedSource openSource(const std::string& source);

/// Opens the source that a command line names, and adds its flags and options. `environment` counts for all but a
/// saved file, which has its own, and which stays `saved` only while the words change nothing. Throws InputError.
[[nodiscard]] OpenedSource openArguments(const std::vector<std::string>& words, const Environment& environment);

} // namespace kvatlas
