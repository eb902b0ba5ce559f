#include "ui/views/map_view.h"

#include "ui/workspace.h"

#include <QApplication>
#include <QMouseEvent>
#include <QScrollBar>
#include <QToolTip>
#include <cmath>

// What the mouse and the keys do in the Map.
namespace kvatlas {

void MapView::clicked(QPointF point) {
    if (const std::optional<QPointF> at = onMeasureBar(point)) {
        if (m_measureBar.zoomLink.contains(at->x(), at->y()))
            zoomToMeasured();
        else if (m_measureBar.clearLink.contains(at->x(), at->y()))
            setMeasured(std::nullopt);
        return;
    }
    const Subject subject = subjectAt(point);
    const double y = point.y() - verticalScrollBar()->value();
    const bool onHead = y < m_head.scene.height();
    if (m_head.fitLink.contains(point.x(), y))
        setZoom(std::nullopt);
    else if (subject.fold)
        toggleFold(*subject.fold);
    else if (subject.finding && onHead)
        workspace().activate(subject);
    else
        workspace().select(subject);
}

bool MapView::event(QEvent* event) {
    // The window's Esc clears the selection, but a measured range goes first.
    if (event->type() == QEvent::ShortcutOverride && m_options.measured &&
        static_cast<QKeyEvent*>(event)->key() == Qt::Key_Escape) {
        event->accept();
        return true;
    }
    return SceneView::event(event);
}

void MapView::scrollContentsBy(int /*across*/, int /*down*/) {
    redraw();
}

void MapView::wheelEvent(QWheelEvent* event) {
    const QPoint turn = event->angleDelta();
    const QPointF at = event->position();
    const double y = at.y() - bodyTop();
    const bool overRows = at.x() >= ruler().box.x && (y < m_body.rowsHeight || at.y() < m_head.scene.height());
    QToolTip::hideText();
    if (std::abs(turn.x()) > std::abs(turn.y()))
        jumpTo(panned(visibleBytes(), -turn.x() / 2.0));
    else if (event->modifiers().testFlag(Qt::ControlModifier) || (overRows && !event->modifiers()))
        zoomAbout(at.x(), zoomOfWheel(turn.y()));
    else
        verticalScrollBar()->setValue(verticalScrollBar()->value() - turn.y() / 2);
    event->accept();
}

void MapView::mousePressEvent(QMouseEvent* event) {
    if (event->button() != Qt::LeftButton) {
        event->ignore();
        return;
    }
    const QPointF at = event->position();
    const bool onMinimap = m_zoom && head().minimap.box.inset(0, -4).contains(at.x(), at.y());
    m_drag = Drag{{at, visibleBytes(), verticalScrollBar()->value(), onMinimap}, onMinimap};
    if (onMinimap) {
        centreOnMinimap(at.x());
    } else if (const Rect strip = head().ruler.box;
               strip.width > 0 &&
               (strip.inset(-6, 0).contains(at.x(), at.y()) || event->modifiers().testFlag(Qt::ShiftModifier))) {
        m_drag->lane = laneToMeasure(at.y());
        m_drag->measuredFrom = snappedOffset(m_head.ruler, at.x(), m_drag->lane);
    }
}

void MapView::mouseMoveEvent(QMouseEvent* event) {
    if (!m_drag) {
        SceneView::mouseMoveEvent(event);
        if (m_head.ruler.box.contains(event->position().x(), event->position().y()))
            viewport()->setCursor(Qt::SplitHCursor);
        return;
    }
    const QPointF moved = event->position() - m_drag->start;
    m_drag->moved = m_drag->moved || moved.manhattanLength() >= QApplication::startDragDistance();
    if (m_drag->onMinimap) {
        centreOnMinimap(event->position().x());
    } else if (m_drag->moved && m_drag->measuredFrom) {
        QToolTip::hideText();
        const Bytes to = snappedOffset(head().ruler, event->position().x(), m_drag->lane);
        MeasuredRange measured = measureRange(*m_drag->measuredFrom, to, m_drag->lane);
        measured.isEstimate = m_result->map.pool().budgetIsEstimate;
        setMeasured(std::move(measured));
    } else if (m_drag->moved) {
        QToolTip::hideText();
        viewport()->setCursor(Qt::ClosedHandCursor);
        verticalScrollBar()->setValue(m_drag->scroll - static_cast<int>(moved.y()));
        jumpTo(panned(m_drag->visible, -moved.x()));
    }
}

void MapView::mouseReleaseEvent(QMouseEvent* event) {
    const bool isClick = m_drag && !m_drag->moved;
    m_drag.reset();
    viewport()->unsetCursor();
    if (isClick)
        clicked(toScene(event->position()));
}

void MapView::mouseDoubleClickEvent(QMouseEvent* event) {
    if (const Subject subject = subjectAt(toScene(event->position()));
        subject.finding || subject.offset || subject.view)
        workspace().activate(subject);
}

bool MapView::keyPressed(const QKeyEvent& event) {
    if (event.modifiers().testAnyFlags(Qt::ControlModifier | Qt::AltModifier))
        return false;
    const ByteAxis axis = ruler();
    const Subject selection = m_options.selection = workspace().selection();
    const bool aimed = selection.offset && axis.visible.contains(*selection.offset);
    switch (event.key()) {
    case Qt::Key_Plus:
    case Qt::Key_Equal:
    case Qt::Key_Minus:
        zoomAbout(aimed ? axis.xOf(*selection.offset) : axis.box.x + axis.box.width / 2,
                  event.key() == Qt::Key_Minus ? 0.5 : 2);
        return true;
    case Qt::Key_Escape:
    case Qt::Key_Return:
    case Qt::Key_Enter:
        if (!m_options.measured)
            return false;
        event.key() == Qt::Key_Escape ? setMeasured(std::nullopt) : zoomToMeasured();
        return true;
    case Qt::Key_0:
        setZoom(std::nullopt);
        return true;
    case Qt::Key_Left:
    case Qt::Key_Right:
        stepBlock(event.key() == Qt::Key_Left ? -1 : 1);
        return true;
    case Qt::Key_Up:
    case Qt::Key_Down:
        stepLane(event.key() == Qt::Key_Up ? -1 : 1);
        return true;
    case Qt::Key_Space:
        for (const Fold& fold : figure().folds()) {
            if (!selection.buffer || std::ranges::find(fold, *selection.buffer, &BufferRow::buffer) != fold.end())
                toggleFold(fold.front().buffer);
        }
        return true;
    default:
        return false;
    }
}

} // namespace kvatlas
