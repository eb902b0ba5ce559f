#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kvatlas {

/// Without a terminal's escape sequences.
[[nodiscard]] std::string withoutColours(std::string_view text);

/// With the quotes, dashes and spaces of web pages and word processors turned back into those that were typed, and
/// without colours.
[[nodiscard]] std::string withoutTypesetting(std::string_view text);

/// Splits pasted text into a shell's words. Nothing is expanded or run, and operators such as ; and > are plain text.
/// Throws InputError for a quote that is not closed.
[[nodiscard]] std::vector<std::string> splitWords(std::string_view text);

/// The word in a form that a shell, and splitWords, read back as that one word.
[[nodiscard]] std::string quoteWord(std::string_view word);

/// Expands `~/`, for a path that no shell has seen: one within JSON, or in a saved file.
[[nodiscard]] std::string withHomeFolder(const std::string& path);

} // namespace kvatlas
