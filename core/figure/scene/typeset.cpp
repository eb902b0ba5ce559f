#include "figure/scene/typeset.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utf8proc.h>

namespace kvatlas {
namespace {

constexpr char32_t replacement = 0xFFFD;

/// Takes one character off the front. A byte that starts none reads as the replacement character.
char32_t takeCharacter(std::string_view& text) {
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t length =
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
    text.remove_prefix(length > 0 ? static_cast<std::size_t>(length) : 1);
    return length > 0 ? static_cast<char32_t>(code) : replacement;
}

bool isUnsafe(char32_t code) {
    const bool reordersText = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    return code < 0x20 || (code >= 0x7F && code < 0xA0) || reordersText || (code >= replacement && code <= 0xFFFF);
}

/// An unsafe character takes the one cell of its replacement.
double cellsOf(char32_t code) {
    return isUnsafe(code) ? 1 : utf8proc_charwidth(static_cast<utf8proc_int32_t>(code));
}

/// Inter's advances from the space to the tilde, in hundredths of an em: the wider of its releases 4.0 beta and 4.1.
constexpr std::array<std::uint8_t, 95> interAdvances = {
    29, 29, 49, 64, 64, 97, 64, 30, 37, 37, 50, 66, 29, 47, 29, 36, 63, 47, 61, 64, 65, 61, 63, 58,
    62, 63, 29, 30, 66, 66, 66, 51, 97, 69, 66, 73, 72, 60, 59, 75, 75, 27, 56, 67, 57, 89, 76, 77,
    64, 77, 64, 64, 65, 75, 69, 99, 69, 68, 63, 37, 36, 37, 47, 46, 50, 57, 63, 56, 63, 59, 37, 61,
    60, 24, 24, 55, 24, 87, 59, 60, 61, 61, 38, 53, 37, 59, 56, 82, 54, 56, 55, 42, 33, 42, 66};

double emsOf(char32_t code) {
    constexpr std::u32string_view narrow = U"·‹›‘’";
    constexpr std::u32string_view middling = U"×÷±≈≤≥−–µ•‖“”";
    // Inter's digits differ, but a row of numbered cells must have room for all its numbers or for none.
    if (code >= '0' && code <= '9')
        return 0.635;
    if (code >= ' ' && code <= '~')
        return interAdvances[code - ' '] / 100.0;
    if (narrow.find(code) != std::u32string_view::npos)
        return 0.38;
    if (middling.find(code) != std::u32string_view::npos)
        return 0.66;
    return code == U'…' ? 0.86 : std::min(cellsOf(code), 1.0);
}

auto pixelsIn(Font font) {
    return [font, em = font.pixels()](char32_t code) {
        if (font.mono)
            return 0.605 * cellsOf(code) * em;
        // The semibold is about this much wider, and the rest allows for kerning.
        return (emsOf(code) + (font.bold ? 0.035 : 0.012) * cellsOf(code)) * em;
    };
}

template <typename Measure>
double measured(std::string_view text, Measure measure) {
    double width = 0;
    while (!text.empty())
        width += measure(takeCharacter(text));
    return width;
}

/// The length in bytes of the longest start that fits.
template <typename Measure>
std::size_t fitting(std::string_view text, double width, Measure measure) {
    for (std::string_view rest = text; !rest.empty();) {
        const std::size_t taken = text.size() - rest.size();
        width -= measure(takeCharacter(rest));
        if (width < -1e-6)
            return taken;
    }
    return text.size();
}

template <typename Measure>
std::vector<std::string> wrapped(std::string_view text, double width, Measure measure) {
    const std::string clean = printable(text);
    width = std::max(width, measure(U'一'));
    std::vector<std::string> lines;
    for (std::string_view rest = clean; !rest.empty();) {
        std::size_t length = fitting(rest, width, measure);
        if (const std::size_t space = rest.rfind(' ', length); length < rest.size() && space != std::string_view::npos)
            length = space > 0 ? space : length;
        lines.emplace_back(rest.substr(0, length));
        rest.remove_prefix(std::min(rest.find_first_not_of(' ', length), rest.size()));
    }
    return lines;
}

} // namespace

int Font::pixels() const {
    constexpr std::array sizes = {11, 13, 18};
    return sizes.at(static_cast<std::size_t>(size));
}

double Font::lineHeight() const {
    constexpr std::array heights = {16.0, 20.0, 26.0};
    return heights.at(static_cast<std::size_t>(size));
}

std::string printable(std::string_view text) {
    std::string clean;
    clean.reserve(text.size());
    while (!text.empty()) {
        const std::string_view before = text;
        const char32_t code = takeCharacter(text);
        if (code == '\n' || code == '\t')
            clean += ' ';
        else if (isUnsafe(code))
            clean += '?';
        else
            clean += before.substr(0, before.size() - text.size());
    }
    return clean;
}

double textWidth(std::string_view text, Font font) {
    return measured(text, pixelsIn(font));
}

std::size_t textColumns(std::string_view text) {
    return static_cast<std::size_t>(measured(text, cellsOf));
}

std::string elided(std::string_view text, Font font, double width) {
    if (fitting(text, width, pixelsIn(font)) == text.size())
        return std::string(text);
    return std::string(text.substr(0, fitting(text, width - textWidth("…", font), pixelsIn(font)))) + "…";
}

std::vector<std::string> wrapToWidth(std::string_view text, Font font, double width) {
    return wrapped(text, width, pixelsIn(font));
}

std::vector<std::string> wrapToColumns(std::string_view text, std::size_t columns) {
    return wrapped(text, static_cast<double>(columns), cellsOf);
}

} // namespace kvatlas
