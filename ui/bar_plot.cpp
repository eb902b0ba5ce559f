#include "ui/bar_plot.h"

#include "ui/painting.h"

#include <qcustomplot.h>

namespace kvatlas {
namespace {

/// One segment of a stack. QCustomPlot places it; the fill and label are those of every other bar in the window.
class SegmentBar : public QCPBars {
public:
    SegmentBar(QCustomPlot& plot, Segment segment, Theme theme)
        : QCPBars(plot.yAxis, plot.xAxis), m_segment(std::move(segment)), m_theme(theme) {}

protected:
    void draw(QCPPainter* painter) override {
        const QRectF box = getBarRect(dataMainKey(0), dataMainValue(0));
        Scene scene;
        drawSegment(scene, {box.x(), box.y(), box.width(), box.height()}, m_segment);
        paintScene(*painter, scene, m_theme);
    }

private:
    Segment m_segment;
    Theme m_theme;
};

void styleAxis(QCPAxis& axis, const QMap<double, QString>& ticks, Theme theme) {
    const auto ticker = QSharedPointer<QCPAxisTickerText>::create();
    ticker->setTicks(ticks);
    axis.setTicker(ticker);
    axis.grid()->setVisible(false);
    axis.setTickLabelFont(toQt(smallFont));
    axis.setTickLabelColor(toQt(theme[Ink::Muted]));
    axis.setBasePen(Qt::NoPen);
    axis.setTickPen(Qt::NoPen);
}

void addLimit(QCustomPlot& plot, const Limit& limit, double room, Theme theme) {
    auto* line = new QCPItemLine(&plot);
    auto* label = new QCPItemText(&plot);
    for (QCPItemPosition* position : {line->start, line->end, label->position}) {
        position->setTypeY(QCPItemPosition::ptAbsolute);
        position->setCoords(limit.at.toDouble(), position == line->end ? plot.height() - chartBottom : 3);
    }
    line->setPen(QPen(toQt(theme[Ink::Text]), 2, Qt::SolidLine, Qt::FlatCap));
    line->setAntialiased(false);
    line->setClipToAxisRect(false);
    label->setText(toQt(limit.label));
    label->setFont(toQt(smallBoldFont));
    label->setColor(toQt(theme[Ink::Text]));
    label->setPadding({6, 0, 6, 0});
    label->setPositionAlignment(Qt::AlignTop |
                                (textWidth(limit.label, smallBoldFont) + 6 <= room ? Qt::AlignLeft : Qt::AlignRight));
    label->setClipToAxisRect(false);
}

} // namespace

BarPlot::BarPlot(QWidget* parent) : QWidget(parent), m_plot(new QCustomPlot(this)) {
    setAttribute(Qt::WA_TransparentForMouseEvents);
    m_plot->setFocusPolicy(Qt::NoFocus);
    m_plot->axisRect()->setAutoMargins(QCP::msNone);
    m_plot->axisRect()->setMargins(
        {static_cast<int>(chartGutter), static_cast<int>(chartTop), 0, static_cast<int>(chartBottom)});
}

void BarPlot::setChart(const BarChart& chart, Theme theme) {
    m_plot->resize(size());
    m_plot->clearPlottables();
    m_plot->clearItems();
    m_plot->setBackground(toQt(theme[Ink::Background]));

    QMap<double, QString> names;
    for (const StackedBar& bar : chart.bars) {
        const auto row = static_cast<double>(names.size());
        names[row] = toQt(bar.label);
        QCPBars* below = nullptr;
        for (const Segment& segment : bar.segments) {
            auto* bars = new SegmentBar(*m_plot, segment, theme);
            bars->setWidth(barHeight / chartBarPitch);
            bars->setPen(Qt::NoPen);
            bars->setStackingGap(0);
            bars->addData(row, segment.size.toDouble());
            bars->moveAbove(std::exchange(below, bars));
        }
    }
    styleAxis(*m_plot->yAxis, names, theme);
    m_plot->yAxis->setRange(-0.5, static_cast<double>(names.size()) - 0.5);
    m_plot->yAxis->setRangeReversed(true);

    const double pixels = width() - chartGutter;
    const auto roomAfter = [&](Bytes at) { return pixels * (1 - at.toDouble() / chart.extent.toDouble()); };
    QMap<double, QString> ticks;
    for (const Tick& tick : byteTicks({Bytes(), chart.extent}, pixels))
        ticks[tick.at.toDouble()] = textWidth(tick.label, smallFont) / 2 <= roomAfter(tick.at) ? toQt(tick.label) : "";
    styleAxis(*m_plot->xAxis, ticks, theme);
    m_plot->xAxis->setBasePen(QPen(toQt(theme[Ink::Rule])));
    m_plot->xAxis->setTickPen(QPen(toQt(theme[Ink::Muted])));
    m_plot->xAxis->setTickLength(0, 4);
    m_plot->xAxis->setTickLabelPadding(2);
    m_plot->xAxis->setRange(0, chart.extent.toDouble());
    if (chart.limit)
        addLimit(*m_plot, *chart.limit, roomAfter(chart.limit->at), theme);
    m_plot->replot();
}

} // namespace kvatlas
