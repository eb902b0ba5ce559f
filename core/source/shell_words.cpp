#include "source/shell_words.h"

#include "base/errors.h"
#include "base/scan.h"

#include <algorithm>
#include <array>
#include <fmt/core.h>
#include <utility>

namespace kvatlas {
namespace {

struct Replacement {
    std::string_view typeset;
    std::string_view plain;
};

constexpr std::array typesetting = {
    Replacement{"\u201C", "\""}, Replacement{"\u201D", "\""}, Replacement{"\u2018", "'"}, Replacement{"\u2019", "'"},
    Replacement{"\u2013", "--"}, Replacement{"\u2014", "--"}, Replacement{"\u00A0", " "}, Replacement{"\u200B", ""},
    Replacement{"\uFEFF", ""},   Replacement{"\u2011", "-"},  Replacement{"\u2212", "-"}, Replacement{"\u3000", " "},
};

/// Appends the quoted text that `rest` begins with, and returns what follows it.
std::string_view takeQuoted(std::string_view rest, std::string& word) {
    const char quote = rest.front();
    for (std::size_t at = 1; at < rest.size(); ++at) {
        if (rest[at] == quote)
            return rest.substr(at + 1);
        const bool escapes = quote == '"' && rest[at] == '\\' && at + 1 < rest.size() &&
                             std::string_view("\"\\$`").find(rest[at + 1]) != std::string_view::npos;
        word += rest[escapes ? ++at : at];
    }
    // What it opens may be a secret, so the message does not repeat it.
    throw InputError(fmt::format("a {} quote is not closed", quote == '"' ? "double" : "single"));
}

} // namespace

std::string withoutTypesetting(std::string_view text) {
    std::string plain(text);
    for (const Replacement& replacement : typesetting)
        plain = scan::replaced(plain, replacement.typeset, replacement.plain);
    return plain;
}

std::vector<std::string> splitWords(std::string_view text) {
    const std::string plain = withoutTypesetting(text);
    std::vector<std::string> words;
    bool inWord = false;
    const auto word = [&]() -> std::string& {
        if (!std::exchange(inWord, true))
            words.emplace_back();
        return words.back();
    };
    for (std::string_view rest = plain; !rest.empty();) {
        const char first = rest.front();
        if (first == '\'' || first == '"') {
            rest = takeQuoted(rest, word());
        } else if (first == '#' && !inWord) {
            rest.remove_prefix(std::min(rest.find('\n'), rest.size()));
        } else if (first == '\\') {
            // Between words it is a continuation, even once a one-line field has turned its newline into a space.
            const char next = rest.size() > 1 ? rest[1] : '\n';
            const bool continues =
                next == '\n' || next == '\r' || (!inWord && scan::blanks.find(next) != scan::nowhere);
            if (!continues)
                word() += next;
            rest.remove_prefix(std::min<std::size_t>(2, rest.size()));
        } else {
            if (scan::blanks.find(first) == scan::nowhere)
                word() += first;
            else
                inWord = false;
            rest.remove_prefix(1);
        }
    }
    return words;
}

std::string quoteWord(std::string_view word) {
    const auto isPlain = [](char letter) {
        return scan::isNameLetter(letter) || std::string_view("-./:=,@%+").find(letter) != scan::nowhere;
    };
    if (!word.empty() && std::ranges::all_of(word, isPlain))
        return std::string(word);
    return fmt::format("'{}'", scan::replaced(word, "'", "'\\''"));
}

} // namespace kvatlas
