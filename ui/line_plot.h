#pragma once

#include "figure/line_chart.h"

#include <QPixmap>

namespace kvatlas {

/// A LineChart as a QCustomPlot chart. It is drawn once, so that marks can move over it at no cost.
class LinePlot {
public:
    void setChart(const LineChart& chart, QSize size, double pixelRatio, Theme theme);
    /// Its background is clear, so it goes under the scene's marks or over them alike.
    [[nodiscard]] const QPixmap& picture() const { return m_picture; }

private:
    QPixmap m_picture;
};

} // namespace kvatlas
