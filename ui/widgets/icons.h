#pragma once

#include <QIcon>
#include <QPalette>

class QToolButton;

namespace kvatlas {

/// An icon of the Material Icons font, by its name there: "arrow_back". It takes its colour from the palette each time
/// it is painted, so it follows the theme. Null without the font, and a button then shows its text.
[[nodiscard]] QIcon icon(const char* name, QPalette::ColorRole role = QPalette::PlaceholderText);

/// A flat button that shows only the icon, and its text on hover.
[[nodiscard]] QToolButton* iconButton(const char* iconName, const QString& text, const char* name);

} // namespace kvatlas
