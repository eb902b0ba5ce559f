#include "output.h"

#include "base/files.h"
#include "base/scan.h"
#include "gui_program.h"
#include "source/options.h"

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
Words renderOptions(const Reported& reported) {
    const auto* advice = std::get_if<Advice>(&reported);
    if (advice == nullptr)
        return {};
    if (!advice->targetRequests)
        return {"--advise"};
    return {"--advise", "--target-requests", std::to_string(*advice->targetRequests)};
}

} // namespace

Output::Output(Words& words) {
    const auto chosen = takeNamed<Format>(words, "--format", "text, json, md, csv, svg, html, png or pdf");
    // A file's extension decides its format, and --format that of the rest.
    for (std::string& path : takeOptions(words, "-o")) {
        const std::optional<Format> implied = formatOfExtension(path);
        if (path == "-")
            m_destinations.push_back({std::nullopt, chosen.value_or(Format::Text)});
        else if (implied || chosen)
            m_destinations.push_back({std::move(path), implied ? *implied : *chosen});
        else
            throw badOptionValue(
                "-o", path, "a name that ends in .txt, .json, .md, .csv, .svg, .html, .png or .pdf, or a --format");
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

    if (const std::optional<std::string> name = takeOption(words, "--fail-on")) {
        m_threshold = fromName<Severity>(*name);
        if (m_threshold.value_or(Severity::Info) == Severity::Info)
            throw badOptionValue("--fail-on", *name, "error or warning");
    }
}

ExitStatus Output::deliver(const Reported& reported, Severity worst) const {
    for (const auto& [path, format] : m_destinations) {
        const std::string content =
            isPainted(format)
                ? renderWithGui(nameOf(format), writeReport(reported, Format::Json), renderOptions(reported))
                : writeReport(reported, format, !path && takesColour(STDOUT_FILENO));
        if (path) {
            writeFile(*path, content);
            std::fprintf(stderr, "Wrote %s\n", path->c_str());
        } else {
            writeStandardOutput(content);
        }
    }
    return m_threshold && worst >= *m_threshold ? ExitStatus::FindingAtThreshold : ExitStatus::Done;
}

} // namespace kvatlas::cli
