#pragma once

#include "ui/frame/source_page.h"

#include <QMainWindow>

class QMenu;

namespace kvatlas {

class SourceTabs;
class StatusLine;

/// The menus and the status bar, around a page for each open source. Commands go to the page in front.
class MainWindow : public QMainWindow {
    Q_OBJECT

public:
    /// `workspace` is that of the first page. It and the settings must outlive the window. `workerProgram` is the
    /// `kvatlas` that allocates. Without settings, nothing is read or kept.
    MainWindow(Workspace& workspace, QString workerProgram, QSettings* settings = nullptr);
    ~MainWindow() override;

    /// The one in front. There always is one.
    [[nodiscard]] SourcePage& page() const;

protected:
    bool event(QEvent* event) override;
    void closeEvent(QCloseEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    enum class Needs {
        Nothing,
        Picture, ///< A result, even a stale one. The command leaves the start page for it.
        Result,  ///< One that is up to date.
    };
    struct Entry {
        QString text;
        const char* keys = "";
        const char* iconName = "";
        Needs needs = Needs::Nothing;
    };
    using Deed = std::function<void(SourcePage&)>;
    using Condition = std::function<bool(const SourcePage&)>;

    // The pages, in main_window.cpp.
    SourcePage& addPage(Workspace& workspace);
    SourcePage& newPage();
    void duplicatePage(SourcePage& original);
    void closePage(SourcePage& closing);
    void compareWith(const SourcePage& other);
    void showTabMenu(SourcePage& clicked, QPoint at);
    void followPage();
    void spreadTheme(Theme theme);
    void followThemeChoice();

    // The menus and the toolbar, in window_commands.cpp.
    QAction* addCommand(QMenu* menu, const Entry& entry, const Deed& deed);
    /// It is enabled only while this holds too.
    void require(QAction* action, const Condition& condition);
    /// Also gives the pane a switch in the status bar.
    void addPaneCommand(QMenu* menu, const QString& pane, Entry entry);
    /// Puts it on the toolbar, where the last one stands out.
    void addTool(QAction* action, const char* name, const QString& hint);
    void makeMenus();
    void makeFileMenu(QMenu* menu);
    void makeEditMenu(QMenu* menu);
    void makeViewMenu(QMenu* menu);
    void makeThemeCommands(QMenu* menu);
    void makeLayoutMenu(QMenu* menu);
    void makeWindowMenu(QMenu* menu);
    /// Gives a page its toolbar.
    void equip(SourcePage& added);
    void enableCommands();

    Preferences m_preferences;
    QString m_workerProgram;
    SourceTabs* m_sources;
    StatusLine* m_status;
    std::vector<std::pair<QAction*, Condition>> m_conditions;
    QMap<QString, QAction*> m_paneSwitches;
    QAction* m_back = nullptr;
    QAction* m_forward = nullptr;
    QList<QAction*> m_tools;
};

} // namespace kvatlas
