#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

namespace kvatlas {

// An enum that is saved or typed declares `namesOf(Enum)` beside itself: its names, in the enumerators' order.
template <std::size_t size>
using Names = std::array<std::string_view, size>;

template <typename Enum>
[[nodiscard]] constexpr std::string_view nameOf(Enum value) {
    return namesOf(value).at(static_cast<std::size_t>(value));
}

template <typename Enum>
[[nodiscard]] constexpr std::optional<Enum> fromName(std::string_view name) {
    const auto names = namesOf(Enum{});
    for (std::size_t index = 0; index < names.size(); ++index) {
        if (names[index] == name)
            return static_cast<Enum>(index);
    }
    return std::nullopt;
}

} // namespace kvatlas
