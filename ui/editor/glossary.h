#pragma once

#include "figure/scene/theme.h"
#include "pipeline/proposal/proposal_terms.h"
#include "ui/widgets/completion_list.h"

namespace kvatlas {

/// The words of the proposals' language, with the values that they have in the present plan.
class Glossary {
public:
    Glossary() : m_keys(proposalKeys()) {}

    /// The values come from the engine's own plan, so an edit of the steps does not work them out again.
    void follow(const Result& result);

    /// Null unless a key or a name is at that place in the text.
    [[nodiscard]] const ProposalTerm* termAt(const QString& text, qsizetype at) const;
    /// Unless `isAsked`, a word must have been begun.
    [[nodiscard]] CompletionOffer completionsAt(const QString& text, qsizetype at, bool isAsked) const;
    /// One line of plain text.
    [[nodiscard]] QString describe(const ProposalTerm& term) const;
    /// All of them, as markup.
    [[nodiscard]] QString reference(Theme theme) const;

private:
    [[nodiscard]] QList<Completion> keyCompletions(const QString& ending) const;

    std::vector<ProposalTerm> m_keys;
    std::vector<ProposalTerm> m_names;
    std::string m_command; ///< Gives the plan that the names' values are of, with the next.
    ModelConfig m_config;
};

} // namespace kvatlas
