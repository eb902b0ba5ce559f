#pragma once

#include "ui/workspace.h"

#include <QMainWindow>

class QLabel;
class QPushButton;
class QStackedWidget;
class QTabWidget;
class QTimer;

namespace kvatlas {

class AllocationBar;
class HeaderBar;
class MapView;
class TablePanel;
struct ExportFormat;

class MainWindow : public QMainWindow {
    Q_OBJECT

public:
    /// The workspace must outlive the window. `workerProgram` is the `kvatlas` that allocates.
    MainWindow(Workspace& workspace, const QString& workerProgram);

protected:
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    [[nodiscard]] QWidget* makeErrorBar();
    [[nodiscard]] QWidget* makeResultPage();
    void makeOpenActions();
    void makeResultActions();
    void makeViewActions();
    template <typename Slot>
    QAction* makeAction(const QString& text, const QKeySequence& keys, Slot slot);

    void chooseSource(bool isFolder);
    void chooseExport(const ExportFormat& format);
    void nextFinding(int step);
    void showStartPage(bool isShown);
    void showError();
    void showFailure(const QString& message);
    void enableActions();

    Workspace& m_workspace;
    HeaderBar* m_header;
    AllocationBar* m_allocation;
    QStackedWidget* m_pages;
    QTabWidget* m_views = nullptr;
    MapView* m_map = nullptr;
    TablePanel* m_tables = nullptr;
    QLabel* m_error = nullptr;
    QPushButton* m_dismiss = nullptr;
    QPushButton* m_allocate = nullptr;
    QPushButton* m_export = nullptr;
    QTimer* m_errorDelay;
    QList<QAction*> m_resultActions; ///< Those that need a result that is up to date.
};

} // namespace kvatlas
