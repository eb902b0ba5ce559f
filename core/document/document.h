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

} // namespace kvatlas
