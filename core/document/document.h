#pragma once

#include "pipeline/comparison.h"

namespace kvatlas {

/// The text of `--format json`, which is also the saved file.
[[nodiscard]] std::string saveResult(const Result& result);
/// Both results, and the explanation beside them.
[[nodiscard]] std::string saveComparison(const Comparison& comparison);

struct OpenedSource {
    Scenario scenario;
    std::optional<Result> saved;       ///< What a saved file recorded, whatever the rules would give today.
    std::optional<Result> savedBefore; ///< The earlier side of a saved comparison; `saved` is the later.
};

/// Opens a model folder, a config.json, a saved file, "sample:NAME", or "-" for standard input. Throws InputError.
[[nodiscard]] OpenedSource openSource(const std::string& source);

/// Adds flags and options, and returns the model if they name one. `environment` counts for all but a saved file,
/// which has its own, and which stays `saved` only while the words change nothing. Throws InputError.
std::optional<std::string> addArguments(OpenedSource& opened, const std::vector<std::string>& words,
                                        const Environment& environment);

/// Opens the source that a command line names, and adds its arguments.
[[nodiscard]] OpenedSource openArguments(const std::vector<std::string>& words, const Environment& environment);

/// The words of --before and --after.
struct SideWords {
    std::vector<std::string> before;
    std::vector<std::string> after;
    bool areGiven = false;
};

[[nodiscard]] SideWords takeSideWords(std::vector<std::string>& words);

/// The words name two sources, one for both sides, or a saved comparison. Their flags count for both sides.
[[nodiscard]] Comparison openComparison(std::vector<std::string> words, const SideWords& sides,
                                        const Environment& environment);

} // namespace kvatlas
