#include "pipeline/result.h"

#include "source/arguments.h"

namespace kvatlas {

std::string commandLine(const Result& result, std::string_view command) {
    return commandLine(result.scenario, result.observation, command);
}

const Finding* firstFinding(const Result& result, std::string_view rule) {
    const auto found = std::ranges::find(result.review.findings, rule, &Finding::rule);
    return found == result.review.findings.end() ? nullptr : &*found;
}

std::vector<std::string> caveatsIn(const std::vector<Note>& notes) {
    std::vector<std::string> texts;
    for (const Note& note : notes) {
        if (note.kind == NoteKind::Unmodelled)
            texts.push_back(note.text);
    }
    return texts;
}

} // namespace kvatlas
