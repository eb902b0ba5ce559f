#include "ui/export/exporter.h"
#include "ui/frame/dock_area.h"
#include "ui/frame/help_dialogs.h"
#include "ui/frame/source_tabs.h"
#include "ui/frame/status_line.h"
#include "ui/history.h"
#include "ui/main_window.h"
#include "ui/panels/allocation_bar.h"
#include "ui/panels/header_bar.h"
#include "ui/panels/table_panel.h"
#include "ui/views/scene_view.h"
#include "ui/widgets/icons.h"
#include "ui/widgets/painting.h"
#include "ui/widgets/widgets.h"

#include <QActionGroup>
#include <QApplication>
#include <QBoxLayout>
#include <QClipboard>
#include <QMenuBar>
#include <QPushButton>
#include <QToolButton>

namespace kvatlas {
namespace {

QString hintOf(const QAction& action) {
    const QString keys = action.shortcut().toString(QKeySequence::NativeText);
    return keys.isEmpty() ? action.toolTip() : QString("%1 (%2)").arg(action.toolTip(), keys);
}

QAbstractButton* boundTo(QAction* action, QAbstractButton* button) {
    button->setObjectName(action->objectName());
    button->setAccessibleName(action->iconText().remove("…"));
    button->setToolTip(hintOf(*action));
    button->setEnabled(action->isEnabled());
    QObject::connect(button, &QAbstractButton::clicked, action, &QAction::trigger);
    QObject::connect(action, &QAction::enabledChanged, button, &QWidget::setEnabled);
    return button;
}

} // namespace

QAction* MainWindow::addCommand(QMenu* menu, const Entry& entry, const Deed& deed) {
    QAction* action = addAction(icon(entry.iconName), entry.text);
    if (*entry.keys != '\0')
        action->setShortcuts(QKeySequence::listFromString(entry.keys));
    action->setData(entry.iconName);
    if (menu != nullptr)
        menu->addAction(action);
    connect(action, &QAction::triggered, this, [this, deed, needs = entry.needs] {
        if (needs == Needs::Picture)
            page().showStartPage(false);
        try {
            deed(page());
        } catch (const InputError& error) {
            page().showFailure(toQt(error.what()));
        }
    });
    m_conditions.emplace_back(action, [needs = entry.needs](const SourcePage& front) {
        const Workspace& workspace = front.workspace();
        return needs == Needs::Nothing || (workspace.result() && (needs == Needs::Picture || !workspace.isStale()));
    });
    return action;
}

void MainWindow::require(QAction* action, const Condition& condition) {
    Condition& present = std::ranges::find(m_conditions, action, &std::pair<QAction*, Condition>::first)->second;
    present = [before = present, condition](const SourcePage& front) { return before(front) && condition(front); };
}

void MainWindow::makeMenus() {
    auto* menus = new QMenuBar;
    menus->setNativeMenuBar(false);
    menus->setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Fixed);
    auto* bar = new QFrame;
    bar->setObjectName("topBar");
    bar->setFixedHeight(32);
    auto* line = new QHBoxLayout(bar);
    line->setContentsMargins(6, 0, 8, 0);
    line->setSpacing(16);
    line->addWidget(menus);
    line->addWidget(m_sources->strip(), 1);
    setMenuWidget(bar);
    makeFileMenu(menus->addMenu("&File"));
    makeEditMenu(menus->addMenu("&Edit"));
    makeViewMenu(menus->addMenu("&View"));
    makeLayoutMenu(menus->addMenu("&Layout"));
    makeWindowMenu(menus->addMenu("&Window"));
    QMenu* help = menus->addMenu("&Help");
    addCommand(help, {"Keys", "F1", "keyboard"}, [this, menus](SourcePage&) { showKeys(*this, *menus); });
    addCommand(help, {"Glossary", "", "menu_book"}, [this](SourcePage&) { showGlossary(*this); });
    addCommand(help, {"About kvatlas", "", "info"}, [this](SourcePage&) { showAbout(*this); });
}

