#include "ui/map_view.h"

#include "figure/describe.h"
#include "ui/painting.h"
#include "ui/workspace.h"

#include <QApplication>
#include <QMouseEvent>
#include <QPainter>
#include <QScrollBar>
#include <cmath>

namespace kvatlas {
namespace {

constexpr double zoomPerNotch = 1.6;
constexpr double notch = 120;

Bytes scaled(Bytes size, double factor, Bytes most) {
    return Bytes(static_cast<Count>(std::min(std::round(size.toDouble() * factor), most.toDouble())));
}

bool isSelected(const Lane& lane, const Subject& selection) {
    return selection.buffer == lane.buffer && selection.group.value_or(lane.group) == lane.group;
}

} // namespace

MapView::MapView(Workspace& workspace, QWidget* parent) : QAbstractScrollArea(parent), m_workspace(workspace) {
    setAccessibleName("Map");
    setAccessibleDescription("A bar for each buffer. The Buffers table lists the same.");
    setFrameShape(NoFrame);
    setFocusPolicy(Qt::StrongFocus);
    setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOn);
    verticalScrollBar()->setSingleStep(24);
    viewport()->setMouseTracking(true);
    connect(&workspace, &Workspace::opened, this, [this] {
        m_options = {};
        verticalScrollBar()->setValue(0);
    });
    connect(&workspace, &Workspace::resultChanged, this, &MapView::takeResult);
    connect(&workspace, &Workspace::selectionChanged, this, [this] {
        rebuild();
        if (!m_drag && !m_workspace.selection().offset)
            revealSelection();
    });
    connect(&workspace, &Workspace::themeChanged, viewport(), qOverload<>(&QWidget::update));
}

ByteRange MapView::visibleBytes() const {
    return m_figure->ruler(m_options).visible;
}

double MapView::bodyTop() const {
    return m_head.scene.height() - verticalScrollBar()->value();
}

void MapView::takeResult() {
    m_body = {};
    m_figure.emplace(*m_workspace.result());
    m_result = m_workspace.result();
    if (m_options.zoom && m_options.zoom->end > m_figure->extent())
        m_options.zoom.reset();
}

void MapView::rebuild() {
    if (!m_figure)
        return;
    m_options.width = viewport()->width();
    m_options.selection = m_workspace.selection();
    m_head = m_figure->head(m_options);
    m_options.top = verticalScrollBar()->value();
    m_options.height = viewport()->height() - m_head.scene.height();
    m_body = m_figure->body(m_options);
    verticalScrollBar()->setPageStep(static_cast<int>(*m_options.height));
    verticalScrollBar()->setRange(0, std::max(0, static_cast<int>(m_body.scene.height() - *m_options.height)));
    viewport()->update();
}

void MapView::revealSelection() {
    if (!m_body.selectedRow)
        return;
    const double lowest = std::min(m_body.selectedRow->y, m_body.selectedRow->bottom() - *m_options.height);
    verticalScrollBar()->setValue(static_cast<int>(std::clamp(m_options.top, lowest, m_body.selectedRow->y)));
}

void MapView::zoomToSelection() {
    m_options.zoom = m_figure->zoomFor(m_workspace.selection());
    rebuild();
    revealSelection();
}

void MapView::setVisibleBytes(ByteRange range) {
    m_options.zoom = range.size() < m_figure->extent() ? std::optional(range) : std::nullopt;
    rebuild();
}

void MapView::zoomAbout(double x, double factor) {
    const ByteAxis axis = m_figure->ruler(m_options);
    const Bytes extent = m_figure->extent();
    const Bytes size = rangeAround(Bytes(), scaled(axis.visible.size(), 1 / factor, extent), extent).size();
    const double share = std::clamp((x - axis.box.x) / axis.box.width, 0.0, 1.0);
    const Bytes anchor = axis.visible.begin + scaled(axis.visible.size(), share, extent);
    setVisibleBytes(rangeAround(anchor.beyond(scaled(size, share, extent)) + size / 2, size, extent));
}

void MapView::pan(ByteRange from, double pixels) {
    const Bytes extent = m_figure->extent();
    const Bytes distance = scaled(from.size(), std::abs(pixels) / m_figure->ruler(m_options).box.width, extent);
    const Bytes centre = from.begin + from.size() / 2;
    setVisibleBytes(rangeAround(pixels > 0 ? centre + distance : centre.beyond(distance), from.size(), extent));
}

void MapView::centreOnMinimap(double x) {
    setVisibleBytes(rangeAround(m_head.minimap.offsetAt(x), visibleBytes().size(), m_figure->extent()));
}

void MapView::toggleFold(BufferId first) {
    if (m_options.unfolded.erase(first) == 0)
        m_options.unfolded.insert(first);
    rebuild();
}

void MapView::selectByte(const Lane& lane, Bytes offset) {
    if (!visibleBytes().contains(offset))
        setVisibleBytes(rangeAround(offset, visibleBytes().size(), m_figure->extent()));
    m_workspace.select(lane.subjectAt(offset));
    revealSelection();
}

void MapView::stepBlock(int step) {
    const Subject& selection = m_workspace.selection();
    for (const Lane* lane : m_figure->lanes(m_options)) {
        for (const Plane& plane : lane->planes) {
            if (!isSelected(*lane, selection) || !selection.offset || !plane.range.contains(*selection.offset))
                continue;
            const Bytes offset = step > 0 ? *selection.offset + plane.pitch : selection.offset->beyond(plane.pitch);
            if (plane.range.contains(offset))
                selectByte(*lane, offset);
            return;
        }
    }
    pan(visibleBytes(), step * 80);
}

