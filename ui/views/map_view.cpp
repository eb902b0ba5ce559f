#include "ui/views/map_view.h"

#include "ui/workspace.h"

#include <QMenu>
#include <QScrollBar>
#include <QVariantAnimation>
#include <cmath>

namespace kvatlas {
namespace {

bool isSelected(const Lane& lane, const Subject& selection) {
    return selection.buffer == lane.buffer && selection.group.value_or(lane.group) == lane.group;
}

} // namespace

MapView::MapView(Workspace& workspace) : SceneView(workspace, "Map"), m_glide(new QVariantAnimation(this)) {
    setAccessibleDescription("A bar for each buffer. The Buffers and Tensors tables list the same.");
    m_glide->setStartValue(0.0);
    m_glide->setEndValue(1.0);
    m_glide->setEasingCurve(QEasingCurve::OutCubic);
    connect(m_glide, &QVariantAnimation::valueChanged, this, [this](const QVariant& value) {
        if (isMoving())
            glide(value.toDouble());
    });
    connect(&workspace, &Workspace::opened, this, [this] {
        m_glide->stop();
        m_options = {.withLinks = true};
        m_zoom.reset();
    });
    connect(&workspace, &Workspace::resultChanged, this, [this] {
        m_glide->stop();
        if (m_zoom && m_zoom->end > figure().extent())
            m_zoom.reset();
        m_options.zoom = m_zoom;
        m_options.measured.reset();
        m_drag.reset();
    });
    connect(&workspace, &Workspace::selectionChanged, this, [this] {
        if (isVisible() && !m_drag && !this->workspace().selection().offset)
            revealSelection();
    });
}

const MapFigure& MapView::figure() {
    if (m_result != workspace().result()) {
        m_body = {};
        m_figure.emplace(*workspace().result());
        m_result = workspace().result();
    }
    return *m_figure;
}

ByteAxis MapView::ruler() {
    return figure().ruler({.width = static_cast<double>(viewport()->width()), .zoom = m_zoom});
}

ByteRange MapView::visibleBytes() {
    return ruler().visible;
}

bool MapView::isMoving() const {
    return m_glide->state() == QAbstractAnimation::Running;
}

const MapHead& MapView::head() {
    std::ignore = scene();
    return m_head;
}

const MapBody& MapView::body() {
    std::ignore = scene();
    return m_body;
}

double MapView::bodyTop() {
    const double height = head().scene.height();
    return height - verticalScrollBar()->value();
}

Scene MapView::draw(const Result& /*result*/, double width) {
    m_options.width = width;
    m_options.selection = workspace().selection();
    m_head = figure().head(m_options);
    m_options.top = verticalScrollBar()->value();
    m_options.height = viewport()->height() - m_head.scene.height();
    m_body = figure().body(m_options);
    Scene scene(width);
    scene.append(m_body.scene, m_head.scene.height());
    m_measureBar = m_options.measured ? measureBar(*m_options.measured, width, true) : MeasureBar();
    const double height = scene.height() + m_measureBar.scene.height();
    scene.fill({0, m_options.top, width, m_head.scene.height()}, Ink::Background);
    scene.append(m_head.scene, m_options.top);
    scene.append(m_measureBar.scene, m_options.top + viewport()->height() - m_measureBar.scene.height());
    scene.setHeight(height);
    return scene;
}

Scene MapView::wholeScene() {
    return figure().whole({.width = static_cast<double>(viewport()->width()),
                           .zoom = m_zoom,
                           .unfolded = m_options.unfolded,
                           .selection = workspace().selection(),
                           .measured = m_options.measured});
}

void MapView::setLit(std::vector<ViewId> views) {
    if (views == m_options.lit)
        return;
    m_options.lit = std::move(views);
    redraw();
    if (isVisible() && workspace().result())
        revealRow(body().litRow);
}

const Lane* MapView::laneToMeasure(double y) {
    const double inBody = y - bodyTop();
    const ByteRange visible = visibleBytes();
    const auto rankOf = [&](const Track& track) {
        if (track.lane == nullptr || track.axis.box.y >= m_body.rowsHeight ||
            std::ranges::none_of(track.lane->planes, [&](const Plane& plane) { return plane.range.overlaps(visible); }))
            return 0;
        const bool isPointed = y > m_head.scene.height() && track.axis.box.contains(track.axis.box.x, inBody);
        return isPointed ? 3 : isSelected(*track.lane, workspace().selection()) ? 2 : 1;
    };
    const auto best = std::ranges::max_element(m_body.tracks, {}, rankOf);
    return best == m_body.tracks.end() || rankOf(*best) == 0 ? nullptr : best->lane;
}

void MapView::setMeasured(std::optional<MeasuredRange> measured) {
    m_options.measured = measured && !measured->range.size().isZero() ? std::move(measured) : std::nullopt;
    redraw();
}

void MapView::zoomToMeasured() {
    if (!m_options.measured)
        return;
    const ByteRange range = m_options.measured->range;
    setZoom(rangeAround(range.begin + range.size() / 2, range.size() + range.size() / 8, figure().extent()));
}

std::optional<QPointF> MapView::onMeasureBar(QPointF point) {
    std::ignore = scene();
    point.ry() -= verticalScrollBar()->value() + viewport()->height() - m_measureBar.scene.height();
    return m_options.measured && point.y() >= 0 ? std::optional(point) : std::nullopt;
}

void MapView::revealSelection() {
    revealRow(body().selectedRow);
}

void MapView::revealRow(std::optional<Rect> row) {
    // The head covers the top of the viewport, so the row needs that much clear above it.
    if (row)
        reveal({0, row->y, row->width, row->height + m_head.scene.height()});
}

void MapView::zoomToSelection() {
    setZoom(figure().zoomFor(workspace().selection()));
    revealSelection();
}

void MapView::setZoom(std::optional<ByteRange> zoom) {
    const Bytes extent = figure().extent();
    m_zoom = zoom && zoom->size() < extent && zoom->end <= extent ? zoom : std::nullopt;
    m_glide->stop();
    m_glideStart = figure().ruler(m_options).visible;
    if (isVisible() && m_zoom != m_options.zoom) {
        const double doublings = std::abs(std::log2(visibleBytes().size().toDouble() / m_glideStart.size().toDouble()));
        m_glide->setDuration(static_cast<int>(std::min(120 + 30 * doublings, 450.0)));
        m_glide->start();
    } else {
        glide(1);
    }
    emit zoomChanged();
}

void MapView::jumpTo(ByteRange range) {
    setZoom(range);
    m_glide->stop();
    glide(1);
}

void MapView::glide(double progress) {
    m_options.zoom = m_zoom;
    if (progress < 1) {
        // The scale changes by equal factors, and the origin in step with the size, so that one byte stays put.
        const ByteRange end = visibleBytes();
        const double from = m_glideStart.size().toDouble();
        const double to = end.size().toDouble();
        const double size = from * std::pow(to / from, progress);
        const double share = end.size() == m_glideStart.size() ? progress : (size - from) / (to - from);
        const double centre = std::lerp(m_glideStart.begin.toDouble(), end.begin.toDouble(), share) + size / 2;
        const Bytes extent = figure().extent();
        m_options.zoom = rangeAround(bytesWithin(centre, extent), bytesWithin(size, extent), extent);
    }
    redraw();
}

void MapView::zoomAbout(double x, double factor) {
    setZoom(zoomedAbout(ruler(), x, factor, figure().extent()));
}

ByteRange MapView::panned(ByteRange from, double pixels) {
    return pannedBy({from, ruler().box}, pixels, figure().extent());
}

void MapView::centreOnMinimap(double x) {
    jumpTo(rangeAround(head().minimap.offsetAt(x), visibleBytes().size(), figure().extent()));
}

void MapView::toggleFold(BufferId first) {
    if (m_options.unfolded.erase(first) == 0)
        m_options.unfolded.insert(first);
    redraw();
}

void MapView::selectByte(const Lane& lane, Bytes offset) {
    if (!visibleBytes().contains(offset))
        setZoom(rangeAround(offset, visibleBytes().size(), figure().extent()));
    workspace().select(lane.subjectAt(offset));
    revealSelection();
}

void MapView::stepBlock(int step) {
    const Subject selection = workspace().selection();
    if (selection.block && !selection.buffer) {
        const Count block = step > 0 ? *selection.block + 1 : std::max<Count>(*selection.block, 1) - 1;
        if (block < m_result->map.pool().mostBlocks())
            workspace().activate({.block = block});
        return;
    }
    for (const Lane* lane : figure().lanes(m_options)) {
        for (const Plane& plane : lane->planes) {
            if (!isSelected(*lane, selection) || !selection.offset || !plane.range.contains(*selection.offset))
                continue;
            const Bytes offset = step > 0 ? *selection.offset + plane.pitch : selection.offset->beyond(plane.pitch);
            if (plane.range.contains(offset))
                selectByte(*lane, offset);
            return;
        }
    }
    setZoom(panned(visibleBytes(), step * pixelsInPanStep));
}

void MapView::stepLane(int step) {
    const Subject selection = workspace().selection();
    const std::vector<const Lane*> lanes = figure().lanes(m_options);
    if (lanes.empty())
        return;
    const auto now = std::ranges::find_if(lanes, [&](const Lane* lane) { return isSelected(*lane, selection); });
    const std::ptrdiff_t next = now == lanes.end() ? 0 : now - lanes.begin() + step;
    const Lane& lane = *lanes[static_cast<std::size_t>(std::clamp<std::ptrdiff_t>(next, 0, std::ssize(lanes) - 1))];
    Bytes offset = selection.offset.value_or(visibleBytes().begin);
    if (selection.block && !selection.offset && !lane.planes.empty())
        offset = lane.planes.front().page(*selection.block).begin;
    selectByte(lane, std::min(offset, m_result->map.buffer(lane.buffer).size.beyond(Bytes(1))));
}

std::string MapView::hintAt(QPointF point) {
    const QPointF inViewport = point - QPointF(0, verticalScrollBar()->value());
    if (onMeasureBar(point))
        return "";
    return inViewport.y() < m_head.scene.height() ? hintIn(m_head.scene, inViewport)
                                                  : hintIn(m_body.scene, point - QPointF(0, m_head.scene.height()));
}

void MapView::addMenuEntries(QMenu& menu, const Subject& subject) {
    const auto add = [&](const QString& title, bool isEnabled, auto action) {
        menu.addAction(title, this, action)->setEnabled(isEnabled);
    };
    if (subject != workspace().selection() && figure().zoomFor(subject))
        add("Zoom to this", true, [this, subject] { workspace().activate(subject); });
    add("Zoom to the selection", figure().zoomFor(workspace().selection()).has_value(), [this] { zoomToSelection(); });
    add("Fit\t0", m_zoom.has_value(), [this] { setZoom(std::nullopt); });
    if (m_options.measured) {
        menu.addSeparator();
        add("Zoom to the measured range\tEnter", true, [this] { zoomToMeasured(); });
        addCopyEntry(menu, "Copy the measured range", measuredText(*m_options.measured));
        add("Clear the measured range\tEsc", true, [this] { setMeasured(std::nullopt); });
    }
}

Subject MapView::subjectAt(QPointF point) {
    if (onMeasureBar(point))
        return {};
    const double headHeight = head().scene.height();
    if (const double y = point.y() - verticalScrollBar()->value(); y < headHeight)
        return m_head.scene.subjectAt(point.x(), y);
    return figure().subjectAt(m_body, point.x(), point.y() - headHeight);
}

} // namespace kvatlas
