#include "commands.h"
#include "devices.h"
#include "document/answers.h"
#include "interrupts.h"
#include "output.h"
#include "pipeline/inspect.h"
#include "progress_line.h"
#include "sites.h"
#include "source/arguments.h"
#include "source/device_names.h"
#include "source/open/open_arguments.h"
#include "source/options/options.h"

#include <fcntl.h>

namespace kvatlas::cli {
namespace {

void holdUntilReleased(CacheSite& site, const Result& result, bool isInputSpent) {
    Release release(!isInputSpent);
    // Whoever reads the report from a pipe must see its end now.
    const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(nowhere, STDOUT_FILENO);
    close(nowhere);
    std::fprintf(stderr, "Holding %s on %s; %s releases it.\n", toText(result.map.allocatedBytes()).c_str(),
                 site.describe().id.c_str(), release.watchesInput() ? "Enter or Ctrl+C" : "Ctrl+C or kill");
    try {
        while (!release.comesWithin(std::chrono::seconds(1)))
            site.confirmHold();
    } catch (const DeviceError& error) {
        // Ctrl+C reaches a prefix's program too.
        if (!release.comesWithin({}))
            throw DeviceError(fmt::format("the held memory is lost: {}", error.what()));
    }
}

} // namespace

ExitStatus runInspect(Words words) {
    const Output output(words);
    const AllocateOptions allocation(words);
    const std::string via = takeOption(words, Option::Via).value_or("");
    const bool hold = takeSwitch(words, Option::Hold);
    if (!allocation.device && (hold || !via.empty()))
        throw InputError(fmt::format("{} needs real memory: add --allocate", hold ? "--hold" : "--via"));
    OpenedSource opened = openArguments(words, processEnvironment());
    output.checkDestinations();
    if (!allocation.device)
        return output.deliver(std::make_shared<const Result>(inspectOpened(std::move(opened))));

    opened.scenario.rank = opened.scenario.rank.value_or(0);
    const ObservedScenario asked{std::move(opened.scenario), std::move(opened.observation)};
    std::optional<ProgressLine> line(std::in_place);
    const ProgressSink show = [&](const Progress& progress) { line->show(progress); };
    std::unique_ptr<CacheSite> site = openSite(*allocation.device, via, asked, show);
    const auto result = std::make_shared<const Result>(
        inspectOn(onAttachedCard(asked, site->describe()), *site, allocation.verify, show));
    line.emplace(); // Wipes it.
    if (!hold)
        site.reset();
    const ExitStatus status = output.deliver(result);
    if (hold) {
        holdUntilReleased(*site, *result, std::ranges::count(words, "-") > 0);
        site.reset();
        std::fputs("Released.\n", stderr);
    }
    return status;
}

} // namespace kvatlas::cli
