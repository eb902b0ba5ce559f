#include "ui/frame/source_page.h"

#include "source/samples.h"
#include "ui/adviser.h"
#include "ui/editor/editor_pane.h"
#include "ui/frame/dock_area.h"
#include "ui/frame/recent_list.h"
#include "ui/history.h"
#include "ui/panels/advice_panel.h"
#include "ui/panels/allocation_bar.h"
#include "ui/panels/controls_panel.h"
#include "ui/panels/header_bar.h"
#include "ui/panels/inspector.h"
#include "ui/panels/table_panel.h"
#include "ui/timeline/replayer.h"
#include "ui/views/start_page.h"
#include "ui/views/views.h"
#include "ui/widgets/painting.h"
#include "ui/widgets/widgets.h"

#include <QBoxLayout>
#include <QFileInfo>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>
#include <QStackedWidget>
#include <QTimer>

namespace kvatlas {
namespace {

/// Says what a switch of engines did with the flags, until the next change.
QWidget* carryOverBar(Workspace& workspace) {
    auto* bar = new QFrame;
    bar->setObjectName("carryOverBar");
    QLabel* text = wrappedLabel("", "carryOver");
    text->setTextInteractionFlags(Qt::TextSelectableByMouse);
    QPushButton* dismiss = pushButton("Dismiss", "dismissCarryOver");
    auto* layout = new QHBoxLayout(bar);
    layout->setContentsMargins(12, 6, 16, 6);
    layout->addWidget(text, 1);
    layout->addWidget(dismiss);
    bar->hide();
    QObject::connect(dismiss, &QPushButton::clicked, &workspace, &Workspace::dismissCarryOver);
    QObject::connect(&workspace, &Workspace::carryOverChanged, bar, [bar, text, &workspace] {
        text->setText(clippedText(workspace.carryOverText()));
        bar->setVisible(!text->text().isEmpty());
    });
    return bar;
}

} // namespace

SourcePage::SourcePage(Workspace& workspace, const QString& workerProgram, Preferences& preferences)
    : m_workspace(workspace),
      m_preferences(preferences),
      m_header(new HeaderBar(workspace)),
      m_allocation(new AllocationBar(workspace, workerProgram, preferences)),
      m_pages(new QStackedWidget),
      m_errorDelay(new QTimer(this)),
      m_recent(new RecentKeeper(workspace, preferences, this)) {
    auto* start = new StartPage(workspace, m_preferences);
    m_docks = new DockArea(makeViewTabs());
    makePanes();
    makeEditor();
    m_pages->addWidget(start);
    m_pages->addWidget(m_docks);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(0);
    layout->addWidget(m_header);
    layout->addWidget(carryOverBar(workspace));
    layout->addWidget(makeErrorBar());
    layout->addWidget(m_allocation);
    layout->addWidget(m_pages, 1);
    m_history = new History(workspace, *m_views, *m_map, this);

    showStartPage(true);
    followSource();
    followSelection();
    connect(start, &StartPage::fileWanted, this, [this] { chooseSource(false); });
    connect(start, &StartPage::folderWanted, this, [this] { chooseSource(true); });
    connect(m_allocation, &AllocationBar::ended, this, &SourcePage::showNotice);
    connect(m_allocation, &AllocationBar::failed, this, &SourcePage::showFailure);
    connect(m_allocation, &AllocationBar::busyChanged, this, &SourcePage::changed);
    connect(m_history, &History::changed, this, &SourcePage::changed);
    connect(&Replayer::of(workspace), &Replayer::replayChanged, this, &SourcePage::changed);
    connect(&Replayer::of(workspace), &Replayer::curveFound, this, &SourcePage::changed);
    connect(&Adviser::of(workspace), &Adviser::firstChangeFound, this, &SourcePage::changed);
    connect(&workspace, &Workspace::selectionChanged, this, &SourcePage::changed);
    connect(m_docks, &DockArea::changed, this, &SourcePage::changed);
}

SourcePage::~SourcePage() {
    m_workspace.setDropQuestion(nullptr);
    // The parts that are about to go still signal.
    for (QObject* part : QObjectList{this, m_editor, m_views, m_allocation})
        part->blockSignals(true);
}

QWidget* SourcePage::makeViewTabs() {
    auto* tabs = new ViewTabs(makeViews(m_workspace));
    m_views = &tabs->stack();
    m_map = m_views->findChild<MapView*>();
    m_timeline = m_views->findChild<TimelineView*>();
    m_goTo = new QLineEdit;
    m_goTo->setObjectName("goTo");
    m_goTo->setAccessibleName("Go to a block id or an address");
    m_goTo->setPlaceholderText("Go to…");
    m_goTo->setToolTip("Ctrl+G\nThe id of a block, page or slot: 2143\nAn address: 0x7f3a40200000\n"
                       "An offset in the selected buffer: +4096, or POINTER - BASE");
    m_goTo->setMaximumWidth(200);
    m_goTo->setMinimumWidth(64);
    m_goTo->hide();
    tabs->addTool(m_goTo);
    connect(m_goTo, &QLineEdit::returnPressed, this, &SourcePage::goTo);
    connect(m_views, &QStackedWidget::currentChanged, this,
            [this] { m_goTo->setVisible(m_views->currentWidget() == m_map); });
    connect(&Adviser::of(m_workspace), &Adviser::applied, this, [this] { showView("compare"); });
    connect(&Adviser::of(m_workspace), &Adviser::allWanted, this, [this] { focusPane("advice"); });
    auto* transfer = m_views->findChild<TransferView*>();
    connect(transfer, &TransferView::measurementWanted, this,
            [this, transfer](Fence fence) { m_allocation->chooseDevice(*transfer->shown(), fence); });
    return tabs;
}

void SourcePage::makePanes() {
    m_tables = new TablePanel(m_workspace);
    m_inspector = new Inspector(m_workspace);
    m_docks->add({.widget = new AdvicePanel(m_workspace), .startsOpen = true});
    m_docks->add({.widget = m_inspector, .startsOpen = true});
    m_docks->add({.widget = new ControlsPanel(m_workspace)});
    m_docks->add({.widget = m_tables, .area = Qt::BottomDockWidgetArea, .size = 190, .tools = m_tables->tools()});
    m_veils = {makeVeil(*m_views), makeVeil(*m_tables), makeVeil(*m_inspector)};
    connect(m_views, &QStackedWidget::currentChanged, m_tables, [this] {
        // A row that leads to another view must not take its own table away.
        if (!m_isFollowingLink || !m_tables->isVisible())
            m_tables->followView(view().objectName());
    });
    connect(m_tables, &TablePanel::replayWanted, this, [this] { followLink(m_timeline); });
}

void SourcePage::makeEditor() {
    m_editor = new EditorPane(m_workspace);
    m_docks->add({.widget = m_editor,
                  .area = Qt::LeftDockWidgetArea,
                  .size = 520,
                  .followsContent = true,
                  .tools = m_editor->tools()});
    connect(m_editor, &EditorPane::editingChanged, this,
            [this](bool isEditing) { m_docks->setOpen("editor", isEditing); });
    // If the editor is closed, the page tells its mistake.
    connect(m_docks, &DockArea::changed, this, [this] {
        if (m_workspace.mistake())
            showError();
    });
    connect(m_editor, &EditorPane::viewsLit, m_map, &MapView::setLit);
    connect(m_editor, &EditorPane::changed, this, &SourcePage::changed);
    connect(m_editor, &EditorPane::noticed, this, &SourcePage::showNotice);
    connect(m_editor, &EditorPane::failed, this, &SourcePage::showFailure);
    connect(m_editor, &EditorPane::saved, this, [this](const QString& path) {
        m_preferences.noteUse("recent", path);
        showError();
        showNotice("Wrote " + path);
    });
    connect(&m_workspace, &Workspace::opened, this, [this] {
        if (m_workspace.isFromProposalFile())
            m_views->setCurrentWidget(m_map);
    });
}

QWidget* SourcePage::makeErrorBar() {
    auto* bar = new QFrame;
    bar->setObjectName("errorBar");
    m_error = wrappedLabel("", "error");
    m_error->setTextInteractionFlags(Qt::TextSelectableByMouse);
    m_dismiss = pushButton("Dismiss", "dismiss");
    connect(m_dismiss, &QPushButton::clicked, &m_workspace, &Workspace::dismissError);
    auto* layout = new QHBoxLayout(bar);
    layout->setContentsMargins(16, 6, 16, 6);
    layout->addWidget(m_error, 1);
    layout->addWidget(m_dismiss);
    bar->hide();
    return bar;
}

void SourcePage::hideEvent(QHideEvent* /*event*/) {
    m_recent->flush();
}

void SourcePage::followSource() {
    m_workspace.setDropQuestion([this](const QString& loss) {
        return askToDrop(loss,
                         m_workspace.unsavedMeasurement() ? m_workspace.unsavedMeasurement() : m_workspace.result());
    });
    connect(&m_workspace, &Workspace::stillReading, this, [this] { showNotice("Still reading…"); });
    connect(&m_workspace, &Workspace::scenarioChanged, this, &SourcePage::changed);
    connect(&m_workspace, &Workspace::opened, this, [this] {
        const std::string& source = m_workspace.openedFrom();
        if (m_workspace.isFromSavedFile())
            m_savedFiles += QFileInfo(toQt(source)).canonicalFilePath();
        if (source.starts_with(samplePrefix))
            presentSample(findSample(source.substr(samplePrefix.size())));
        // Without a workload, the Timeline would show nothing of what was opened.
        if (m_views->currentWidget() == m_timeline && !m_workspace.workload() && !m_timeline->showsServer())
            m_views->setCurrentIndex(0);
        showStartPage(!m_workspace.result());
        view().setFocus();
    });
    connect(&m_workspace, &Workspace::resultChanged, this, [this] {
        if (m_pages->currentIndex() != 0)
            return;
        const bool isTyping = m_header->isAncestorOf(focusWidget());
        showStartPage(false);
        if (!isTyping)
            view().setFocus();
    });
    connect(&m_workspace, &Workspace::workloadOpened, this, [this] {
        m_views->setCurrentWidget(m_timeline);
        showStartPage(!m_workspace.result());
        m_timeline->setFocus();
    });
    // A flag is wrong until its last letter is typed, so a complaint waits for a pause.
    m_errorDelay->setSingleShot(true);
    connect(m_errorDelay, &QTimer::timeout, this, [this] {
        if (m_header->isCompleting() || m_editor->isCompleting())
            m_errorDelay->start();
        else
            showError();
    });
    connect(&m_workspace, &Workspace::errorChanged, this, [this] {
        emit changed();
        const QWidget* focused = focusWidget();
        if (m_workspace.isStale() && focused != nullptr && !m_views->isAncestorOf(focused) && !isOnStartPage())
            m_errorDelay->start(400);
        else
            showError();
    });
}

void SourcePage::followSelection() {
    connect(&m_workspace, &Workspace::activated, this, [this] {
        if (m_workspace.selection().request) {
            followLink(m_timeline);
            return;
        }
        followLink(m_map);
        m_map->zoomToSelection();
    });
}

void SourcePage::presentSample(const Sample& sample) {
    if (!sample.view.empty())
        showView(toQt(sample.view));
    // Its result comes before the workspace says that the opening is over.
    const auto select = [this, rule = sample.finding] {
        if (!m_workspace.result() || m_workspace.isStale())
            return;
        const std::vector<Finding>& findings = m_workspace.result()->review.findings;
        if (const auto found = std::ranges::find(findings, rule, &Finding::rule); found != findings.end())
            m_workspace.select({.finding = found - findings.begin()});
    };
    connect(&m_workspace, &Workspace::errorChanged, this, select, Qt::SingleShotConnection);
}

void SourcePage::followLink(QWidget* view) {
    m_isFollowingLink = true;
    m_views->setCurrentWidget(view);
    m_isFollowingLink = false;
}

QString SourcePage::title() const {
    return m_workspace.scenario() ? toQt(printable(m_workspace.scenario()->modelName)) : "Start";
}

SceneView& SourcePage::view() const {
    return *static_cast<SceneView*>(m_views->currentWidget());
}

bool SourcePage::isOnStartPage() const {
    return m_pages->currentIndex() == 0;
}

void SourcePage::showStartPage(bool isShown) {
    if (isShown)
        m_recent->flush();
    m_pages->setCurrentIndex(isShown ? 0 : 1);
    m_header->setVisible(m_workspace.scenario().has_value());
    emit changed();
}

void SourcePage::showView(const QString& name) {
    m_views->setCurrentWidget(m_views->findChild<QWidget*>(name, Qt::FindDirectChildrenOnly));
}

void SourcePage::showError() {
    m_errorDelay->stop();
    const bool isWrong = !m_workspace.error().isEmpty();
    // The editor tells its own mistakes, at their line.
    showFailure(m_workspace.mistake() && m_docks->isOpen("editor") ? QString() : m_workspace.error());
    m_header->markFlagsWrong(isWrong && m_workspace.isStale() && !m_workspace.mistake());
    for (QWidget* veil : std::as_const(m_veils))
        veil->setVisible(isWrong);
}

void SourcePage::showFailure(const QString& message) {
    m_error->setText(clippedText(message));
    m_error->parentWidget()->setVisible(!message.isEmpty());
    m_dismiss->setVisible(!m_workspace.isStale());
}

void SourcePage::showNotice(const QString& message) {
    emit noticed(message);
}

} // namespace kvatlas
