#include "ui/main_window.h"

#include "ui/frame/dock_area.h"
#include "ui/frame/source_tabs.h"
#include "ui/frame/status_line.h"
#include "ui/history.h"
#include "ui/panels/allocation_bar.h"
#include "ui/panels/table_panel.h"
#include "ui/views/scene_view.h"
#include "ui/widgets/icons.h"
#include "ui/widgets/look.h"
#include "ui/widgets/widgets.h"

#include <QCloseEvent>
#include <QDropEvent>
#include <QMenu>
#include <QMimeData>
#include <QScreen>
#include <QStackedWidget>
#include <QTimer>

namespace kvatlas {
namespace {

constexpr QSize smallestRoomy{1280, 720};

/// None unless all are files here, and few enough for a tab each.
QStringList droppedFiles(const QDropEvent& event) {
    constexpr qsizetype most = 8;
    QStringList files;
    for (const QUrl& url : event.mimeData()->urls())
        files += url.toLocalFile();
    return files.size() > most || files.contains(QString()) ? QStringList() : files;
}

bool askToRelease(QWidget& over) {
    const LossQuestion question{.title = "Release the memory?",
                                .text = "This tab has memory allocated, and closing it frees that.",
                                .losing = "Release and close"};
    return question.ask(over) == LossQuestion::Answer::Losing;
}

} // namespace

MainWindow::MainWindow(Workspace& workspace, QString workerProgram, QSettings* settings)
    : m_preferences(settings),
      m_workerProgram(std::move(workerProgram)),
      m_sources(new SourceTabs),
      m_status(new StatusLine) {
    setWindowIcon(programIcon());
    setAcceptDrops(true);
    if (const QVariant choice = m_preferences["theme"]; choice.isValid())
        workspace.setTheme(chosenTheme(choice.toString()));
    applyTheme(*this, workspace.theme());
    if (!restoreGeometry(m_preferences["geometry"].toByteArray()))
        resize((screen()->availableSize() * 0.8).expandedTo(smallestRoomy));
    setCentralWidget(m_sources);
    setStatusBar(m_status);

    SourcePage& first = addPage(workspace);
    makeMenus();
    equip(first);
    first.docks().arrange(m_preferences["panes"].toMap());
    followPage();
    connect(m_sources, &QStackedWidget::currentChanged, this, &MainWindow::followPage);
    connect(m_sources, &SourceTabs::newWanted, this, [this] { newPage(); });
    connect(m_sources, &SourceTabs::closeWanted, this, [this](SourcePage* closing) { closePage(*closing); });
    connect(m_sources, &SourceTabs::menuWanted, this,
            [this](SourcePage* clicked, QPoint at) { showTabMenu(*clicked, at); });
    connect(m_status, &StatusLine::findingsWanted, this, [this] {
        page().docks().setOpen("tables", true);
        page().tables().showTable("Findings");
    });
}

MainWindow::~MainWindow() {
    // The pages refer to the preferences, which go before the window's children do.
    m_sources->disconnect(this);
    m_sources->blockSignals(true);
    qDeleteAll(findChildren<SourcePage*>());
}

SourcePage& MainWindow::page() const {
    return *static_cast<SourcePage*>(m_sources->currentWidget());
}

SourcePage& MainWindow::addPage(Workspace& workspace) {
    auto* added = new SourcePage(workspace, m_workerProgram, m_preferences);
    m_sources->add(added);
    connect(added, &SourcePage::changed, this, &MainWindow::followPage);
    connect(added, &SourcePage::noticed, this, [this, added](const QString& message) {
        m_status->showNotice(added == &page() ? message : added->title() + ": " + message);
    });
    connect(&workspace, &Workspace::themeChanged, added, [this, &workspace] { spreadTheme(workspace.theme()); });
    return *added;
}

SourcePage& MainWindow::newPage() {
    const SourcePage& former = page();
    auto* workspace = new Workspace(former.workspace().environment());
    workspace->setTheme(former.workspace().theme());
    SourcePage& added = addPage(*workspace);
    // As its last child, the workspace goes after the widgets that refer to it.
    workspace->setParent(&added);
    equip(added);
    added.docks().arrange(former.docks().arrangement());
    m_sources->setCurrentWidget(&added);
    return added;
}

void MainWindow::duplicatePage(SourcePage& original) {
    const SourcePage& copy = newPage();
    copy.workspace().restore(original.workspace().state());
    copy.views().setCurrentIndex(original.views().currentIndex());
    copy.view().setFocus();
}

void MainWindow::closePage(SourcePage& closing) {
    if (closing.hasUnsavedWork() || closing.allocation().isBusy())
        m_sources->setCurrentWidget(&closing);
    if ((closing.allocation().isBusy() && !askToRelease(*this)) || !closing.mayClose())
        return;
    closing.allocation().release();
    if (m_sources->count() == 1)
        newPage();
    closing.disconnect(this);
    m_sources->remove(&closing);
    // The first page's workspace outlives it, and would go on replaying.
    closing.workspace().setWorkload(std::nullopt);
    closing.deleteLater();
    followPage();
}

void MainWindow::compareWith(const SourcePage& other) {
    page().workspace().pinResult(other.workspace().result());
    page().showStartPage(false);
    page().showView("compare");
}

void MainWindow::showTabMenu(SourcePage& clicked, QPoint at) {
    const auto hasResult = [](const SourcePage& each) {
        return each.workspace().result() && !each.workspace().isStale();
    };
    QMenu* menu = passingMenu(*this);
    menu->addAction(icon("add"), "New tab", this, [this] { newPage(); });
    menu->addAction(icon("content_copy"), "Duplicate", &clicked, [this, &clicked] { duplicatePage(clicked); })
        ->setEnabled(hasResult(clicked));
    menu->addAction(icon("compare"), "Compare with the tab in front", &clicked,
                    [this, &clicked] { compareWith(clicked); })
        ->setEnabled(&clicked != &page() && hasResult(clicked) && hasResult(page()));
    menu->addSeparator();
    menu->addAction(icon("close"), "Close", &clicked, [this, &clicked] { closePage(clicked); });
    menu->popup(at);
}

void MainWindow::followPage() {
    SourcePage& front = page();
    setWindowTitle(front.workspace().scenario() ? front.title() + " – kvatlas" : "kvatlas");
    enableCommands();
    m_sources->relabel();
    m_status->showFindings(front.isOnStartPage() ? nullptr : &front.workspace());
}

void MainWindow::spreadTheme(Theme theme) {
    for (const SourcePage* each : m_sources->pages()) {
        if (each->workspace().theme().dark != theme.dark) {
            each->workspace().setTheme(theme); // This comes back here, for the rest.
            return;
        }
    }
    applyTheme(*this, theme);
}

void MainWindow::followThemeChoice() {
    page().workspace().setTheme(chosenTheme(m_preferences["theme"].toString()));
}

bool MainWindow::event(QEvent* event) {
    if (event->type() == QEvent::ThemeChange)
        QTimer::singleShot(0, this, &MainWindow::followThemeChoice);
    return QMainWindow::event(event);
}

void MainWindow::closeEvent(QCloseEvent* event) {
    const QVariantMap panes = page().docks().arrangement();
    for (SourcePage* each : m_sources->pages()) {
        if (each->hasUnsavedWork())
            m_sources->setCurrentWidget(each);
        if (!each->mayClose()) {
            event->ignore();
            return;
        }
    }
    // Nothing may stay allocated with no button to release it.
    for (const SourcePage* each : m_sources->pages())
        each->allocation().release();
    m_preferences.set("geometry", saveGeometry());
    m_preferences.set("panes", panes);
}

void MainWindow::mousePressEvent(QMouseEvent* event) {
    if (event->button() == Qt::BackButton)
        page().history().back();
    else if (event->button() == Qt::ForwardButton)
        page().history().forward();
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
    if (!droppedFiles(*event).empty() || (event->mimeData()->hasText() && event->mimeData()->urls().size() < 2))
        event->acceptProposedAction();
}

void MainWindow::dropEvent(QDropEvent* event) {
    const QStringList files = droppedFiles(*event);
    if (files.empty())
        page().workspace().openText(event->mimeData()->text());
    for (const QString& file : files) {
        const bool takesThisTab = files.size() == 1 || (&file == &files.front() && !page().workspace().scenario());
        (takesThisTab ? page() : newPage()).workspace().openInBackground(file.toStdString());
    }
}

} // namespace kvatlas