void MainWindow::makeFileMenu(QMenu* menu) {
    addCommand(menu, {"New tab", "Ctrl+N", "add"}, [this](SourcePage&) { newPage(); });
    addCommand(menu, {"Open a file…", "Ctrl+O", "file_open"}, [](SourcePage& front) { front.chooseSource(false); });
    addCommand(menu, {"Open a file in a new tab…", "Ctrl+Alt+O"},
               [this](SourcePage&) { newPage().chooseSource(false); });
    addCommand(menu, {"Open a model folder…", "Ctrl+Shift+O", "folder_open"},
               [](SourcePage& front) { front.chooseSource(true); });
    addCommand(menu, {"Open the clipboard", "Ctrl+V", "content_paste"},
               [](SourcePage& front) { front.workspace().openText(QApplication::clipboard()->text()); });
    addCommand(menu, {"Samples and recent", "Alt+Home", "home"}, [](SourcePage& front) { front.showStartPage(true); });
    menu->addSeparator();
    addCommand(menu, {"Save…", "Ctrl+S", "save", Needs::Result},
               [](SourcePage& front) { front.chooseExport(Format::Json); });
    addCommand(menu, {"Export…", "Ctrl+E", "ios_share", Needs::Result},
               [](SourcePage& front) { front.chooseExport(Format::Pdf); });
    QAction* finding = addCommand(menu, {"Export the selected finding…", "", "", Needs::Result}, [](SourcePage& front) {
        const Workspace& workspace = front.workspace();
        exportFinding(&front, workspace.result(),
                      workspace.result()->review.findings.at(*workspace.selection().finding).rule);
    });
    require(finding, [](const SourcePage& front) { return front.workspace().selection().finding.has_value(); });
    menu->addSeparator();
    addCommand(menu, {"Close the tab", "Ctrl+W", "close"}, [this](SourcePage& front) { closePage(front); });
    addCommand(menu, {"Quit", "Ctrl+Q"}, [this](SourcePage&) { close(); });
}

void MainWindow::makeEditMenu(QMenu* menu) {
    require(addCommand(menu, {"Edit the flags", "Ctrl+L", "terminal"},
                       [](SourcePage& front) { front.header().focusFlags(); }),
            [](const SourcePage& front) { return front.workspace().scenario().has_value(); });
    menu->addSeparator();
    addCommand(menu, {"Copy", "Ctrl+C", "content_copy", Needs::Result},
               [](SourcePage& front) { front.copyFrom(QApplication::focusWidget()); });
    addCommand(menu, {"Copy the figure", "", "image", Needs::Result},
               [](SourcePage& front) { front.copyFrom(&front.views()); });
    addCommand(menu, {"Copy the table", "", "", Needs::Result},
               [](SourcePage& front) { front.copyFrom(&front.tables()); });
    addCommand(menu, {"Copy as command line", "Ctrl+Shift+C", "", Needs::Result},
               [](SourcePage& front) { front.copyCommand(); });
    menu->addSeparator();
    addCommand(menu, {"Filter the table", "Ctrl+F", "filter_list", Needs::Picture}, [](SourcePage& front) {
        front.docks().setOpen("tables", true);
        front.tables().focusFilter();
    });
    addCommand(menu, {"Clear the selection", "Esc"}, [](SourcePage& front) {
        Workspace& workspace = front.workspace();
        front.showStartPage(!workspace.result());
        workspace.select({});
        if (!workspace.isStale())
            workspace.dismissError();
    });
}

void MainWindow::makeViewMenu(QMenu* menu) {
    const QStackedWidget& views = page().views();
    for (int index = 0; index < views.count(); ++index) {
        const QByteArray keys = "Ctrl+" + QByteArray::number(index + 1);
        addCommand(menu, {views.widget(index)->accessibleName(), keys.constData(), "", Needs::Picture},
                   [index](SourcePage& front) {
                       front.views().setCurrentIndex(index);
                       front.view().setFocus();
                   });
    }
    menu->addSeparator();
    m_back = addCommand(menu, {"Back", "Alt+Left", "arrow_back"}, [](SourcePage& front) { front.history().back(); });
    m_forward = addCommand(menu, {"Forward", "Alt+Right", "arrow_forward"},
                           [](SourcePage& front) { front.history().forward(); });
    m_back->setObjectName("back");
    m_forward->setObjectName("forward");
    require(m_back, [](const SourcePage& front) { return front.history().canGoBack(); });
    require(m_forward, [](const SourcePage& front) { return front.history().canGoForward(); });
    addCommand(menu, {"Go to a block or an address", "Ctrl+G", "my_location", Needs::Picture},
               [](SourcePage& front) { front.focusGoTo(); });
    addCommand(menu, {"Next finding", "F8", "", Needs::Picture}, [](SourcePage& front) { front.nextFinding(1); });
    addCommand(menu, {"Previous finding", "Shift+F8", "", Needs::Picture},
               [](SourcePage& front) { front.nextFinding(-1); });
    menu->addSeparator();
    makeThemeCommands(menu->addMenu(icon("contrast"), "Theme"));
}

