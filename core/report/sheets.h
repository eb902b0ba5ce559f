#pragma once

#include "report/outline.h"

// An outline set as Scenes, for the formats that are drawn.
namespace kvatlas {

inline constexpr double reportWidth = 1040;

/// Below all that the scene holds, under a heading. A table without rows adds nothing.
void appendTable(Scene& scene, std::string_view title, const TextTable& table);

/// The main parts as one picture.
[[nodiscard]] Scene posterOf(const Outline& outline);

/// All the parts, on numbered pages of that height. Pages break between marks wherever they can.
[[nodiscard]] std::vector<Scene> pagesOf(const Outline& outline, double pageHeight);

} // namespace kvatlas
