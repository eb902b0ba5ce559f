#pragma once

#include "base/scan.h"

// Drivers, images and node labels spell one card in many ways, so their names are compared word by word.
namespace kvatlas {

/// In lower case, with a space on each side of every word.
[[nodiscard]] inline std::string spacedWords(std::string_view text) {
    std::string words = ' ' + scan::lowered(text) + ' ';
    std::ranges::replace_if(words, [](char letter) { return !scan::isLetter(letter) && !scan::isDigit(letter); }, ' ');
    return words;
}

[[nodiscard]] inline bool hasWords(std::string_view spaced, std::string_view words) {
    return scan::holds(spaced, ' ' + std::string(words) + ' ');
}

} // namespace kvatlas
