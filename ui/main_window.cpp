#include "ui/main_window.h"

#include "ui/adviser.h"
#include "ui/exporting.h"
#include "ui/history.h"
#include "ui/panels/advice_panel.h"
#include "ui/panels/allocation_bar.h"
#include "ui/panels/controls_panel.h"
#include "ui/panels/header_bar.h"
#include "ui/panels/inspector.h"
#include "ui/panels/table_panel.h"
#include "ui/views/start_page.h"
#include "ui/views/views.h"
#include "ui/widgets/look.h"
#include "ui/widgets/painting.h"
#include "ui/widgets/widgets.h"

#include <QApplication>
#include <QBoxLayout>
#include <QCloseEvent>
#include <QDropEvent>
#include <QFileInfo>
#include <QLabel>
#include <QLineEdit>
#include <QMessageBox>
#include <QMimeData>
#include <QPushButton>
#include <QScreen>
#include <QSplitter>
#include <QStackedWidget>
#include <QTabBar>
#include <QTabWidget>
#include <QTimer>

namespace kvatlas {
namespace {

constexpr QSize smallestRoomy{1280, 720};
constexpr int heightForTables = 900;

QString droppedFile(const QDropEvent& event) {
    const QList<QUrl> urls = event.mimeData()->urls();
    return urls.size() == 1 ? urls.front().toLocalFile() : QString();
}

QSplitter* split(Qt::Orientation orientation, QWidget* main, QWidget* side) {
    auto* splitter = new QSplitter(orientation);
    splitter->setHandleWidth(1);
    splitter->addWidget(main);
    splitter->addWidget(side);
    splitter->setChildrenCollapsible(false);
    splitter->setStretchFactor(0, 1);
    return splitter;
}

/// Says what a switch of engines did with the flags, until the next change.
QWidget* carryOverBar(Workspace& workspace) {
    auto* bar = new QFrame;
    bar->setObjectName("carryOverBar");
    QLabel* text = plainLabel("", "carryOver");
    text->setWordWrap(true);
    text->setTextInteractionFlags(Qt::TextSelectableByMouse);
    text->setMinimumWidth(100);
    QPushButton* dismiss = pushButton("Dismiss", "dismissCarryOver");
    auto* layout = new QHBoxLayout(bar);
    layout->setContentsMargins(12, 6, 16, 6);
    layout->addWidget(text, 1);
    layout->addWidget(dismiss);
    bar->hide();
    QObject::connect(dismiss, &QPushButton::clicked, &workspace, &Workspace::dismissCarryOver);
    QObject::connect(&workspace, &Workspace::carryOverChanged, bar, [bar, text, &workspace] {
        text->setText(toQt(elided(printable(workspace.carryOverText().toStdString()), bodyFont, 4000)));
        bar->setVisible(!text->text().isEmpty());
    });
    return bar;
}

QTabWidget* tabsOf(const char* name, const QString& title, const std::vector<QWidget*>& pages) {
    auto* tabs = new QTabWidget;
    tabs->setObjectName(name);
    tabs->tabBar()->setAccessibleName(title);
    for (QWidget* page : pages)
        tabs->addTab(page, page->accessibleName());
    return tabs;
}

} // namespace

MainWindow::MainWindow(Workspace& workspace, const QString& workerProgram, QSettings* settings)
    : m_workspace(workspace), m_preferences(settings), m_noticeTime(new QTimer(this)), m_errorDelay(new QTimer(this)) {
    setWindowTitle("kvatlas");
    setWindowIcon(programIcon());
    setAcceptDrops(true);
    if (m_preferences["theme"].isValid())
        followThemeChoice();
    applyTheme(*this, workspace.theme());

    m_header = new HeaderBar(workspace);
    m_allocation = new AllocationBar(workspace, workerProgram, m_preferences);
    m_pages = new QStackedWidget;
    auto* start = new StartPage(workspace, m_preferences);
    m_pages->addWidget(start);
    m_pages->addWidget(makeResultPage());
    setCentralWidget(new QWidget);
    auto* layout = new QVBoxLayout(centralWidget());
    layout->setContentsMargins({});
    layout->setSpacing(0);
    layout->addWidget(m_header);
    layout->addWidget(carryOverBar(workspace));
    layout->addWidget(makeErrorBar());
    layout->addWidget(m_allocation);
    layout->addWidget(m_pages, 1);
    m_notice = plainLabel("", "notice");
    m_notice->setParent(this);
    m_notice->hide();
    m_noticeTime->setSingleShot(true);
    m_history = new History(workspace, *m_views, *m_map, this);

    makeCommands();
    restoreLayout();
    showStartPage(true);
    followWorkspace();
    connect(m_noticeTime, &QTimer::timeout, m_notice, &QWidget::hide);
    connect(start, &StartPage::fileWanted, this, [this] { chooseSource(false); });
    connect(start, &StartPage::folderWanted, this, [this] { chooseSource(true); });
    connect(m_allocation, &AllocationBar::ended, this, &MainWindow::showNotice);
    connect(m_allocation, &AllocationBar::failed, this, &MainWindow::showFailure);
}

MainWindow::~MainWindow() {
    m_workspace.setDropQuestion(nullptr);
}

bool MainWindow::askToDrop(const QString& loss, const std::shared_ptr<const Result>& result) {
    QMessageBox question(QMessageBox::NoIcon, "Drop the measurement?", loss, QMessageBox::NoButton, this);
    question.setTextFormat(Qt::PlainText);
    question.setInformativeText("Save the result to keep it.");
    const QPushButton* save = question.addButton("Save…", QMessageBox::AcceptRole);
    QPushButton* drop = question.addButton("Drop it", QMessageBox::DestructiveRole);
    drop->setObjectName("drop");
    // The question may come in the middle of typing, so no stray key may answer it with a loss.
    question.setDefaultButton(question.addButton("Cancel", QMessageBox::RejectRole));
    question.exec();
    if (question.clickedButton() == save)
        chooseFileFor(result, result, exportFormats().front());
    return question.clickedButton() == drop;
}

void MainWindow::followWorkspace() {
    m_workspace.setDropQuestion([this](const QString& loss) {
        return askToDrop(loss,
                         m_workspace.unsavedMeasurement() ? m_workspace.unsavedMeasurement() : m_workspace.result());
    });
    connect(&m_workspace, &Workspace::themeChanged, this, [this] { applyTheme(*this, m_workspace.theme()); });
    connect(&m_workspace, &Workspace::stillReading, this, [this] { showNotice("Still reading…"); });
    connect(&m_workspace, &Workspace::scenarioChanged, this,
            [this] { setWindowTitle(toQt(printable(m_workspace.scenario()->modelName)) + " – kvatlas"); });
    connect(&m_workspace, &Workspace::opened, this, [this] {
        const std::string& source = m_workspace.openedFrom();
        if (const QFileInfo file(QFile::decodeName(source.c_str())); file.exists()) {
            m_preferences.noteUse("recent", file.absoluteFilePath());
            if (m_workspace.isFromSavedFile())
                m_savedFiles += file.canonicalFilePath();
        }
        // Without a workload, the Timeline would show nothing of what was opened.
        if (m_views->currentWidget() == m_timeline && !m_workspace.workload() && !m_timeline->showsServer())
            m_views->setCurrentIndex(0);
        showStartPage(!m_workspace.result());
        m_views->currentWidget()->setFocus();
    });
    connect(&m_workspace, &Workspace::resultChanged, this, [this] {
        if (m_pages->currentIndex() != 0)
            return;
        const bool isTyping = m_header->isAncestorOf(focusWidget());
        showStartPage(false);
        if (!isTyping)
            m_views->currentWidget()->setFocus();
    });
    connect(&m_workspace, &Workspace::selectionChanged, this, [this] {
        const Subject& selection = m_workspace.selection();
        if (!selection.isEmpty() && !selection.request && m_rows->isAncestorOf(focusWidget()))
            m_side->setCurrentWidget(m_inspector);
    });
    connect(&m_workspace, &Workspace::activated, this, [this] {
        if (m_workspace.selection().request) {
            m_views->setCurrentWidget(m_timeline);
            return;
        }
        m_views->setCurrentWidget(m_map);
        m_map->zoomToSelection();
    });
    connect(&m_workspace, &Workspace::workloadOpened, this, [this] {
        m_views->setCurrentWidget(m_timeline);
        showStartPage(!m_workspace.result());
        m_timeline->setFocus();
    });
    // A flag is wrong until its last letter is typed, so a complaint waits for a pause.
    m_errorDelay->setSingleShot(true);
    connect(m_errorDelay, &QTimer::timeout, this, &MainWindow::showError);
    connect(&m_workspace, &Workspace::errorChanged, this, [this] {
        enableCommands();
        const QWidget* focused = focusWidget();
        if (m_workspace.isStale() && (m_header->isAncestorOf(focused) || m_side->isAncestorOf(focused)))
            m_errorDelay->start(400);
        else
            showError();
    });
}

QWidget* MainWindow::makeErrorBar() {
    auto* bar = new QFrame;
    bar->setObjectName("errorBar");
    m_error = plainLabel("", "error");
    m_error->setWordWrap(true);
    m_error->setTextInteractionFlags(Qt::TextSelectableByMouse);
    m_error->setMinimumWidth(100);
    m_dismiss = pushButton("Dismiss", "dismiss");
    connect(m_dismiss, &QPushButton::clicked, &m_workspace, &Workspace::dismissError);
    auto* layout = new QHBoxLayout(bar);
    layout->setContentsMargins(16, 6, 16, 6);
    layout->addWidget(m_error, 1);
    layout->addWidget(m_dismiss);
    bar->hide();
    return bar;
}

QWidget* MainWindow::makeResultPage() {
    m_views = tabsOf("views", "Views", makeViews(m_workspace));
    m_map = m_views->findChild<MapView*>();
    m_timeline = m_views->findChild<TimelineView*>();
    m_goTo = new QLineEdit;
    m_goTo->setObjectName("goTo");
    m_goTo->setAccessibleName("Go to a block id or an address");
    m_goTo->setPlaceholderText("Go to an id or address (Ctrl+G)");
    m_goTo->setToolTip("The id of a block, page or slot: 2143\nAn address: 0x7f3a40200000\n"
                       "An offset in the selected buffer: +4096, or POINTER - BASE");
    connect(m_goTo, &QLineEdit::returnPressed, this, &MainWindow::goTo);
    auto* corner = new QWidget;
    auto* cornerLayout = new QHBoxLayout(corner);
    cornerLayout->setContentsMargins({});
    cornerLayout->addWidget(m_goTo);
    m_views->setCornerWidget(corner);

    m_tables = new TablePanel(m_workspace);
    connect(m_views, &QTabWidget::currentChanged, m_tables,
            [this] { m_tables->preferRequests(m_views->currentWidget() == m_timeline); });
    m_inspector = new Inspector(m_workspace);
    m_side = tabsOf("side", "Side pane", {m_inspector, new ControlsPanel(m_workspace), new AdvicePanel(m_workspace)});
    connect(&Adviser::of(m_workspace), &Adviser::applied, this,
            [this] { m_views->setCurrentWidget(m_views->findChild<CompareView*>()); });
    m_rows = split(Qt::Vertical, m_views, m_tables);
    m_columns = split(Qt::Horizontal, m_rows, m_side);
    m_veils = {makeVeil(*m_views), makeVeil(*m_tables), makeVeil(*m_inspector)};
    connect(m_tables, &TablePanel::toggled, this, [this](bool isOpen) {
        m_preferences.set("tablesOpen", isOpen);
        sizeTables();
    });
    connect(m_rows, &QSplitter::splitterMoved, this, [this] {
        if (m_tables->isOpen())
            m_preferences.set("tablesHeight", m_tables->height());
    });
    return m_columns;
}

void MainWindow::restoreLayout() {
    if (!restoreGeometry(m_preferences["geometry"].toByteArray()))
        resize((screen()->availableSize() * 0.8).expandedTo(smallestRoomy));
    if (!m_columns->restoreState(m_preferences["columns"].toByteArray()))
        m_columns->setSizes({width() - 310, 310});
    m_side->setCurrentIndex(m_preferences["side"].toInt());
    m_tables->setOpen(m_preferences["tablesOpen"].toBool());
    sizeTables();
}

void MainWindow::sizeTables() {
    const int remembered = m_preferences["tablesHeight"].toInt();
    const int opened = remembered > 0 ? remembered : std::max(160, height() / 5);
    const int wanted = m_tables->isOpen() ? opened : m_tables->maximumHeight();
    m_rows->setSizes({std::max(m_rows->height() - wanted - 1, 1), wanted});
}

bool MainWindow::event(QEvent* event) {
    if (event->type() == QEvent::ThemeChange)
        QTimer::singleShot(0, this, &MainWindow::followThemeChoice);
    return QMainWindow::event(event);
}

void MainWindow::resizeEvent(QResizeEvent* /*event*/) {
    m_notice->hide();
    m_goTo->setFixedWidth(std::clamp(width() - 1000, 120, 272));
    // Until someone says otherwise, the tables show when they take nothing from the pictures.
    if (!m_preferences["tablesOpen"].isValid() && m_tables->isOpen() != (height() >= heightForTables)) {
        m_tables->setOpen(!m_tables->isOpen());
        sizeTables();
    }
}

void MainWindow::closeEvent(QCloseEvent* event) {
    if (const auto unsaved = m_workspace.unsavedMeasurement();
        unsaved && !askToDrop("What the device measured has not been saved.", unsaved)) {
        event->ignore();
        return;
    }
    m_preferences.set("geometry", saveGeometry());
    m_preferences.set("columns", m_columns->saveState());
    m_preferences.set("side", m_side->currentIndex());
}

void MainWindow::showStartPage(bool isShown) {
    m_pages->setCurrentIndex(isShown ? 0 : 1);
    m_header->setVisible(m_workspace.scenario().has_value());
    enableCommands();
}

void MainWindow::showError() {
    m_errorDelay->stop();
    const bool isWrong = !m_workspace.error().isEmpty();
    showFailure(m_workspace.error());
    m_header->markFlagsWrong(isWrong && m_workspace.isStale());
    for (QWidget* veil : std::as_const(m_veils))
        veil->setVisible(isWrong);
}

void MainWindow::showFailure(const QString& message) {
    m_error->setText(toQt(elided(printable(message.toStdString()), bodyFont, 4000)));
    m_error->parentWidget()->setVisible(!message.isEmpty());
    m_dismiss->setVisible(!m_workspace.isStale());
}

void MainWindow::showNotice(const QString& message) {
    m_notice->setText(toQt(elided(printable(message.toStdString()), bodyFont, width() - 80)));
    m_notice->adjustSize();
    m_notice->move((width() - m_notice->width()) / 2, height() - m_notice->height() - 48);
    m_notice->show();
    m_notice->raise();
    m_noticeTime->start(4000);
}

void MainWindow::mousePressEvent(QMouseEvent* event) {
    if (event->button() == Qt::BackButton)
        m_history->back();
    else if (event->button() == Qt::ForwardButton)
        m_history->forward();
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
    if (!droppedFile(*event).isEmpty() || (event->mimeData()->hasText() && event->mimeData()->urls().size() < 2))
        event->acceptProposedAction();
}

void MainWindow::dropEvent(QDropEvent* event) {
    if (const QString file = droppedFile(*event); !file.isEmpty())
        m_workspace.openInBackground(QFile::encodeName(file).toStdString());
    else
        m_workspace.openText(event->mimeData()->text());
}

} // namespace kvatlas
