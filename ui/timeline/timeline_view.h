#pragma once

#include "figure/timeline/timeline_page.h"
#include "ui/timeline/playhead.h"
#include "ui/timeline/server_watcher.h"
#include "ui/views/scene_view.h"

namespace kvatlas {

class Replayer;
class TimelineBar;

/// A workload's replay, or a server's counters, over time. The page is painted once and kept, so that a move of the
/// cursor costs only the marks that follow it.
class TimelineView : public SceneView {
    Q_OBJECT

public:
    explicit TimelineView(Workspace& workspace);
    ~TimelineView() override;

    [[nodiscard]] Playhead& playhead() { return m_playhead; }
    [[nodiscard]] const TrackAxis& axis();
    [[nodiscard]] const PoolGrid& grid();
    [[nodiscard]] bool showsServer() const;
    [[nodiscard]] bool canApply() const override;
    void apply() override;

protected:
    Scene draw(const Result& result, double width) override;
    Scene wholeScene() override;
    Subject subjectAt(QPointF point) override;
    std::string tooltipAt(QPointF point) override;
    void addMenuEntries(QMenu& menu, const Subject& subject) override;
    void clicked(QPointF point) override;
    bool keyPressed(const QKeyEvent& event) override;
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void showEvent(QShowEvent* event) override;
    void hideEvent(QHideEvent* event) override;
    void scrollContentsBy(int across, int down) override;
    void wheelEvent(QWheelEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;

private:
    // What is drawn, in timeline_view.cpp.
    [[nodiscard]] QWidget* makeInvitation();
    void followReplay();
    void followSelection();
    void redrawPage();
    [[nodiscard]] const ReplayReport* report() const;
    [[nodiscard]] TimelinePage makePage(double width);
    [[nodiscard]] Pane makeMoving(double width);
    [[nodiscard]] std::optional<Pane> makeDrawer(double width) const;

    // What the mouse and the keys do, in timeline_input.cpp.
    [[nodiscard]] const Pane::Spot* spotAt(QPointF point);
    [[nodiscard]] bool isOnTracks(QPointF point);
    [[nodiscard]] std::optional<IdRange> idsAt(QPointF point);
    [[nodiscard]] bool isCurrent() const;
    void act(Pane::Action action);
    void follow(const Subject& subject);
    void setZoom(std::optional<TimeRange> zoom);
    void zoomAbout(double time, double factor);
    void keepCursorInSight();

    Replayer& m_replayer;
    Playhead m_playhead;
    ServerWatcher m_watcher;
    TimelineBar* m_bar;
    QWidget* m_invitation;

    std::optional<TrackChart> m_chart;
    std::optional<TimelinePage> m_page;
    QPixmap m_painted; ///< What is in sight of the page.
    Pane m_moving;
    PoolGrid m_grid;
    double m_drawerTop = 0;

    std::optional<TimeRange> m_zoom;
    std::optional<IdRange> m_closeUp;
    std::optional<WorkloadSettings> m_cursorWorkload; ///< The one whose steps the cursor counts.
    bool m_isUnfolded = false;
    bool m_isScrubbing = false;
};

} // namespace kvatlas
