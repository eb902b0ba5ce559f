#include "ui/line_plot.h"

#include "ui/painting.h"

#include <qcustomplot.h>

namespace kvatlas {
namespace {

void styleLogAxis(QCPAxis& axis, const LogAxis& scale, Theme theme) {
    const auto ticker = QSharedPointer<QCPAxisTickerText>::create();
    for (const LogAxis::Tick& tick : scale.ticks)
        ticker->addTick(tick.at, toQt(tick.label));
    axis.setTicker(ticker);
    axis.setScaleType(QCPAxis::stLogarithmic);
    axis.setRange(scale.least, scale.most);
    axis.grid()->setPen(QPen(toQt(theme[Ink::Funnel])));
    axis.setTickLabelFont(toQt(smallFont));
    axis.setTickLabelColor(toQt(theme[Ink::Muted]));
    axis.setBasePen(Qt::NoPen);
    axis.setTickPen(Qt::NoPen);
}

} // namespace

void LinePlot::setChart(const LineChart& chart, QSize size, double pixelRatio, Theme theme) {
    QCustomPlot plot;
    const QRect area = toQt(plotArea({0, 0, 1.0 * size.width(), 1.0 * size.height()})).toRect();
    plot.setBackground(Qt::NoBrush);
    plot.axisRect()->setAutoMargins(QCP::msNone);
    plot.axisRect()->setMargins(
        {area.x(), area.y(), size.width() - area.x() - area.width(), size.height() - area.y() - area.height()});
    styleLogAxis(*plot.xAxis, chart.x, theme);
    styleLogAxis(*plot.yAxis, chart.y, theme);
    plot.xAxis->setBasePen(QPen(toQt(theme[Ink::Rule])));
    for (std::size_t index = chart.curves.size(); index-- > 0;) {
        const Curve& curve = chart.curves[index];
        QCPGraph& graph = *plot.addGraph();
        graph.setPen(linePen(toQt(theme[curve.ink]), curve.weight, curve.isDashed));
        for (const Point point : curve.points)
            graph.addData(point.x, std::max(point.y, chart.y.least));
    }
    m_picture = QPixmap(size * pixelRatio);
    m_picture.setDevicePixelRatio(pixelRatio);
    m_picture.fill(Qt::transparent);
    QCPPainter painter(&m_picture);
    plot.toPainter(&painter, size.width(), size.height());
}

} // namespace kvatlas
