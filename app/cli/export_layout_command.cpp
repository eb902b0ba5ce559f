#include "base/files.h"
#include "commands.h"
#include "document/answers.h"
#include "document/proposal_file.h"
#include "pipeline/proposal/export_layout.h"
#include "source/arguments.h"
#include "source/open/open_arguments.h"
#include "source/options/options.h"

namespace kvatlas::cli {

ExitStatus runExportLayout(Words words) {
    const std::optional<std::string> file = takeOption(words, Option::ResourceOutput);
    const Result result = resultOf(openArguments(std::move(words), processEnvironment()));
    Scenario scenario = result.scenario;
    scenario.proposal = exportLayout(result);
    const std::string text = proposalFile(std::move(scenario), result.observation);
    if (file && file != "-") {
        refuseToReplaceInput(*file);
        writeFile(*file, text);
        std::fprintf(stderr, "Wrote %s\n", file->c_str());
    } else {
        writeStandardOutput(text);
    }
    return ExitStatus::Done;
}

} // namespace kvatlas::cli
