#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Small steps of reading text, in ASCII whatever the locale.
namespace kvatlas::scan {

inline constexpr std::string_view blanks = " \t\r\n";
inline constexpr std::size_t nowhere = std::string_view::npos;

[[nodiscard]] constexpr bool isDigit(char letter) {
    return letter >= '0' && letter <= '9';
}

[[nodiscard]] constexpr bool isLetter(char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}

[[nodiscard]] constexpr bool isNameLetter(char letter) {
    return isLetter(letter) || isDigit(letter) || letter == '_';
}

[[nodiscard]] constexpr bool holds(std::string_view text, std::string_view part) {
    return text.find(part) != nowhere;
}

[[nodiscard]] inline bool holdsAny(std::string_view text, std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts, [&](std::string_view part) { return holds(text, part); });
}

/// As a whole word, or several: not as a part of a longer name.
[[nodiscard]] constexpr bool holdsWord(std::string_view text, std::string_view words) {
    for (std::size_t at = text.find(words); at != nowhere && !words.empty(); at = text.find(words, at + 1)) {
        const std::size_t end = at + words.size();
        if ((at == 0 || !isNameLetter(words.front()) || !isNameLetter(text[at - 1])) &&
            (end == text.size() || !isNameLetter(words.back()) || !isNameLetter(text[end])))
            return true;
    }
    return false;
}

[[nodiscard]] inline bool isAmong(std::string_view word, std::initializer_list<std::string_view> words) {
    return std::ranges::find(words, word) != words.end();
}

/// The text from `at` on; empty if that is past its end.
[[nodiscard]] constexpr std::string_view from(std::string_view text, std::size_t at) {
    return text.substr(std::min(at, text.size()));
}

/// What follows the first `mark`; empty if there is none.
[[nodiscard]] constexpr std::string_view after(std::string_view text, std::string_view mark) {
    return holds(text, mark) ? text.substr(text.find(mark) + mark.size()) : std::string_view();
}

[[nodiscard]] constexpr std::string_view firstLine(std::string_view text) {
    return text.substr(0, text.find('\n'));
}

/// The longest start of the text whose letters all pass.
[[nodiscard]] constexpr std::string_view leading(std::string_view text, bool (*passes)(char)) {
    return {text.begin(), std::ranges::find_if_not(text, passes)};
}

[[nodiscard]] constexpr std::string_view trimmed(std::string_view text) {
    text = from(text, text.find_first_not_of(blanks));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

[[nodiscard]] constexpr std::string_view baseName(std::string_view path) {
    return path.substr(path.rfind('/') + 1);
}

[[nodiscard]] inline std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> parts;
    for (; !text.empty(); text = from(text, parts.back().size() + 1))
        parts.push_back(text.substr(0, text.find(separator)));
    return parts;
}

[[nodiscard]] inline std::string replaced(std::string_view text, std::string_view old, std::string_view now) {
    std::string result;
    for (std::size_t at = text.find(old); at != nowhere; at = text.find(old)) {
        result.append(text.substr(0, at)).append(now);
        text.remove_prefix(at + old.size());
    }
    return result.append(text);
}

[[nodiscard]] inline std::string lowered(std::string_view text) {
    std::string result(text);
    for (char& letter : result)
        letter = isLetter(letter) ? static_cast<char>(letter | 0x20) : letter;
    return result;
}

[[nodiscard]] inline std::string uppered(std::string_view text) {
    std::string result(text);
    for (char& letter : result)
        letter = isLetter(letter) ? static_cast<char>(letter & ~0x20) : letter;
    return result;
}

/// What the `{}` of `form` stand for, if the text begins in that form. A last `{}` takes all that is left.
[[nodiscard]] inline std::optional<std::vector<std::string>> matchForm(std::string_view text, std::string_view form) {
    std::vector<std::string> values;
    std::string_view literal = form.substr(0, form.find("{}"));
    if (!text.starts_with(literal))
        return std::nullopt;
    text.remove_prefix(literal.size());
    while (literal.size() < form.size()) {
        form.remove_prefix(literal.size() + 2);
        literal = form.substr(0, form.find("{}"));
        const std::size_t end = literal.empty() ? text.size() : text.find(literal);
        if (end == nowhere)
            return std::nullopt;
        values.emplace_back(trimmed(text.substr(0, end)));
        text.remove_prefix(end + literal.size());
    }
    return values;
}

} // namespace kvatlas::scan
