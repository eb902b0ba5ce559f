#pragma once

#include "figure/chart.h"

#include <QWidget>

class QCustomPlot;

namespace kvatlas {

/// A BarChart as a QCustomPlot chart. It lets the mouse through to the view that it lies on.
class BarPlot : public QWidget {
public:
    explicit BarPlot(QWidget* parent);

    /// The widget must have its size first, since labels are fitted to it.
    void setChart(const BarChart& chart, Theme theme);

private:
    QCustomPlot* m_plot;
};

} // namespace kvatlas
