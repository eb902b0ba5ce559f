#pragma once

#include "figure/overview/overview.h"
#include "ui/views/scene_view.h"

#include <memory>

namespace kvatlas {

class Adviser;
class BarPlot;

/// Its scene leaves out the device chart, which a plot paints.
class OverviewView : public SceneView {
    Q_OBJECT

public:
    explicit OverviewView(Workspace& workspace);
    ~OverviewView() override;

    /// As it is drawn now.
    [[nodiscard]] const OverviewFigure& figure();
    [[nodiscard]] bool canApply() const override;
    void apply() override;

protected:
    Scene draw(const Result& result, double width) override;
    Scene wholeScene() override;
    Subject subjectAt(QPointF point) override;
    std::string tooltipAt(QPointF point) override;
    void clicked(QPointF point) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void paintEvent(QPaintEvent* event) override;

private:
    Adviser& m_adviser;
    std::unique_ptr<BarPlot> m_plot;
    OverviewFigure m_figure;
};

} // namespace kvatlas