void MapView::stepLane(int step) {
    const Subject& selection = m_workspace.selection();
    const std::vector<const Lane*> lanes = m_figure->lanes(m_options);
    if (lanes.empty())
        return;
    const auto now = std::ranges::find_if(lanes, [&](const Lane* lane) { return isSelected(*lane, selection); });
    const std::ptrdiff_t next = now == lanes.end() ? 0 : now - lanes.begin() + step;
    const Lane& lane = *lanes[static_cast<std::size_t>(std::clamp<std::ptrdiff_t>(next, 0, std::ssize(lanes) - 1))];
    const Bytes last = m_result->map.buffer(lane.buffer).size.beyond(Bytes(1));
    selectByte(lane, std::min(selection.offset.value_or(visibleBytes().begin), last));
}

Subject MapView::subjectAt(QPointF position) const {
    if (position.y() < m_head.scene.height())
        return m_head.scene.subjectAt(position.x(), position.y());
    return m_figure->subjectAt(m_body, position.x(), position.y() - bodyTop());
}

void MapView::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(viewport());
    paintScene(painter, m_head.scene, m_workspace.theme());
    painter.setClipRect(QRectF(0, m_head.scene.height(), viewport()->width(), viewport()->height()));
    painter.translate(0, bodyTop());
    paintScene(painter, m_body.scene, m_workspace.theme());
}

void MapView::resizeEvent(QResizeEvent* /*event*/) {
    rebuild();
}

void MapView::scrollContentsBy(int /*across*/, int /*down*/) {
    rebuild();
}

void MapView::wheelEvent(QWheelEvent* event) {
    const QPoint turn = event->angleDelta();
    const double x = event->position().x();
    const double y = event->position().y() - bodyTop();
    const ByteAxis ruler = m_figure->ruler(m_options);
    const bool overRows = x >= ruler.box.x && (y < m_body.rowsHeight || event->position().y() < m_head.scene.height());
    if (std::abs(turn.x()) > std::abs(turn.y()))
        pan(visibleBytes(), -turn.x() / 2.0);
    else if (event->modifiers().testFlag(Qt::ShiftModifier) || !overRows)
        verticalScrollBar()->setValue(verticalScrollBar()->value() - turn.y() / 2);
    else
        zoomAbout(x, std::pow(zoomPerNotch, turn.y() / notch));
    event->accept();
}

void MapView::mousePressEvent(QMouseEvent* event) {
    if (event->button() != Qt::LeftButton)
        return;
    const QPointF at = event->position();
    const bool onMinimap = m_options.zoom && m_head.minimap.box.inset(0, -4).contains(at.x(), at.y());
    m_drag = {at, visibleBytes(), verticalScrollBar()->value(), onMinimap, onMinimap};
    if (onMinimap)
        centreOnMinimap(at.x());
}

void MapView::mouseMoveEvent(QMouseEvent* event) {
    if (!m_drag) {
        const Subject subject = subjectAt(event->position());
        viewport()->setCursor(subject.fold || subject.finding ? Qt::PointingHandCursor : Qt::ArrowCursor);
        showTooltip(*viewport(), event->position(), tooltipText(*m_result, subject));
        return;
    }
    const QPointF moved = event->position() - m_drag->start;
    m_drag->moved = m_drag->moved || moved.manhattanLength() >= QApplication::startDragDistance();
    if (m_drag->onMinimap) {
        centreOnMinimap(event->position().x());
    } else if (m_drag->moved) {
        viewport()->setCursor(Qt::ClosedHandCursor);
        verticalScrollBar()->setValue(m_drag->scroll - static_cast<int>(moved.y()));
        pan(m_drag->visible, -moved.x());
    }
}

void MapView::mouseReleaseEvent(QMouseEvent* event) {
    if (m_drag && !m_drag->moved) {
        const Subject subject = subjectAt(event->position());
        if (subject.fold)
            toggleFold(*subject.fold);
        else
            m_workspace.select(subject);
    }
    m_drag.reset();
    viewport()->unsetCursor();
}

void MapView::mouseDoubleClickEvent(QMouseEvent* event) {
    if (const Subject subject = subjectAt(event->position()); subject.finding || subject.offset)
        m_workspace.activate(subject);
}

void MapView::keyPressEvent(QKeyEvent* event) {
    const ByteAxis ruler = m_figure->ruler(m_options);
    const Subject& selection = m_workspace.selection();
    const bool aimed = selection.offset && ruler.visible.contains(*selection.offset);
    const double focus = aimed ? ruler.xOf(*selection.offset) : ruler.box.x + ruler.box.width / 2;
    switch (event->key()) {
    case Qt::Key_Plus:
    case Qt::Key_Equal:
    case Qt::Key_Minus:
        zoomAbout(focus, event->key() == Qt::Key_Minus ? 0.5 : 2);
        break;
    case Qt::Key_0:
        setVisibleBytes({Bytes(), m_figure->extent()});
        break;
    case Qt::Key_Left:
    case Qt::Key_Right:
        stepBlock(event->key() == Qt::Key_Left ? -1 : 1);
        break;
    case Qt::Key_Up:
    case Qt::Key_Down:
        stepLane(event->key() == Qt::Key_Up ? -1 : 1);
        break;
    case Qt::Key_Return:
    case Qt::Key_Enter:
        zoomToSelection();
        break;
    case Qt::Key_Space:
        for (const Fold& fold : m_figure->folds()) {
            if (std::ranges::any_of(fold, [&](const BufferRow& row) { return row.buffer == selection.buffer; }))
                toggleFold(fold.front().buffer);
        }
        break;
    default:
        QAbstractScrollArea::keyPressEvent(event);
    }
}

} // namespace kvatlas
