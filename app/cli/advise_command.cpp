#include "commands.h"
#include "document/answers.h"
#include "output.h"
#include "progress_line.h"
#include "source/arguments.h"
#include "source/open/open_arguments.h"

namespace kvatlas::cli {

ExitStatus runAdvise(Words words) {
    const Output output(words);
    const std::optional<Count> target = takeTargetRequests(words);
    const std::optional<WorkloadSettings> given = takeWorkload(words);
    if (target && given)
        throw InputError("--target-requests counts requests of one length, so it cannot go with a workload");
    OpenedSource opened = openArguments(std::move(words), processEnvironment());
    output.checkDestinations();
    const bool replays = !target && (given || opened.workload);
    const auto result = std::make_shared<const Result>(
        replays ? replayedResultOf(std::move(opened), given, {}, ProgressLine().counter())
                : resultOf(std::move(opened)));
    const Advice advice = advise(result, target, ProgressLine().counter());
    return output.deliver(advice);
}

} // namespace kvatlas::cli
