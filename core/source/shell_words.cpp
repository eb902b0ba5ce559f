#include "source/shell_words.h"

#include "base/scan.h"
#include "source/shell_lexer.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fmt/core.h>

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

} // namespace

std::string withoutColours(std::string_view text) {
    std::string plain;
    for (std::size_t at = text.find("\x1B["); at != scan::nowhere; at = text.find("\x1B[")) {
        plain += text.substr(0, at);
        text = scan::from(text, std::min(text.find_first_not_of("0123456789;?", at + 2), text.size()) + 1);
    }
    return plain.append(text);
}

std::string withoutTypesetting(std::string_view text) {
    std::string plain = withoutColours(text);
    for (const Replacement& replacement : typesetting)
        plain = scan::replaced(plain, replacement.typeset, replacement.plain);
    return plain;
}

std::vector<std::string> splitWords(std::string_view text) {
    const std::string plain = withoutTypesetting(text);
    std::vector<std::string> words;
    bool isInWord = false;
    ShellLexer lexer(plain);
    while (const std::optional<ShellToken> token = lexer.next()) {
        const bool isBlank = token->kind == ShellToken::Kind::Space || token->kind == ShellToken::Kind::Newline;
        if (!isBlank && !isInWord)
            words.emplace_back();
        if (!isBlank)
            words.back() += token->text;
        isInWord = !isBlank;
    }
    return words;
}

std::string quoteWord(std::string_view word) {
    // A report names what lies in the home folder so, and within quotes the shell would not know it.
    if (word.starts_with("~/") && word.size() > 2)
        return "~/" + quoteWord(word.substr(2));
    const auto isPlain = [](char letter) {
        return scan::isNameLetter(letter) || std::string_view("-./:=,@%+").find(letter) != scan::nowhere;
    };
    if (!word.empty() && std::ranges::all_of(word, isPlain))
        return std::string(word);
    return fmt::format("'{}'", scan::replaced(word, "'", "'\\''"));
}

std::string withHomeFolder(const std::string& path) {
    const char* home = std::getenv("HOME");
    return home != nullptr && path.starts_with("~/") ? home + path.substr(1) : path;
}

} // namespace kvatlas
