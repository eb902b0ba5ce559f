#include "ui/history.h"

#include "ui/views/map_view.h"

#include <QStackedWidget>
#include <QTimer>

namespace kvatlas {
namespace {

bool isEditOfProposal(const Workspace::State& before, const Workspace::State& after) {
    const std::optional<Proposal>& proposal = after.scenario.proposal;
    return before.proposalNumber == after.proposalNumber && proposal && before.scenario.proposal &&
           proposal->text != before.scenario.proposal->text;
}

} // namespace

History::History(Workspace& workspace, QStackedWidget& views, MapView& map, QObject* parent)
    : QObject(parent), m_workspace(workspace), m_views(views), m_map(map), m_soon(new QTimer(this)) {
    m_soon->setSingleShot(true);
    const auto recordSoon = [this] { m_soon->start(0); };
    connect(m_soon, &QTimer::timeout, this, &History::record);
    connect(&workspace, &Workspace::selectionChanged, this, recordSoon);
    connect(&workspace, &Workspace::errorChanged, this, recordSoon);
    connect(&workspace, &Workspace::workloadChanged, this, recordSoon);
    connect(&views, &QStackedWidget::currentChanged, this, recordSoon);
    connect(&map, &MapView::zoomChanged, this, recordSoon);
    for (const auto jumped : {&Workspace::opened, &Workspace::activated})
        connect(&workspace, jumped, this, [this] { m_isJump = true; });
}

bool History::canGoBack() const {
    return m_now > 0 || (m_workspace.isStale() && !m_places.empty());
}

void History::record() {
    constexpr qint64 pause = 1200;
    constexpr std::size_t mostPlaces = 100;
    m_soon->stop();
    const bool isJump = std::exchange(m_isJump, false);
    if (!m_workspace.result() || m_workspace.isStale()) {
        emit changed();
        return;
    }
    Place place{m_workspace.state(), m_views.currentIndex(), m_map.zoom()};
    const Place* last = m_places.empty() ? nullptr : &m_places[m_now];
    if (last != nullptr && place.state.result == last->state.result && place.view == last->view &&
        place.zoom == last->zoom && place.state.workload == last->state.workload) {
        m_places[m_now] = std::move(place);
        emit changed();
        return;
    }
    Step step = Step::Jump;
    if (last != nullptr && !isJump && place.view == last->view && place.state.workload == last->state.workload) {
        if (place.state.result == last->state.result)
            step = Step::Zooming;
        else if (place.state.flags != last->state.flags || isEditOfProposal(last->state, place.state))
            step = Step::Typing;
    }
    const bool goesOn = step != Step::Jump && step == m_lastStep && !m_sinceStep.hasExpired(pause);
    m_places.resize(last == nullptr || goesOn ? m_now : m_now + 1);
    if (m_places.size() == mostPlaces)
        m_places.erase(m_places.begin());
    m_now = m_places.size();
    m_places.push_back(std::move(place));
    m_lastStep = step;
    m_sinceStep.start();
    emit changed();
}

void History::back() {
    record();
    // From inputs that give no result, back leads to those that gave the picture.
    if (canGoBack())
        visit(m_workspace.isStale() ? m_now : m_now - 1);
}

void History::forward() {
    record();
    if (canGoForward())
        visit(m_now + 1);
}

void History::visit(std::size_t index) {
    m_now = index;
    m_lastStep = Step::Jump;
    const Place place = m_places[index];
    m_workspace.restore(place.state);
    m_views.setCurrentIndex(place.view);
    m_map.setZoom(place.zoom);
    emit changed();
}

} // namespace kvatlas
