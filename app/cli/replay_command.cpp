#include "commands.h"
#include "document/answers.h"
#include "output.h"
#include "pipeline/replay/replay_result.h"
#include "progress_line.h"
#include "source/arguments.h"
#include "source/open/open_arguments.h"

namespace kvatlas::cli {

ExitStatus runReplay(Words words) {
    const Output output(words);
    const ReplayExtras extras = takeReplayExtras(words);
    const std::optional<WorkloadSettings> given = takeWorkload(words);
    OpenedSource opened = openArguments(std::move(words), processEnvironment());
    output.checkDestinations();
    const auto result =
        std::make_shared<const Result>(replayedResultOf(std::move(opened), given, extras, ProgressLine().counter()));
    return output.deliver(result);
}

} // namespace kvatlas::cli
