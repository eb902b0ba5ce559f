#include "ui/views/compare_view.h"

#include "figure/charts/cards.h"
#include "figure/compare/causes_figure.h"
#include "figure/compare/compare_figure.h"
#include "figure/finding/case_figure.h"
#include "figure/inspector/describe.h"
#include "ui/views/compare_bar.h"
#include "ui/views/compared_pair.h"
#include "ui/widgets/widgets.h"
#include "ui/workspace.h"

#include <QApplication>
#include <QMenu>
#include <QMouseEvent>
#include <QScrollBar>
#include <QToolTip>
#include <cmath>

namespace kvatlas {
namespace {

/// While there is no second layout. The name is empty until this one is pinned.
Scene loneLayoutFigure(const Result& result, const std::string& name, double width) {
    Scene scene(width);
    const std::string headline =
        name.empty() ? "Pin this layout (Ctrl+D), then change something." : name + " is pinned. Now change something.";
    double y = scene.paragraph({margin, 12, scene.innerWidth()}, headline, {largeFont});
    y = scene.paragraph(
        {margin, y + 2, scene.innerWidth()},
        "You can edit a flag, switch the engine, or open another model or sample, and its map shows under this "
        "one. Add makes a table of other cards, releases or engines.",
        {bodyFont, Ink::Muted});
    y = scene.paragraph({margin, y + 12, scene.innerWidth()}, verdictOf(result).headline, {boldFont});
    scene.append(MapFigure(result).whole({.width = width, .rowsOnly = true}).withoutSubjects(), y + 8);
    return scene;
}

} // namespace

CompareView::CompareView(Workspace& workspace)
    : SceneView(workspace, "Compare"), m_bar(new CompareBar(workspace, this)) {
    setAccessibleDescription("Two maps on one ruler. The Changes table lists what differs.");
    connect(&ComparedPair::of(workspace), &ComparedPair::changed, this, [this] {
        m_drawing.reset();
        m_pair.reset();
        m_surroundings.reset();
        m_drag.reset();
        redraw();
    });
    connect(m_bar, &CompareBar::changed, this, [this] {
        verticalScrollBar()->setValue(0);
        redraw();
    });
    connect(&workspace, &Workspace::opened, this, [this] { m_zoom.reset(); });
}

std::optional<Comparison> CompareView::reported() {
    ComparedPair& pair = ComparedPair::of(workspace());
    if (const std::vector<NamedLayout>& layouts = pair.layouts(); m_bar->showsTable())
        return compare(layouts, pair.picked() > 0 ? pair.picked() : challengerIn(layouts));
    return pair.comparison();
}

Reported CompareView::findingReport() {
    const std::optional<Comparison>& comparison = ComparedPair::of(workspace()).comparison();
    return comparison && workspace().pins().against(workspace().result()) == workspace().result()
               ? Reported(*comparison)
               : SceneView::findingReport();
}

Scene CompareView::drawTable(double width, double top) {
    ComparedPair& pair = ComparedPair::of(workspace());
    LineupDrawing table =
        lineupFigure(pair.rows(), width, pair.picked() > 0 ? std::optional(pair.picked()) : std::nullopt);
    for (const Rect& row : table.rows)
        m_rows.push_back({row.x, row.y + top, row.width, row.height});
    table.scene.setHeight(table.scene.paragraph({margin, table.scene.height(), table.scene.innerWidth()},
                                                "Double-click a row for its map under the baseline's. Right-click to "
                                                "rename it, unpin it or make it the baseline.",
                                                {smallFont, Ink::Muted}) +
                          margin);
    return std::move(table.scene);
}

Scene CompareView::drawPair(const Comparison& comparison, double width) {
    if (!m_pair)
        m_pair.emplace(comparison);
    if (!m_surroundings || m_surroundings->above.width() != width) {
        m_surroundings = {compareHeadlineFigure(comparison, width), changesFigure(comparison, width)};
        m_surroundings->above.append(unseenChangeFigure(comparison, width).withoutSubjects(),
                                     m_surroundings->above.height());
        m_surroundings->below.append(causesFigure(comparison, width), m_surroundings->below.height());
    }
    if (m_zoom && m_zoom->end > m_pair->extent())
        m_zoom.reset();
    const std::optional<MapPair::CloseUp> close = m_pair->closeUp();
    const std::string fit = "Fit (0)";
    const std::string link = close ? close->title + " ›" : "";
    const bool isPresent = comparison.after == workspace().result();
    m_drawing =
        m_pair->draw({.width = width,
                      .zoom = m_zoom,
                      .selection = isPresent ? workspace().selection() : Subject(),
                      .mostRows = 12,
                      .withVerdicts = true,
                      .linkRoom = std::max(textWidth(link, smallBoldFont), textWidth(fit, smallBoldFont)) + 12});
    Scene scene = m_surroundings->above;
    m_mapsTop = scene.height();
    scene.append(m_drawing->scene, m_mapsTop);
    if (m_zoom || close)
        m_zoomLink = drawLink(scene, {margin, m_mapsTop + 4, scene.innerWidth(), 20}, m_zoom ? fit : link);
    if (!m_pair->isEmpty()) {
        scene.setHeight(scene.paragraph({margin, scene.height(), scene.innerWidth()},
                                        "Wheel zooms both maps  ·  drag pans", {smallFont, Ink::Muted, Align::Right}));
    }
    scene.append(m_surroundings->below, scene.height());
    scene.setHeight(scene.height() + margin);
    return scene;
}

Scene CompareView::draw(const Result& result, double width) try {
    ComparedPair& pair = ComparedPair::of(workspace());
    m_drawing.reset();
    m_rows.clear();
    m_zoomLink = {};
    const std::optional<Comparison> none;
    const std::optional<Comparison>& comparison = m_bar->showsTable() ? none : pair.comparison();
    const std::string notice = !m_bar->notice().empty() ? m_bar->notice()
                               : !comparison            ? ""
                               : pair.isBusy()
                                   ? "The workload is being replayed on both. Until then, this leaves it out."
                                   : pair.failure().toStdString();
    Scene scene = notice.empty() ? Scene(width) : noticeFigure(elided(notice, bodyFont, 4000), width);
    const double top = std::max(scene.height() - margin, 0.0);
    if (m_bar->showsTable()) {
        scene.append(drawTable(width, top), top);
    } else if (comparison) {
        scene.append(drawPair(*comparison, width), top);
        m_mapsTop += top;
        m_zoomLink.y += top;
    } else {
        scene.append(loneLayoutFigure(result, workspace().pinned() ? pair.names().front() : "", width), top);
    }
    return scene;
} catch (const InputError& error) {
    m_drawing.reset();
    return noticeFigure(std::string("These cannot be compared: ") + error.what(), width);
}

bool CompareView::isOnMaps(QPointF point) {
    std::ignore = scene();
    return m_drawing && point.y() >= m_mapsTop && point.y() < m_mapsTop + m_drawing->scene.height();
}

std::optional<std::size_t> CompareView::rowAt(QPointF point) {
    std::ignore = scene();
    const auto row = std::ranges::find_if(m_rows, [&](const Rect& box) { return box.contains(point.x(), point.y()); });
    return row == m_rows.end() ? std::nullopt : std::optional(static_cast<std::size_t>(row - m_rows.begin()));
}

Subject CompareView::subjectAt(QPointF point) {
    ComparedPair& pair = ComparedPair::of(workspace());
    // The selection is of the present layout.
    if (workspace().pins().against(workspace().result()) != workspace().result())
        return {};
    const std::shared_ptr<const Result> drawn = pair.sides().after;
    Subject subject = SceneView::subjectAt(point);
    if (isOnMaps(point)) {
        const auto [side, there] = m_pair->subjectAt(*m_drawing, point.x(), point.y() - m_mapsTop);
        subject = side == drawn.get() ? there : Subject();
    }
    if (!subject.finding || drawn == workspace().result())
        return subject;
    // A replay adds findings of its own, which the other views do not have.
    const std::vector<Finding>& findings = workspace().result()->review.findings;
    const auto same = std::ranges::find(findings, drawn->review.findings.at(*subject.finding).rule, &Finding::rule);
    return same == findings.end() ? Subject() : Subject{.finding = same - findings.begin()};
}

std::string CompareView::tooltipAt(QPointF point) {
    if (const std::optional<std::size_t> row = rowAt(point))
        return verdictOf(*ComparedPair::of(workspace()).layouts().at(*row).result).headline;
    if (!isOnMaps(point))
        return SceneView::tooltipAt(point);
    const auto [side, subject] = m_pair->subjectAt(*m_drawing, point.x(), point.y() - m_mapsTop);
    return tooltipText(*side, subject);
}

void CompareView::clicked(QPointF point) {
    if (const std::optional<std::size_t> row = rowAt(point)) {
        if (*row > 0)
            m_bar->pick(Pins::Layout(ComparedPair::of(workspace()).layouts().at(*row).result));
    } else if (m_zoomLink.contains(point.x(), point.y())) {
        m_zoom ? setZoom(std::nullopt) : zoomToChange();
    } else {
        SceneView::clicked(point);
    }
}

ByteRange CompareView::visibleBytes() const {
    return m_zoom.value_or(ByteRange{Bytes(), m_pair->extent()});
}

void CompareView::setZoom(std::optional<ByteRange> zoom) {
    m_zoom = zoom && zoom->size() < m_pair->extent() ? zoom : std::nullopt;
    redraw();
}

void CompareView::zoomToChange() {
    if (const std::optional<MapPair::CloseUp> close = m_pair->closeUp())
        setZoom(close->bytes);
}

void CompareView::zoomAbout(double x, double factor) {
    setZoom(zoomedAbout({visibleBytes(), m_drawing->ruler.box}, x, factor, m_pair->extent()));
}

void CompareView::pan(ByteRange from, double pixels) {
    setZoom(pannedBy({from, m_drawing->ruler.box}, pixels, m_pair->extent()));
}

bool CompareView::tableKeyPressed(int key) {
    ComparedPair& pair = ComparedPair::of(workspace());
    const std::size_t at = pair.picked();
    const Pins::Layout layout = pair.layouts().at(at).result;
    if (key == Qt::Key_Up || key == Qt::Key_Down) {
        const std::size_t next = std::clamp<std::size_t>(key == Qt::Key_Up ? std::max<std::size_t>(at, 1) - 1 : at + 1,
                                                         1, m_rows.size() - 1);
        const Rect row = m_rows.at(next);
        m_bar->pick(Pins::Layout(pair.layouts().at(next).result));
        reveal(row);
    } else if (key == Qt::Key_Return || key == Qt::Key_Enter) {
        m_bar->showTable(false);
    } else if (key == Qt::Key_F2) {
        m_bar->askForName(layout);
    } else if (key == Qt::Key_Delete) {
        workspace().editPins([&](Pins& pins) { pins.remove(layout); });
    } else {
        return false;
    }
    return true;
}

bool CompareView::keyPressed(const QKeyEvent& event) {
    std::ignore = scene();
    if (event.modifiers().testAnyFlags(Qt::ControlModifier | Qt::AltModifier))
        return false;
    if (!m_drawing)
        return !m_rows.empty() && tableKeyPressed(event.key());
    const Rect ruler = m_drawing->ruler.box;
    switch (event.key()) {
    case Qt::Key_Plus:
    case Qt::Key_Equal:
    case Qt::Key_Minus:
        zoomAbout(ruler.x + ruler.width / 2, event.key() == Qt::Key_Minus ? 0.5 : 2);
        return true;
    case Qt::Key_0:
        setZoom(std::nullopt);
        return true;
    case Qt::Key_Left:
    case Qt::Key_Right:
        pan(visibleBytes(), event.key() == Qt::Key_Left ? -pixelsInPanStep : pixelsInPanStep);
        return true;
    case Qt::Key_Return:
    case Qt::Key_Enter:
        zoomToChange();
        return true;
    default:
        return false;
    }
}

void CompareView::resizeEvent(QResizeEvent* event) {
    placeBar(*m_bar);
    SceneView::resizeEvent(event);
}

void CompareView::wheelEvent(QWheelEvent* event) {
    const QPoint turn = event->angleDelta();
    const QPointF at = toScene(event->position());
    const bool isOverBars = isOnMaps(at) && at.x() >= m_drawing->ruler.box.x && !event->modifiers();
    if (!m_drawing || !(isOverBars || event->modifiers().testFlag(Qt::ControlModifier))) {
        SceneView::wheelEvent(event);
        return;
    }
    QToolTip::hideText();
    if (std::abs(turn.x()) > std::abs(turn.y()))
        pan(visibleBytes(), -turn.x() / 2.0);
    else
        zoomAbout(at.x(), zoomOfWheel(turn.y()));
    event->accept();
}

void CompareView::mousePressEvent(QMouseEvent* event) {
    if (event->button() == Qt::LeftButton && isOnMaps(toScene(event->position())))
        m_drag = {event->position(), visibleBytes(), verticalScrollBar()->value()};
    else
        SceneView::mousePressEvent(event);
}

void CompareView::mouseMoveEvent(QMouseEvent* event) {
    const QPointF at = toScene(event->position());
    if (!m_drag || !m_drawing) {
        SceneView::mouseMoveEvent(event);
        if (m_zoomLink.contains(at.x(), at.y()) || rowAt(at) > 0U)
            viewport()->setCursor(Qt::PointingHandCursor);
        return;
    }
    const QPointF moved = event->position() - m_drag->start;
    m_drag->moved = m_drag->moved || moved.manhattanLength() >= QApplication::startDragDistance();
    if (m_drag->moved) {
        viewport()->setCursor(Qt::ClosedHandCursor);
        verticalScrollBar()->setValue(m_drag->scroll - static_cast<int>(moved.y()));
        pan(m_drag->visible, -moved.x());
    }
}

void CompareView::mouseReleaseEvent(QMouseEvent* event) {
    if (const std::optional<RulerDrag> drag = std::exchange(m_drag, std::nullopt); drag && !drag->moved)
        clicked(toScene(event->position()));
    viewport()->unsetCursor();
}

void CompareView::mouseDoubleClickEvent(QMouseEvent* event) {
    const QPointF at = toScene(event->position());
    if (rowAt(at) > 0U) {
        clicked(at);
        m_bar->showTable(false);
    } else if (isOnMaps(at)) {
        zoomAbout(at.x(), 8);
    } else {
        SceneView::mouseDoubleClickEvent(event);
    }
}

void CompareView::contextMenuEvent(QContextMenuEvent* event) {
    const std::optional<std::size_t> row = rowAt(toScene(event->pos()));
    if (!row) {
        SceneView::contextMenuEvent(event);
        return;
    }
    QMenu* menu = passingMenu(*this);
    connect(&workspace(), &Workspace::resultChanged, menu, &QMenu::close);
    m_bar->addActionsFor(*menu, ComparedPair::of(workspace()).layouts().at(*row).result);
    menu->popup(event->globalPos());
}

} // namespace kvatlas
