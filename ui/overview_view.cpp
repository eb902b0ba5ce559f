#include "ui/overview_view.h"

#include "figure/describe.h"
#include "pipeline/verdict.h"
#include "ui/bar_plot.h"
#include "ui/painting.h"
#include "ui/workspace.h"

#include <QMouseEvent>
#include <QPainter>
#include <QScrollBar>

namespace kvatlas {

OverviewView::OverviewView(Workspace& workspace, QWidget* parent)
    : QAbstractScrollArea(parent), m_workspace(workspace), m_plot(new BarPlot(viewport())) {
    setAccessibleName("Overview");
    setFrameShape(NoFrame);
    // A bar that came and went would change the width, and with it the height that called for the bar.
    setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOn);
    verticalScrollBar()->setSingleStep(24);
    viewport()->setMouseTracking(true);
    // A new result is always followed by its selection.
    connect(&workspace, &Workspace::selectionChanged, this, &OverviewView::rebuild);
    connect(&workspace, &Workspace::themeChanged, this, &OverviewView::rebuild);
    connect(&workspace, &Workspace::opened, this, [this] { verticalScrollBar()->setValue(0); });
}

void OverviewView::rebuild() {
    if (!m_workspace.result())
        return;
    const Result& result = *m_workspace.result();
    m_figure = overviewFigure(
        result, {.width = static_cast<double>(viewport()->width()), .selection = m_workspace.selection()});
    m_whole = m_figure.whole();
    setAccessibleDescription(toQt(verdictOf(result).headline));
    verticalScrollBar()->setRange(0, static_cast<int>(m_whole.height()) - viewport()->height());
    verticalScrollBar()->setPageStep(viewport()->height());
    m_plot->setVisible(!m_figure.device.bars.empty());
    if (!m_figure.device.bars.empty()) {
        m_plot->resize(toQt(m_figure.deviceBox).size().toSize());
        m_plot->setChart(m_figure.device, m_workspace.theme());
    }
    scrollContentsBy(0, 0);
}

void OverviewView::scrollContentsBy(int /*across*/, int /*down*/) {
    m_plot->move(toQt(m_figure.deviceBox).topLeft().toPoint() - QPoint(0, verticalScrollBar()->value()));
    viewport()->update();
}

void OverviewView::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(viewport());
    painter.translate(0, -verticalScrollBar()->value());
    paintScene(painter, m_figure.scene, m_workspace.theme());
}

void OverviewView::resizeEvent(QResizeEvent* /*event*/) {
    rebuild();
}

Subject OverviewView::subjectAt(QPointF position) const {
    return m_whole.subjectAt(position.x(), position.y() + verticalScrollBar()->value());
}

void OverviewView::mouseMoveEvent(QMouseEvent* event) {
    const Subject subject = subjectAt(event->position());
    viewport()->setCursor(subject.isEmpty() ? Qt::ArrowCursor : Qt::PointingHandCursor);
    showTooltip(*viewport(), event->position(), subject.category ? tooltipText(*m_workspace.result(), subject) : "");
}

void OverviewView::mousePressEvent(QMouseEvent* event) {
    m_workspace.select(subjectAt(event->position()));
}

void OverviewView::mouseDoubleClickEvent(QMouseEvent* event) {
    if (const Subject subject = subjectAt(event->position()); subject.finding)
        m_workspace.activate(subject);
}

} // namespace kvatlas
