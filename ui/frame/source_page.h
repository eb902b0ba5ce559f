#pragma once

#include "report/formats.h"
#include "ui/preferences.h"
#include "ui/workspace.h"

#include <QWidget>

class QLabel;
class QLineEdit;
class QPushButton;
class QStackedWidget;
class QTimer;

namespace kvatlas {

class AllocationBar;
class DockArea;
class EditorPane;
class HeaderBar;
class History;
class Inspector;
class MapView;
class RecentKeeper;
class SceneView;
class TablePanel;
class TimelineView;
struct Sample;

/// All that a window shows of one workspace: its inputs over its views and panes, or the start page.
class SourcePage : public QWidget {
    Q_OBJECT

public:
    /// The workspace and the preferences must outlive it.
    SourcePage(Workspace& workspace, const QString& workerProgram, Preferences& preferences);
    ~SourcePage() override;

    [[nodiscard]] Workspace& workspace() const { return m_workspace; }
    [[nodiscard]] HeaderBar& header() const { return *m_header; }
    [[nodiscard]] AllocationBar& allocation() const { return *m_allocation; }
    [[nodiscard]] QStackedWidget& views() const { return *m_views; }
    [[nodiscard]] DockArea& docks() const { return *m_docks; }
    [[nodiscard]] TablePanel& tables() const { return *m_tables; }
    [[nodiscard]] History& history() const { return *m_history; }

    // What is on show, in source_page.cpp.
    [[nodiscard]] QString title() const;
    /// The one in front.
    [[nodiscard]] SceneView& view() const;
    [[nodiscard]] bool isOnStartPage() const;
    void showStartPage(bool isShown);
    /// By its object name.
    void showView(const QString& name);
    void showFailure(const QString& message);
    void showNotice(const QString& message);

    // What the menus ask of it, in page_commands.cpp.
    [[nodiscard]] bool hasUnsavedWork() const;
    /// Asks about any such work.
    [[nodiscard]] bool mayClose();
    void chooseSource(bool isFolder);
    void chooseExport(Format format);
    void copyFrom(const QWidget* part);
    void copyCommand();
    void focusPane(const QString& name);
    /// Opens the editor beside the Map, on the scenario's proposal or else on a copy of its layout.
    void editLayout();
    void focusGoTo();
    void nextFinding(int step);

signals:
    /// Its title, or what can be done with it.
    void changed();
    void noticed(const QString& message);

protected:
    void hideEvent(QHideEvent* event) override;

private:
    [[nodiscard]] QWidget* makeViewTabs();
    void makePanes();
    void makeEditor();
    [[nodiscard]] QWidget* makeErrorBar();
    void followSource();
    void followSelection();
    void presentSample(const Sample& sample);
    void followLink(QWidget* view);
    void showError();

    [[nodiscard]] bool askToDrop(const QString& loss, const std::shared_ptr<const Result>& result);
    /// `result` counts as saved once a JSON file holds it.
    void chooseFileFor(const Reported& reported, const std::shared_ptr<const Result>& result, Format format);
    void goTo();

    Workspace& m_workspace;
    Preferences& m_preferences;
    HeaderBar* m_header;
    AllocationBar* m_allocation;
    QStackedWidget* m_pages;
    QTimer* m_errorDelay;
    RecentKeeper* m_recent;
    DockArea* m_docks = nullptr;
    QStackedWidget* m_views = nullptr;
    MapView* m_map = nullptr;
    TimelineView* m_timeline = nullptr;
    TablePanel* m_tables = nullptr;
    Inspector* m_inspector = nullptr;
    EditorPane* m_editor = nullptr;
    History* m_history = nullptr;
    QWidgetList m_veils;
    QStringList m_savedFiles; ///< The saved results that have been opened.
    QLineEdit* m_goTo = nullptr;
    QLabel* m_error = nullptr;
    QPushButton* m_dismiss = nullptr;
    bool m_isFollowingLink = false;
};

} // namespace kvatlas
