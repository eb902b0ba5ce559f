#pragma once

#include <string>
#include <string_view>
#include <vector>

// Breaking code into printable lines that still run when they are pasted.
namespace kvatlas {

/// For a command whose words are bare or in single quotes.
[[nodiscard]] std::vector<std::string> shellLines(std::string_view command, std::size_t columns);

[[nodiscard]] std::vector<std::string> pythonLines(std::string_view code, std::size_t columns);

/// For JSON with comments. A string that is longer than a line stays whole.
[[nodiscard]] std::vector<std::string> jsonLines(std::string_view text, std::size_t columns);

} // namespace kvatlas
