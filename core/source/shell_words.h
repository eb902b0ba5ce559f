#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kvatlas {

/// With the quotes, dashes and spaces of web pages and word processors turned back into those that were typed.
[[nodiscard]] std::string withoutTypesetting(std::string_view text);

/// Splits as a shell would, but expands and runs nothing. Takes text as it is pasted: continuations, comments, CRLF,
/// and the curly quotes and long dashes of web pages. Throws InputError for a quote that is not closed.
[[nodiscard]] std::vector<std::string> splitWords(std::string_view text);

/// The word in a form that a shell, and splitWords, read back as that one word.
[[nodiscard]] std::string quoteWord(std::string_view word);

} // namespace kvatlas
