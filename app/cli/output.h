#pragma once

#include "commands.h"
#include "report/formats.h"

namespace kvatlas::cli {

/// Where a command's reports go, and which findings fail it.
class Output {
public:
    /// Takes --format, -o and --fail-on from the words. Throws InputError.
    explicit Output(Words& words);

    /// Throws OutputError.
    [[nodiscard]] ExitStatus deliver(const Reported& reported, Severity worst) const;

private:
    struct Destination {
        std::optional<std::string> path; ///< None for standard output.
        Format format = Format::Text;
    };

    std::vector<Destination> m_destinations;
    std::optional<Severity> m_threshold;
};

} // namespace kvatlas::cli
