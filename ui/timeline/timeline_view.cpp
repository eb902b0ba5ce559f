#include "ui/timeline/timeline_view.h"

#include "base/text.h"
#include "engines/engines.h"
#include "figure/charts/cards.h"
#include "figure/timeline/selection_pane.h"
#include "figure/timeline/tracks.h"
#include "pipeline/replay/replay_wording.h"
#include "ui/timeline/replayer.h"
#include "ui/timeline/timeline_bar.h"
#include "ui/widgets/painting.h"
#include "ui/widgets/widgets.h"
#include "ui/workspace.h"

#include <QGridLayout>
#include <QLabel>
#include <QPainter>
#include <QPushButton>
#include <QScrollBar>

namespace kvatlas {
namespace {

TimelinePage messagePage(std::string_view text, double width, std::optional<Severity> severity = std::nullopt) {
    if (!severity)
        return {{noticeFigure(text, width)}};
    TimelinePage page{{Scene(width)}};
    Scene card(width);
    card.setHeight(card.paragraph(cardText(card, 8), elided(text, bodyFont, 8000), {bodyFont}) + 8);
    page.scene.setHeight(placeCard(page.scene, 8, card, *severity));
    return page;
}

/// If the reason names the usual engine as one that would do, a link switches to it.
TimelinePage failurePage(const std::string& reason, const Result& result, double width) {
    TimelinePage page = messagePage(reason, width, Severity::Warning);
    const std::string usual = findEngine(Scenario().engine)->name();
    if (usual != result.plan.engine && reason.find(usual) != std::string::npos) {
        const std::string text = "Switch to " + usual + " ›";
        const Rect box{2 * margin, page.scene.height() + 8, textWidth(text, boldFont), 20};
        page.scene.label(box, text, {boldFont, Ink::Accent});
        page.spots.push_back({box, Pane::Action::Engine});
        page.scene.setHeight(box.bottom());
    }
    return page;
}

} // namespace

TimelineView::TimelineView(Workspace& workspace)
    : SceneView(workspace, "Timeline"),
      m_replayer(Replayer::of(workspace)),
      m_bar(new TimelineBar(workspace, m_playhead, m_watcher, this)),
      m_invitation(makeInvitation()) {
    connect(&m_replayer, &Replayer::replayChanged, this, &TimelineView::followReplay);
    connect(&m_replayer, &Replayer::changed, this, [this] {
        m_playhead.setPlayer(m_replayer.player());
        if (!m_replayer.isCurrent())
            m_playhead.setPlaying(false);
        else
            setAccessibleDescription(toQt(verdictOf(*m_replayer.shown()).headline));
        redrawPage();
    });
    const auto rechart = [this] {
        m_chart.reset();
        redrawPage();
    };
    connect(&m_watcher, &ServerWatcher::changed, this, rechart);
    connect(m_bar, &TimelineBar::changed, this, [this, rechart] {
        if (m_chart && (m_chart->unit == TrackChart::Unit::Seconds) != showsServer())
            m_zoom.reset();
        m_bar->layout()->invalidate();
        placeBar(*m_bar);
        rechart();
    });
    connect(&m_playhead, &Playhead::moved, this, [this] {
        keepCursorInSight();
        redraw();
    });
    connect(&m_playhead, &Playhead::poolChanged, this, &TimelineView::redraw);
    connect(&workspace, &Workspace::themeChanged, this, &TimelineView::redrawPage);
    connect(&workspace, &Workspace::selectionChanged, this, &TimelineView::followSelection);
    redrawPage();
}

TimelineView::~TimelineView() {
    // It refers to members, which go before the children do.
    delete m_bar;
}

QWidget* TimelineView::makeInvitation() {
    auto* invitation = new QWidget(viewport());
    invitation->setObjectName("invitation");
    auto* layout = new QGridLayout(invitation);
    layout->setContentsMargins(16, 24, 16, 16);
    layout->setHorizontalSpacing(16);
    layout->setVerticalSpacing(8);
    QLabel* text =
        wrappedLabel("The engine's own scheduling, step by step, on this cache: what hits, what is evicted, and "
                     "why each token misses. Advice and Compare then go by the workload too.",
                     "hint");
    layout->addWidget(plainLabel("Replay a workload", "title"), 0, 0, 1, 2);
    layout->addWidget(text, 1, 0, 1, 2);
    layout->setRowMinimumHeight(2, 4);
    const auto add = [&](const char* title, const char* name, const char* meaning,
                         const std::function<void()>& choose) {
        QPushButton* button = pushButton(title, name, layout->rowCount() == 3);
        connect(button, &QPushButton::clicked, this, [this, choose] {
            setFocus();
            choose();
        });
        layout->addWidget(button, layout->rowCount(), 0);
        layout->addWidget(plainLabel(meaning), layout->rowCount() - 1, 1);
    };
    const auto preset = [this](WorkloadPreset which) { return [this, which] { m_bar->choosePreset(which); }; };
    add("Chat", "replayChat", "Short turns after a system prompt", preset(WorkloadPreset::Chat));
    add("Agents", "replayAgents", "Long conversations that grow with each tool's output",
        preset(WorkloadPreset::Agents));
    add("Retrieval", "replayRetrieval", "Single questions on long documents", preset(WorkloadPreset::Retrieval));
    add("A trace file…", "replayTrace", "In Mooncake's, WEKA's or Azure's format; or drop one here",
        [this] { m_bar->chooseTrace(); });
    add("A running server", "watchServer", "Watch its counters on the same chart", [this] { m_bar->chooseServer(); });
    layout->setColumnStretch(1, 1);
    layout->setRowStretch(layout->rowCount(), 1);
    invitation->resize(640, 360);
    return invitation;
}

bool TimelineView::showsServer() const {
    return m_bar->showsServer();
}

const ReplayReport* TimelineView::report() const {
    return m_replayer.shown() && !showsServer() ? m_replayer.shown()->replay.get() : nullptr;
}

const TrackAxis& TimelineView::axis() {
    std::ignore = scene();
    return m_page.value().axis;
}

const PoolGrid& TimelineView::grid() {
    std::ignore = scene();
    return m_grid;
}

void TimelineView::followReplay() {
    const Count steps = m_replayer.shown() ? m_replayer.shown()->replay->replay.steps : 0;
    // After an edit of a flag the cursor stays, to show what the edit did there.
    const bool isSame = std::exchange(m_cursorWorkload, workspace().workload()) == workspace().workload();
    const bool stays = isSame && m_playhead.steps() > 0 && m_playhead.step() < steps;
    if (!stays || (m_zoom && m_zoom->end > static_cast<double>(steps)))
        m_zoom.reset();
    m_chart.reset();
    m_closeUp.reset();
    m_playhead.reset(steps, stays ? m_playhead.step() : steps / 2);
}

void TimelineView::followSelection() {
    const Subject& selection = workspace().selection();
    const ReplayReport* shown = report();
    if (shown == nullptr)
        return;
    if (selection.block < shown->replay.numBlocks && selection.block && m_closeUp &&
        !m_closeUp->contains(*selection.block))
        m_closeUp = m_grid.closeUp(*selection.block, shown->replay.numBlocks);
    if (!selection.request || !shown->hasOutcomes || *selection.request >= shown->replay.requests.size())
        return;
    // A request that was chosen in the pool is at the cursor already. One from the table is where it ran.
    const RequestOutcome& outcome = shown->replay.requests[*selection.request];
    const bool isAtCursor = m_playhead.step() >= outcome.firstStep && m_playhead.step() <= outcome.lastStep;
    if (!outcome.isRejected && !isAtCursor && !hasFocus())
        m_playhead.moveTo(static_cast<double>(outcome.firstStep));
}

void TimelineView::redrawPage() {
    m_page.reset();
    m_painted = {};
    m_invitation->setVisible(!showsServer() && !workspace().workload());
    redraw();
    if (isVisible() && !showsServer())
        m_replayer.want();
}

TimelinePage TimelineView::makePage(double width) {
    const TimelineOptions options{width, static_cast<double>(viewport()->height()), m_zoom, m_isUnfolded,
                                  m_replayer.isBusy()};
    if (showsServer()) {
        if (!m_watcher.mistake().empty())
            return messagePage("This cannot be watched: " + m_watcher.mistake() + ".", width, Severity::Error);
        if (m_watcher.address().empty())
            return messagePage("Give a server's address and press Watch. Its /metrics is then read once a second.",
                               width);
        if (!m_chart && m_watcher.watch().latest())
            m_chart = serverTracks(m_watcher.watch());
        return serverPage(m_watcher.watch(), m_chart ? &*m_chart : nullptr, m_watcher.address(), m_watcher.isWatching(),
                          options);
    }
    if (!m_bar->mistake().isEmpty())
        return messagePage(m_bar->mistake().toStdString(), width, Severity::Error);
    if (report() == nullptr && !m_replayer.failure().isEmpty())
        return failurePage(m_replayer.failure().toStdString(), *workspace().result(), width);
    if (report() == nullptr)
        return messagePage(workspace().workload() ? "The workload is being replayed." : "", width);
    if (!m_chart)
        m_chart = replayTracks(*report(), m_isUnfolded);
    TimelinePage page = replayPage(*m_replayer.shown(), *m_chart, options);
    // Playing crosses what is in sight in half a minute.
    m_playhead.setPace(std::max(page.axis.visible.size() / 30, 2.0));
    return page;
}

Pane TimelineView::makeMoving(double width) {
    Pane pane{Scene(width)};
    m_grid = {};
    const ReplayReport* shown = report();
    const Rect& box = m_page->poolBox;
    if (shown == nullptr || box.height == 0)
        return pane;
    const Subject& selection = workspace().selection();
    if (selection.request && shown->hasOutcomes && *selection.request < shown->replay.requests.size())
        drawRequestLife(pane.scene, m_page->axis, shown->replay.requests[*selection.request]);
    drawTimeCursor(pane.scene, m_page->axis, static_cast<double>(m_playhead.step()) + 0.5, grouped(m_playhead.step()));
    if (const PoolTally* pool = m_playhead.pool(); pool != nullptr && !pool->frame().blocks.empty()) {
        m_grid = drawPoolPanel(pane, box, *pool, m_closeUp, selection);
    } else {
        const QString why = m_playhead.failure().isEmpty() ? m_replayer.failure() : m_playhead.failure();
        pane.scene.add(kvatlas::Shape::Card, box.inset(margin, 4), Ink::Panel);
        pane.scene.paragraph(box.inset(2 * margin, margin),
                             why.isEmpty()
                                 ? "The pool at the cursor is being worked out."
                                 : elided("The pool is not shown. " + why.toStdString(), bodyFont, 3 * box.width),
                             {bodyFont, Ink::Muted});
    }
    return pane;
}

std::optional<Pane> TimelineView::makeDrawer(double width) const {
    const Subject& selection = workspace().selection();
    const ReplayReport* shown = report();
    const PoolTally* pool = m_playhead.pool();
    if (shown == nullptr || m_page->poolBox.height == 0)
        return std::nullopt;
    if (selection.request && shown->hasOutcomes && *selection.request < shown->replay.requests.size())
        return requestPane(*shown, *selection.request, width);
    if (selection.block && pool != nullptr && *selection.block < pool->frame().blocks.size())
        return blockPane(*shown, *pool, *selection.block, width);
    return std::nullopt;
}

Scene TimelineView::draw(const Result& /*result*/, double width) {
    if (!m_page)
        m_page = makePage(width);
    m_moving = makeMoving(width);
    double height = m_page->scene.height();
    const double top = verticalScrollBar()->value();
    m_drawerTop = top + viewport()->height();
    // What is selected is told at the foot of the view, wherever the page is scrolled to.
    if (const std::optional<Pane> drawer = makeDrawer(width)) {
        height += drawer->scene.height();
        m_drawerTop -= drawer->scene.height();
        m_moving.scene.fill({0, m_drawerTop, width, drawer->scene.height()}, Ink::Panel);
        m_moving.scene.fill({0, m_drawerTop, width, 1}, Ink::Rule);
        m_moving.append(*drawer, m_drawerTop);
    }
    if (report() != nullptr && !m_replayer.isCurrent() && m_page->poolBox.height > 0)
        m_moving.scene.fill({0, top, width, static_cast<double>(viewport()->height())}, Ink::Veil);
    Scene whole = m_page->scene;
    whole.append(m_moving.scene, 0);
    whole.setHeight(height);
    return whole;
}

Scene TimelineView::wholeScene() {
    const double width = scene().width();
    Scene whole = m_page.value().scene;
    whole.append(makeMoving(width).scene, 0);
    if (const std::optional<Pane> drawer = makeDrawer(width))
        whole.append(drawer->scene, whole.height());
    return whole;
}

void TimelineView::paintEvent(QPaintEvent* /*event*/) {
    if (scene().width() == 0)
        return;
    const auto paint = [this](QPainter& painter, const Scene& part) {
        painter.setClipRect(viewport()->rect());
        painter.translate(0, -verticalScrollBar()->value());
        paintScene(painter, part, workspace().theme());
    };
    if (const double ratio = devicePixelRatio(); m_painted.isNull() || m_painted.devicePixelRatio() != ratio) {
        m_painted = QPixmap(viewport()->size() * ratio);
        m_painted.setDevicePixelRatio(ratio);
        m_painted.fill(toQt(workspace().theme()[Ink::Background]));
        QPainter painter(&m_painted);
        paint(painter, m_page->scene);
    }
    QPainter painter(viewport());
    painter.drawPixmap(0, 0, m_painted);
    paint(painter, m_moving.scene);
}

void TimelineView::resizeEvent(QResizeEvent* /*event*/) {
    placeBar(*m_bar);
    redrawPage();
}

void TimelineView::showEvent(QShowEvent* event) {
    SceneView::showEvent(event);
    redrawPage();
}

void TimelineView::hideEvent(QHideEvent* event) {
    m_playhead.setPlaying(false);
    SceneView::hideEvent(event);
}

void TimelineView::scrollContentsBy(int /*across*/, int /*down*/) {
    m_painted = {};
    redraw();
}

} // namespace kvatlas
