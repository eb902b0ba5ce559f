#pragma once

#include "figure/scene/theme.h"

class QIcon;
class QString;
class QWidget;

namespace kvatlas {

[[nodiscard]] QIcon programIcon();

/// Dark if the desktop's palette is.
[[nodiscard]] Theme systemTheme();

/// "light", "dark", or empty for the system's.
[[nodiscard]] Theme chosenTheme(const QString& choice);

/// Styles and colours the window, and the application's menus, dialogs and tooltips.
void applyTheme(QWidget& window, Theme theme);

} // namespace kvatlas
