#pragma once

#include "commands.h"
#include "pipeline/verdict/gates.h"
#include "report/formats.h"

namespace kvatlas::cli {

/// Where a command's reports go, and the gates that fail it.
class Output {
public:
    /// Takes --format, -o, the report's options and the gates from the words. Throws InputError.
    explicit Output(Words& words);

    /// Once the sources are open, and before any long work: throws unless every file may be written.
    void checkDestinations() const;

    /// Throws OutputError.
    [[nodiscard]] ExitStatus deliver(const Reported& reported) const;

private:
    struct Destination {
        std::optional<std::string> path; ///< None for standard output.
        Format format = Format::Text;
    };

    ReportOptions m_options; ///< First, since a note may look like any option.
    std::vector<Destination> m_destinations;
    Gates m_gates;
};

} // namespace kvatlas::cli
