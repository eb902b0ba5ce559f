#include "base/files.h"
#include "figure/map/go_to.h"
#include "pipeline/replay/replay_wording.h"
#include "ui/exporting.h"
#include "ui/history.h"
#include "ui/main_window.h"
#include "ui/panels/allocation_bar.h"
#include "ui/panels/header_bar.h"
#include "ui/panels/inspector.h"
#include "ui/panels/table_panel.h"
#include "ui/timeline/compared_pair.h"
#include "ui/timeline/replayer.h"
#include "ui/timeline/timeline_view.h"
#include "ui/views/map_view.h"
#include "ui/views/transfer_view.h"
#include "ui/widgets/look.h"
#include "ui/widgets/painting.h"
#include "ui/widgets/widgets.h"

#include <QActionGroup>
#include <QApplication>
#include <QClipboard>
#include <QFileDialog>
#include <QLineEdit>
#include <QMenu>
#include <QPushButton>
#include <QRegularExpression>
#include <QTabWidget>

namespace kvatlas {
namespace {

std::string pathOf(const QString& name) {
    return QFile::encodeName(name).toStdString();
}

} // namespace

QAction* MainWindow::makeAction(const QString& text, const char* keys, const std::function<void()>& command) {
    QAction* action = addAction(text, QKeySequence(keys));
    connect(action, &QAction::triggered, this, command);
    return action;
}

QPushButton* MainWindow::makeButton(const QString& text, const char* name, QAction* action) {
    QPushButton* button = pushButton(text, name, action == m_allocate);
    button->setAccessibleName(action->text());
    button->setToolTip(
        QString("%1 (%2)").arg(action->toolTip(), action->shortcut().toString(QKeySequence::NativeText)));
    connect(button, &QPushButton::clicked, action, &QAction::trigger);
    connect(action, &QAction::enabledChanged, button, &QWidget::setEnabled);
    return button;
}

QMenu* MainWindow::makeMenuButton(const QString& text, const char* name) {
    QPushButton* button = pushButton(text + " ▾", name);
    button->setAccessibleName(text);
    button->setMenu(new QMenu(button));
    m_header->addButton(button);
    return button->menu();
}

void MainWindow::makeCommands() {
    QAction* back = makeAction("Back", "Alt+Left", [this] { m_history->back(); });
    QAction* forward = makeAction("Forward", "Alt+Right", [this] { m_history->forward(); });
    m_header->addBeforeTitle(makeButton("←", "back", back));
    m_header->addBeforeTitle(makeButton("→", "forward", forward));
    const auto enableSteps = [this, back, forward] {
        back->setEnabled(m_history->canGoBack());
        forward->setEnabled(m_history->canGoForward());
    };
    connect(m_history, &History::changed, this, enableSteps);
    enableSteps();

    makeOpenCommands();
    QMenu* view = makeMenuButton("View", "view");
    makeViewCommands(*view);
    view->addSeparator();
    makeThemeCommands(*view);
    makeResultCommands();
    m_header->orderTabStops();
    makeAction("Quit", "Ctrl+Q", [this] { close(); });
}

void MainWindow::makeOpenCommands() {
    QMenu* menu = makeMenuButton("Open", "open");
    menu->addAction(makeAction("File…", "Ctrl+O", [this] { chooseSource(false); }));
    menu->addAction(makeAction("Model folder…", "Ctrl+Shift+O", [this] { chooseSource(true); }));
    menu->addAction(makeAction("Paste a command, a log, a Hub id or an address", "Ctrl+V",
                               [this] { m_workspace.openText(QApplication::clipboard()->text()); }));
    menu->addAction(makeAction("Samples and recent files", "Ctrl+N", [this] { showStartPage(true); }));
}

void MainWindow::makeResultCommands() {
    QMenu* menu = makeMenuButton("Export", "export");
    for (const ExportFormat& format : exportFormats()) {
        menu->addAction(makeAction(QString(format.title) + "…", menu->isEmpty() ? "Ctrl+S" : "",
                                   [this, &format] { chooseExport(format); }));
    }
    menu->addSeparator();
    QAction* copyFigure = makeAction("Copy the figure", "", [this] { copyFrom(m_views); });
    QAction* copyTable = makeAction("Copy the table", "", [this] { copyFrom(m_tables); });
    QAction* copyCommand = makeAction("Copy as command line", "Ctrl+Shift+C", [this] {
        const Replayer& replayer = Replayer::of(m_workspace);
        const bool isReplay = m_views->currentWidget() == m_timeline && replayer.isCurrent();
        QApplication::clipboard()->setText(
            toQt(isReplay ? replayCommand(*replayer.shown()) : commandLine(*m_workspace.result())));
        showNotice("Copied the command line.");
    });
    menu->addActions({copyFigure, copyTable, copyCommand});
    m_views->addActions({copyFigure, copyCommand});
    m_tables->addAction(copyTable);
    m_views->setContextMenuPolicy(Qt::ActionsContextMenu);
    m_tables->setContextMenuPolicy(Qt::ActionsContextMenu);
    m_resultActions = menu->actions();
    m_resultActions += makeAction("Copy", "Ctrl+C", [this] { copyFrom(focusWidget()); });
    m_resultActions += makeAction("Export", "Ctrl+E", [menu] {
        const QWidget* button = menu->parentWidget();
        menu->popup(button->mapToGlobal(button->rect().bottomLeft()));
    });

    QAction* compare = makeAction("Compare", "Ctrl+D", [this] {
        m_workspace.pin();
        if (auto* view = m_views->findChild<QWidget*>("compare"))
            m_views->setCurrentWidget(view);
    });
    compare->setToolTip("Pin this layout, then change something to see the difference");
    m_resultActions += compare;
    m_header->addButton(makeButton("Compare", "pin", compare));

    m_allocate = makeAction("Allocate", "Ctrl+R", [this] { m_allocation->chooseDevice(*m_workspace.result()); });
    m_allocate->setToolTip("Allocate this layout on real memory");
    m_header->addButton(makeButton("Allocate…", "allocate", m_allocate));
    auto* transfer = m_views->findChild<TransferView*>();
    connect(transfer, &TransferView::measurementWanted, this,
            [this, transfer](Fence fence) { m_allocation->chooseDevice(*transfer->shown(), fence); });
}

void MainWindow::makeViewCommands(QMenu& menu) {
    // Each of these leaves the start page for the result.
    const auto add = [&](const QString& text, const char* keys, const std::function<void()>& command) {
        menu.addAction(makeAction(text, keys, [this, command] {
            showStartPage(!m_workspace.result());
            if (m_workspace.result())
                command();
        }));
    };
    for (int index = 0; index < m_views->count(); ++index) {
        add(m_views->tabText(index), qPrintable(QString("Ctrl+%1").arg(index + 1)), [this, index] {
            m_views->setCurrentIndex(index);
            m_views->currentWidget()->setFocus();
        });
    }
    menu.addSeparator();
    menu.addAction(makeAction("Edit the flags", "Ctrl+L", [this] { m_header->focusFlags(); }));
    add("Controls", "Ctrl+K", [this] {
        m_side->setCurrentIndex(1);
        m_side->currentWidget()->findChild<QLineEdit*>()->setFocus(Qt::ShortcutFocusReason);
    });
    add("Inspector", "Ctrl+I", [this] {
        m_side->setCurrentWidget(m_inspector);
        m_inspector->setFocus();
    });
    add("Advice", "Ctrl+Shift+A", [this] {
        m_side->setCurrentWidget(m_side->findChild<QWidget*>("advice"));
        m_side->currentWidget()->setFocus();
    });
    add("Filter the tables", "Ctrl+F", [this] { m_tables->focusFilter(); });
    add("Show or hide the tables", "Ctrl+J", [this] { m_tables->findChild<QPushButton*>("toggleTables")->click(); });
    menu.addSeparator();
    add("Go to a block or an address", "Ctrl+G", [this] { m_goTo->setFocus(Qt::ShortcutFocusReason); });
    add("Next finding", "F8", [this] { nextFinding(1); });
    add("Previous finding", "Shift+F8", [this] { nextFinding(-1); });
    add("Clear the selection", "Esc", [this] {
        m_workspace.select({});
        if (!m_workspace.isStale())
            m_workspace.dismissError();
    });
}

void MainWindow::makeThemeCommands(QMenu& menu) {
    auto* choices = new QActionGroup(this);
    for (const auto& [text, name] :
         {std::pair("Theme of the system", ""), std::pair("Light", "light"), std::pair("Dark", "dark")}) {
        QAction* action = makeAction(text, "", [this, choice = QString(name)] {
            m_preferences.set("theme", choice);
            followThemeChoice();
        });
        action->setCheckable(true);
        action->setChecked(m_preferences["theme"].toString() == name);
        menu.addAction(choices->addAction(action));
    }
    menu.addAction(makeAction("Switch light and dark", "Ctrl+T",
                              [this, choices] { choices->actions().at(m_workspace.theme().dark ? 1 : 2)->trigger(); }));
}

void MainWindow::followThemeChoice() {
    const QString choice = m_preferences["theme"].toString();
    m_workspace.setTheme(choice.isEmpty() ? systemTheme() : Theme{.dark = choice == "dark"});
}

void MainWindow::enableCommands() {
    const bool isCurrent = m_workspace.result() && !m_workspace.isStale();
    for (QAction* action : std::as_const(m_resultActions))
        action->setEnabled(isCurrent);
    m_allocate->setEnabled(isCurrent && !m_workspace.result()->map.buffers().empty());
}

void MainWindow::chooseSource(bool isFolder) {
    const QString last = m_preferences["recent"].toStringList().value(0);
    auto* dialog = new QFileDialog(
        this, isFolder ? "Open a model folder" : "Open a config, a command, a log, a capture or a saved result",
        last.isEmpty() ? QString() : QFileInfo(last).path());
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setFileMode(isFolder ? QFileDialog::Directory : QFileDialog::ExistingFile);
    connect(dialog, &QFileDialog::fileSelected, this,
            [this](const QString& name) { m_workspace.openInBackground(pathOf(name)); });
    dialog->open();
}

void MainWindow::chooseExport(const ExportFormat& format) {
    // What is exported is what is on show: a comparison, a transfer or a replay, if that view is.
    const QWidget* view = m_views->currentWidget();
    std::optional<Reported> reported = m_workspace.result();
    if (auto* transfer = qobject_cast<TransferView*>(m_views->currentWidget())) {
        reported = transfer->shown();
    } else if (view->objectName() == "compare" && m_workspace.pinned()) {
        ComparedPair& pair = ComparedPair::of(m_workspace);
        const ComparedPair::Sides sides = pair.sides();
        reported = pair.isBusy() ? std::nullopt : std::optional<Reported>(compare(sides.before, sides.after));
    } else if (view == m_timeline && m_workspace.workload() && !m_timeline->showsServer()) {
        const Replayer& replayer = Replayer::of(m_workspace);
        if (replayer.isBusy())
            reported.reset();
        else if (replayer.isCurrent())
            reported = replayer.shown();
    }
    if (reported)
        chooseFileFor(*reported, m_workspace.result(), format);
    else
        showNotice("The workload is still being replayed. Export once that is done.");
}

void MainWindow::chooseFileFor(const Reported& reported, const std::shared_ptr<const Result>& result,
                               const ExportFormat& format) {
    auto* dialog = new QFileDialog(this, format.title, {}, QString("%1 (*.%2)").arg(format.title, format.suffix));
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setAcceptMode(QFileDialog::AcceptSave);
    dialog->setDefaultSuffix(format.suffix);
    const QString stem = toQt(result->scenario.modelName).replace(QRegularExpression("[^\\w.-]+"), "-");
    dialog->selectFile(QString("%1.kvatlas.%2").arg(stem, format.suffix));
    connect(dialog, &QFileDialog::fileSelected, this, [this, &format, reported, result](const QString& name) {
        try {
            // A saved result may be saved again; the dialog has asked.
            if (format.format != Format::Json || !m_savedFiles.contains(QFileInfo(name).canonicalFilePath()))
                refuseToReplaceInput(pathOf(name));
            writeFile(pathOf(name), exportReport(reported, format.format));
            if (format.format == Format::Json) {
                m_preferences.noteUse("recent", name);
                m_workspace.noteSaved(result);
                if (const auto* comparison = std::get_if<Comparison>(&reported))
                    m_workspace.noteSaved(comparison->before);
            }
            showNotice("Wrote " + name);
        } catch (const std::runtime_error& error) {
            showFailure(QString::fromUtf8(error.what()));
        }
    });
    dialog->open();
}

void MainWindow::copyFrom(const QWidget* part) {
    QClipboard* clipboard = QApplication::clipboard();
    if (m_tables->isAncestorOf(part)) {
        clipboard->setText(m_tables->tableText());
        showNotice("Copied the table.");
    } else if (m_inspector->isAncestorOf(part)) {
        clipboard->setText(m_inspector->plainFacts());
        showNotice("Copied the inspector's figures.");
    } else if (auto* view = qobject_cast<SceneView*>(m_views->currentWidget())) {
        clipboard->setImage(view->picture());
        showNotice("Copied the figure.");
    }
}

void MainWindow::nextFinding(int step) {
    const std::ptrdiff_t count = std::ssize(m_workspace.result()->review.findings);
    if (count == 0)
        return;
    const std::optional<std::size_t> now = m_workspace.selection().finding;
    const std::ptrdiff_t next = now ? static_cast<std::ptrdiff_t>(*now) + step : std::min(step, 0);
    m_workspace.activate({.finding = (next + count) % count});
    m_side->setCurrentWidget(m_inspector);
}

void MainWindow::goTo() {
    try {
        const Subject place = findPlace(m_workspace.result()->map, m_goTo->text().toStdString(),
                                        m_workspace.selection().buffer.value_or(BufferId()));
        showError();
        m_workspace.activate(place);
        m_map->setFocus();
    } catch (const InputError& error) {
        showFailure(QString::fromUtf8(error.what()));
    }
}

} // namespace kvatlas
