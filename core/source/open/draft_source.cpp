#include "source/open/draft_source.h"

#include "engines/engines.h"
#include "source/open/model_source.h"
#include "source/shell_words.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas {

void loadDraft(Scenario& scenario, DraftSearch search) {
    const std::optional<ModelReference> draft = flagsOf(scenario).draftModel(scenario.flags);
    if (!draft || (scenario.draft && scenario.draft->name == draft->name))
        return;
    const std::filesystem::path path = withHomeFolder(draft->name);
    std::error_code ignored;
    const bool isHere = std::filesystem::exists(path, ignored);
    // The flags may come from someone else's file, which must not pull any other file into a report.
    if (isHere
            ? !std::filesystem::is_regular_file(path.filename() == "config.json" ? path : path / "config.json", ignored)
            : search == DraftSearch::Files)
        return;
    try {
        Scenario loaded;
        loadModel(loaded, path.string(), draft->revision);
        scenario.draft = DraftSource{draft->name, std::move(loaded.config)};
    } catch (const InputError& error) {
        if (isHere)
            throw;
        const std::string text = fmt::format("The draft model was not found: {}", error.what());
        if (!scenario.notes || std::ranges::find(*scenario.notes, text, &Note::text) == scenario.notes->end())
            scenario.addRemark(text);
    }
}

} // namespace kvatlas
