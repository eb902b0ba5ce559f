#pragma once

#include "plan/scenario.h"

namespace kvatlas {

/// A change to a command line: drop these flags and variables, set these variables, append these words.
struct CommandEdit {
    std::vector<std::string> remove; ///< As the command spells them, without their values.
    Environment environment;
    std::vector<std::string> flags; ///< The engine's, and kvatlas's own.

    friend bool operator==(const CommandEdit&, const CommandEdit&) = default;
};

/// Throws InputError.
[[nodiscard]] Scenario edited(Scenario scenario, const CommandEdit& edit);

/// What to add to the command, ready to paste. It leaves out the options that only keep kvatlas's books.
[[nodiscard]] std::string addedText(const CommandEdit& edit);

/// "--block-size 16 without --enforce-eager". An edit that only removes flags begins with `removal`.
[[nodiscard]] std::string editText(const CommandEdit& edit, std::string_view removal = "leaving out");

/// How its flags spell one, given its full name; once for each spelling.
[[nodiscard]] std::vector<std::string> spellingsOf(const Scenario& scenario, std::string_view name);

} // namespace kvatlas
