#pragma once

#include "report/outline.h"

// An outline set as Scenes, for the formats that are drawn.
namespace kvatlas {

inline constexpr double reportWidth = 1040;

/// Below all that the scene holds, under a heading. A table without rows adds nothing.
void appendTable(Scene& scene, std::string_view title, const TextTable& table);

/// For a browser's tab and a PDF's properties.
[[nodiscard]] std::string documentTitle(const Outline& outline);
/// With the model's name, if the author's title has taken its place.
[[nodiscard]] std::string subtitleOf(const Outline& outline);

/// A view of the window under the author's title and note, if there are any.
[[nodiscard]] Scene captioned(const Scene& view, std::string_view title, std::string_view note);

/// The main parts as one picture.
[[nodiscard]] Scene posterOf(const Outline& outline);

/// All the parts, on numbered pages of that height. Pages break between marks wherever they can. One page that
/// needs more room is larger, in the same proportions.
[[nodiscard]] std::vector<Scene> pagesOf(const Outline& outline, double pageHeight);

} // namespace kvatlas
