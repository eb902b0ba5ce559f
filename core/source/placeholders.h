#pragma once

#include "plan/scenario.h"

// What a pasted command leaves to be filled in: $VARIABLES, `commands`, <placeholders> and {{ templates }}.
namespace kvatlas {

/// The first one in the word; empty if it has none.
[[nodiscard]] std::string_view findPlaceholder(std::string_view word);

/// A placeholder that carries the reason why its value is not known: ${NAME!reason}, which no shell would expand.
/// Without a reason, it is for a variable that nothing sets.
[[nodiscard]] std::string unsureValue(std::string_view name, std::string_view reason);

/// The same for what may or may not add the flags that `text` holds. Their values are not kept.
[[nodiscard]] std::string unsureFlags(std::string_view name, std::string_view text);

/// A placeholder, taken apart.
struct OpenValue {
    explicit OpenValue(std::string_view placeholder);

    std::string name; ///< As people write it: "$TP".
    std::string reason;
    std::vector<std::string> flags; ///< Of unsureFlags, which has no `reason`.
    bool isTemplate = false;

    /// Whether it is named like a list of flags, as "$@" and $EXTRA_ARGS are.
    [[nodiscard]] bool standsForFlags() const;
};

/// What --assume calls it: "TP" for ${TP}, "@" for "$@", "cat" for $(cat flags).
[[nodiscard]] std::string assumedName(std::string_view placeholder);

/// The names of the flags in a text, once each.
[[nodiscard]] std::vector<std::string> flagNamesIn(std::string_view text);

/// In a JSON value, puts quotes round those that stand for a number, so that the rest can be read.
[[nodiscard]] std::string quotePlaceholders(std::string_view json);

/// Throws InputError, naming it, for one whose value a plan depends on.
void refusePlaceholders(const Scenario& scenario);

} // namespace kvatlas
