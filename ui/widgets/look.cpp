#include "ui/widgets/look.h"

#include "base/embedded.h"
#include "ui/widgets/painting.h"

#include <QApplication>
#include <QIcon>
#include <QPainter>
#include <QProxyStyle>
#include <QStyleOptionComboBox>
#include <QToolTip>
#include <QWidget>

namespace kvatlas {
namespace {

/// Fusion, with combo boxes as flat as the rest. A style sheet could restyle them only by giving up their arrow.
class FlatStyle : public QProxyStyle {
public:
    FlatStyle() : QProxyStyle("Fusion") {}

    void drawComplexControl(ComplexControl control, const QStyleOptionComplex* option, QPainter* painter,
                            const QWidget* widget) const override {
        if (control != CC_ComboBox) {
            QProxyStyle::drawComplexControl(control, option, painter, widget);
            return;
        }
        const QPalette& palette = option->palette;
        const bool isActive = option->state.testAnyFlags(State_HasFocus | State_MouseOver);
        const QPointF tip = QRectF(subControlRect(control, option, SC_ComboBoxArrow, widget)).center() + QPointF(-1, 2);
        painter->save();
        painter->setRenderHint(QPainter::Antialiasing);
        painter->setPen(isActive ? palette.highlight().color() : palette.mid().color());
        painter->setBrush(palette.base());
        painter->drawRoundedRect(QRectF(option->rect).adjusted(0.5, 0.5, -0.5, -0.5), 4, 4);
        painter->setPen(QPen(palette.placeholderText().color(), 1.5));
        painter->drawPolyline(QPolygonF({tip + QPointF(-4, -4), tip, tip + QPointF(4, -4)}));
        painter->restore();
    }

    /// Fusion outlines check boxes and radio buttons in a shade darker than the window, which a dark theme hides.
    void drawPrimitive(PrimitiveElement element, const QStyleOption* option, QPainter* painter,
                       const QWidget* widget) const override {
        QProxyStyle::drawPrimitive(element, option, painter, widget);
        if (element != PE_IndicatorCheckBox && element != PE_IndicatorRadioButton)
            return;
        const QPalette& palette = option->palette;
        const QRectF outline = QRectF(option->rect).adjusted(0.5, 0.5, -0.5, -0.5);
        const double radius = element == PE_IndicatorRadioButton ? outline.width() / 2 : 0;
        painter->save();
        painter->setRenderHint(QPainter::Antialiasing);
        painter->setPen(!option->state.testFlag(State_Enabled)   ? palette.mid().color()
                        : option->state.testFlag(State_HasFocus) ? palette.highlight().color()
                                                                 : palette.placeholderText().color());
        painter->setBrush(Qt::NoBrush);
        painter->drawRoundedRect(outline, radius, radius);
        painter->restore();
    }

    [[nodiscard]] QRect subControlRect(ComplexControl control, const QStyleOptionComplex* option, SubControl part,
                                       const QWidget* widget) const override {
        const bool isText = control == CC_ComboBox && part == SC_ComboBoxEditField;
        return QProxyStyle::subControlRect(control, option, part, widget).adjusted(isText ? 3 : 0, 0, 0, 0);
    }

    [[nodiscard]] QSize sizeFromContents(ContentsType type, const QStyleOption* option, const QSize& contents,
                                         const QWidget* widget) const override {
        const QSize size = QProxyStyle::sizeFromContents(type, option, contents, widget);
        return type == CT_ComboBox ? size.expandedTo({0, 27}) : size;
    }

    int pixelMetric(PixelMetric metric, const QStyleOption* option, const QWidget* widget) const override {
        return metric == PM_DockWidgetFrameWidth ? 1 : QProxyStyle::pixelMetric(metric, option, widget);
    }

    int styleHint(StyleHint hint, const QStyleOption* option, const QWidget* widget,
                  QStyleHintReturn* data) const override {
        const bool isOff = hint == SH_ComboBox_AllowWheelScrolling || hint == SH_ComboBox_Popup ||
                           hint == SH_ItemView_ActivateItemOnSingleClick || hint == SH_UnderlineShortcut ||
                           hint == SH_EtchDisabledText || hint == SH_DialogButtonBox_ButtonsHaveIcons;
        return isOff ? 0 : QProxyStyle::styleHint(hint, option, widget, data);
    }
};

} // namespace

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
    // Ours hides the desktop's palette, which shows through one that sets nothing.
    const QPalette ours = QApplication::palette();
    QApplication::setPalette(QPalette());
    const Theme theme{.dark = QApplication::palette().color(QPalette::Window).lightness() < 128};
    QApplication::setPalette(ours);
    return theme;
}

Theme chosenTheme(const QString& choice) {
    return choice.isEmpty() ? systemTheme() : Theme{.dark = choice == "dark"};
}

void applyTheme(QWidget& window, Theme theme) {
    if (dynamic_cast<FlatStyle*>(QApplication::style()) == nullptr) {
        QApplication::setStyle(new FlatStyle);
        QApplication::setFont(toQt(bodyFont));
    }
    const auto colour = [theme](Ink ink) { return toQt(theme[ink]); };
    QPalette palette(colour(Ink::Panel), colour(Ink::Panel));
    for (const auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText, QPalette::ToolTipText}) {
        palette.setColor(role, colour(Ink::Text));
        palette.setColor(QPalette::Disabled, role, colour(Ink::Muted));
    }
    palette.setColor(QPalette::Button, colour(theme.dark ? Ink::Unused : Ink::Background));
    palette.setColor(QPalette::BrightText, colour(Ink::Error));
    palette.setColor(QPalette::Mid, colour(Ink::Rule));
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
    // Two that only the window has: behind the menus and the status bar, and for what is disabled.
    sheet.replace("var(--chrome)", theme.dark ? "#101318" : "#e9edf1");
    sheet.replace("var(--faint)", theme.dark ? "#5c6670" : "#9aa5b1");
    window.setStyleSheet(sheet);
}

} // namespace kvatlas
