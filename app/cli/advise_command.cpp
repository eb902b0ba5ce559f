#include "commands.h"
#include "document/document.h"
#include "output.h"
#include "pipeline/inspect.h"
#include "source/arguments.h"

namespace kvatlas::cli {

ExitStatus runAdvise(Words words) {
    const Output output(words);
    const std::optional<Count> target = takeTargetRequests(words);
    OpenedSource opened = openArguments(words, processEnvironment());
    opened.scenario.rank = opened.scenario.rank.value_or(0);
    const auto result =
        std::make_shared<const Result>(opened.saved ? std::move(*opened.saved) : inspect(opened.scenario));
    return output.deliver(advise(result, target), worstSeverity(*result));
}

} // namespace kvatlas::cli
