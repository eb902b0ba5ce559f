#pragma once

#include "source/open/open_source.h"

// From the words of a command line to its sources. Everything here throws InputError.
namespace kvatlas {

/// Opens the sources of a command line, at most `most`, and leaves the words for addArguments: without the sources,
/// --command, --launch and --model, and with the flags of --config in its place. One text gives two sources if --launch
/// is given twice, or if it has a launch for each of the `roles`.
[[nodiscard]] std::vector<OpenedSource> openSources(std::vector<std::string>& words, std::size_t most = 2,
                                                    const std::vector<ServerRole>& roles = {});

/// Adds flags and options, and returns the model if they name one. `environment` does not count for the record of a
/// run, or for a saved file, which stays `saved` only while the words change nothing.
std::optional<std::string> addArguments(OpenedSource& opened, const std::vector<std::string>& words,
                                        const Environment& environment);

/// Opens the one source that a command line names, and adds its arguments, those of a workload too.
[[nodiscard]] OpenedSource openArguments(std::vector<std::string> words, const Environment& environment);

/// Opens pasted text: a source's content, or its name with flags.
[[nodiscard]] OpenedSource openText(const std::string& text, const Environment& environment,
                                    const SourceHints& hints = {});

} // namespace kvatlas
