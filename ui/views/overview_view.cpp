#include "ui/views/overview_view.h"

#include "pipeline/verdict/verdict.h"
#include "ui/adviser.h"
#include "ui/widgets/bar_plot.h"
#include "ui/widgets/painting.h"
#include "ui/workspace.h"

#include <QMouseEvent>
#include <QScrollBar>

namespace kvatlas {

OverviewView::OverviewView(Workspace& workspace)
    : SceneView(workspace, "Overview"), m_adviser(Adviser::of(workspace)), m_plot(std::make_unique<BarPlot>()) {
    connect(&m_adviser, &Adviser::firstChangeFound, this, &OverviewView::redraw);
    connect(&workspace, &Workspace::errorChanged, this, &OverviewView::redraw);
    connect(&workspace, &Workspace::resultChanged, this,
            [this, &workspace] { setAccessibleDescription(toQt(verdictOf(*workspace.result()).headline)); });
}

OverviewView::~OverviewView() = default;

const OverviewFigure& OverviewView::figure() {
    std::ignore = scene();
    return m_figure;
}

bool OverviewView::canApply() const {
    return m_adviser.isFirstChangeCurrent() && m_adviser.firstChange().edit;
}

void OverviewView::apply() {
    if (canApply())
        m_adviser.apply(CommandEdit(*m_adviser.firstChange().edit));
}

Scene OverviewView::draw(const Result& result, double width) {
    m_figure = overviewFigure(result, {.width = width,
                                       .selection = workspace().selection(),
                                       .withLinks = true,
                                       .change = m_adviser.firstChange(),
                                       .isChangeStale = !m_adviser.isFirstChangeCurrent()});
    if (!m_figure.device.bars.empty())
        m_plot->setChart(m_figure.device, m_figure.deviceBox.width, workspace().theme());
    return m_figure.scene;
}

Scene OverviewView::wholeScene() {
    OverviewOptions options{.width = scene().width()};
    if (m_adviser.isFirstChangeCurrent())
        options.change = m_adviser.firstChange();
    return overviewFigure(*workspace().result(), std::move(options)).whole();
}

Subject OverviewView::subjectAt(QPointF point) {
    const Subject subject = SceneView::subjectAt(point);
    if (m_figure.deviceBox.contains(point.x(), point.y()))
        return m_figure.whole().subjectAt(point.x(), point.y());
    return subject;
}

std::string OverviewView::tooltipAt(QPointF point) {
    if (m_figure.applyBox.contains(point.x(), point.y()))
        return "Edits the flags, and compares the result with the present one (Ctrl+Enter)";
    if (subjectAt(point).category)
        return SceneView::tooltipAt(point);
    return m_figure.deviceBox.contains(point.x(), point.y()) ? hintIn(m_figure.whole(), point) : "";
}

void OverviewView::clicked(QPointF point) {
    const Subject subject = subjectAt(point);
    if (m_figure.applyBox.contains(point.x(), point.y()))
        apply();
    else if (m_figure.adviceBox.contains(point.x(), point.y()))
        emit m_adviser.allWanted();
    else if (std::ranges::any_of(m_figure.links, [&](Rect link) { return link.contains(point.x(), point.y()); }))
        workspace().activate(subject);
    else
        workspace().select(subject);
}

void OverviewView::mouseMoveEvent(QMouseEvent* event) {
    SceneView::mouseMoveEvent(event);
    const QPointF point = toScene(event->position());
    if (m_figure.applyBox.contains(point.x(), point.y()) || m_figure.adviceBox.contains(point.x(), point.y()))
        viewport()->setCursor(Qt::PointingHandCursor);
}

void OverviewView::paintEvent(QPaintEvent* event) {
    SceneView::paintEvent(event);
    if (!m_figure.device.bars.empty())
        m_plot->paint(*viewport(), toQt(m_figure.deviceBox).translated(0, -verticalScrollBar()->value()).toRect());
}

} // namespace kvatlas
