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

/// What a mark means. Cool and solid is data; warm or hatched is waste. An ink from Key on has one meaning in every
/// view, so what is not such a thing, as a chart's series or a side of a comparison, takes Text, Accent or Muted.
enum class Ink {
    Background,
    Panel,
    Funnel,
    Rule,
    Text,
    Muted,
    Accent, ///< What can be clicked, or is pointed at. Never bytes.
    Veil,   ///< The background, translucent: dims what lies under it.
    Good,
    Warning,
    Error,
    ErrorWash,
    WarningWash,
    Key,
    Value,
    Packed,    ///< Keys and values together, or a latent.
    Auxiliary, ///< Kept beside them: scales, a RoPE part, an indexer.
    Cache,     ///< The cache as a whole, or a buffer that holds several kinds.
    State,
    ConvState,
    AlignmentPad,
    PagePad,
    LayerPad,
    HeadPad,
    Duplicate,
    RankCopy, ///< The same values as another rank holds.
    Collision,
    Unused,
    Stranded,
    Temporary, ///< Alive only at the peak, or freed but still reserved.
    Table,
    Weights,
    Activations,
    Overhead, ///< Graphs, the driver, and what else lies outside PyTorch.
    Moved,    ///< A save or a transfer.
    Held,     ///< By one request.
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

enum class Pattern { Solid, Diagonal, Dots, Cross, Upright, Level, Hazard };

/// Waste is told apart by pattern as well as by hue, so that it reads without colour.
[[nodiscard]] Pattern patternOf(Ink ink);

inline constexpr double patternPitch = 7;
inline constexpr Colour patternColour{0, 0, 0, 105};
/// Broad and light, where all others are fine and dark: wrong bytes must not pass for wasted ones.
inline constexpr Colour hazardColour{255, 255, 255, 215};

/// One value colours widgets, plots and reports.
struct Theme {
    bool dark = false;

    [[nodiscard]] Colour operator[](Ink ink) const;
    /// Black or white, whichever reads better on the ink.
    [[nodiscard]] Colour textOn(Ink ink) const;
};

} // namespace kvatlas
