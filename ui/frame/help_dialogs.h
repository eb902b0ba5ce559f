#pragma once

class QMenuBar;
class QWidget;

namespace kvatlas {

/// Those of the menus, and of the Map and the Timeline.
void showKeys(QWidget& window, const QMenuBar& menus);
void showGlossary(QWidget& window);
void showAbout(QWidget& window);

} // namespace kvatlas
