#include "figure/scene/theme.h"

#include <array>
#include <cmath>
#include <cstddef>

namespace kvatlas {
namespace {

struct Shades {
    std::uint32_t light;
    std::uint32_t dark;
};

// In the order of Ink.
constexpr std::array<Shades, static_cast<std::size_t>(Ink::NeverSeen) + 1> palette = {{
    {0xFFFFFF, 0x14181D}, // Background
    {0xF4F6F8, 0x1D232A}, // Panel
    {0xE0E9F4, 0x273443}, // Funnel
    {0xCFD5DB, 0x39414B}, // Rule
    {0x1A2027, 0xE7EBEF}, // Text
    {0x5C6670, 0x9AA5B1}, // Muted
    {0x4A4FD8, 0x9AA2FF}, // Accent
    {0xFFFFFF, 0x14181D}, // Veil
    {0x237A26, 0x74CF66}, // Good
    {0x946200, 0xE9B765}, // Warning
    {0xB9281C, 0xFF7A66}, // Error
    {0xFDEEEB, 0x35201F}, // ErrorWash
    {0xFEF6E0, 0x322B19}, // WarningWash
    {0x2468B4, 0x4A90E8}, // Key
    {0x8CC4F0, 0xB0DCFA}, // Value
    {0x42256B, 0x8450A8}, // Packed
    {0xB793F8, 0xCDB4FA}, // Auxiliary
    {0x767AA8, 0x8090C0}, // Cache
    {0x35AE8C, 0x45C296}, // State
    {0x17705A, 0x21805F}, // ConvState
    {0xF0B429, 0xF5C451}, // AlignmentPad
    {0xF0B429, 0xF5C451}, // PagePad
    {0xF8D98A, 0xC9A24A}, // LayerPad
    {0xE59419, 0xEBA23B}, // HeadPad
    {0xC2410C, 0xE05A24}, // Duplicate
    {0xF08A4B, 0xF4A068}, // RankCopy
    {0x930228, 0xE82046}, // Collision
    {0xDDE0E4, 0x2C323A}, // Unused
    {0xF6CDB2, 0xA9714B}, // Stranded
    {0xD8C8A8, 0x8F8468}, // Temporary
    {0x8A7F6A, 0x9C917B}, // Table
    {0x4F555C, 0x666C73}, // Weights
    {0x9AA1A9, 0x99A0A8}, // Activations
    {0x24292F, 0xC9CED4}, // Overhead
    {0x6C8A1E, 0xA9C94F}, // Moved
    {0x1583A3, 0x2B9FC2}, // Held
    {0x083F52, 0xA5F0EA}, // Shared
    {0xA3D9E3, 0x28566A}, // Cached
    {0x6B7C93, 0x8496AD}, // Running
    {0xD9C9B4, 0x5E5445}, // Waiting
    {0x2E8B3D, 0x5BBF68}, // Hit
    {0x9AD49B, 0x2F6B3A}, // HostHit
    {0x6B2737, 0xE9B3BE}, // CachingOff
    {0xB8337F, 0xE065AB}, // Evicted
    {0x7D5233, 0xA9774F}, // DroppedForDraft
    {0xEE8244, 0xF59A62}, // NotKept
    {0xE3CF7A, 0xE6D68F}, // ShorterThanBlock
    {0xB9C0C8, 0x56606B}, // NeverSeen
}};

double linear(std::uint8_t channel) {
    return std::pow(channel / 255.0, 2.2);
}

} // namespace

Pattern patternOf(Ink ink) {
    switch (ink) {
    case Ink::AlignmentPad:
    case Ink::Stranded:
    case Ink::Temporary:
        return Pattern::Diagonal;
    case Ink::Collision:
        return Pattern::Hazard;
    case Ink::PagePad:
        return Pattern::Dots;
    case Ink::LayerPad:
        return Pattern::Upright;
    case Ink::HeadPad:
        return Pattern::Level;
    case Ink::Duplicate:
    case Ink::RankCopy:
        return Pattern::Cross;
    default:
        return Pattern::Solid;
    }
}

Colour Theme::operator[](Ink ink) const {
    const Shades shades = palette.at(static_cast<std::size_t>(ink));
    const std::uint32_t rgb = dark ? shades.dark : shades.light;
    const auto channel = [rgb](unsigned shift) { return static_cast<std::uint8_t>(rgb >> shift); };
    return {channel(16), channel(8), channel(0), static_cast<std::uint8_t>(ink == Ink::Veil ? 150 : 255)};
}

Colour Theme::textOn(Ink ink) const {
    const Colour fill = (*this)[ink];
    const double luminance = 0.2126 * linear(fill.red) + 0.7152 * linear(fill.green) + 0.0722 * linear(fill.blue);
    return luminance > 0.24 ? Colour{16, 20, 24} : Colour{255, 255, 255};
}

} // namespace kvatlas