void MainWindow::makeThemeCommands(QMenu* menu) {
    auto* choices = new QActionGroup(this);
    for (const auto& [text, name] :
         {std::pair("As the system", ""), std::pair("Light", "light"), std::pair("Dark", "dark")}) {
        QAction* action = addCommand(menu, {text}, [this, choice = QString(name)](SourcePage&) {
            m_preferences.set("theme", choice);
            followThemeChoice();
        });
        action->setCheckable(true);
        action->setChecked(m_preferences["theme"].toString() == name);
        choices->addAction(action);
    }
    menu->addSeparator();
    addCommand(menu, {"Switch light and dark", "Ctrl+T"}, [choices](SourcePage& front) {
        choices->actions().at(front.workspace().theme().dark ? 1 : 2)->trigger();
    });
}

void MainWindow::makeLayoutMenu(QMenu* menu) {
    QAction* apply = addCommand(menu, {"Apply the suggested change", "Ctrl+Return; Ctrl+Enter", "done", Needs::Result},
                                [](SourcePage& front) { front.view().apply(); });
    require(apply, [](const SourcePage& front) { return !front.isOnStartPage() && front.view().canApply(); });

    QAction* edit = addCommand(menu, {"Edit a copy", "Ctrl+Shift+E", "edit", Needs::Picture},
                               [](SourcePage& front) { front.editLayout(); });
    require(edit, [edit](const SourcePage& front) {
        const Workspace& workspace = front.workspace();
        const bool isProposal = workspace.scenario()->proposal.has_value();
        edit->setText(isProposal ? "Edit" : "Edit a copy");
        return isProposal ||
               (!workspace.isStale() && canReplan(*workspace.result()) && !workspace.result()->map.views().empty());
    });
    addTool(edit, "editCopy", "Change this layout's allocation steps, and watch the Map follow");

    QAction* pin = addCommand(menu, {"Pin and compare", "Ctrl+D", "push_pin", Needs::Result}, [](SourcePage& front) {
        // "Edit a copy" has pinned what a proposal is to be set against.
        if (!front.workspace().scenario()->proposal || !front.workspace().pinned())
            front.workspace().pin();
        front.showStartPage(false);
        front.showView("compare");
    });
    pin->setIconText("Compare");
    addTool(pin, "pin", "Pin this layout, then change something to see the difference");

    QMenu* others = menu->addMenu(icon("compare"), "Compare with another tab");
    connect(others, &QMenu::aboutToShow, this, [this, others] {
        others->clear();
        for (SourcePage* other : m_sources->pages()) {
            if (other != &page() && other->workspace().result())
                others->addAction(m_sources->labelOf(*other), other, [this, other] { compareWith(*other); });
        }
    });
    m_conditions.emplace_back(others->menuAction(), [this](const SourcePage& front) {
        const auto hasResult = [](const SourcePage* each) { return each->workspace().result() != nullptr; };
        return hasResult(&front) && std::ranges::count_if(m_sources->pages(), hasResult) > 1;
    });
    menu->addSeparator();

    QAction* allocate = addCommand(menu, {"Allocate…", "Ctrl+R", "memory", Needs::Result}, [](SourcePage& front) {
        front.allocation().chooseDevice(*front.workspace().result());
    });
    require(allocate, [](const SourcePage& front) { return !front.workspace().result()->map.buffers().empty(); });
    addTool(allocate, "allocate", "Allocate this layout on real memory, and verify it");
    require(addCommand(menu, {"Release the memory"}, [](SourcePage& front) { front.allocation().release(); }),
            [](const SourcePage& front) { return front.allocation().isBusy(); });
}

