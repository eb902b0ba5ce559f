#pragma once

#include "figure/overview.h"

#include <QAbstractScrollArea>

namespace kvatlas {

class BarPlot;
class Workspace;

class OverviewView : public QAbstractScrollArea {
    Q_OBJECT

public:
    explicit OverviewView(Workspace& workspace, QWidget* parent = nullptr);

    /// All that is shown, the plot's marks included.
    [[nodiscard]] const Scene& scene() const { return m_whole; }

protected:
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void scrollContentsBy(int across, int down) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;

private:
    void rebuild();
    [[nodiscard]] Subject subjectAt(QPointF position) const;

    Workspace& m_workspace;
    BarPlot* m_plot;
    OverviewFigure m_figure;
    Scene m_whole;
};

} // namespace kvatlas
