#include "commands.h"
#include "devices.h"
#include "document/document.h"
#include "output.h"
#include "pipeline/inspect.h"
#include "progress_line.h"
#include "source/arguments.h"

namespace kvatlas::cli {
namespace {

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
    const AllocateOptions allocation(words);
    const auto result = std::make_shared<const Result>(
        resultOn(openArguments(words, processEnvironment()), allocation.device, allocation.verify));
    return output.deliver(result, worstSeverity(*result));
}

} // namespace kvatlas::cli
