#pragma once

#include "figure/transfer/transfer_figure.h"
#include "ui/views/scene_view.h"
#include "ui/widgets/line_plot.h"

class QCheckBox;
class QComboBox;
class QPushButton;

namespace kvatlas {

/// What it takes to move one request to a decode server, and what moving it on real memory showed.
class TransferView : public SceneView {
    Q_OBJECT

public:
    explicit TransferView(Workspace& workspace);

    /// The present result with a transfer: its own, or else one that is planned for it. If none can be, it has none.
    [[nodiscard]] const std::shared_ptr<const Result>& shown();

signals:
    void measurementWanted(kvatlas::Fence fence);

protected:
    Scene draw(const Result& result, double width) override;
    Scene wholeScene() override;
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;

private:
    void followResult();
    void chooseDecodeRanks();
    void chooseFence();
    void showSpeeds(bool isShown);
    [[nodiscard]] Scene figureOf(double width, bool withCurves);

    QWidget* m_bar;
    QComboBox* m_decodeRanks;
    QComboBox* m_fence;
    QPushButton* m_measure;
    QCheckBox* m_speeds;
    std::shared_ptr<const Result> m_shown;
    std::string m_whyNoTransfer;
    LineChart m_chart;
    Rect m_chartBox;
    double m_speedsTop = 0;
    LinePlot m_plot;
};

} // namespace kvatlas
