#pragma once

#include "map/pool.h"

#include <algorithm>
#include <fmt/core.h>
#include <span>

// What engines share in reading a start's lines. Each has its own type of line, with a `topic`.
namespace kvatlas {

/// Null if there is none, like the next.
[[nodiscard]] const auto* firstAbout(const auto& lines, auto topic) {
    const auto found = std::ranges::find_if(lines, [&](const auto& line) { return line.topic == topic; });
    return found == lines.end() ? nullptr : &*found;
}

[[nodiscard]] const auto* lastAbout(const auto& lines, auto topic) {
    const auto found =
        std::find_if(lines.rbegin(), lines.rend(), [&](const auto& line) { return line.topic == topic; });
    return found == lines.rend() ? nullptr : &*found;
}

/// Whether any line is about one of these.
[[nodiscard]] bool tellsOf(const auto& lines, auto... topics) {
    return ((firstAbout(lines, topics) != nullptr) || ...);
}

/// From that one of them to the end.
template <typename Line>
[[nodiscard]] std::span<const Line> fromLine(const Line* line, const auto& lines) {
    return {line, lines.data() + lines.size()};
}

/// `when` is as in "while it loaded the weights".
[[nodiscard]] inline Refusal loggedOutOfMemory(Count line, std::string_view when, std::string advice) {
    return {"out_of_memory", fmt::format("The device ran out of memory {}, on line {} of the log.", when, line),
            std::move(advice)};
}

[[nodiscard]] inline Refusal loggedLackOfMemory(Count line, std::string advice) {
    return {"not_enough_memory", fmt::format("Line {} of the log finds no memory left for the cache.", line),
            std::move(advice)};
}

} // namespace kvatlas