void MainWindow::makeWindowMenu(QMenu* menu) {
    addPaneCommand(menu, "tables", {"Table", "Ctrl+J", "table_rows"});
    addPaneCommand(menu, "controls", {"Controls", "Ctrl+K", "tune"});
    addPaneCommand(menu, "advice", {"Advice", "Ctrl+Shift+A", "lightbulb"});
    addPaneCommand(menu, "inspector", {"Inspector", "Ctrl+I", "manage_search"});
    addCommand(menu, {"Reset layout", "", "restart_alt"}, [](SourcePage& front) { front.docks().reset(); });
    menu->addSeparator();
    addCommand(menu, {"Duplicate the tab", "Ctrl+Shift+D", "", Needs::Result},
               [this](SourcePage& front) { duplicatePage(front); });
    for (const int step : {1, -1}) {
        const Entry entry =
            step > 0 ? Entry{"Next tab", "Ctrl+Tab; Ctrl+PgDown"} : Entry{"Previous tab", "Ctrl+Shift+Tab; Ctrl+PgUp"};
        require(addCommand(menu, entry, [this, step](SourcePage&) { m_sources->step(step); }),
                [this](const SourcePage&) { return m_sources->count() > 1; });
    }
}

void MainWindow::addPaneCommand(QMenu* menu, const QString& pane, Entry entry) {
    entry.needs = Needs::Picture;
    // The key goes to an open pane, and closes it only from there. The table's leaves the focus where it is.
    QAction* byKey = addCommand(menu, entry, [pane](SourcePage& front) {
        const QWidget* widget = front.docks().findChild<QWidget*>(pane);
        if (pane == "tables" || (front.docks().isOpen(pane) && widget->isAncestorOf(QApplication::focusWidget())))
            front.docks().setOpen(pane, !front.docks().isOpen(pane));
        else
            front.focusPane(pane);
    });
    entry.keys = "";
    QAction* byClick = addCommand(
        nullptr, entry, [pane](SourcePage& front) { front.docks().setOpen(pane, !front.docks().isOpen(pane)); });
    byClick->setObjectName(pane + "Switch");
    byClick->setToolTip(hintOf(*byKey));
    byClick->setCheckable(true);
    require(byClick, [](const SourcePage& front) { return !front.isOnStartPage(); });
    m_paneSwitches.insert(pane, byClick);
    m_status->addSwitch(byClick);
}

void MainWindow::addTool(QAction* action, const char* name, const QString& hint) {
    action->setObjectName(name);
    action->setToolTip(hint);
    m_tools += action;
}

void MainWindow::equip(SourcePage& added) {
    for (QAction* action : {m_back, m_forward}) {
        auto* button = new QToolButton;
        button->setIcon(action->icon());
        button->setIconSize({18, 18});
        button->setText(action == m_back ? "←" : "→");
        added.header().addBeforeTitle(boundTo(action, button));
    }
    for (QAction* action : std::as_const(m_tools)) {
        const bool isMain = action == m_tools.back();
        QPushButton* button = pushButton(action->iconText(), "", isMain);
        button->setIcon(
            icon(action->data().toByteArray().constData(), isMain ? QPalette::Base : QPalette::PlaceholderText));
        button->setIconSize({20, 16});
        connect(action, &QAction::changed, button, [action, button] {
            button->setText(action->iconText());
            button->setAccessibleName(action->iconText().remove("…"));
        });
        added.header().addButton(boundTo(action, button));
    }
    added.header().orderTabStops();
}

void MainWindow::enableCommands() {
    const SourcePage& front = page();
    for (const auto& [action, condition] : m_conditions)
        action->setEnabled(condition(front));
    for (const QString& pane : m_paneSwitches.keys())
        m_paneSwitches[pane]->setChecked(front.docks().isOpen(pane) && !front.isOnStartPage());
}

} // namespace kvatlas
