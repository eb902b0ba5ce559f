#include "ui/widgets/widgets.h"

#include <QAbstractScrollArea>
#include <QLabel>
#include <QMenu>
#include <QMessageBox>
#include <QPainter>
#include <QPushButton>
#include <QScrollBar>
#include <QStyle>
#include <QVariant>

namespace kvatlas {
namespace {

class ElidedLabel : public QLabel {
protected:
    void paintEvent(QPaintEvent* /*event*/) override {
        QPainter(this).drawText(contentsRect(), Qt::AlignVCenter,
                                fontMetrics().elidedText(text(), Qt::ElideRight, contentsRect().width()));
    }
};

class Veil : public QWidget {
public:
    explicit Veil(QWidget& over) : QWidget(&over) {
        setObjectName("veil");
        setAttribute(Qt::WA_TransparentForMouseEvents);
        // Its parent clips it, so it need not follow that one's size.
        resize(32000, 32000);
        hide();
    }

protected:
    void showEvent(QShowEvent* /*event*/) override { raise(); }
    void paintEvent(QPaintEvent* /*event*/) override {
        QColor colour = palette().base().color();
        colour.setAlpha(160);
        QPainter(this).fillRect(parentWidget()->rect(), colour);
    }
};

} // namespace

QWidget* makeVeil(QWidget& over) {
    return new Veil(over);
}

QLabel* elidedLabel(const char* name) {
    auto* label = new ElidedLabel;
    label->setObjectName(name);
    label->setTextFormat(Qt::PlainText);
    label->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    return label;
}

QLabel* plainLabel(const QString& text, const char* name) {
    auto* label = new QLabel;
    label->setObjectName(name);
    label->setTextFormat(Qt::PlainText);
    label->setText(text);
    return label;
}

QLabel* wrappedLabel(const QString& text, const char* name) {
    QLabel* label = plainLabel(text, name);
    label->setWordWrap(true);
    label->setMinimumWidth(40); // Or its longest word would hold the pane open.
    return label;
}

QPushButton* pushButton(const QString& text, const char* name, bool isPrimary) {
    auto* button = new QPushButton(text);
    button->setObjectName(name);
    button->setProperty("primary", isPrimary);
    return button;
}

LossQuestion::Answer LossQuestion::ask(QWidget& over) const {
    QMessageBox box(QMessageBox::NoIcon, title, text, QMessageBox::NoButton, &over);
    box.setTextFormat(Qt::PlainText);
    QPushButton* keeps = safe.isEmpty() ? nullptr : box.addButton(safe, QMessageBox::AcceptRole);
    box.addButton(losing, QMessageBox::DestructiveRole);
    QPushButton* cancel = box.addButton("Cancel", QMessageBox::RejectRole);
    box.setDefaultButton(isSafeDefault ? keeps : cancel);
    box.exec();
    const QMessageBox::ButtonRole role = box.buttonRole(box.clickedButton());
    return role == QMessageBox::AcceptRole        ? Answer::Safe
           : role == QMessageBox::DestructiveRole ? Answer::Losing
                                                  : Answer::Cancel;
}

QMenu* passingMenu(QWidget& over) {
    auto* menu = new QMenu(&over);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    return menu;
}

void reserveScrollBar(QAbstractScrollArea& area) {
    area.setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOn);
    QScrollBar* bar = area.verticalScrollBar();
    bar->setEnabled(bar->maximum() > 0);
    QObject::connect(bar, &QScrollBar::rangeChanged, bar, [bar] { bar->setEnabled(bar->maximum() > 0); });
}

void setStyleFlag(QWidget& widget, const char* name, bool value) {
    if (widget.property(name).toBool() == value)
        return;
    widget.setProperty(name, value);
    widget.style()->unpolish(&widget);
    widget.style()->polish(&widget);
}

} // namespace kvatlas
