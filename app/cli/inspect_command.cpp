#include "base/files.h"
#include "base/text.h"
#include "commands.h"
#include "devices.h"
#include "document/document.h"
#include "gui_program.h"
#include "pipeline/inspect.h"
#include "report/reports.h"
#include "source/arguments.h"
#include "source/options.h"

#include <algorithm>
#include <cstdlib>
#include <fmt/core.h>
#include <unistd.h>

namespace kvatlas::cli {
namespace {

enum class Format { Text, Json, Html, Png };

constexpr Names<4> namesOf(Format /*tag*/) {
    return {"text", "json", "html", "png"};
}

struct Destination {
    std::optional<std::string> path; ///< None for standard output.
    Format format = Format::Text;
};

std::optional<Format> formatOfExtension(const std::filesystem::path& path) {
    std::string name = path.extension().string().erase(0, 1);
    std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
    return fromName<Format>(name == "txt" ? "text" : name == "htm" ? "html" : name);
}

/// A file's extension decides its format, and --format that of the rest.
std::vector<Destination> takeDestinations(Words& words) {
    std::optional<Format> chosen;
    if (const auto name = takeOption(words, "--format")) {
        chosen = fromName<Format>(*name);
        if (!chosen)
            throw badOptionValue("--format", *name, "text, json, html or png");
    }
    std::vector<Destination> destinations;
    for (std::string& path : takeOptions(words, "-o")) {
        const std::optional<Format> implied = formatOfExtension(path);
        if (path == "-")
            destinations.push_back({std::nullopt, chosen.value_or(Format::Text)});
        else if (implied || chosen)
            destinations.push_back({std::move(path), implied ? *implied : *chosen});
        else
            throw badOptionValue("-o", path, "a name that ends in .txt, .json, .html or .png, or a --format");
    }
    // `--format json -o report.html` asks for both.
    const bool isServed = std::ranges::count(destinations, chosen, &Destination::format) > 0;
    if (destinations.empty() || (chosen && !isServed))
        destinations.push_back({std::nullopt, chosen.value_or(Format::Text)});
    if (!destinations.back().path && destinations.back().format == Format::Png && isatty(STDOUT_FILENO) != 0)
        throw InputError("--format png needs -o FILE, or standard output redirected");
    return destinations;
}

std::optional<Severity> takeThreshold(Words& words) {
    const std::optional<std::string> name = takeOption(words, "--fail-on");
    if (name && *name != "error" && *name != "warning")
        throw badOptionValue("--fail-on", *name, "error or warning");
    return name ? fromName<Severity>(*name) : std::nullopt;
}

bool takesColour(int descriptor) {
    const char* terminal = std::getenv("TERM");
    return isatty(descriptor) != 0 && std::getenv("NO_COLOR") == nullptr && terminal != nullptr &&
           std::string_view(terminal) != "dumb";
}

/// One line on standard error that rewrites itself, when that is a terminal.
class ProgressLine {
public:
    ProgressLine() = default;
    ProgressLine(const ProgressLine&) = delete;
    ProgressLine& operator=(const ProgressLine&) = delete;
    ~ProgressLine() { std::fprintf(stderr, "%*s%s", static_cast<int>(m_width), "", m_width > 0 ? "\r" : ""); }

    void show(const Progress& progress) {
        if (!m_isTerminal)
            return;
        const std::string text =
            fmt::format("{} {} of {}", progress.phase, toText(progress.done), toText(progress.total));
        m_width = std::max(m_width, text.size());
        std::fprintf(stderr, "%-*s\r", static_cast<int>(m_width), text.c_str());
    }

private:
    bool m_isTerminal = isatty(STDERR_FILENO) != 0;
    std::size_t m_width = 0;
};

std::string render(const Result& result, const Destination& destination) {
    switch (destination.format) {
    case Format::Json:
        return saveResult(result);
    case Format::Html:
        return htmlReport(result);
    case Format::Png:
        return renderWithGui("png", saveResult(result));
    case Format::Text:
        break;
    }
    return textReport(result, !destination.path && takesColour(STDOUT_FILENO));
}

Result resultOf(OpenedSource opened, const std::optional<std::string>& deviceId, bool verify) {
    opened.scenario.rank = opened.scenario.rank.value_or(0);
    if (!deviceId)
        return opened.saved ? std::move(*opened.saved) : inspect(opened.scenario);
    // Bad input is reported as such even where there is no device.
    const Scenario scenario = inspect(opened.scenario).scenario;
    const std::unique_ptr<Device> device = openDevice(*deviceId);
    ProgressLine line;
    return inspectOn(scenario, *device, verify, [&](const Progress& progress) { line.show(progress); });
}

} // namespace

ExitStatus runInspect(Words words) {
    const std::vector<Destination> destinations = takeDestinations(words);
    const std::optional<Severity> threshold = takeThreshold(words);
    const std::optional<std::string> deviceId = takeOption(words, "--allocate");
    const bool verify = takeSwitch(words, "--verify");
    if (verify && !deviceId)
        throw InputError("--verify needs real memory: add --allocate host or --allocate cuda");

    const Result result = resultOf(openArguments(words, processEnvironment()), deviceId, verify);
    for (const Destination& destination : destinations) {
        const std::string content = render(result, destination);
        if (destination.path) {
            writeFile(*destination.path, content);
            std::fprintf(stderr, "Wrote %s\n", destination.path->c_str());
        } else {
            writeStandardOutput(content);
        }
    }
    return threshold && worstSeverity(result) >= *threshold ? ExitStatus::FindingAtThreshold : ExitStatus::Done;
}

} // namespace kvatlas::cli
