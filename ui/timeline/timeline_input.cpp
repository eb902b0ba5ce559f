#include "base/text.h"
#include "figure/timeline/selection_pane.h"
#include "pipeline/replay/replay_wording.h"
#include "ui/adviser.h"
#include "ui/timeline/replayer.h"
#include "ui/timeline/timeline_view.h"
#include "ui/workspace.h"

#include <QMenu>
#include <QMouseEvent>
#include <QToolTip>
#include <cmath>

namespace kvatlas {
namespace {

/// The first of those that lost most to it.
std::optional<RequestIndex> worstHitBy(const Replay& replay, MissCause cause) {
    const auto worst = std::ranges::max_element(replay.requests, {},
                                                [&](const RequestOutcome& each) { return each.missed.of(cause); });
    if (worst == replay.requests.end() || worst->missed.of(cause) == 0)
        return std::nullopt;
    return static_cast<RequestIndex>(worst - replay.requests.begin());
}

} // namespace

const Pane::Spot* TimelineView::spotAt(QPointF point) {
    if (scene().width() == 0)
        return nullptr;
    const Pane::Spot* moving = m_moving.spotAt({point.x(), point.y()});
    if (point.y() >= m_drawerTop)
        return moving != nullptr && moving->action != Pane::Action::WholePool ? moving : nullptr;
    return moving != nullptr ? moving : m_page->spotAt({point.x(), point.y()});
}

bool TimelineView::isOnTracks(QPointF point) {
    if (scene().width() == 0 || !m_chart || m_page->axis.box.width == 0)
        return false;
    const Rect& box = m_page->axis.box;
    return point.y() < m_drawerTop &&
           Rect{box.x, box.y - rulerHeight, box.width, box.height + rulerHeight}.contains(point.x(), point.y());
}

std::optional<IdRange> TimelineView::idsAt(QPointF point) {
    const std::optional<IdRange> ids = grid().idsAt({point.x(), point.y()});
    return point.y() < m_drawerTop ? ids : std::nullopt;
}

Subject TimelineView::subjectAt(QPointF point) {
    if (const std::optional<IdRange> ids = idsAt(point))
        return {.block = ids->first};
    return point.y() < m_drawerTop
               ? SceneView::subjectAt(point)
               : m_moving.scene.strip(m_drawerTop, point.y() + 1).subjectAt(point.x(), point.y() - m_drawerTop);
}

std::string TimelineView::tooltipAt(QPointF point) {
    if (const Pane::Spot* spot = spotAt(point))
        return joined(spot->action == Pane::Action::None ? std::vector{spot->tip} : wrapToColumns(spot->tip, 60), "\n");
    if (isOnTracks(point)) {
        return point.y() < m_page->axis.box.y
                   ? (showsServer() ? "" : "Drag to move the cursor. ") + std::string("Ctrl+wheel zooms.")
                   : trackTooltip(*m_chart, m_page->axis, {point.x(), point.y()});
    }
    if (report() == nullptr)
        return "";
    if (const std::optional<IdRange> ids = idsAt(point))
        return blocksTooltip(*report(), *m_playhead.pool(), ids->first, ids->count);
    const Subject subject = subjectAt(point);
    if (subject.cause) {
        return std::string(causeTitle(*subject.cause)) + "\n" +
               joined(wrapToColumns(causeMeaning(*subject.cause, report()->facts), 60), "\n") +
               (point.y() < m_drawerTop ? "\nClick for the request that lost most to it." : "");
    }
    return subject.request ? requestTitle(*report(), *subject.request) : "";
}

void TimelineView::addMenuEntries(QMenu& menu, const Subject& subject) {
    SceneView::addMenuEntries(menu, subject);
    menu.addAction("Fit\t0", this, [this] { act(Pane::Action::Fit); })->setEnabled(m_zoom.has_value());
}

void TimelineView::clicked(QPointF point) {
    if (const Pane::Spot* spot = spotAt(point)) {
        act(spot->action);
    } else if (report() == nullptr) {
        return;
    } else if (isOnTracks(point)) {
        m_isScrubbing = true;
        m_playhead.setPlaying(false);
        m_playhead.moveTo(axis().timeAt(point.x()));
    } else if (const std::optional<IdRange> ids = idsAt(point); ids && !m_grid.hasSquares()) {
        m_closeUp = m_grid.closeUp(ids->first + ids->count / 2, report()->replay.numBlocks);
        redraw();
    } else if (const Subject subject = subjectAt(point);
               point.y() < m_drawerTop || (!subject.isEmpty() && !subject.cause)) {
        follow(subject);
    }
}

void TimelineView::follow(const Subject& subject) {
    const Replay& replay = report()->replay;
    if (subject.step) {
        m_playhead.setPlaying(false);
        if (subject.request)
            workspace().select({.request = subject.request});
        m_playhead.moveTo(static_cast<double>(*subject.step));
    } else if (subject.cause) {
        if (const std::optional<RequestIndex> request = worstHitBy(replay, *subject.cause))
            follow({.request = request, .step = replay.requests[*request].firstStep});
    } else if (subject.block) {
        const std::uint32_t group = m_playhead.pool()->frame().blocks.at(*subject.block).group;
        const bool hasGroup = group < workspace().result()->map.pool().groups.size();
        workspace().select({.group = hasGroup ? std::optional(GroupId{group}) : std::nullopt, .block = subject.block});
    } else {
        workspace().select(subject);
    }
}

/// What is dimmed belongs to another result.
bool TimelineView::isCurrent() const {
    return report() != nullptr && m_replayer.isCurrent() && !workspace().isStale();
}

bool TimelineView::canApply() const {
    return isCurrent() && report()->cure;
}

void TimelineView::apply() {
    if (canApply())
        Adviser::of(workspace()).edit(CommandEdit(report()->cure->edit));
}

void TimelineView::act(Pane::Action action) {
    switch (action) {
    case Pane::Action::None:
        break;
    case Pane::Action::Fit:
        setZoom(std::nullopt);
        break;
    case Pane::Action::FoldGroups:
        m_isUnfolded = !m_isUnfolded;
        m_chart.reset();
        redrawPage();
        break;
    case Pane::Action::Curve:
        m_replayer.repeat(/*withCurve=*/true);
        break;
    case Pane::Action::Cure:
        apply();
        break;
    case Pane::Action::Engine:
        workspace().setEngine(Scenario().engine);
        break;
    case Pane::Action::WholePool:
        m_closeUp.reset();
        redraw();
        break;
    case Pane::Action::Map:
        if (isCurrent())
            workspace().activate(Subject(workspace().selection()));
        break;
    case Pane::Action::Close:
        workspace().select({});
        break;
    }
}

void TimelineView::setZoom(std::optional<TimeRange> zoom) {
    m_zoom = zoom && m_chart && zoom->size() < wholeRange(*m_chart).size() ? zoom : std::nullopt;
    redrawPage();
}

void TimelineView::zoomAbout(double time, double factor) {
    const TimeRange visible = axis().visible;
    const TimeRange whole = wholeRange(m_chart.value());
    const double least =
        16 * std::max(1.0, (m_chart->edges.back() - whole.begin) / static_cast<double>(m_chart->edges.size()));
    setZoom(whole.part(time, std::clamp((time - visible.begin) / visible.size(), 0.0, 1.0),
                       std::max(visible.size() / factor, least)));
}

void TimelineView::keepCursorInSight() {
    const double time = static_cast<double>(m_playhead.step()) + 0.5;
    if (m_zoom && m_chart && !showsServer() && !m_isScrubbing && (time < m_zoom->begin || time > m_zoom->end))
        setZoom(wholeRange(*m_chart).part(time, m_playhead.isPlaying() ? 0 : 0.5, m_zoom->size()));
}

bool TimelineView::keyPressed(const QKeyEvent& event) {
    if (scene().width() == 0 || !m_chart || axis().box.width == 0)
        return false;
    const TimeRange visible = axis().visible;
    const auto step = static_cast<double>(m_playhead.step());
    const double centre = showsServer() ? m_chart->edges.back() : step + 0.5;
    const double stride = event.modifiers().testFlag(Qt::ShiftModifier) ? std::ceil(visible.size() / 50) : 1;
    const auto moveTo = [this](double place) {
        m_playhead.setPlaying(false);
        m_playhead.moveTo(place);
        return true;
    };
    if (event.key() == Qt::Key_Plus || event.key() == Qt::Key_Equal || event.key() == Qt::Key_Minus) {
        zoomAbout(std::clamp(centre, visible.begin, visible.end), event.key() == Qt::Key_Minus ? 0.5 : 2);
        return true;
    }
    if (event.key() == Qt::Key_0) {
        m_closeUp.reset();
        setZoom(std::nullopt);
        return true;
    }
    switch (showsServer() ? Qt::Key_unknown : event.key()) {
    case Qt::Key_Space:
        m_playhead.setPlaying(!m_playhead.isPlaying());
        return true;
    case Qt::Key_Left:
        return moveTo(step - stride);
    case Qt::Key_Right:
        return moveTo(step + stride);
    case Qt::Key_Home:
        return moveTo(0);
    case Qt::Key_End:
        return moveTo(static_cast<double>(m_playhead.steps()));
    case Qt::Key_Return:
    case Qt::Key_Enter: {
        const std::optional<RequestIndex> request = workspace().selection().request;
        const std::vector<RequestOutcome>& outcomes = report()->replay.requests;
        if (request && *request < outcomes.size() && outcomes[*request].eviction)
            follow({.request = outcomes[*request].eviction->by, .step = outcomes[*request].eviction->step});
        return request.has_value();
    }
    default:
        return false;
    }
}

void TimelineView::wheelEvent(QWheelEvent* event) {
    const QPointF point = toScene(event->position());
    const QPoint turn = event->angleDelta();
    const bool isSideways = std::abs(turn.x()) > std::abs(turn.y());
    if (!isOnTracks(point) || (!isSideways && !event->modifiers())) {
        SceneView::wheelEvent(event);
        return;
    }
    QToolTip::hideText();
    const TimeRange visible = axis().visible;
    if (event->modifiers().testFlag(Qt::ControlModifier))
        zoomAbout(axis().timeAt(point.x()), std::pow(1.5, turn.y() / 120.0));
    else
        setZoom(wholeRange(*m_chart).part(visible.begin - visible.size() * (isSideways ? turn.x() : turn.y()) / 1200, 0,
                                          visible.size()));
    event->accept();
}

void TimelineView::mouseMoveEvent(QMouseEvent* event) {
    if (!workspace().result())
        return;
    const QPointF point = toScene(event->position());
    if (m_isScrubbing) {
        QToolTip::hideText();
        m_playhead.moveTo(axis().timeAt(point.x()));
        return;
    }
    SceneView::mouseMoveEvent(event);
    if (const Pane::Spot* spot = spotAt(point); spot != nullptr && spot->action != Pane::Action::None)
        viewport()->setCursor(Qt::PointingHandCursor);
    else if (isOnTracks(point) && !showsServer())
        viewport()->setCursor(Qt::SplitHCursor);
}

void TimelineView::mouseReleaseEvent(QMouseEvent* /*event*/) {
    m_isScrubbing = false;
}

void TimelineView::mouseDoubleClickEvent(QMouseEvent* event) {
    // The first click may have changed what lies there, so only a block that it selected leads on.
    if (!workspace().result())
        return;
    const std::optional<IdRange> ids = idsAt(toScene(event->position()));
    if (ids && ids->first == workspace().selection().block)
        act(Pane::Action::Map);
}

} // namespace kvatlas
