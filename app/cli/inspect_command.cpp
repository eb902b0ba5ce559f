#include "base/text.h"
#include "commands.h"
#include "devices.h"
#include "document/document.h"
#include "output.h"
#include "pipeline/inspect.h"
#include "source/arguments.h"
#include "source/options.h"

#include <algorithm>
#include <fmt/core.h>
#include <unistd.h>

namespace kvatlas::cli {
namespace {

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

Result resultOn(OpenedSource opened, const std::optional<std::string>& deviceId, bool verify) {
    if (!deviceId)
        return resultOf(std::move(opened));
    opened.scenario.rank = opened.scenario.rank.value_or(0);
    // Bad input is reported as such even where there is no device.
    const Scenario scenario = inspect(opened.scenario).scenario;
    const std::unique_ptr<Device> device = openDevice(*deviceId);
    ProgressLine line;
    return inspectOn(scenario, *device, verify, [&](const Progress& progress) { line.show(progress); });
}

} // namespace

ExitStatus runInspect(Words words) {
    const Output output(words);
    const std::optional<std::string> deviceId = takeOption(words, "--allocate");
    const bool verify = takeSwitch(words, "--verify");
    if (verify && !deviceId)
        throw InputError("--verify needs real memory: add --allocate host or --allocate cuda");

    const auto result =
        std::make_shared<const Result>(resultOn(openArguments(words, processEnvironment()), deviceId, verify));
    return output.deliver(result, worstSeverity(*result));
}

} // namespace kvatlas::cli
