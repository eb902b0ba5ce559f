#include "ui/main_window.h"

#include "base/files.h"
#include "source/arguments.h"
#include "ui/allocation_bar.h"
#include "ui/exporting.h"
#include "ui/header_bar.h"
#include "ui/inspector.h"
#include "ui/look.h"
#include "ui/map_view.h"
#include "ui/painting.h"
#include "ui/start_page.h"
#include "ui/table_panel.h"
#include "ui/views.h"
#include "ui/widgets.h"

#include <QApplication>
#include <QBoxLayout>
#include <QClipboard>
#include <QDropEvent>
#include <QFileDialog>
#include <QGraphicsOpacityEffect>
#include <QLabel>
#include <QLineEdit>
#include <QMenu>
#include <QMimeData>
#include <QPushButton>
#include <QRegularExpression>
#include <QSplitter>
#include <QStackedWidget>
#include <QStatusBar>
#include <QTimer>

namespace kvatlas {
namespace {

constexpr int messageTime = 8000;

std::string pathOf(const QString& name) {
    return QFile::encodeName(name).toStdString();
}

QString droppedFile(const QDropEvent& event) {
    const QList<QUrl> urls = event.mimeData()->urls();
    return urls.size() == 1 ? urls.front().toLocalFile() : QString();
}

QSplitter* split(Qt::Orientation orientation, QWidget* main, QWidget* side, int sideSize) {
    auto* splitter = new QSplitter(orientation);
    splitter->setHandleWidth(1);
    splitter->addWidget(main);
    splitter->addWidget(side);
    splitter->setCollapsible(0, false);
    splitter->setSizes({(orientation == Qt::Horizontal ? 1280 : 620) - sideSize, sideSize});
    return splitter;
}

} // namespace

MainWindow::MainWindow(Workspace& workspace, const QString& workerProgram)
    : m_workspace(workspace),
      m_header(new HeaderBar(workspace)),
      m_allocation(new AllocationBar(workspace, workerProgram)),
      m_pages(new QStackedWidget),
      m_errorDelay(new QTimer(this)) {
    setWindowTitle("kvatlas");
    setWindowIcon(programIcon());
    setAcceptDrops(true);
    resize(1280, 720);
    applyTheme(*this, workspace.theme());

    auto* start = new StartPage(workspace);
    m_pages->addWidget(start);
    m_pages->addWidget(makeResultPage());
    setCentralWidget(new QWidget);
    auto* layout = new QVBoxLayout(centralWidget());
    layout->setContentsMargins({});
    layout->setSpacing(0);
    layout->addWidget(m_header);
    layout->addWidget(makeErrorBar());
    layout->addWidget(m_allocation);
    layout->addWidget(m_pages, 1);
    makeOpenActions();
    makeResultActions();
    makeViewActions();
    showStartPage(true);

    connect(start, &StartPage::fileWanted, this, [this] { chooseSource(false); });
    connect(start, &StartPage::folderWanted, this, [this] { chooseSource(true); });
    connect(m_allocation, &AllocationBar::ended, this,
            [this](const QString& message) { statusBar()->showMessage(message, messageTime); });
    connect(m_allocation, &AllocationBar::failed, this, &MainWindow::showFailure);
    connect(&workspace, &Workspace::themeChanged, this, [this] { applyTheme(*this, m_workspace.theme()); });
    connect(&workspace, &Workspace::opened, this, [this] {
        setWindowTitle(toQt(printable(m_workspace.scenario()->modelName)) + " – kvatlas");
        showStartPage(!m_workspace.result());
        m_views->currentWidget()->setFocus();
    });
    connect(&workspace, &Workspace::resultChanged, this, [this] { showStartPage(false); });
    connect(&workspace, &Workspace::activated, this, [this] {
        m_views->setCurrentWidget(m_map);
        m_map->zoomToSelection();
    });
    // A flag is wrong until its last letter is typed, so a complaint waits for a pause.
    m_errorDelay->setSingleShot(true);
    connect(m_errorDelay, &QTimer::timeout, this, &MainWindow::showError);
    connect(&workspace, &Workspace::errorChanged, this, [this] {
        enableActions();
        if (!m_workspace.error().isEmpty() && qobject_cast<QLineEdit*>(focusWidget()) != nullptr)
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
    m_views = new QTabWidget;
    m_views->setObjectName("views");
    for (QWidget* view : makeViews(m_workspace))
        m_views->addTab(view, view->accessibleName());
    m_map = m_views->findChild<MapView*>();
    m_tables = new TablePanel(m_workspace);
    QSplitter* centre = split(Qt::Vertical, m_views, m_tables, 124);
    centre->setStretchFactor(0, 1);
    QSplitter* page = split(Qt::Horizontal, centre, new Inspector(m_workspace), 310);
    auto* dimming = new QGraphicsOpacityEffect(page);
    dimming->setOpacity(0.35);
    dimming->setEnabled(false);
    page->setGraphicsEffect(dimming);

    QLabel* hint = plainLabel("", "hint");
    hint->setFont(toQt(smallFont));
    hint->setContentsMargins(0, 6, 12, 6);
    hint->setText("Wheel zooms · drag pans · double-click goes to a block · 0 fits");
    m_views->setCornerWidget(hint);
    hint->hide();
    connect(m_views, &QTabWidget::currentChanged, hint,
            [this, hint] { hint->setVisible(m_views->currentWidget() == m_map); });
    return page;
}

template <typename Slot>
QAction* MainWindow::makeAction(const QString& text, const QKeySequence& keys, Slot slot) {
    QAction* action = addAction(text, keys);
    connect(action, &QAction::triggered, this, slot);
    return action;
}

void MainWindow::makeOpenActions() {
    QPushButton* open = pushButton("Open ▾", "open");
    auto* menu = new QMenu(open);
    menu->addAction(makeAction("Config or saved file…", QKeySequence("Ctrl+O"), [this] { chooseSource(false); }));
    menu->addAction(makeAction("Model folder…", QKeySequence("Ctrl+Shift+O"), [this] { chooseSource(true); }));
    menu->addAction(makeAction("Samples", QKeySequence("Ctrl+N"), [this] { showStartPage(true); }));
    open->setMenu(menu);
    m_header->addButton(open);
    makeAction("Quit", QKeySequence("Ctrl+Q"), [this] { close(); });
}

void MainWindow::makeResultActions() {
    m_export = pushButton("Export ▾", "export");
    auto* menu = new QMenu(m_export);
    for (const ExportFormat& format : exportFormats()) {
        menu->addAction(makeAction(QString(format.title) + "…", QKeySequence(menu->isEmpty() ? "Ctrl+S" : ""),
                                   [this, &format] { chooseExport(format); }));
    }
    menu->addAction(makeAction("Copy the command line", QKeySequence("Ctrl+Shift+C"), [this] {
        QApplication::clipboard()->setText(toQt(commandLine(m_workspace.result()->scenario)));
        statusBar()->showMessage("Copied the command line.", messageTime);
    }));
    m_export->setMenu(menu);
    m_resultActions = menu->actions();
    m_resultActions += makeAction("Export", QKeySequence("Ctrl+E"),
                                  [this, menu] { menu->popup(m_export->mapToGlobal(m_export->rect().bottomLeft())); });
    m_header->addButton(m_export);

    QPushButton* compare = pushButton("Compare", "pin");
    compare->setToolTip("Pin this layout, then change something to see the difference (Ctrl+D)");
    m_resultActions += makeAction("Compare", QKeySequence("Ctrl+D"), [this] {
        m_workspace.pin();
        if (auto* view = m_views->findChild<QWidget*>("compare"))
            m_views->setCurrentWidget(view);
    });
    connect(compare, &QPushButton::clicked, m_resultActions.back(), &QAction::trigger);
    m_header->addButton(compare);

    m_allocate = pushButton("Allocate…", "allocate", true);
    m_allocate->setToolTip("Allocate this layout on real memory (Ctrl+R)");
    connect(m_allocate, &QPushButton::clicked, m_allocation, &AllocationBar::chooseDevice);
    makeAction("Allocate", QKeySequence("Ctrl+R"), [this] { m_allocate->click(); });
    m_header->addButton(m_allocate);
}

void MainWindow::makeViewActions() {
    for (int index = 0; index < m_views->count(); ++index) {
        makeAction(m_views->tabText(index), QKeySequence(QString("Ctrl+%1").arg(index + 1)), [this, index] {
            showStartPage(!m_workspace.result());
            m_views->setCurrentIndex(index);
            m_views->currentWidget()->setFocus();
        });
    }
    makeAction("Edit the flags", QKeySequence("Ctrl+L"), [this] { m_header->focusFlags(); });
    makeAction("Filter", QKeySequence("Ctrl+F"), [this] { m_tables->focusFilter(); });
    makeAction("Next finding", QKeySequence("F8"), [this] { nextFinding(1); });
    makeAction("Previous finding", QKeySequence("Shift+F8"), [this] { nextFinding(-1); });
    makeAction("Clear the selection", QKeySequence("Esc"), [this] {
        m_workspace.select({});
        showStartPage(!m_workspace.result());
    });
    makeAction("Copy", QKeySequence("Ctrl+C"), [this] {
        QApplication::clipboard()->setText(findChild<Inspector*>()->plainFacts());
        statusBar()->showMessage("Copied the inspector's figures.", messageTime);
    });

    const auto switchTheme = [this] { m_workspace.setTheme({.dark = !m_workspace.theme().dark}); };
    makeAction("Light or dark", QKeySequence("Ctrl+T"), switchTheme);
    QPushButton* theme = pushButton("◐", "theme");
    theme->setAccessibleName("Light or dark");
    theme->setToolTip("Light or dark (Ctrl+T)");
    connect(theme, &QPushButton::clicked, this, switchTheme);
    m_header->addButton(theme);

    // The bar takes room only while it has something to say.
    statusBar()->setSizeGripEnabled(false);
    statusBar()->hide();
    connect(statusBar(), &QStatusBar::messageChanged, this,
            [this](const QString& message) { statusBar()->setVisible(!message.isEmpty()); });
}

void MainWindow::chooseSource(bool isFolder) {
    auto* dialog = new QFileDialog(this, isFolder ? "Open a model folder" : "Open a config.json or a saved result");
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setFileMode(isFolder ? QFileDialog::Directory : QFileDialog::ExistingFile);
    if (!isFolder)
        dialog->setNameFilters({"JSON files (*.json)", "All files (*)"});
    connect(dialog, &QFileDialog::fileSelected, this, [this](const QString& name) { m_workspace.open(pathOf(name)); });
    dialog->open();
}

void MainWindow::chooseExport(const ExportFormat& format) {
    auto* dialog = new QFileDialog(this, format.title, {}, QString("%1 (*.%2)").arg(format.title, format.suffix));
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setAcceptMode(QFileDialog::AcceptSave);
    dialog->setDefaultSuffix(format.suffix);
    const QString stem = toQt(m_workspace.result()->scenario.modelName).replace(QRegularExpression("[^\\w.-]+"), "-");
    dialog->selectFile(QString("%1-kv.%2").arg(stem, format.suffix));
    // What is exported is what is on show: a comparison, if that view is.
    const auto before = m_views->currentWidget()->objectName() == "compare" ? m_workspace.pinned() : nullptr;
    connect(dialog, &QFileDialog::fileSelected, this,
            [this, &format, before, result = m_workspace.result()](const QString& name) {
                try {
                    writeFile(pathOf(name),
                              exportReport(before ? compare(before, result) : Reported(result), format.format));
                    statusBar()->showMessage("Wrote " + name, messageTime);
                } catch (const std::runtime_error& error) {
                    showFailure(QString::fromUtf8(error.what()));
                }
            });
    dialog->open();
}

void MainWindow::nextFinding(int step) {
    const std::ptrdiff_t count = m_workspace.result() ? std::ssize(m_workspace.result()->review.findings) : 0;
    if (count == 0)
        return;
    const std::optional<std::size_t> now = m_workspace.selection().finding;
    const std::ptrdiff_t next = now ? static_cast<std::ptrdiff_t>(*now) + step : std::min(step, 0);
    m_workspace.activate({.finding = (next + count) % count});
}

void MainWindow::showStartPage(bool isShown) {
    m_pages->setCurrentIndex(isShown ? 0 : 1);
    m_header->setVisible(m_workspace.scenario().has_value());
    enableActions();
}

void MainWindow::showError() {
    m_errorDelay->stop();
    const bool isWrong = !m_workspace.error().isEmpty();
    showFailure(m_workspace.error());
    m_header->markFlagsWrong(isWrong && m_workspace.isStale());
    m_pages->widget(1)->graphicsEffect()->setEnabled(isWrong);
}

void MainWindow::showFailure(const QString& message) {
    m_error->setText(toQt(elided(printable(message.toStdString()), bodyFont, 4000)));
    m_error->parentWidget()->setVisible(!message.isEmpty());
    m_dismiss->setVisible(!m_workspace.isStale());
}

void MainWindow::enableActions() {
    const bool isCurrent = m_workspace.result() && !m_workspace.isStale();
    for (QAction* action : std::as_const(m_resultActions))
        action->setEnabled(isCurrent);
    m_export->setEnabled(isCurrent);
    m_allocate->setEnabled(isCurrent && !m_workspace.result()->map.buffers().empty());
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
    if (!droppedFile(*event).isEmpty())
        event->acceptProposedAction();
}

void MainWindow::dropEvent(QDropEvent* event) {
    m_workspace.open(pathOf(droppedFile(*event)));
}

} // namespace kvatlas
