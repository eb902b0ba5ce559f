#pragma once

#include "figure/scene.h"

namespace kvatlas {

/// Says why there is no figure.
[[nodiscard]] inline Scene noticeFigure(std::string_view text, double width) {
    Scene scene(width);
    scene.setHeight(scene.paragraph({margin, margin, width - 2 * margin}, text, {bodyFont, Ink::Muted}) + margin);
    return scene;
}

} // namespace kvatlas
