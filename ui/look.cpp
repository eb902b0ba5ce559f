#include "ui/look.h"

#include "base/embedded.h"
#include "ui/painting.h"

#include <QApplication>
#include <QIcon>
#include <QPainter>
#include <QToolTip>
#include <QWidget>

namespace kvatlas {

QIcon programIcon() {
    Scene scene;
    scene.add(Shape::Card, {0, 0, 64, 64}, Ink::Background);
    scene.fill({8, 10, 23, 12}, Ink::Key);
    scene.fill({33, 10, 23, 12}, Ink::Value);
    scene.fill({8, 26, 34, 12}, Ink::State);
    scene.fill({44, 26, 12, 12}, Ink::PagePad);
    scene.fill({8, 42, 48, 12}, Ink::Packed);
    QPixmap picture(64, 64);
    picture.fill(Qt::transparent);
    QPainter painter(&picture);
    paintScene(painter, scene, {.dark = true});
    painter.end();
    return {picture};
}

Theme systemTheme() {
    return {.dark = QApplication::palette().color(QPalette::Window).lightness() < 128};
}

void applyTheme(QWidget& window, Theme theme) {
    const auto colour = [theme](Ink ink) { return toQt(theme[ink]); };
    QPalette palette(colour(Ink::Panel), colour(Ink::Panel));
    for (const auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText, QPalette::ToolTipText}) {
        palette.setColor(role, colour(Ink::Text));
        palette.setColor(QPalette::Disabled, role, colour(Ink::Muted));
    }
    palette.setColor(QPalette::Button, colour(theme.dark ? Ink::Unused : Ink::Background));
    palette.setColor(QPalette::Base, colour(Ink::Background));
    palette.setColor(QPalette::AlternateBase, colour(Ink::Panel));
    palette.setColor(QPalette::ToolTipBase, colour(Ink::Background));
    palette.setColor(QPalette::PlaceholderText, colour(Ink::Muted));
    palette.setColor(QPalette::Highlight, colour(Ink::Accent));
    palette.setColor(QPalette::HighlightedText, colour(Ink::Background));
    QApplication::setPalette(palette);
    QToolTip::setPalette(palette);

    QString sheet = toQt(embeddedFile("resources/window.qss"));
    for (const auto& [name, ink] : namedInks)
        sheet.replace("var(--" + toQt(name) + ")", colour(ink).name());
    window.setStyleSheet(sheet);
}

} // namespace kvatlas
