#include "output.h"

#include "base/files.h"
#include "base/scan.h"
#include "base/text.h"
#include "figure/scene/typeset.h"
#include "gui_program.h"
#include "report/tailoring.h"
#include "source/options/options.h"

#include <cstdlib>
#include <fmt/core.h>
#include <unistd.h>

namespace kvatlas::cli {
namespace {

std::optional<Format> formatOfExtension(const std::filesystem::path& path) {
    const std::string name = scan::lowered(scan::from(path.extension().string(), 1));
    return fromName<Format>(name == "txt" ? "text" : name == "htm" ? "html" : name == "markdown" ? "md" : name);
}

bool takesColour(int descriptor) {
    const char* terminal = std::getenv("TERM");
    return isatty(descriptor) != 0 && std::getenv("NO_COLOR") == nullptr && terminal != nullptr &&
           std::string_view(terminal) != "dumb";
}

/// A saved file holds the result; the advice on it is sought again where it is drawn.
std::string painted(const Reported& reported, Format format, const ReportOptions& options) {
    Words words = reportWords(options);
    if (const auto* advice = std::get_if<Advice>(&reported)) {
        words.emplace_back("--advise");
        if (advice->targetRequests)
            words.insert(words.end(), {"--target-requests", std::to_string(*advice->targetRequests)});
    }
    return renderWithGui(nameOf(format), savedText(reported), words);
}

std::vector<std::string> failuresOf(const Gates& gates, const Reported& reported) {
    if (const auto* comparison = std::get_if<Comparison>(&reported))
        return gateFailures(gates, *comparison);
    const auto* advice = std::get_if<Advice>(&reported);
    return gateFailures(gates,
                        advice != nullptr ? *advice->result : *std::get<std::shared_ptr<const Result>>(reported));
}

} // namespace

Output::Output(Words& words) : m_options(takeReportOptions(words)), m_gates(takeGates(words)) {
    const auto chosen = takeNamed<Format>(words, Option::Format);
    // A file's extension decides its format, and --format that of the rest.
    for (std::string& path : takeOptions(words, Option::Output)) {
        const std::optional<Format> implied = formatOfExtension(path);
        if (path == "-")
            m_destinations.push_back({std::nullopt, chosen.value_or(Format::Text)});
        else if (implied || chosen)
            m_destinations.push_back({std::move(path), implied ? *implied : *chosen});
        else
            throw badOptionValue(
                Option::Output, path,
                "a name that ends in .txt, .json, .md, .csv, .svg, .html, .png or .pdf, or a --format");
    }
    // `--format json -o report.html` asks for both.
    const bool isServed = std::ranges::count(m_destinations, chosen, &Destination::format) > 0;
    if (m_destinations.empty() || (chosen && !isServed))
        m_destinations.push_back({std::nullopt, chosen.value_or(Format::Text)});
    for (const Destination& destination : m_destinations) {
        if (!destination.path && isPainted(destination.format) && isatty(STDOUT_FILENO) != 0)
            throw InputError(
                fmt::format("--format {} needs -o FILE, or standard output redirected", nameOf(destination.format)));
    }
}

void Output::checkDestinations() const {
    for (const Destination& destination : m_destinations) {
        if (destination.path) {
            refuseToReplaceInput(*destination.path);
            requireWritable(*destination.path);
        }
    }
}

ExitStatus Output::deliver(const Reported& reported) const {
    checkDestinations();
    // An option that asks for what is not there must fail before any file is written.
    requireFinding(reported, m_options);
    if (!m_options.sections.empty() || m_options.zoom)
        std::ignore = outlineOf(reported, m_options);
    for (const auto& [path, format] : m_destinations) {
        if (!path) {
            writeStandardOutput(isPainted(format)
                                    ? painted(reported, format, m_options)
                                    : writeReport(reported, format, m_options, takesColour(STDOUT_FILENO)));
            continue;
        }
        const ReportFile file = isPainted(format) ? ReportFile{painted(reported, format, m_options)}
                                                  : reportFileAt(*path, reported, format, m_options);
        writeReportFile(*path, file);
        const std::string beside =
            file.pictures.empty() ? "" : fmt::format(", and {} beside it", counted(file.pictures.size(), "picture"));
        std::fprintf(stderr, "Wrote %s%s\n", path->c_str(), beside.c_str());
    }
    const std::vector<std::string> failures = failuresOf(m_gates, reported);
    for (const std::string& failure : failures)
        std::fprintf(stderr, "kvatlas: %s\n", printable(failure).c_str());
    return failures.empty() ? ExitStatus::Done : ExitStatus::GateFailed;
}

} // namespace kvatlas::cli
