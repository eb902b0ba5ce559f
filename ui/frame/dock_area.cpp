#include "ui/frame/dock_area.h"

#include "ui/widgets/icons.h"
#include "ui/widgets/widgets.h"

#include <QApplication>
#include <QBoxLayout>
#include <QDockWidget>
#include <QHideEvent>
#include <QLabel>
#include <QPainter>
#include <QStyle>
#include <QTimer>
#include <QToolButton>

namespace kvatlas {

DockArea::DockArea(QWidget* centre) {
    setWindowFlags(Qt::Widget);
    setDockOptions(AllowNestedDocks);
    setCorner(Qt::BottomLeftCorner, Qt::LeftDockWidgetArea);
    setCorner(Qt::BottomRightCorner, Qt::RightDockWidgetArea);
    setCentralWidget(centre);
}

void DockArea::add(const DockSpec& spec) {
    const QString name = spec.widget->objectName();
    auto* dock = new QDockWidget(spec.widget->accessibleName(), this);
    dock->setObjectName(name + "Dock");
    dock->setWidget(spec.widget);
    m_docks.insert(name, {spec, dock});
    m_order += name;
    dock->setTitleBarWidget(makeTitleBar(dockOf(name)));
    addDockWidget(spec.area, dock);
    dock->setHidden(!spec.startsOpen);
    dock->installEventFilter(this);
    connect(dock, &QDockWidget::topLevelChanged, this, [this, name] { refillBehind(name); }, Qt::QueuedConnection);
}

QWidget* DockArea::makeTitleBar(const Dock& pane) {
    QDockWidget* dock = pane.dock;
    QToolButton* floats = iconButton("open_in_new", "Float or dock", "floatPane");
    QToolButton* closes = iconButton("close", "Close", "closePane");
    connect(floats, &QToolButton::clicked, dock, [dock] {
        dock->setFloating(!dock->isFloating());
        // Qt leaves it exactly over its place, where it would seem not to have moved.
        if (dock->isFloating() && dock->parentWidget()->isVisible()) {
            const QWidget& area = *dock->parentWidget();
            const QSize smaller = dock->size().boundedTo(area.size() * 0.8);
            dock->setGeometry(QStyle::alignedRect(Qt::LeftToRight, Qt::AlignCenter, smaller,
                                                  QRect(area.mapToGlobal(QPoint()), area.size())));
        }
    });
    connect(closes, &QToolButton::clicked, dock, &QWidget::close);
    auto* bar = new QFrame;
    bar->setObjectName("paneBar");
    auto* line = new QHBoxLayout(bar);
    line->setContentsMargins(12, 0, 4, 0);
    line->setSpacing(0);
    line->addWidget(pane.spec.tools != nullptr ? pane.spec.tools : plainLabel(dock->windowTitle(), "paneTitle"), 1);
    // The dock gives its title bar the height of its hint.
    line->addStrut(31);
    for (QToolButton* button : {floats, closes}) {
        button->setIconSize({14, 14});
        line->addWidget(button);
    }
    return bar;
}

const DockArea::Dock& DockArea::dockOf(const QString& name) const {
    const auto found = m_docks.constFind(name);
    if (found == m_docks.constEnd())
        throw std::logic_error("no pane is named " + name.toStdString());
    return *found;
}

bool DockArea::isOpen(const QString& name) const {
    QDockWidget* dock = dockOf(name).dock;
    return !dock->isHidden() || m_awayFloating.contains(dock);
}

/// Those across, if the centre would be too narrow to read; those beside it, if a low window would stack three.
QStringList DockArea::inTheWayOf(const Dock& pane) const {
    constexpr int leastCentre = 760;
    constexpr int heightForThree = 1200;
    const Qt::DockWidgetArea side = dockWidgetArea(pane.dock);
    const Qt::DockWidgetAreas sides = Qt::LeftDockWidgetArea | Qt::RightDockWidgetArea;
    if (pane.dock->isFloating() || !sides.testFlag(side))
        return {};
    QStringList beside;
    QStringList opposite;
    int taken = 0;
    for (const QString& name : m_order) {
        const Dock& other = dockOf(name);
        const Qt::DockWidgetArea area = dockWidgetArea(other.dock);
        if (&other == &pane || other.dock->isHidden() || other.dock->isFloating() || !sides.testFlag(area))
            continue;
        (area == side ? beside : opposite) += name;
        taken = area == side ? taken : std::max(taken, other.spec.size);
    }
    // Until it is shown, only the window has a size.
    const QSize room = window()->size();
    return (room.width() - pane.spec.size - taken < leastCentre ? opposite : QStringList()) +
           (beside.size() >= 2 && room.height() < heightForThree ? beside : QStringList());
}

void DockArea::setOpen(const QString& name, bool isOpen) {
    const Dock& pane = dockOf(name);
    m_displacedBy.remove(name);
    if (isOpen && this->isOpen(name))
        return;
    if (isOpen) {
        for (const QString& other : inTheWayOf(pane)) {
            m_displacedBy.insert(other, name);
            dockOf(other).dock->hide();
        }
        pane.dock->show();
        giveSize(pane);
    } else {
        m_awayFloating.removeAll(pane.dock);
        pane.dock->hide();
        for (const QString& other : m_order) {
            if (m_displacedBy.value(other) == name)
                setOpen(other, true);
        }
    }
    emit changed();
}

void DockArea::refillBehind(const QString& moved) {
    // Qt drops a dragged pane into the layout as it was when the drag began.
    if (QApplication::mouseButtons() != Qt::NoButton) {
        QTimer::singleShot(100, this, [this, moved] { refillBehind(moved); });
        return;
    }
    for (const QString& other : std::as_const(m_order)) {
        if (m_displacedBy.value(other) == moved)
            offer(other);
    }
}

void DockArea::offer(const QString& name) {
    if (inTheWayOf(dockOf(name)).empty())
        setOpen(name, true);
}

void DockArea::giveSize(const Dock& pane) {
    // Once it has been seen, Qt keeps the size that it was dragged to.
    if (!isVisible() || pane.dock->isFloating() || pane.dock->property("isSized").toBool())
        return;
    pane.dock->setProperty("isSized", true);
    const Qt::DockWidgetArea area = dockWidgetArea(pane.dock);
    const bool isSide = area == Qt::LeftDockWidgetArea || area == Qt::RightDockWidgetArea;
    resizeDocks({pane.dock}, {pane.spec.size}, isSide ? Qt::Horizontal : Qt::Vertical);
    QList<QDockWidget*> column;
    for (const Dock& other : std::as_const(m_docks)) {
        if (isSide && !other.dock->isHidden() && !other.dock->isFloating() && dockWidgetArea(other.dock) == area)
            column += other.dock;
    }
    if (column.size() > 1)
        resizeDocks(column, QList<int>(column.size(), height() / static_cast<int>(column.size())), Qt::Vertical);
}

void DockArea::reset() {
    QStringList following;
    m_displacedBy.clear();
    m_awayFloating.clear();
    for (const QString& name : std::as_const(m_order)) {
        const Dock& pane = dockOf(name);
        if (pane.spec.followsContent && isOpen(name))
            following += name;
        pane.dock->setFloating(false);
        pane.dock->setProperty("isSized", false);
        removeDockWidget(pane.dock);
        addDockWidget(pane.spec.area, pane.dock);
        pane.dock->setHidden(!pane.spec.startsOpen);
    }
    for (const Dock& pane : std::as_const(m_docks)) {
        if (pane.spec.startsOpen)
            giveSize(pane);
    }
    for (const QString& name : following)
        setOpen(name, true);
    emit changed();
}

QVariantMap DockArea::arrangement() const {
    QStringList open;
    QStringList sized;
    for (const QString& name : m_order) {
        const QString displacer = m_displacedBy.value(name);
        const bool comesBack = !displacer.isEmpty() && dockOf(displacer).spec.followsContent;
        if ((isOpen(name) || comesBack) && !dockOf(name).spec.followsContent)
            open += name;
        if (dockOf(name).dock->property("isSized").toBool())
            sized += name;
    }
    QVariantMap displaced;
    for (const QString& name : m_displacedBy.keys()) {
        if (!open.contains(name) && !dockOf(name).spec.followsContent)
            displaced.insert(name, m_displacedBy[name]);
    }
    return {{"places", saveState()}, {"open", open}, {"sized", sized}, {"displaced", displaced}};
}

void DockArea::arrange(const QVariantMap& arrangement) {
    if (!restoreState(arrangement["places"].toByteArray()))
        return;
    const QVariantMap displaced = arrangement["displaced"].toMap();
    for (const QString& name : std::as_const(m_order)) {
        QDockWidget* dock = dockOf(name).dock;
        const bool isWanted = arrangement["open"].toStringList().contains(name);
        // A floating pane is a window, and would show before there is anything in it.
        const bool waits = isWanted && dock->isFloating() && !isVisible();
        if (waits)
            m_awayFloating += dock;
        dock->setHidden(!isWanted || waits);
        dock->setProperty("isSized", arrangement["sized"].toStringList().contains(name));
        if (const QString displacer = displaced[name].toString(); m_docks.contains(displacer))
            m_displacedBy.insert(name, displacer);
    }
    emit changed();
}

bool DockArea::eventFilter(QObject* watched, QEvent* event) {
    auto* dock = qobject_cast<QDockWidget*>(watched);
    if (dock != nullptr && event->type() == QEvent::Close)
        setOpen(dock->widget()->objectName(), false);
    // Qt gives no frame to a pane that has a title bar of its own.
    if (dock != nullptr && event->type() == QEvent::Paint && dock->isFloating()) {
        QPainter painter(dock);
        painter.setPen(palette().placeholderText().color());
        painter.drawRect(dock->rect().adjusted(0, 0, -1, -1));
    }
    return QMainWindow::eventFilter(watched, event);
}

void DockArea::showEvent(QShowEvent* /*event*/) {
    for (QDockWidget* dock : std::exchange(m_awayFloating, {}))
        dock->show();
    for (const Dock& pane : std::as_const(m_docks)) {
        if (!pane.dock->isHidden())
            giveSize(pane);
    }
}

void DockArea::hideEvent(QHideEvent* event) {
    for (const Dock& pane : std::as_const(m_docks)) {
        if (!event->spontaneous() && pane.dock->isFloating() && !pane.dock->isHidden()) {
            m_awayFloating += pane.dock;
            pane.dock->hide();
        }
    }
}

} // namespace kvatlas
