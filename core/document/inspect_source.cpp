#include "document/answers.h"
#include "document/document.h"
#include "pipeline/inspect.h"
#include "pipeline/reconcile/reconcile.h"
#include "pipeline/transfer/transfer.h"
#include "source/open/open_arguments.h"

namespace kvatlas {

Result resultOf(OpenedSource opened) {
    opened.scenario.rank = opened.scenario.rank.value_or(0);
    return opened.saved ? readSavedResult(*opened.saved) : inspect(opened.scenario, opened.observation);
}

void closeExcerpt(OpenedSource& opened, const std::vector<std::string>& words) try {
    const std::optional<StartupLog>& log = opened.observation.log;
    const bool isOpenServer = opened.observation.server && opened.observation.server->isOpen;
    if (!log || opened.saved || (!isOpenServer && (!log->isBudgetImplied || log->statesFlags)))
        return;
    OpenedSource run = opened;
    addArguments(run, words, {});
    completeLoggedSetup(run.scenario, run.observation);
    if (run.observation.log) {
        run.observation.log->statesFlags = true;
        if (run.observation.server)
            run.observation.server->isOpen = false;
        opened = std::move(run);
    }
} catch (const InputError&) { // NOLINT(bugprone-empty-catch): the words may be another engine's, and are checked later
}

Result inspectOpened(OpenedSource opened) {
    const bool isSaved = opened.saved.has_value();
    Result result = resultOf(std::move(opened));
    if (isSaved)
        return result;
    return withAskedTransfer(std::move(result));
}

Result inspectSource(std::vector<std::string> words, const Environment& environment) {
    return inspectOpened(openArguments(std::move(words), environment));
}

} // namespace kvatlas
