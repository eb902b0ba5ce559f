#pragma once

#include "report/formats.h"
#include "ui/preferences.h"
#include "ui/workspace.h"

#include <QMainWindow>

class QLabel;
class QLineEdit;
class QMenu;
class QPushButton;
class QSplitter;
class QStackedWidget;
class QTabWidget;
class QTimer;

namespace kvatlas {

class AllocationBar;
class HeaderBar;
class History;
class Inspector;
class MapView;
class TablePanel;
class TimelineView;
struct ExportFormat;

class MainWindow : public QMainWindow {
    Q_OBJECT

public:
    /// The workspace and the settings must outlive the window. `workerProgram` is the `kvatlas` that allocates.
    /// Without settings, nothing is read or kept.
    MainWindow(Workspace& workspace, const QString& workerProgram, QSettings* settings = nullptr);
    ~MainWindow() override;

protected:
    bool event(QEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void closeEvent(QCloseEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    // The layout, in main_window.cpp.
    [[nodiscard]] QWidget* makeErrorBar();
    [[nodiscard]] QWidget* makeResultPage();
    void followWorkspace();
    void restoreLayout();
    void sizeTables();
    void showStartPage(bool isShown);
    void showError();
    void showFailure(const QString& message);
    void showNotice(const QString& message);
    [[nodiscard]] bool askToDrop(const QString& loss, const std::shared_ptr<const Result>& result);

    // The commands, in window_commands.cpp.
    QAction* makeAction(const QString& text, const char* keys, const std::function<void()>& command);
    QPushButton* makeButton(const QString& text, const char* name, QAction* action);
    QMenu* makeMenuButton(const QString& text, const char* name);
    void makeCommands();
    void makeOpenCommands();
    void makeResultCommands();
    void makeViewCommands(QMenu& menu);
    void makeThemeCommands(QMenu& menu);
    void enableCommands();
    void chooseSource(bool isFolder);
    void chooseExport(const ExportFormat& format);
    /// `result` names the file, and counts as saved if the format is JSON.
    void chooseFileFor(const Reported& reported, const std::shared_ptr<const Result>& result,
                       const ExportFormat& format);
    void copyFrom(const QWidget* part);
    void nextFinding(int step);
    void goTo();
    void followThemeChoice();

    Workspace& m_workspace;
    Preferences m_preferences;
    HeaderBar* m_header;
    AllocationBar* m_allocation;
    QStackedWidget* m_pages;
    QSplitter* m_columns = nullptr;
    QSplitter* m_rows = nullptr;
    QTabWidget* m_views = nullptr;
    QTabWidget* m_side = nullptr;
    MapView* m_map = nullptr;
    TimelineView* m_timeline = nullptr;
    TablePanel* m_tables = nullptr;
    Inspector* m_inspector = nullptr;
    History* m_history = nullptr;
    QWidgetList m_veils;
    QStringList m_savedFiles; ///< The saved results that have been opened.
    QLineEdit* m_goTo = nullptr;
    QLabel* m_error = nullptr;
    QPushButton* m_dismiss = nullptr;
    QLabel* m_notice = nullptr;
    QTimer* m_noticeTime;
    QTimer* m_errorDelay;
    QAction* m_allocate = nullptr;
    QList<QAction*> m_resultActions; ///< Those that need a result that is up to date.
};

} // namespace kvatlas
