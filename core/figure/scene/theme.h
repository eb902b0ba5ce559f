#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

namespace kvatlas {

struct Colour {
    std::uint8_t red = 0;
    std::uint8_t green = 0;
    std::uint8_t blue = 0;
    std::uint8_t alpha = 255;
};

/// What a mark means. Cool and solid is data; warm or hatched is waste.
enum class Ink {
    Background,
    Panel,
    Funnel,
    Rule,
    Text,
    Muted,
    Accent,
    Veil, ///< The background, translucent: dims what lies under it.
    Good,
    Warning,
    Error,
    ErrorWash,
    WarningWash,
    Key,
    Value,
    Packed,
    State,
    ConvState,
    AlignmentPad,
    PagePad,
    LayerPad,
    HeadPad,
    Duplicate,
    Collision,
    Unused,
    Stranded,
    Table,
    Weights,
    Activations,
    Held, ///< By one request.
    Shared,
    Cached, ///< Free, but it can still be hit.
    Running,
    Waiting,
    Hit,
    HostHit,
    CachingOff,
    Evicted,
    DroppedForDraft,
    NotKept,
    ShorterThanBlock,
    NeverSeen,
};

/// The inks that style sheets use, as var(--NAME).
inline constexpr std::array<std::pair<std::string_view, Ink>, 11> namedInks = {{
    {"background", Ink::Background},
    {"panel", Ink::Panel},
    {"selected", Ink::Funnel},
    {"rule", Ink::Rule},
    {"text", Ink::Text},
    {"muted", Ink::Muted},
    {"info", Ink::Accent},
    {"good", Ink::Good},
    {"warning", Ink::Warning},
    {"error", Ink::Error},
    {"error-wash", Ink::ErrorWash},
}};

enum class Pattern { Solid, Diagonal, Dots, Cross, Upright, Level };

/// Waste is told apart by pattern as well as by hue, so that it reads without colour.
[[nodiscard]] Pattern patternOf(Ink ink);

inline constexpr double patternPitch = 7;
inline constexpr Colour patternColour{0, 0, 0, 105};

/// One value colours widgets, plots and reports.
struct Theme {
    bool dark = false;

    [[nodiscard]] Colour operator[](Ink ink) const;
    /// Black or white, whichever reads better on the ink.
    [[nodiscard]] Colour textOn(Ink ink) const;
};

} // namespace kvatlas
