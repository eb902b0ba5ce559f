#include "ui/widgets/icons.h"

#include <QApplication>
#include <QFontDatabase>
#include <QIconEngine>
#include <QPainter>
#include <QToolButton>

namespace kvatlas {
namespace {

constexpr auto iconFamily = "Material Icons";

/// The font draws an icon as the ligature of its name.
class GlyphIcon : public QIconEngine {
public:
    GlyphIcon(QString name, QPalette::ColorRole role) : m_name(std::move(name)), m_role(role) {}

    [[nodiscard]] QIconEngine* clone() const override { return new GlyphIcon(m_name, m_role); }

    void paint(QPainter* painter, const QRect& box, QIcon::Mode mode, QIcon::State state) override {
        QFont font(iconFamily);
        font.setPixelSize(std::max(1, std::min(box.width(), box.height())));
        font.setStyleStrategy(QFont::NoSubpixelAntialias);
        const QPalette::ColorRole role = mode == QIcon::Disabled ? QPalette::Mid
                                         : state == QIcon::On    ? QPalette::Highlight
                                                                 : m_role;
        painter->save();
        painter->setFont(font);
        painter->setPen(QApplication::palette().color(QPalette::Active, role));
        painter->drawText(box, Qt::AlignCenter, m_name);
        painter->restore();
    }

    QPixmap pixmap(const QSize& size, QIcon::Mode mode, QIcon::State state) override {
        QPixmap picture(size);
        picture.fill(Qt::transparent);
        QPainter painter(&picture);
        paint(&painter, picture.rect(), mode, state);
        return picture;
    }

private:
    QString m_name;
    QPalette::ColorRole m_role;
};

} // namespace

QIcon icon(const char* name, QPalette::ColorRole role) {
    static const bool hasFont = QFontDatabase::hasFamily(iconFamily);
    return hasFont && *name != '\0' ? QIcon(new GlyphIcon(name, role)) : QIcon();
}

QToolButton* iconButton(const char* iconName, const QString& text, const char* name) {
    auto* button = new QToolButton;
    button->setObjectName(name);
    button->setIcon(icon(iconName));
    button->setText(text);
    button->setToolTip(text);
    button->setFocusPolicy(Qt::NoFocus);
    return button;
}

} // namespace kvatlas
