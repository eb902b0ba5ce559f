#pragma once

#include "figure/scene/scene.h"
#include "pipeline/result.h"

namespace kvatlas {

/// Printable, and safe as the text or an attribute of HTML or XML.
[[nodiscard]] std::string escapedXml(std::string_view text);

/// An <svg> element whose marks have their subjects' tooltips. Its ids start with `name`, so that a page can hold
/// several.
[[nodiscard]] std::string svgElement(const Scene& scene, const Result& result, Theme theme, std::string_view name);

/// The same on a ground of its own, without which its dark text would vanish on a dark page.
[[nodiscard]] std::string svgFile(const Scene& scene, const Result& result, Theme theme, std::string_view name);

/// As CSS writes it.
[[nodiscard]] std::string cssColour(Colour colour);

} // namespace kvatlas
