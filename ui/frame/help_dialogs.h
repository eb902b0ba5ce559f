#pragma once

class QMenuBar;
class QWidget;

namespace kvatlas {

/// Those of the menus, and those that a view or the editor has to itself.
void showKeys(QWidget& window, const QMenuBar& menus);
void showGlossary(QWidget& window);
void showAbout(QWidget& window);

} // namespace kvatlas
