#pragma once

#include "ui/widgets/completion_list.h"

#include <QHash>

namespace kvatlas {

/// What may follow in a command for one release: its flags, their values, its variables, and our own options.
class FlagCompleter {
public:
    /// It offers nothing for a release that does not exist.
    explicit FlagCompleter(const std::string& release);

    /// For the text up to the cursor. Unless `isAsked`, a flag must have been begun.
    [[nodiscard]] CompletionOffer after(const QString& text, bool isAsked) const;

private:
    void addOwnOptions();

    QList<Completion> m_flags; ///< Those that people tune come first.
    QList<Completion> m_variables;
    QHash<QString, QList<Completion>> m_values; ///< For each name that takes one.
};

} // namespace kvatlas
